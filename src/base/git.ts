/** Runs git safely on an untrusted repository: committed files cannot give git any config. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "./errors.ts";
import { fileNameOf, withAncestors } from "./paths.ts";
import type { RunOptions } from "./processes.ts";
import type { Workspace } from "./workspace.ts";

/** A committed folder can look like a bare repository, whose config could name a program for git to run. */
const GUARDS = ["-c", "safe.bareRepository=explicit", "-c", "core.fsmonitor=false"];

export class GitFailure extends InputError {}

/**
 * Runs git and returns its output. `folder` must be the top of a work tree, so that git finds the real `.git` before it
 * considers any other folder.
 */
async function outputOf(workspace: Workspace, folder: string, args: string[], options?: RunOptions): Promise<Buffer> {
  const { code, stdout, stderr } = await workspace.run("git", [...GUARDS, "-C", folder, ...args], options);
  if (code !== 0) throw new GitFailure(`git failed: ${stderr.split("\n")[0]}`);
  return stdout;
}

export async function git(workspace: Workspace, folder: string, args: string[], options?: RunOptions): Promise<string> {
  return (await outputOf(workspace, folder, args, options)).toString().replace(/\n$/, "");
}

/** Like `git`, but returns undefined if the command fails, as when the repository lacks a commit. */
export async function gitIfAble(workspace: Workspace, folder: string, args: string[]): Promise<string | undefined> {
  try {
    return await git(workspace, folder, args);
  } catch (error) {
    if (!(error instanceof GitFailure)) throw error;
    return undefined;
  }
}

/** Runs a git command with `-z`, and returns the entries listed. `fileNameOf` preserves names that are not UTF-8. */
export async function gitList(workspace: Workspace, root: string, [verb = "", ...args]: string[]): Promise<string[]> {
  const entries = (await outputOf(workspace, root, [verb, "-z", ...args])).toString("latin1").split("\0");
  return entries.filter(Boolean).map((entry) => fileNameOf(Buffer.from(entry, "latin1")));
}

/**
 * The top of the work tree that contains `path`, which must have its links resolved. git never checks out a `.git`, so
 * a commit cannot fake a work tree.
 */
export function workTreeOf(path: string): string | undefined {
  return withAncestors(path).find((folder) => existsSync(join(folder, ".git")));
}
