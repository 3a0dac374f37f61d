/**
 * kpt updates a temporary copy of the package. This module makes the same changes in the user's package: all of the
 * changes, or none.
 */

import { chmodSync, mkdirSync, renameSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { attempt, InputError, messageOf } from "../base/errors.ts";
import { systemPath, withAncestors } from "../base/paths.ts";
import { type NewFile, replaceFiles } from "../base/replace-files.ts";
import { differences, type FolderSnapshot } from "./snapshot.ts";

/**
 * Writes the changes, and undoes them on a failure. The function is synchronous, so no signal handler can interrupt it.
 */
export function writeBack(root: string, before: FolderSnapshot, after: FolderSnapshot): void {
  const changed = differences(before, after);
  const isFolder = (snapshot: FolderSnapshot, path: string): boolean => snapshot.get(path)?.type === "folder";
  const gone = changed.filter((path) => before.has(path) && before.get(path)?.type !== after.get(path)?.type);
  // A removed folder may still hold files that the copy lacked. So the folder is deleted last, and only if it is empty,
  // unless a file takes the folder's place.
  const emptied = new Set(gone.filter((path) => isFolder(before, path) && !after.has(path)));
  const isBelowFile = (path: string): boolean =>
    withAncestors(dirname(path)).some((folder) => after.get(folder)?.type === "file");
  const removed = gone.filter((path) => !emptied.has(path) && !isBelowFile(path));
  const folders = changed.filter((path) => isFolder(after, path));
  const undoing: [path: string, undo: () => void][] = [];
  const setAside: (string | Buffer)[] = [];
  try {
    for (const name of removed) {
      const path = join(root, name);
      const aside = systemPath(join(dirname(path), `.portmend-${process.pid}-old-${setAside.length}`));
      renameSync(systemPath(path), aside);
      setAside.push(aside);
      undoing.push([path, () => renameSync(aside, systemPath(path))]);
    }
    for (const path of folders.filter((name) => !isFolder(before, name)).map((name) => join(root, name))) {
      mkdirSync(systemPath(path));
      undoing.push([path, () => rmdirSync(systemPath(path))]);
    }
    replaceFiles(
      changed.flatMap((path): NewFile[] => {
        const item = after.get(path);
        return item?.type === "file" ? [[join(root, path), item.bytes, item.mode]] : [];
      }),
    );
  } catch (error) {
    const unrestored = undoing.reverse().flatMap(([path, undo]) => (attempt(() => undo() ?? true) ? [] : path));
    const damage =
      unrestored.length > 0 ? `. Undoing the changes to these files failed too: ${unrestored.join(", ")}` : "";
    throw new InputError(messageOf(error) + damage);
  }
  for (const path of folders) {
    const item = after.get(path);
    if (item?.type === "folder") attempt(() => chmodSync(systemPath(join(root, path)), item.mode));
  }
  for (const aside of setAside) attempt(() => rmSync(aside, { recursive: true }));
  for (const path of [...emptied].reverse()) attempt(() => rmdirSync(systemPath(join(root, path))));
}
