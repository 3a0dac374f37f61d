/** A folder as it is at one time, held in memory, and the way back to it. */

import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join, posix } from "node:path";
import { isDeepStrictEqual } from "node:util";

type FolderItem =
  { type: "folder"; mode: number } | { type: "file"; mode: number; bytes: Buffer } | { type: "link"; target: string };

/** By path from the folder. A folder comes before what it holds. */
export type FolderSnapshot = Map<string, FolderItem>;

/** kpt does not touch `.git`, and follows no link. */
export function takeSnapshot(root: string): FolderSnapshot {
  const items: FolderSnapshot = new Map();
  function visit(folder: string): void {
    for (const name of readdirSync(join(root, folder)).sort()) {
      if (name === ".git") continue;
      const path = posix.join(folder, name);
      const onDisk = join(root, path);
      const stats = lstatSync(onDisk);
      if (stats.isSymbolicLink()) items.set(path, { type: "link", target: readlinkSync(onDisk) });
      if (stats.isFile()) items.set(path, { type: "file", mode: stats.mode, bytes: readFileSync(onDisk) });
      if (!stats.isDirectory()) continue;
      items.set(path, { type: "folder", mode: stats.mode });
      visit(path);
    }
  }
  visit(".");
  return items;
}

export function bytesAt(snapshot: FolderSnapshot, path: string): Buffer | undefined {
  const item = snapshot.get(path);
  return item?.type === "file" ? item.bytes : undefined;
}

/** Touches only what differs. */
export function returnTo(snapshot: FolderSnapshot, root: string): void {
  const now = takeSnapshot(root);
  for (const [path, item] of [...now].reverse()) {
    const was = snapshot.get(path);
    if (was?.type === item.type && (item.type !== "link" || isDeepStrictEqual(was, item))) continue;
    rmSync(join(root, path), { recursive: true, force: true });
    now.delete(path);
  }
  for (const [path, item] of snapshot) {
    if (isDeepStrictEqual(now.get(path), item)) continue;
    const onDisk = join(root, path);
    if (item.type === "link") {
      symlinkSync(item.target, onDisk);
      continue;
    }
    if (item.type === "folder") mkdirSync(onDisk, { recursive: true });
    else writeFileSync(onDisk, item.bytes);
    chmodSync(onDisk, item.mode);
  }
}
