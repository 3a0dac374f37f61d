/** The change that `--since` checks: the commit to compare with, and the files that differ from that commit. */

import { InputError } from "../../base/errors.ts";
import { git, gitIfAble } from "../../base/git.ts";
import { isInside } from "../../base/paths.ts";
import type { Reads } from "../../kustomize/load/graph.ts";
import { MANIFEST_NAME } from "../../kustomize/load/originals.ts";
import { type Difference, differenceFrom, findCommit } from "../since/commits.ts";
import type { RepositoryContext } from "./repository.ts";

export interface Change extends Difference {
  /** Whether the settings, a link or a submodule changed, so that everything must be checked. */
  affectsAll: boolean;
  /** Whether `reads` includes a changed file, directly or through a symbolic link. */
  isReadBy(reads: Reads): boolean;
  /**
   * A note for the user if the ref has commits that HEAD lacks, since the change then seems to revert those commits.
   */
  behind: string | undefined;
}

/**
 * `since` is `REF`, or `REF...` for the merge base of REF and HEAD. `settingsPaths` are the paths of portmend's config
 * and of the `--originals` manifests. A change to one of those paths affects every deployable.
 */
export async function changeSince(since: string, settingsPaths: string[], context: RepositoryContext): Promise<Change> {
  const ref = since.replace(/\.\.\.(?:HEAD)?$/, "");
  const tip = await commitNamed(ref || "HEAD", context);
  const [difference, behind] = await Promise.all([
    differenceFrom(ref === since ? tip : await mergeBaseWith(ref, tip, context), context),
    ref === since ? behindNote(ref, tip, context) : undefined,
  ]);
  const { graph } = context;
  const changed = [...difference.files];
  const readsChangedFile = graph.readsAnyOf(changed);
  const linksToChange = graph.linksToAnyOf(changed);
  const links = difference.linksAndSubmodules.map((path) => graph.files.find(path).path);
  const isInChangedLink = (path: string): boolean => links.some((link) => isInside(link, path));
  const changesSettings = (path: string): boolean =>
    changed.some((file) => file === path || (isInside(path, file) && MANIFEST_NAME.test(file))) || linksToChange(path);
  return {
    ...difference,
    behind,
    affectsAll: links.length > 0 || settingsPaths.some(changesSettings),
    isReadBy: (reads) =>
      readsChangedFile(reads) || (links.length > 0 && [...reads.manifests, ...reads.others].some(isInChangedLink)),
  };
}

async function commitNamed(ref: string, context: RepositoryContext): Promise<string> {
  const { gitFailure } = context.repository;
  if (gitFailure) throw new InputError(`--since needs git: ${gitFailure}`);
  const commit = await findCommit(ref, context);
  if (commit) return commit;
  const remedy = (await isShallow(context))
    ? "This clone is shallow: fetch that commit, or check out with `fetch-depth: 0`"
    : "Check its spelling, or run `git fetch`";
  throw new InputError(`--since: git knows no commit ${ref}. ${remedy}`);
}

async function mergeBaseWith(ref: string, tip: string, context: RepositoryContext): Promise<string> {
  const base = await findMergeBase(tip, context);
  if (base) return base;
  const remedy = (await isShallow(context))
    ? "This clone is shallow: run `git fetch --unshallow`, or leave out the `...`"
    : "Leave out the `...` to compare with that commit itself";
  throw new InputError(`--since: ${ref} and HEAD have no merge base. ${remedy}`);
}

async function behindNote(ref: string, tip: string, context: RepositoryContext): Promise<string | undefined> {
  const base = await findMergeBase(tip, context);
  // A shallow clone hides HEAD's ancestors, so the ref may be an ancestor even though git finds no merge base.
  if (base === tip || (!base && (await isShallow(context)))) return undefined;
  const advice = base ? ` To check only this branch's own changes, use \`--since ${ref}...\`.` : "";
  return `${ref} has commits that HEAD lacks, so this check treated their changes as reverted.${advice}`;
}

function findMergeBase(commit: string, { workspace, root }: RepositoryContext): Promise<string | undefined> {
  return gitIfAble(workspace, root, ["merge-base", commit, "HEAD"]);
}

async function isShallow({ workspace, root }: RepositoryContext): Promise<boolean> {
  return (await git(workspace, root, ["rev-parse", "--is-shallow-repository"])) === "true";
}
