/** A folder as it is at one time, held in memory. */

import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join, posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { attempt } from "../base/errors.ts";
import { fileNameOf, systemPath } from "../base/paths.ts";

export type FolderItem =
  { type: "folder"; mode: number } | { type: "file"; mode: number; bytes: Buffer } | { type: "link"; target: Buffer };

/** By path from the folder. A folder comes before what it holds. */
export type FolderSnapshot = Map<string, FolderItem>;

/** kpt does not touch `.git`, follows no link, and can merge nothing that cannot be read. */
export function takeSnapshot(root: string): FolderSnapshot {
  const items: FolderSnapshot = new Map();
  function visit(folder: string): void {
    const names = attempt(() => readdirSync(systemPath(join(root, folder)), "buffer")) ?? [];
    for (const name of names.map(fileNameOf).sort()) {
      const path = posix.join(folder, name);
      const item = name === ".git" ? undefined : attempt(() => itemAt(systemPath(join(root, path))));
      if (item) items.set(path, item);
      if (item?.type === "folder") visit(path);
    }
  }
  visit(".");
  return items;
}

/** A copy of a folder must be open to its owner, who fills and removes it. */
const OWNER = 0o700;

function itemAt(path: string | Buffer): FolderItem | undefined {
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) return { type: "link", target: readlinkSync(path, "buffer") };
  if (stats.isFile()) return { type: "file", mode: stats.mode, bytes: readFileSync(path) };
  return stats.isDirectory() ? { type: "folder", mode: stats.mode | OWNER } : undefined;
}

export function bytesAt(snapshot: FolderSnapshot, path: string): Buffer | undefined {
  const item = snapshot.get(path);
  return item?.type === "file" ? item.bytes : undefined;
}

/** The paths that are not the same in both. */
export function differences(a: FolderSnapshot, b: FolderSnapshot): string[] {
  return [...new Set([...a.keys(), ...b.keys()])].filter((path) => !isDeepStrictEqual(a.get(path), b.get(path)));
}

/** Fills an empty folder. */
export function writeSnapshot(snapshot: FolderSnapshot, root: string): void {
  for (const [name, item] of snapshot) {
    const path = systemPath(join(root, name));
    if (item.type === "link") symlinkSync(item.target, path);
    if (item.type === "folder") mkdirSync(path);
    if (item.type === "file") writeFileSync(path, item.bytes);
    if (item.type !== "link") chmodSync(path, item.mode);
  }
}
