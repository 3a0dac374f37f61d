/** Runs git so that the files that it works on give it no config. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "./errors.ts";
import { withAncestors } from "./paths.ts";
import type { RunOptions } from "./processes.ts";
import type { Workspace } from "./workspace.ts";

/** A committed folder can look like a git directory, and its config could name a program. */
const GUARDS = ["-c", "safe.bareRepository=explicit", "-c", "core.fsmonitor=false"];

export class GitFailure extends InputError {}

/** `folder` must be the top of a work tree, where git finds `.git` before it looks at anything else. */
export async function git(workspace: Workspace, folder: string, args: string[], options?: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await workspace.run("git", [...GUARDS, "-C", folder, ...args], options);
  if (code !== 0) throw new GitFailure(`git failed: ${stderr.split("\n")[0]}`);
  return stdout.toString().replace(/\n$/, "");
}

/** What a command lists, with `-z`. */
export async function gitList(workspace: Workspace, root: string, [verb = "", ...args]: string[]): Promise<string[]> {
  return (await git(workspace, root, [verb, "-z", ...args])).split("\0").filter(Boolean);
}

/** The top of the work tree that a real path lies in. git never checks out a `.git`, so no commit can fake one. */
export function workTreeOf(path: string): string | undefined {
  return withAncestors(path).find((folder) => existsSync(join(folder, ".git")));
}
