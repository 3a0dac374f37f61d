/** The repository as it was at a commit. Its work tree, index and stash stay as they are. */
import { join, relative, sep } from "node:path";
import { InputError } from "../base/errors.ts";
import { git, gitPaths, type Runner } from "./git.ts";
import type { Repository } from "./repository.ts";

export async function commitNamed(ref: string, { root, isGit }: Repository, runner: Runner): Promise<string> {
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

/** With new and deleted files, and maybe some that were only touched: `git diff` could tell, but writes the index. */
export async function changedSince(commit: string, { root }: Repository, runner: Runner): Promise<Set<string>> {
  const lists = await Promise.all([
    gitPaths(runner, root, ["diff-index", "--name-only", commit, "--"]),
    gitPaths(runner, root, ["ls-files", "--others", "--exclude-standard"]),
  ]);
  return new Set(lists.flat().map((path) => join(root, path)));
}

/** Writes the commit's files below an empty folder, through an index of its own. */
export async function checkOut(commit: string, now: Repository, folder: string, runner: Runner): Promise<Repository> {
  const root = join(folder, "files");
  const env = { GIT_INDEX_FILE: join(folder, "index"), GIT_LFS_SKIP_SMUDGE: "1" };
  const plainly = ["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", `core.hooksPath=${folder}`];
  await git(runner, now.root, [...plainly, "read-tree", commit], env);
  await git(runner, now.root, [...plainly, "checkout-index", "--all", `--prefix=${root}${sep}`], env);
  const isExcluded = (path: string): boolean => now.isExcluded(join(now.root, relative(root, path)));
  return { ...now, root, ignored: new Set(), isExcluded };
}
