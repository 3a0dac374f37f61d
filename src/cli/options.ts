/** The commands and their options, for the parser and the help alike. */
export const COMMANDS = ["restore", "record", "check", "build", "update", "apply", "heal", "explain"] as const;

export type Command = (typeof COMMANDS)[number];

/** These take none of the common options. The first two give all their flags to the program that they run. */
const WITHOUT_SETTINGS: Command[] = ["update", "apply", "explain"];

export interface Option {
  /** What stands for its value in the help. A switch has none. */
  value?: string;
  short?: string;
  multiple?: boolean;
  does: string;
  /** Undefined for all. */
  commands?: Command[];
}

// biome-ignore format: one option a line
export const OPTIONS: Record<string, Option> = {
  fix: { commands: ["check"], does: "Edit the files so that plain kustomize gets the ports right" },
  diff: { commands: ["check"], does: "Print those edits for git apply, and write nothing" },
  since: { commands: ["check"], value: "REF[...]", does: "Check only what changed since that git commit, and foresee its apply. With the dots, since the branch left REF" },
  against: { commands: ["check", "heal"], value: "FILE", multiple: true, does: "What was applied before; for check also live objects" },
  live: { commands: ["check", "heal"], does: "Read the live objects and their Helm releases from the cluster" },
  "apply-with": { commands: ["check"], value: "WAY", does: "How the manifests are applied: client, server, portmend or argocd" },
  exclude: { commands: ["check"], value: "GLOB", multiple: true, does: "Leave these paths out" },
  format: { commands: ["check"], value: "FORMAT", does: "text, json, github or sarif" },
  strict: { commands: ["restore", "build", "check"], does: "Fail where portmend is unsure; in check, on any warning" },
  patch: { commands: ["restore"], value: "FILE", multiple: true, does: "A merge patch that was applied since the originals" },
  verbose: { commands: ["check"], does: "Also list info findings, and what was skipped" },
  output: { commands: ["build"], value: "PATH", short: "o", does: "Write to this file, or into this folder" },
  reopen: { commands: ["heal"], does: "Also undo what may be a hand edit" },
  originals: { value: "PATH", multiple: true, does: "Manifests from before the patches" },
  config: { value: "FILE", does: "A PortMend" },
  aliases: { value: "keep|merge", does: "merge keeps one entry for each number and protocol" },
  "no-explicit-protocols": { does: "Do not add protocol: TCP" },
  quiet: { short: "q", does: "Show errors only" },
  help: { short: "h", does: "Show this help" },
  version: { does: "Show the version" },
};

export function optionsOf(command: Command): [string, Option][] {
  const isOwn = (name: string): boolean => name === "help" || !WITHOUT_SETTINGS.includes(command);
  return Object.entries(OPTIONS).filter(([name, { commands }]) => commands?.includes(command) ?? isOwn(name));
}
