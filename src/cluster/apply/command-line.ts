/** Parses as much of the user's `apply` command line as portmend needs. Where possible, kubectl gets it as typed. */

import { existsSync } from "node:fs";
import { parseArgs } from "node:util";
import { STDIN } from "../../yaml/read/bytes.ts";
import { APPLY_FLAGS, flagName, longFlag } from "../flags.ts";
import { isPipe } from "./pipes.ts";

export interface CommandLine {
  /** The arguments to pass after `kubectl apply`. */
  args: string[];
  /** The flags that portmend knows, each as `--name=value`. */
  flags: string[];
  /** The first flag that portmend does not know, without its value. */
  unknown: string | undefined;
  /** True if the command line runs a subcommand, or has a word that kubectl will refuse. */
  mergesNothing: boolean;
}

const SUBCOMMANDS = ["edit-last-applied", "set-last-applied", "view-last-applied"];

/** Unlike kubectl, portmend accepts files without `-f`, and reads a piped stdin if no file is named. */
export function readCommandLine(typed: string[], hasPipedStdin: boolean): CommandLine {
  const { tokens, positionals } = parseArgs({ args: typed, options: APPLY_FLAGS, strict: false, tokens: true });
  const options = tokens.filter((token) => token.kind === "option");
  const isKnown = ({ name }: { name: string }): boolean => Object.hasOwn(APPLY_FLAGS, name);
  const lacksValue = options.some(({ name, value }) => APPLY_FLAGS[name]?.type === "string" && value === undefined);
  if (lacksValue || SUBCOMMANDS.includes(positionals[0] ?? ""))
    return { args: typed, flags: [], unknown: undefined, mergesNothing: true };

  const namesSource = options.some(({ name }) => name === "filename" || name === "kustomize");
  const unknown = options.find((token) => !isKnown(token));
  const isFile = (word: string): boolean =>
    word === STDIN || existsSync(word) || /^https?:\/\//.test(word) || (!namesSource && !unknown);
  const words = tokens.flatMap((token) => {
    if (token.kind === "option-terminator") return [];
    if (token.kind === "positional") return isFile(token.value) ? [filenameFlag(token.value)] : [token.value];
    if (!isKnown(token)) return [token.inlineValue ? `${token.rawName}=${token.value}` : token.rawName];
    return token.name === "filename" ? eachFile(longFlag(token)) : [longFlag(token)];
  });
  const readsStdin = hasPipedStdin && !namesSource && !positionals.some(isFile);
  const rewritten = readsStdin ? [...words, filenameFlag(STDIN)] : words;
  const flags = rewritten.filter((word) => word.startsWith("--") && isKnown({ name: flagName(word) }));
  const isAsTyped = !readsStdin && !positionals.some(isFile) && pipesNamedIn(flags).length === 0;
  const mergesNothing = !unknown && !positionals.every(isFile);
  return { args: isAsTyped ? typed : rewritten, flags, unknown: unknown?.rawName, mergesNothing };
}

/** kubectl reads the value of `--filename` as a line of CSV. */
function filenameFlag(path: string): string {
  return `--filename=${/[",\n]/.test(path) ? `"${path.replaceAll('"', '""')}"` : path}`;
}

function eachFile(flag: string): string[] {
  return flag.includes('"') ? [flag] : flag.slice("--filename=".length).split(",").map(filenameFlag);
}

/** The paths in `--filename` and `--kubeconfig` that can be read only once, such as the shell's `<(...)`. */
export function pipesNamedIn(flags: string[]): string[] {
  return flags.flatMap((flag) => /^--(?:filename|kubeconfig)=(.+)/s.exec(flag)?.slice(1) ?? []).filter(isPipe);
}
