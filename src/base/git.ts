/** Runs git so that the files that it works on give it no config. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "./errors.ts";
import { fileNameOf, withAncestors } from "./paths.ts";
import type { RunOptions } from "./processes.ts";
import type { Workspace } from "./workspace.ts";

/** A committed folder can look like a git directory, and its config could name a program. */
const GUARDS = ["-c", "safe.bareRepository=explicit", "-c", "core.fsmonitor=false"];

export class GitFailure extends InputError {}

/** `folder` must be the top of a work tree, where git finds `.git` before it looks at anything else. */
async function outputOf(workspace: Workspace, folder: string, args: string[], options?: RunOptions): Promise<Buffer> {
  const { code, stdout, stderr } = await workspace.run("git", [...GUARDS, "-C", folder, ...args], options);
  if (code !== 0) throw new GitFailure(`git failed: ${stderr.split("\n")[0]}`);
  return stdout;
}

export async function git(workspace: Workspace, folder: string, args: string[], options?: RunOptions): Promise<string> {
  return (await outputOf(workspace, folder, args, options)).toString().replace(/\n$/, "");
}

/** Undefined if git fails, as it does when it is asked for a commit that it lacks. */
export async function gitIfAble(workspace: Workspace, folder: string, args: string[]): Promise<string | undefined> {
  try {
    return await git(workspace, folder, args);
  } catch (error) {
    if (!(error instanceof GitFailure)) throw error;
    return undefined;
  }
}

/** What a command lists, with `-z`. A name that is not UTF-8 keeps its bytes, as `fileNameOf` writes them. */
export async function gitList(workspace: Workspace, root: string, [verb = "", ...args]: string[]): Promise<string[]> {
  const entries = (await outputOf(workspace, root, [verb, "-z", ...args])).toString("latin1").split("\0");
  return entries.filter(Boolean).map((entry) => fileNameOf(Buffer.from(entry, "latin1")));
}

/** The top of the work tree that a real path lies in. git never checks out a `.git`, so no commit can fake one. */
export function workTreeOf(path: string): string | undefined {
  return withAncestors(path).find((folder) => existsSync(join(folder, ".git")));
}
