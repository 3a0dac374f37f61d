/** A snapshot of a folder's contents, held in memory. */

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

/** The items by their path relative to the folder. Each subfolder comes before its contents. */
export type FolderSnapshot = Map<string, FolderItem>;

/** Skips `.git` and unreadable items, and does not follow links, since kpt changes none of those. */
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

/** Each copied folder gets full permissions for its owner, so that portmend can fill and remove the copy. */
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

/** The paths whose items differ between the two snapshots. */
export function differences(a: FolderSnapshot, b: FolderSnapshot): string[] {
  return [...new Set([...a.keys(), ...b.keys()])].filter((path) => !isDeepStrictEqual(a.get(path), b.get(path)));
}

/** Writes the snapshot into `root`, which must be an empty folder. */
export function writeSnapshot(snapshot: FolderSnapshot, root: string): void {
  for (const [name, item] of snapshot) {
    const path = systemPath(join(root, name));
    if (item.type === "link") symlinkSync(item.target, path);
    if (item.type === "folder") mkdirSync(path);
    if (item.type === "file") writeFileSync(path, item.bytes);
    if (item.type !== "link") chmodSync(path, item.mode);
  }
}
