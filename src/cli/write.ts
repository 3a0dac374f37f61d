/** Writes the user's files, so that a failure leaves each as it was. */
import {
  chmodSync,
  chownSync,
  existsSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { InputError, messageOf } from "../base/errors.ts";

/** No file is replaced before all the new ones are whole. Nothing here waits, so no signal handler can interrupt it. */
export function replaceFiles(texts: Map<string, string>): void {
  const drafts = new Map<string, string>();
  let current = "";
  try {
    for (const [file, text] of texts) {
      current = file;
      const stats = statSync(file, { throwIfNoEntry: false });
      // A pipe or a device, such as /dev/stdout, cannot be replaced.
      if (stats && !stats.isFile()) {
        writeFileSync(file, text);
        continue;
      }
      const target = existsSync(file) ? realpathSync(file) : file;
      const draft = join(dirname(target), `.portmend-${process.pid}-${drafts.size}`);
      drafts.set(draft, target);
      writeFileSync(draft, text, { flag: "wx", mode: stats?.mode });
      if (stats) takeOver(draft, stats);
    }
    for (const [draft, target] of drafts) {
      current = target;
      renameSync(draft, target);
    }
  } catch (error) {
    for (const draft of drafts.keys()) rmSync(draft, { force: true });
    throw new InputError(`cannot write it: ${messageOf(error)}`, { file: current });
  }
}

/** Gives the draft the old file's mode, and its owner where that is allowed, as it is for root in a container. */
function takeOver(draft: string, { mode, uid, gid }: Stats): void {
  try {
    chownSync(draft, uid, gid);
  } catch {
    // The file becomes the user's own, as it would in an editor.
  }
  chmodSync(draft, mode);
}
