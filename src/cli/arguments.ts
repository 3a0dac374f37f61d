import { type ParseArgsConfig, parseArgs } from "node:util";
import * as z from "zod/mini";
import { InputError } from "../base/errors.ts";
import { validate } from "../base/validate.ts";
import { CLUSTER_FLAGS, LIST_FLAGS, longFlag } from "../cluster/flags.ts";
import { KUSTOMIZE_VALUES } from "../kustomize/run.ts";
import { COMMANDS, type Command, OPTIONS, optionsOf } from "./options.ts";

const PORTMEND_OPTIONS: ParseArgsConfig["options"] = Object.fromEntries(
  Object.entries(OPTIONS).map(([name, { value, short, multiple = false }]) => [
    name,
    { type: value ? "string" : "boolean", multiple, ...(short && { short }) },
  ]),
);

const KUSTOMIZE_FLAGS = /^(?:enable-.*|as-current-user|helm-debug|network|stack-trace)$/;

const flag = z.optional(z.boolean("takes no value"));
const file = z.string("needs a file name");
const values = z.object({
  originals: z.optional(z.array(file)),
  config: z.optional(file),
  aliases: z.optional(z.enum(["keep", "merge"])),
  "no-explicit-protocols": flag,
  quiet: flag,
  help: flag,
  version: flag,
  format: z.optional(z.enum(["text", "json", "github", "sarif"])),
  strict: flag,
  patch: z.optional(z.array(file)),
  live: flag,
  verbose: flag,
  exclude: z.optional(z.array(z.string("needs a glob"))),
  against: z.optional(z.array(file)),
  since: z.optional(z.string("needs a git ref")),
  "apply-with": z.optional(z.enum(["client", "server", "portmend", "argocd"])),
  fix: flag,
  diff: flag,
  reopen: flag,
  output: z.optional(file),
});

export interface Invocation {
  /** If undefined, the config's `mode` chooses between restore, record and check. */
  command: Command | undefined;
  paths: string[];
  options: z.output<typeof values>;
  kustomizeFlags: string[];
  /** The flags that choose the cluster and the objects for `--live`, each as `--name=value`. */
  kubectlFlags: string[];
  /** Every argument except the command, as typed. `apply` hands these to kubectl, and `update` to kpt. */
  words: string[];
}

/** The kubectl flags that each command accepts with `--live`. */
const LIVE_FLAGS: Partial<Record<Command, object>> = { check: CLUSTER_FLAGS, heal: LIST_FLAGS };

const KNOWN = {
  options: { ...LIST_FLAGS, ...PORTMEND_OPTIONS, ...KUSTOMIZE_VALUES },
  strict: false,
  tokens: true,
} as const;

/**
 * The command is the first argument that is not an option. A `--` before the command is ignored, since package managers
 * pass one on.
 */
function splitCommand(args: string[]): Pick<Invocation, "command" | "words"> {
  const { tokens } = parseArgs({ ...KNOWN, args });
  const first = tokens.find((token) => token.kind === "positional");
  const command = COMMANDS.find((name) => name === first?.value);
  if (!first || !command) return { command: undefined, words: args };
  const dashes = tokens.find(({ kind, index }) => kind === "option-terminator" && index < first.index);
  return { command, words: args.filter((_, i) => i !== first.index && i !== dashes?.index) };
}

export function parseArguments(args: string[]): Invocation {
  const { command, words } = splitCommand(args);
  if (command === "apply" || command === "update") {
    const options = { help: words.includes("--help") || words.includes("-h") };
    return { command, words, paths: [], options, kustomizeFlags: [], kubectlFlags: [] };
  }
  // kustomize takes -o=FILE for -o FILE.
  const split = words.flatMap((word) => (/^-[oe]=/.test(word) ? [word.slice(0, 2), word.slice(3)] : [word]));
  const parsed = parseArgs({ ...KNOWN, args: split });
  const accepted = optionsOf(command ?? "restore").map(([name]) => name);
  const usage = (problem: string): Error => new InputError(`${problem}; see portmend ${command ?? "restore"} --help`);
  const passedOn = parsed.tokens
    .filter((token) => token.kind === "option")
    .filter(({ name }) => !accepted.includes(name));
  const isKubectls = ({ name }: { name: string }): boolean =>
    Object.hasOwn((command && LIVE_FLAGS[command]) ?? {}, name);
  const kubectlFlags = passedOn.filter(isKubectls).map((token) => {
    if (!parsed.values.live) throw usage(`${token.rawName} needs --live`);
    return longFlag(token);
  });
  const kustomizeFlags = passedOn.flatMap((token) => {
    if (isKubectls(token)) return [];
    const isKustomizes = token.name in KUSTOMIZE_VALUES || KUSTOMIZE_FLAGS.test(token.name);
    if (command !== "build" && !(command === "check" && isKustomizes))
      throw usage(`${token.rawName} is not an option of ${command ?? "restore"}`);
    if (token.value === undefined) return [token.rawName];
    return token.inlineValue ? [`--${token.name}=${token.value}`] : [token.rawName, token.value];
  });
  const options = validate(values, parsed.values, (problem) => usage(`--${problem}`));
  return { command, words, paths: parsed.positionals, options, kustomizeFlags, kubectlFlags };
}
