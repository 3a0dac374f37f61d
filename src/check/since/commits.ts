/**
 * Reads the files of a commit, to use in place of the work tree's. The work tree, index and stash are never changed.
 */

import { existsSync, lstatSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { git, gitIfAble, gitList } from "../../base/git.ts";
import { systemPath } from "../../base/paths.ts";
import type { StandIns } from "../../yaml/read/files.ts";
import type { RepositoryContext } from "../repository/repository.ts";

/** How the work tree differs from a commit. */
export interface Difference {
  /** The changed, new and deleted files. A file whose timestamp alone has changed may be among them. */
  files: Set<string>;
  /** Each of `files` as it was at the commit. Ignored files and submodules are read from the work tree. */
  before: StandIns;
  /** The changed symbolic links and submodules, which are also in `files`. Each may change any number of files. */
  linksAndSubmodules: string[];
}

export async function differenceFrom(commit: string, context: RepositoryContext): Promise<Difference> {
  const { workspace, root } = context;
  // `git diff` writes to the index, so this uses `diff-index`. That also lists files of which only the timestamp
  // changed.
  const [raw, untracked] = await Promise.all([
    gitList(workspace, root, ["diff-index", "--no-renames", commit, "--"]),
    gitList(workspace, root, ["ls-files", "--others", "--exclude-standard"]),
  ]);
  // The output alternates between a line that starts with a file's old and new mode, and that file's path.
  const differences = raw.flatMap((line, i) =>
    i % 2 === 0 ? [{ modes: line.slice(1).split(" ", 2), path: raw[i + 1] ?? "" }] : [],
  );
  const [ABSENT, LINK, SUBMODULE] = ["000000", "120000", "160000"];
  const added = [...untracked, ...differences.filter(({ modes }) => modes[0] === ABSENT).map(({ path }) => path)];
  const earlier = differences
    .filter(({ modes: [mode] }) => mode !== ABSENT && mode !== SUBMODULE)
    .map(({ path }) => path);
  const isLink = (path: string): boolean =>
    lstatSync(systemPath(resolve(root, path)), { throwIfNoEntry: false })?.isSymbolicLink() ?? false;
  const links = differences.filter(({ modes }) => modes.includes(LINK) || modes.includes(SUBMODULE));
  return {
    files: new Set([...untracked, ...differences.map(({ path }) => path)].map((path) => resolve(root, path))),
    before: new Map([
      ...added.map((path): [string, undefined] => [resolve(root, path), undefined]),
      ...(await checkOut(commit, earlier, context)),
    ]),
    linksAndSubmodules: [...links.map(({ path }) => path), ...untracked.filter(isLink)].map((path) =>
      resolve(root, path),
    ),
  };
}

/** A name that git cannot take for an option, a range or a search. */
const REVISION_NAME = /^(?!.*\.\.)\w[\w./+@-]*$/;

/**
 * The commit of an Argo CD `targetRevision`, if git has that commit. Argo CD reads the remote repository, so origin's
 * branch is preferred to a local branch.
 */
export async function commitOfRevision(name: string, context: RepositoryContext): Promise<string | undefined> {
  if (!REVISION_NAME.test(name)) return undefined;
  const branch = name.replace(/^refs\/heads\//, "");
  const asWritten = /^(?:refs\/|[\da-f]{7,64}$)/i.test(name) ? [name] : [];
  for (const ref of [`refs/tags/${name}`, `refs/remotes/origin/${branch}`, `refs/heads/${branch}`, ...asWritten]) {
    const commit = await findCommit(ref, context);
    if (commit) return commit;
  }
  return undefined;
}

/** Reads from HEAD the files that a sparse checkout leaves out. */
export async function sparseFiles(context: RepositoryContext): Promise<StandIns> {
  const { workspace, root, repository } = context;
  if (repository.gitFailure) return new Map();
  const listed = await gitList(workspace, root, ["ls-files", "-t"]);
  const skipped = listed.filter((line) => line.startsWith("S ")).map((line) => line.slice(2));
  return checkOut(
    "HEAD",
    skipped.filter((path) => !existsSync(systemPath(join(root, path)))),
    context,
  );
}

export function findCommit(ref: string, { workspace, root }: RepositoryContext): Promise<string | undefined> {
  return gitIfAble(workspace, root, ["rev-parse", "--verify", "--end-of-options", `${ref}^{commit}`]);
}

/** Writes these files of the commit to the workspace. git uses a temporary index, and runs no hook. */
async function checkOut(commit: string, paths: string[], { workspace, root }: RepositoryContext): Promise<StandIns> {
  if (paths.length === 0) return new Map();
  const [folder, scratch] = [workspace.folder(), workspace.folder()];
  const env = { GIT_INDEX_FILE: join(scratch, "index"), GIT_LFS_SKIP_SMUDGE: "1" };
  const plainly = ["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", `core.hooksPath=${scratch}`];
  await git(workspace, root, [...plainly, "read-tree", commit], { env });
  await git(workspace, root, [...plainly, "checkout-index", "-z", "--stdin", `--prefix=${folder}${sep}`], {
    env,
    input: systemPath(paths.join("\0")),
  });
  return new Map(paths.map((path) => [resolve(root, path), join(folder, path)]));
}
