/** Runs the user's kustomize, reads its flags, and explains its failures. */

import { parseArgs } from "node:util";
import { type FailureKind, InputError, MissingProgram } from "../base/errors.ts";
import type { Run, RunOptions } from "../base/processes.ts";
import { shortened } from "../base/text.ts";
import type { Workspace } from "../base/workspace.ts";
import { reasonOfHelm } from "./helm-error.ts";

const VALUE = { type: "string" } as const;

/** The flags of `kustomize build` that take a value. The value must not be mistaken for the path to build. */
export const KUSTOMIZE_VALUES = {
  env: { ...VALUE, short: "e" },
  "helm-api-versions": { ...VALUE, multiple: true },
  "helm-command": VALUE,
  "helm-kube-version": VALUE,
  "load-restrictor": VALUE,
  mount: VALUE,
  "network-name": VALUE,
  reorder: VALUE,
} as const;

/** Lets a kustomization load files from outside its folder. */
export const LOAD_ANYWHERE = ["--load-restrictor=LoadRestrictionsNone"];
export const PLUGIN_FLAGS = ["--enable-alpha-plugins", "--enable-exec"];

/** The values that a flag was given, in order. A flag without a value gives "true". */
export function flagValues(flags: string[], name: string): string[] {
  const { tokens } = parseArgs({ args: flags, options: KUSTOMIZE_VALUES, strict: false, tokens: true });
  return tokens.flatMap((token) => (token.kind === "option" && token.name === name ? [token.value ?? "true"] : []));
}

/** Reads a boolean flag as Go does: the last use counts, and `=1` is true. */
export function hasFlag(flags: string[], name: string): boolean {
  return ["1", "t", "T", "true", "TRUE", "True"].includes(flagValues(flags, name).at(-1) ?? "");
}

export function loadsAnywhere(flags: string[]): boolean {
  return flagValues(flags, "load-restrictor").at(-1) === "LoadRestrictionsNone";
}

/** Runs `kustomize build`, or `kubectl kustomize` if there is no kustomize. */
export async function runKustomize(workspace: Workspace, args: string[], options?: RunOptions): Promise<Run> {
  for (const program of workspace.kustomizes) {
    try {
      return await workspace.run(program, [program === "kubectl" ? "kustomize" : "build", ...args], options);
    } catch (error) {
      if (!(error instanceof MissingProgram)) throw error;
    }
  }
  throw new MissingProgram(
    "neither kustomize nor kubectl is on PATH",
    undefined,
    "Install one of them to build a kustomization",
  );
}

