/** The change that `--since` names: the commit that it starts from, and what reads the files that differ. */

import { join } from "node:path";
import { attempt, InputError } from "../base/errors.ts";
import { git, gitIfAble } from "../base/git.ts";
import { memo } from "../base/memo.ts";
import { isInside, withAncestors } from "../base/paths.ts";
import { type Reads, readsAnyOf } from "../kustomize/load/graph.ts";
import { MANIFEST_NAME } from "../kustomize/load/originals.ts";
import type { Files } from "../yaml/read/files.ts";
import { type Difference, differenceFrom, findCommit } from "./commits.ts";
import type { RepositoryContext } from "./repository.ts";

export interface Change extends Difference {
  /** Whether the settings, a link or a submodule changed, so that everything must be checked. */
  affectsAll: boolean;
  /** Whether something reads a changed file, directly or through a link. */
  isReadBy(reads: Reads): boolean;
  /** Says that the ref has commits that HEAD lacks, if it has. The change then seems to undo those commits. */
  behind: string | undefined;
}

/** `since` is `REF`, or `REF...` for the merge base with HEAD. `settingsPaths` are the config and the originals. */
export async function changeSince(since: string, settingsPaths: string[], context: RepositoryContext): Promise<Change> {
  const ref = since.replace(/\.\.\.(?:HEAD)?$/, "");
  const tip = await commitNamed(ref || "HEAD", context);
  const [difference, behind] = await Promise.all([
    differenceFrom(ref === since ? tip : await mergeBaseWith(ref, tip, context), context),
    ref === since ? behindNote(ref, tip, context) : undefined,
  ]);
  const { files } = context.graph;
  const changed = [...difference.files];
  const readsChangedFile = readsAnyOf(changed);
  const changedPaths = new Set(changed.flatMap(withAncestors));
  const linkTargets = memo<string[]>();
  const linksToChange = (path: string): boolean =>
    files.real("folder", path) !== undefined &&
    linkTargets(path, () => linkTargetsBelow(path, files)).some((target) => changedPaths.has(target));
  const moved = difference.moved.map((path) => files.find(path).path);
  const isMoved = (path: string): boolean => moved.some((one) => isInside(one, path));
  const changesSettings = (path: string): boolean =>
    changed.some((file) => file === path || (isInside(path, file) && MANIFEST_NAME.test(file))) || linksToChange(path);
  return {
    ...difference,
    behind,
    affectsAll: moved.length > 0 || settingsPaths.some(changesSettings),
    isReadBy: (reads) =>
      readsChangedFile(reads) ||
      // A chart is known by its folder. Every other file is known by its real path.
      (reads.hasCharts && [...reads.others].some(linksToChange)) ||
      (moved.length > 0 && [...reads.manifests, ...reads.others].some(isMoved)),
  };
}

/** The real paths that the links in a folder lead to, at any depth and through further links. */
function linkTargetsBelow(top: string, files: Files): string[] {
  const targets: string[] = [];
  const folders = new Set([top]);
  for (const folder of folders) {
    for (const name of attempt(() => files.names(folder)) ?? []) {
      const { path, type } = files.find(folder, name);
      if (path !== join(folder, name)) targets.push(path);
      if (type === "folder" && name !== ".git") folders.add(path);
    }
  }
  return targets;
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
    ? "This clone is shallow: run `git fetch --unshallow`, or leave out the dots"
    : "Leave out the dots to compare with that commit itself";
  throw new InputError(`--since: ${ref} and HEAD have no merge base. ${remedy}`);
}

async function behindNote(ref: string, tip: string, context: RepositoryContext): Promise<string | undefined> {
  const base = await findMergeBase(tip, context);
  // A shallow clone hides HEAD's parents, and the ref may be among them.
  if (base === tip || (!base && (await isShallow(context)))) return undefined;
  const advice = base ? ` To check only this branch's own changes, use \`--since ${ref}...\`.` : "";
  return `${ref} has commits that HEAD lacks, and this check took their changes as undone.${advice}`;
}

function findMergeBase(commit: string, { workspace, root }: RepositoryContext): Promise<string | undefined> {
  return gitIfAble(workspace, root, ["merge-base", commit, "HEAD"]);
}

async function isShallow({ workspace, root }: RepositoryContext): Promise<boolean> {
  return (await git(workspace, root, ["rev-parse", "--is-shallow-repository"])) === "true";
}
