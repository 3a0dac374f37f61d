/** The repository as it was at a commit. Its work tree, index and stash stay as they are. */
import { cpSync, existsSync, lstatSync } from "node:fs";
import { basename, join, relative, sep } from "node:path";
import { InputError } from "../base/errors.ts";
import { isInside, withAncestors } from "../base/paths.ts";
import { git, gitPaths, type Runner } from "./git.ts";
import { type Repository, realPathIn } from "./repository.ts";

export interface Past {
  repository: Repository;
  /** The files that differ, by today's paths. New and deleted ones too. */
  changed: Set<string>;
  pathThen(pathNow: string): string;
  pathNow(pathThen: string): string;
  /** A commit lacks what git ignores and what a submodule holds. This lets today's stand in, at or below a path. */
  fillIn(pathNow: string): void;
}

export async function checkOut(ref: string, now: Repository, runner: Runner): Promise<Past> {
  const commit = await commitNamed(ref, now, runner);
  const changed = await changedSince(commit, now, runner);
  const root = await filesAt(commit, now, runner);
  const pathThen = (path: string): string => join(root, relative(now.root, path));
  const pathNow = (path: string): string => join(now.root, relative(root, path));
  const repository = {
    ...now,
    root,
    ignored: new Set<string>(),
    isExcluded: (path: string) => now.isExcluded(pathNow(path)),
  };

  function isLacking(from: string, to: string): boolean {
    // A link of the commit's could lead the write anywhere.
    const nearest = withAncestors(to).find((path) => lstatSync(path, { throwIfNoEntry: false })) ?? "";
    return !changed.has(from) && basename(from) !== ".git" && realPathIn(repository, nearest) === nearest;
  }

  function fillIn(path: string): void {
    if (!isInside(now.root, path) || !existsSync(path)) return;
    cpSync(path, pathThen(path), { recursive: true, force: false, filter: isLacking });
  }

  return { repository, changed, pathThen, pathNow, fillIn };
}

async function commitNamed(ref: string, { root, isGit }: Repository, runner: Runner): Promise<string> {
  if (!isGit) throw new InputError("--since needs paths of one git repository, which git can open");
  try {
    return await git(runner, root, ["rev-parse", "--verify", "--end-of-options", `${ref}^{commit}`]);
  } catch {
    const isShallow = (await git(runner, root, ["rev-parse", "--is-shallow-repository"])) === "true";
    const remedy = isShallow
      ? "This clone is shallow: fetch that commit, or check out with `fetch-depth: 0`"
      : "Check its spelling, or run `git fetch`";
    throw new InputError(`--since: git knows no commit ${ref}. ${remedy}`);
  }
}

/** A file that was only touched may be among them. `git diff` could tell, but it writes the index. */
async function changedSince(commit: string, { root }: Repository, runner: Runner): Promise<Set<string>> {
  const lists = await Promise.all([
    gitPaths(runner, root, ["diff-index", "--name-only", commit, "--"]),
    gitPaths(runner, root, ["ls-files", "--others", "--exclude-standard"]),
  ]);
  return new Set(lists.flat().map((path) => join(root, path)));
}

/** Writes the commit's files to a new folder, through an index of its own and with no hook. */
async function filesAt(commit: string, { root }: Repository, runner: Runner): Promise<string> {
  const [folder, scratch] = [runner.folder(), runner.folder()];
  const env = { GIT_INDEX_FILE: join(scratch, "index"), GIT_LFS_SKIP_SMUDGE: "1" };
  const plainly = ["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", `core.hooksPath=${scratch}`];
  await git(runner, root, [...plainly, "read-tree", commit], env);
  await git(runner, root, [...plainly, "checkout-index", "--all", `--prefix=${folder}${sep}`], env);
  return folder;
}
