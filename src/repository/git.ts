/** Asks git about the user's repository. Nothing here writes to it. */
import { InputError } from "../base/errors.ts";

export interface Runner {
  /** A new empty folder, which is removed afterwards. */
  folder(): string;
  /** Without the variables of a git hook, so that git finds the repository from the folder alone. */
  run(
    program: string,
    args: string[],
    options?: { env?: NodeJS.ProcessEnv },
  ): Promise<{ code: number; stdout: Buffer; stderr: string }>;
}

export async function git(runner: Runner, folder: string, args: string[], env?: NodeJS.ProcessEnv): Promise<string> {
  const { code, stdout, stderr } = await runner.run("git", ["-C", folder, ...args], { env });
  if (code !== 0) throw new InputError(`git failed: ${stderr.split("\n")[0]}`);
  return stdout.toString().replace(/\n$/, "");
}

/** The paths that a command lists, from the repository's root. */
export async function gitPaths(runner: Runner, root: string, [verb = "", ...args]: string[]): Promise<string[]> {
  return (await git(runner, root, [verb, "-z", ...args])).split("\0").filter(Boolean);
}
