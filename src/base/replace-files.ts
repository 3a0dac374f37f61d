/** Writes the user's files: all of them, or none. */

import {
  accessSync,
  chmodSync,
  chownSync,
  closeSync,
  constants,
  fsyncSync,
  lstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import { attempt, codeOf, InputError, messageOf } from "./errors.ts";
import { systemPath } from "./paths.ts";

interface Replacement {
  /** The file's path, with symbolic links resolved. */
  file: string;
  text: string | Buffer;
  /** The file's content before the write. Undefined for a new file. */
  old: Buffer | undefined;
  /**
   * The path of a temporary file with the new text, which is then renamed over `file`. Undefined if `file` must be
   * written in place.
   */
  temporary: string | undefined;
}

/** A file to write. Without `mode`, an existing file keeps its permissions. */
export type NewFile = [file: string, text: string | Buffer, mode?: number];

/**
 * Writes all the temporary files before replacing any file, and rolls back on a failure. The function is synchronous,
 * so no signal handler can interrupt it.
 */
export function replaceFiles(files: Iterable<NewFile>): void {
  const replacements: Replacement[] = [];
  const begun: Replacement[] = [];
  let current = "";
  try {
    for (const newFile of files) {
      [current] = newFile;
      prepare(newFile, replacements);
    }
    for (const replacement of replacements) {
      current = replacement.file;
      begun.push(replacement);
      commit(replacement);
    }
  } catch (error) {
    const unrestored = begun.filter((replacement) => !rollBack(replacement)).map(({ file }) => file);
    const damage =
      unrestored.length > 0 ? `. Undoing the changes to these files failed too: ${unrestored.join(", ")}` : "";
    throw new InputError(`cannot write this file: ${messageOf(error)}${damage}`, { file: current });
  } finally {
    for (const { temporary } of replacements)
      if (temporary) attempt(() => rmSync(systemPath(temporary), { force: true }));
  }
}

function prepare([name, text, newMode]: NewFile, replacements: Replacement[]): void {
  const stats = statSync(systemPath(name), { throwIfNoEntry: false });
  // A pipe or a device, such as /dev/stdout, has no old text to keep.
  if (stats && !stats.isFile()) {
    writeFileSync(systemPath(name), text);
    return;
  }
  const file = linkTarget(name);
  if (stats) accessSync(systemPath(file), constants.W_OK);
  // A rename needs a writable folder, and would separate the file from its other hard links.
  const canRename = !stats || (stats.nlink === 1 && isWritable(dirname(file)));
  const temporary = canRename ? join(dirname(file), `.portmend-${process.pid}-${replacements.length}`) : undefined;
  const mode = newMode ?? stats?.mode;
  replacements.push({ file, text, old: stats && readFileSync(systemPath(file)), temporary });
  if (!temporary) return;
  writeSynced(temporary, text, "wx", mode);
  // Only root can keep a file's owner. Any other user becomes the new owner, as when an editor saves the file.
  if (stats) attempt(() => chownSync(systemPath(temporary), stats.uid, stats.gid));
  if (mode !== undefined) chmodSync(systemPath(temporary), mode);
}

function commit({ file, text, temporary }: Replacement): void {
  try {
    if (temporary) renameSync(systemPath(temporary), systemPath(file));
    else writeSynced(file, text, "w");
  } catch (error) {
    // A file that is a mount point, such as a single file mounted into a container, can only be written in place.
    if (!temporary || !["EBUSY", "EXDEV"].includes(String(codeOf(error)))) throw error;
    writeSynced(file, text, "w");
  }
}

/** Restores the file's old content, or removes a new file. Returns whether that succeeded. */
function rollBack({ file, old }: Replacement): boolean {
  const isBack = attempt(() => {
    if (!old) rmSync(systemPath(file), { force: true });
    else if (!readFileSync(systemPath(file)).equals(old)) writeSynced(file, old, "w");
    return true;
  });
  return isBack ?? false;
}

function writeSynced(file: string, content: string | Buffer, flag: string, mode?: number): void {
  const descriptor = openSync(systemPath(file), flag, mode);
  try {
    writeFileSync(descriptor, content);
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Follows symbolic links. Unlike `realpath`, this also follows a link whose target does not exist yet. */
function linkTarget(path: string): string {
  const isLink = lstatSync(systemPath(path), { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? linkTarget(resolve(realpathSync(dirname(path)), readlinkSync(path))) : path;
}

export function isWritable(path: string): boolean {
  return attempt(() => accessSync(systemPath(path), constants.W_OK) ?? true) ?? false;
}
