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
  /** With its links followed. */
  file: string;
  text: string | Buffer;
  /** Undefined for a new file. */
  old: Buffer | undefined;
  /** The new text, whole and synced, beside the file. Undefined where a rename cannot put it in the file's place. */
  draft: string | undefined;
}

/** A file with no `mode` keeps the one that it has. */
export type NewFile = [file: string, text: string | Buffer, mode?: number];

/** No file is replaced before all the new ones are whole. Nothing here waits, so no signal handler can interrupt it. */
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
    const stuck = begun.filter((replacement) => !rollBack(replacement)).map(({ file }) => file);
    const damage = stuck.length > 0 ? `. Nor could these be put back as they were: ${stuck.join(", ")}` : "";
    throw new InputError(`cannot write it: ${messageOf(error)}${damage}`, { file: current });
  } finally {
    for (const { draft } of replacements) if (draft) attempt(() => rmSync(systemPath(draft), { force: true }));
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
  // A rename needs a folder that can be written, and would part a file from its other hard links.
  const canRename = !stats || (stats.nlink === 1 && isWritable(dirname(file)));
  const draft = canRename ? join(dirname(file), `.portmend-${process.pid}-${replacements.length}`) : undefined;
  const mode = newMode ?? stats?.mode;
  replacements.push({ file, text, old: stats && readFileSync(systemPath(file)), draft });
  if (!draft) return;
  writeSynced(draft, text, "wx", mode);
  // Only root may keep another owner. For anyone else the file becomes their own, as it would in an editor.
  if (stats) attempt(() => chownSync(systemPath(draft), stats.uid, stats.gid));
  if (mode !== undefined) chmodSync(systemPath(draft), mode);
}

function commit({ file, text, draft }: Replacement): void {
  try {
    if (draft) renameSync(systemPath(draft), systemPath(file));
    else writeSynced(file, text, "w");
  } catch (error) {
    // A file that is a mount point, as one that is mounted into a container is, can only be written in place.
    if (!draft || !["EBUSY", "EXDEV"].includes(String(codeOf(error)))) throw error;
    writeSynced(file, text, "w");
  }
}

/** Whether the file is as it was. */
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

/** Unlike `realpath`, this also follows a link to a file that is not there yet. */
function linkTarget(path: string): string {
  const isLink = lstatSync(systemPath(path), { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? linkTarget(resolve(realpathSync(dirname(path)), readlinkSync(path))) : path;
}

export function isWritable(path: string): boolean {
  return attempt(() => accessSync(systemPath(path), constants.W_OK) ?? true) ?? false;
}
