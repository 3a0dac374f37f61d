import { accessSync } from "node:fs";
import { dirname, isAbsolute, relative, sep } from "node:path";
import { codeOf } from "./errors.ts";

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

/** Whether this account lacks the permission. `mode` is as in `fs.access`. */
export function isDenied(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return false;
  } catch (error) {
    return codeOf(error) === "EACCES";
  }
}