/** kustomize refused portmend's temporary copy of the tree, as it would refuse the user's own tree. */
export class BuildFailure extends InputError {
  /** `secrets` gives all the text of the tree that may hold a Secret's data, which is masked in the message. */
  constructor(output: string, secrets: () => string) {
    // Each Component puts the error in quotes once more.
    const stderr = output.replace(/\\+"/g, '"');
    const known = CAUSES.find(({ pattern }) => pattern.test(stderr));
    const cause =
      known?.pattern.exec(stderr)?.[0].replace(known.pattern, known.cause) ??
      withoutSecrets(innermostError(stderr), secrets());
    const ofHelm = known?.kind === "chart" ? `: ${withoutSecrets(reasonOfHelm(stderr), secrets())}` : "";
    const problem = `kustomize cannot build this: ${shortened(cause.replace(UNSET_IN_ID, "") + ofHelm, 300)}`;
    super(problem, undefined, undefined, known?.kind ?? "kustomize");
  }
}

/**
 * kustomize writes an object's id as `Kind.version.group/name.namespace`, with `[noGrp]` and the like for a missing
 * part.
 */
const UNSET_IN_ID = /\.\[no(?:Grp|Ver|Ns)\]/g;
const ID_OR_WORD = /(\b[A-Z]\w*\.v\d[\w.-]{0,300}\/[\w.:$()-]+)|[\p{L}\d]+/gu;

/**
 * kustomize wraps its error once for each nested kustomization, and puts a patch or a resource in brackets or quotes.
 */
function innermostError(stderr: string): string {
  const [error = ""] = /^(?:Error|error|panic): (.*)/m.exec(stderr)?.slice(1) ?? [stderr.trim().split("\n").at(-1)];
  const innermost = error.split(/accumulat\w+ (?:\w+ )*?path '[^']*': /).at(-1) ?? "";
  // The `[]` in a field's path is not a pair of brackets around quoted text.
  const plain = innermost.replace(UNSET_IN_ID, "").replace(/(?<=\w)\[\]/g, "");
  return plain.replace(/[[{`](?:.*[\]}`]|.*)/, "...").replace(/["':\s]+$/, "") || "kustomize gave no reason";
}

/**
 * Masks each word that also occurs in `secrets`, since kustomize may quote a value without quotation marks, or only its
 * start. An object's id is masked only if the whole id occurs there.
 */
function withoutSecrets(message: string, secrets: string): string {
  const values = secrets.replace(
    /\b(?:apiVersion|kind|metadata|name|namespace|data|stringData|type|literals|files|envs)"?:/g,
    " ",
  );
  const words = new Set(values.match(/[\p{L}\d]+/gu));
  const isSecret = (word: string): boolean => (word.length < 4 ? words.has(word) : values.includes(word));
  return message.replace(ID_OR_WORD, (word, id: string | undefined) =>
    (id ? values.includes(id) : isSecret(word)) ? "***" : word,
  );
}

/** The usual causes of a failed build, in plainer words than kustomize's. The first match is used. */
const CAUSES: { pattern: RegExp; cause: string; kind?: FailureKind }[] = [
  {
    pattern: /unable to find plugin root|unable to load external plugin/,
    cause: "a plugin is not installed",
    kind: "program",
  },
  {
    pattern: /couldn't execute function: exec: "([\w.-]+)": executable file not found/,
    cause: "a plugin needs $1, which is not on PATH",
    kind: "program",
  },
  { pattern: /couldn't execute function|failure in plugin/, cause: "a plugin failed" },
  { pattern: /unable to run: '[^'\n]* pull /, cause: "Helm cannot fetch a chart", kind: "network" },
  { pattern: /unable to run: '[^'\n]* template /, cause: "Helm cannot render a chart", kind: "chart" },
  {
    pattern: /unable to run: '[^'\n]* version|requires helm V3/,
    cause: "Helm is missing, or is a version that kustomize cannot run",
    kind: "program",
  },
  {
    pattern: /may not add resource with an already registered id: ([^\s']+)/,
    cause: "the kustomization lists $1 twice",
  },
  {
    pattern: /no (?:matches for Id|resource matches strategic merge patch) "?([^\s;"]+)/,
    cause: "a patch is for $1, which is not among the resources",
  },
  { pattern: /multiple matches for Id ([^\s;]+)/, cause: "a patch for $1 matches several resources" },
  {
    pattern: /Name:"([\w.-]+)".* does not exist; cannot merge or replace/,
    cause: "a generator merges into $1, which is not among the resources",
  },
  {
    pattern: /Name:"([\w.-]+)".* exists; (?:behavior must be|can not use behavior)/,
    cause: "a generator makes $1, which already exists",
  },
  {
    pattern: /(\w+) operation does not apply: doc is missing (?:path|key): "?([\w/~.-]+)/,
    cause: "a JSON patch cannot $1 $2",
  },
  {
    pattern: /operation does not apply|testing value \S+ failed|Unable to (?:remove|access)/,
    cause: "a JSON patch does not apply",
  },
  { pattern: /Get "https?:/, cause: "a file that is named by URL cannot be fetched", kind: "network" },
  {
    pattern: /field specified in var '\{([\w.-]+) (\w+)[^{}]*\{([^\s{}]*)\}\}' not found/,
    cause: "the var $1 reads $3, which the $2 lacks",
  },
  { pattern: /unknown field "([\w-]+)"/, cause: "the field $1 is unknown to kustomize" },
  {
    pattern: /(?:lstat|open) \S*?([^\s/\\]+): no such file or directory(?![\s\S]*no such file)/,
    cause: "there is no file $1",
  },
  { pattern: /missing (kind|metadata\.name|Resource metadata)/, cause: "a document has no $1" },
  {
    pattern: /expected kind (!?=) 'Component'|expected kind 'Component'/,
    cause: "a Component is listed under resources, or a Kustomization under components",
  },
  { pattern: /nothing selected by ([^\s:]+)/, cause: "a replacement reads $1, which is not among the resources" },
  {
    pattern: /(?:unable to find (?:or create )?field|fieldPath) [`"]?([^\s`"]+)/,
    cause: "a replacement does not find the field $1",
  },
  {
    pattern: /unable to parse SM or JSON patch/,
    cause: "a patch is neither a merge patch nor a JSON patch",
  },
  { pattern: /MalformedYAMLError|yaml: (?:line \d+|unmarshal errors)/, cause: "a file is not valid YAML" },
];
