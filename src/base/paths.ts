import { dirname, isAbsolute, relative, sep } from "node:path";

/** Whether `path` is the folder or lies below it. */
export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** The path, its folder, and so on upwards. */
export function withAncestors(path: string): string[] {
  const paths = [path];
  for (let parent = dirname(path); parent !== paths.at(-1); parent = dirname(parent)) paths.push(parent);
  return paths;
}

/** A relative path as git, globs and URLs write it on every system. */
export function slashed(folder: string, path: string): string {
  return relative(folder, path).replaceAll(sep, "/");
}
