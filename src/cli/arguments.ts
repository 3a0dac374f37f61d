import { parseArgs } from "node:util";
import * as z from "zod/mini";
import { InputError } from "../errors.ts";
import { validate } from "../krm/validate.ts";

const OPTIONS = {
  originals: { type: "string", multiple: true },
  config: { type: "string" },
  aliases: { type: "string" },
  "no-explicit-protocols": { type: "boolean" },
  quiet: { type: "boolean", short: "q" },
  help: { type: "boolean", short: "h" },
  version: { type: "boolean" },
} as const;

const COMMON = ["originals", "config", "aliases", "no-explicit-protocols", "quiet", "help", "version"];

/** Each command's options beside the common ones. */
const COMMANDS = { restore: [], record: [] } satisfies Record<string, string[]>;

export type Command = keyof typeof COMMANDS;

const flag = z.optional(z.boolean());
const file = z.string("needs a file name");
const values = z.object({
  originals: z.optional(z.array(file)),
  config: z.optional(file),
  aliases: z.optional(z.enum(["keep", "merge"])),
  "no-explicit-protocols": flag,
  quiet: flag,
  help: flag,
  version: flag,
});

export interface Invocation {
  /** Undefined leaves the choice between restore, record and check to the config. */
  command: Command | undefined;
  paths: string[];
  options: z.output<typeof values>;
}

function isCommand(word: string | undefined): word is Command {
  return word !== undefined && Object.hasOwn(COMMANDS, word);
}

export function parseArguments(args: string[]): Invocation {
  const parsed = parseArgs({ args, options: OPTIONS, strict: false, tokens: true });
  const [word, ...rest] = parsed.positionals;
  const command = isCommand(word) ? word : undefined;
  const accepted: string[] = [...COMMON, ...COMMANDS[command ?? "restore"]];
  const usage = (problem: string): Error => new InputError(`${problem}; see portmend --help`);
  for (const token of parsed.tokens) {
    if (token.kind !== "option" || accepted.includes(token.name)) continue;
    throw usage(`${token.rawName} is not an option of ${command ?? "restore"}`);
  }
  const options = validate(values, parsed.values, (problem) => usage(`--${problem}`));
  return { command, paths: command ? rest : parsed.positionals, options };
}
