import { isUtf8 } from "node:buffer";
import { accessSync } from "node:fs";
import { dirname, isAbsolute, relative, sep } from "node:path";
import { codeOf } from "./errors.ts";

/** Whether `path` is `folder` itself or lies below `folder`. */
export function isInside(folder: string, path: string): boolean {
  const fromFolder = relative(folder, path);
  return fromFolder !== ".." && !fromFolder.startsWith(`..${sep}`) && !isAbsolute(fromFolder);
}

/** The path, followed by each of its parent folders, nearest first. */
export function withAncestors(path: string): string[] {
  const paths = [path];
  for (let parent = dirname(path); parent !== paths.at(-1); parent = dirname(parent)) paths.push(parent);
  return paths;
}

/** `path` relative to `folder`, with `/` as the separator on every system, as in git, globs and URLs. */
export function slashed(folder: string, path: string): string {
  return relative(folder, path).replaceAll(sep, "/");
}

/** Whether the current user is denied access to the path. `mode` is as in `fs.access`. */
export function isDenied(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return false;
  } catch (error) {
    return codeOf(error) === "EACCES";
  }
}

/**
 * Decodes a file name or path without loss. In a name that is not UTF-8, each byte above 127 becomes a lone surrogate,
 * which valid text never contains. `systemPath` turns the result back into bytes.
 */
export function fileNameOf(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return bytes.toString("latin1").replace(/[^/]+/g, (name) => {
    const nameBytes = Buffer.from(name, "latin1");
    if (isUtf8(nameBytes)) return nameBytes.toString();
    return String.fromCharCode(...Array.from(nameBytes, (byte) => (byte > 127 ? 0xdc00 + byte : byte)));
  });
}

/** The path to pass to `node:fs`. Restores the bytes of any name that `fileNameOf` could not decode as UTF-8. */
export function systemPath(path: string): string | Buffer {
  const parts = path.split(/([\udc80-\udcff])/u);
  if (parts.length === 1) return path;
  return Buffer.concat(parts.map((part, i) => (i % 2 ? Buffer.of(part.charCodeAt(0) - 0xdc00) : Buffer.from(part))));
}
