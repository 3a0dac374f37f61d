import { existsSync } from "node:fs";
import { version } from "../../package.json";
import { explainError, InputError } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import type { Invocation } from "./arguments.ts";
import { readInput } from "./input.ts";
import { isTerminal, type Reply } from "./reply.ts";
import { transformCommand } from "./transform.ts";

const AS_FUNCTION: Invocation = {
  command: undefined,
  words: [],
  paths: [],
  options: {},
  kustomizeFlags: [],
  kubectlFlags: [],
};

export async function run(args: string[]): Promise<Reply> {
  try {
    return await dispatch(args);
  } catch (error) {
    return { stdout: "", stderr: `portmend: error: ${oneLine(explainError(error))}\n`, code: 2 };
  }
}

async function dispatch(args: string[]): Promise<Reply> {
  // Each command is imported on demand, so that the KRM function does not load the other commands at each start.
  const invocation = args.length === 0 ? AS_FUNCTION : (await import("./arguments.ts")).parseArguments(args);
  const { command, options } = invocation;
  if (options.help || (args.length === 0 && isTerminal(0))) {
    return { stdout: (await import("./help.ts")).helpFor(command), stderr: "", code: 0 };
  }
  if (options.version) return { stdout: `${version}\n`, stderr: "", code: 0 };
  const [word = ""] = command ? [] : invocation.paths;
  if (/^\w+$/.test(word) && !existsSync(word))
    throw new InputError(`${word} is neither a command nor a file; see portmend --help`);
  if (command === "apply") return (await import("./apply.ts")).applyCommand(invocation.words);
  if (command === "update") return (await import("./update.ts")).updateCommand(invocation.words);
  if (options.fix || options.diff) return (await import("./fix.ts")).fixCommand(invocation);
  if (command === "check") return (await import("./check.ts")).checkCommand(invocation);
  if (command === "build") return (await import("./build.ts")).buildCommand(invocation);
  if (command === "explain") return (await import("./explain.ts")).explainCommand(invocation);
  if (command === "heal") return (await import("./heal.ts")).healCommand(invocation);
  return transformCommand(await readInput(invocation));
}
