/** The commands and their options, for the parser and the help alike. */
export const COMMANDS = ["restore", "record", "check", "build", "update", "apply", "heal", "explain"] as const;

export type Command = (typeof COMMANDS)[number];

/** These commands take none of the common options. `update` hands all its flags to kpt, and `apply` to kubectl. */
const WITHOUT_SETTINGS: Command[] = ["update", "apply", "explain"];

export interface Option {
  /** The placeholder for the option's value in the help. A switch has none. */
  value?: string;
  short?: string;
  multiple?: boolean;
  does: string;
  /** The commands that take the option. Undefined for a common option. */
  commands?: Command[];
}

export const OPTIONS: Record<string, Option> = {
  fix: { commands: ["check"], does: "Edit the files so that plain kustomize gets the ports right" },
  diff: { commands: ["check"], does: "Print the edits of --fix as a diff for git apply, and write nothing" },
  since: {
    commands: ["check"],
    value: "REF[...]",
    does:
      "Check only what changed since the git commit REF, and foresee the apply of that change. " +
      "REF... compares with the commit where the branch left REF",
  },
  against: {
    commands: ["check", "heal"],
    value: "FILE",
    multiple: true,
    does: "The manifests that were applied before. For check, FILE may also hold live objects",
  },
  live: { commands: ["check", "heal"], does: "Read the live objects and their Helm releases from the cluster" },
  "apply-with": {
    commands: ["check"],
    value: "WAY",
    does: "How the manifests are applied: client, server, portmend or argocd",
  },
  exclude: { commands: ["check"], value: "GLOB", multiple: true, does: "Leave these paths out" },
  format: { commands: ["check"], value: "FORMAT", does: "The report's format: text, json, github or sarif" },
  strict: {
    commands: ["restore", "build", "check"],
    does: "Fail where portmend is unsure. In check, fail on any warning",
  },
  patch: {
    commands: ["restore"],
    value: "FILE",
    multiple: true,
    does: "A merge patch that was applied to the original manifests",
  },
  verbose: { commands: ["check"], does: "Also list info findings, and what was skipped" },
  output: { commands: ["build"], value: "PATH", short: "o", does: "Write to this file, or into this folder" },
  reopen: { commands: ["heal"], does: "Also undo differences that may be hand edits" },
  originals: { value: "PATH", multiple: true, does: "Manifests from before the patches" },
  config: { value: "FILE", does: "A config file of kind PortMend" },
  aliases: { value: "keep|merge", does: "Keep entries that share a number and protocol, or merge them into one" },
  "no-explicit-protocols": { does: "Do not add protocol: TCP" },
  quiet: { short: "q", does: "Show errors only" },
  help: { short: "h", does: "Show this help" },
  version: { does: "Show the version" },
};

export function optionsOf(command: Command): [string, Option][] {
  const takesCommon = (name: string): boolean => name === "help" || !WITHOUT_SETTINGS.includes(command);
  return Object.entries(OPTIONS).filter(([name, { commands }]) => commands?.includes(command) ?? takesCommon(name));
}
