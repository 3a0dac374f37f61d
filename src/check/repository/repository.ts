/** Finds the repository that holds the user's paths: its root, and which of its files `check` may read. */

import { realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { InputError } from "../../base/errors.ts";
import { git, gitList, workTreeOf } from "../../base/git.ts";
import { globMatcher } from "../../base/match.ts";
import { isInside, slashed, withAncestors } from "../../base/paths.ts";
import type { Workspace } from "../../base/workspace.ts";
import type { Exclusion } from "../../function/krm/settings.ts";
import type { Context } from "../../kustomize/follow.ts";
import { Graph } from "../../kustomize/load/graph.ts";
import { Files } from "../../yaml/read/files.ts";
import type { Change } from "./change.ts";

/** All paths in a `Repository` are real paths, with symbolic links resolved. */
export interface Repository {
  root: string;
  /** Whether the root is a git work tree. If not, the root is only a guess, and files outside the root may be read. */
  isGit: boolean;
  /** Why git cannot be asked for ignored files or earlier commits. Undefined if git works. */
  gitFailure: string | undefined;
  /** The repository's name in each git remote, which is the last part of the remote's URL. */
  names: string[];
  /** The files and folders that git ignores. */
  ignored: Set<string>;
  isExcluded(path: string): boolean;
}

export interface RepositoryContext extends Context {
  root: string;
  repository: Repository;
  /** Set under `--since`. */
  change?: Change | undefined;
}

/**
 * Outside git, the root is the working directory if that holds all the paths, and otherwise their nearest common
 * folder.
 */
export async function openRepository(
  paths: string[],
  run: Pick<Context, "workspace" | "settings" | "flags">,
): Promise<RepositoryContext> {
  const { workspace, settings } = run;
  const cwd = realpathSync(".");
  const holdsAll = (folder: string): boolean => paths.every((path) => isInside(folder, path));
  const workTrees = [...new Set(paths.flatMap((path) => workTreeOf(path) ?? []))];
  const workTree = workTrees.find(holdsAll) ?? workTrees[0];
  const common = withAncestors(paths[0] ?? cwd).find((path) => statSync(path).isDirectory() && holdsAll(path)) ?? cwd;
  const root = workTree ?? (holdsAll(cwd) ? cwd : common);
  const repository = {
    root,
    isGit: workTree !== undefined,
    isExcluded: matcherOf(settings.exclude),
    ...(await askGit(workTree, workspace)),
  };
  const allowed = new Set([...workTrees, ...paths]);
  // Nothing in `.git` may be read, since git's config may hold a token.
  const isContent = inherited(
    (path) => allowed.has(path) || (basename(path).toLowerCase() === ".git" ? false : undefined),
  );
  const isAllowed = (path: string): boolean => isContent(path) ?? workspace.holds(path);
  return { ...run, root, repository, graph: new Graph(new Files(workTree ? isAllowed : undefined)) };
}

async function askGit(
  root: string | undefined,
  workspace: Workspace,
): Promise<Pick<Repository, "names" | "ignored" | "gitFailure">> {
  if (!root) return { names: [], ignored: new Set(), gitFailure: "the paths to check are not in a git repository" };
  try {
    const [remotes, ignored] = await Promise.all([
      git(workspace, root, ["remote", "--verbose"]),
      gitList(workspace, root, ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory"]),
    ]);
    const names = Array.from(remotes.matchAll(/\t(.*) \((?:fetch|push)\)/g), ([, url = ""]) => nameIn(url));
    return { names, ignored: new Set(ignored.map((path) => resolve(root, path))), gitFailure: undefined };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { names: [], ignored: new Set(), gitFailure: error.message };
  }
}

/** A glob that matches a folder excludes everything below that folder. */
function matcherOf(exclusions: Exclusion[]): (path: string) => boolean {
  const matchers = exclusions.flatMap(({ folder, globs }) => {
    const start = realpathSync(folder);
    return globs.filter(Boolean).map((glob) => {
      const matches = globMatcher(slashed(start, resolve(start, glob)).replace(/\/\*\*$/, "") || "**");
      return (path: string) => path !== start && matches(slashed(start, path));
    });
  });
  const isExcluded = inherited((path) => matchers.some((matches) => matches(path)) || undefined);
  return (path) => isExcluded(path) ?? false;
}

/**
 * Wraps `ownAnswer` so that a path with no answer inherits the answer of the nearest folder above it. Answers are
 * cached.
 */
function inherited(ownAnswer: (path: string) => boolean | undefined): (path: string) => boolean | undefined {
  const known = new Map<string, boolean | undefined>();
  return function answerFor(path: string): boolean | undefined {
    if (!known.has(path))
      known.set(path, ownAnswer(path) ?? (dirname(path) === path ? undefined : answerFor(dirname(path))));
    return known.get(path);
  };
}

/**
 * Whether a URL may be this repository's. Only the name is compared, since forks and mirrors change the rest of the
 * URL. With no git remote, every URL may be.
 */
export function mayBeAt({ names }: Repository, url: string): boolean {
  return names.length === 0 || names.includes(nameIn(url));
}

function nameIn(url: string): string {
  const words = url.toLowerCase().split(/[/:\\]/);
  return words.map((word) => word.replace(/\.git$/, "")).findLast(Boolean) ?? "";
}

/** The real path of a file or folder, if it exists inside the repository. Flux and Argo CD see nothing outside. */
export function inRepository(
  { root, graph }: RepositoryContext,
  type: "file" | "folder",
  ...parts: string[]
): string | undefined {
  const path = graph.files.real(type, join(...parts));
  return path && isInside(root, path) ? path : undefined;
}
