import { isUtf8 } from "node:buffer";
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

/** A file's name or path as text. In a name that is not UTF-8, each byte above 127 becomes a lone surrogate, which no text has. */
export function fileNameOf(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return bytes.toString("latin1").replace(/[^/]+/g, (name) => {
    const own = Buffer.from(name, "latin1");
    if (isUtf8(own)) return own.toString();
    return String.fromCharCode(...Array.from(own, (byte) => (byte > 127 ? 0xdc00 + byte : byte)));
  });
}

/** The path for the system, where a name in it may come from `fileNameOf`. */
export function systemPath(path: string): string | Buffer {
  const parts = path.split(/([\udc80-\udcff])/u);
  if (parts.length === 1) return path;
  return Buffer.concat(parts.map((part, i) => (i % 2 ? Buffer.of(part.charCodeAt(0) - 0xdc00) : Buffer.from(part))));
}
