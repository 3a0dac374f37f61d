/** The repository that some paths lie in, and what of it `check` looks at. */
import { realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import picomatch from "picomatch";
import { isInside, slashed, withAncestors } from "../base/paths.ts";
import type { Exclusion } from "../krm/settings.ts";
import { git, gitPaths, type Runner } from "./git.ts";

/** Every path here is a real one. */
export interface Repository {
  root: string;
  isGit: boolean;
  /** The repository names that its remotes end in. */
  names: string[];
  /** The files and folders that git ignores. */
  ignored: Set<string>;
  isExcluded(path: string): boolean;
}

/** Outside git, the root is the working directory, or else the folder that holds all the paths. */
export async function openRepository(paths: string[], exclude: Exclusion[], runner: Runner): Promise<Repository> {
  const cwd = realpathSync(".");
  const holdsAll = (folder: string): boolean => paths.every((path) => isInside(folder, path));
  const common = withAncestors(paths[0] ?? cwd).find((path) => statSync(path).isDirectory() && holdsAll(path)) ?? cwd;
  const isExcluded = matcherOf(exclude);
  const top = paths.length > 0 && (await git(runner, common, ["rev-parse", "--show-toplevel"]).catch(() => ""));
  if (!top) return { root: holdsAll(cwd) ? cwd : common, isGit: false, names: [], ignored: new Set(), isExcluded };

  const root = realpathSync(top);
  const [remotes, ignored] = await Promise.all([
    git(runner, root, ["remote", "--verbose"]),
    gitPaths(runner, root, ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory"]),
  ]);
  const names = Array.from(remotes.matchAll(/\t(.*) \((?:fetch|push)\)/g), ([, url = ""]) => nameIn(url));
  return { root, isGit: true, names, ignored: new Set(ignored.map((path) => resolve(root, path))), isExcluded };
}

/** A glob that names a folder excludes all that is below it. */
function matcherOf(exclusions: Exclusion[]): (path: string) => boolean {
  const matchers = exclusions.flatMap(({ folder, globs }) => {
    const start = realpathSync(folder);
    return globs.filter(Boolean).map((glob) => {
      const matches = picomatch(slashed(start, resolve(start, glob)) || "**", { dot: true, nonegate: true });
      return (path: string) => path !== start && matches(slashed(start, path));
    });
  });
  return (path) => matchers.some((matches) => withAncestors(path).some(matches));
}

/** Forks and mirrors keep the name, and change the rest of the URL. */
export function mayBeAt({ names }: Repository, url: string): boolean {
  return names.length === 0 || names.includes(nameIn(url));
}

function nameIn(url: string): string {
  const words = url.toLowerCase().split(/[/:\\]/);
  return words.map((word) => word.replace(/\.git$/, "")).findLast(Boolean) ?? "";
}

/** The folder that a Flux or Argo CD object names, if the repository has it. */
export function folderIn(repository: Repository, ...fromRoot: string[]): string | undefined {
  const path = realPathIn(repository, join(repository.root, ...fromRoot));
  return path && statSync(path).isDirectory() ? path : undefined;
}

/** The real path, if there is such a thing in the repository. */
export function realPathIn({ root }: Repository, path: string): string | undefined {
  try {
    const real = realpathSync(path);
    return isInside(root, real) ? real : undefined;
  } catch {
    return undefined;
  }
}
