import { fstatSync } from "node:fs";
import { version } from "../../package.json";
import { InputError, messageOf } from "../errors.ts";
import { oneLine } from "../report/describe.ts";
import { parseArguments } from "./arguments.ts";
import { HELP } from "./help.ts";
import { readInput } from "./input.ts";
import type { Reply } from "./reply.ts";
import { transform } from "./transform.ts";

export async function run(args: string[]): Promise<Reply> {
  try {
    return await dispatch(args);
  } catch (error) {
    const cause = error instanceof InputError ? error.message : `unexpected failure: ${messageOf(error)}`;
    return { stdout: "", stderr: `portmend: error: ${oneLine(cause)}\n`, code: 2 };
  }
}

async function dispatch(args: string[]): Promise<Reply> {
  const invocation = parseArguments(args);
  const { options } = invocation;
  if (options.help || (args.length === 0 && fstatSync(0).isCharacterDevice() && process.stdin.isTTY))
    return { stdout: HELP, stderr: "", code: 0 };
  if (options.version) return { stdout: `${version}\n`, stderr: "", code: 0 };
  return transform(await readInput(invocation));
}
