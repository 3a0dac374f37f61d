/** `portmend apply` */

import { readFileSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { get, listAt } from "../base/data.ts";
import { attempt, InputError } from "../base/errors.ts";
import { inWorkspace } from "../base/workspace.ts";
import { deploy } from "../cluster/deploy.ts";
import { APPLY_FLAGS, flagName, flagValue, isOn, longFlag, withoutFlags } from "../cluster/flags.ts";
import { show } from "../ports/entry.ts";
import { readSource, STDIN } from "../yaml/read/bytes.ts";
import { isTerminal, type Reply } from "./reply.ts";

export async function applyCommand(args: string[]): Promise<Reply> {
  const { flags, files } = parseApplyArguments(args);
  const readsStdin = files.includes(STDIN);
  if (readsStdin && args.length === 0 && isTerminal(0)) throw usage("name a file, or pipe manifests in");
  // Pipes are read before there is a workspace, whose handlers would keep an interrupt from ending the wait.
  const stdin = readsStdin ? await buffer(process.stdin) : undefined;
  const piped = new Map(files.filter(isPipe).map((path) => [path, readFileSync(path)]));

  const code = await inWorkspace((workspace) => {
    // kubectl reads the manifests twice, so it gets a copy of what can be read only once.
    const paths = files.map((path) => {
      const content = piped.get(path);
      if (!content) return path;
      const copy = join(workspace.folder(), basename(path));
      writeFileSync(copy, content);
      return copy;
    });
    return deploy({ flags: [...flags, ...paths.map(asFilenameFlag)], stdin }, workspace);
  });
  return { stdout: "", stderr: "", code };
}

function usage(problem: string): InputError {
  return new InputError(`${problem}; see portmend apply --help`);
}

/** A flag that portmend does not know might choose another cluster or change the merge, so it is refused. */
function parseApplyArguments(args: string[]): { flags: string[]; files: string[] } {
  const { tokens } = parseArgs({ args, options: APPLY_FLAGS, strict: false, tokens: true });
  const given = tokens.filter((token) => token.kind === "option");
  const files = tokens.flatMap((token) => {
    if (token.kind === "positional") return [token.value];
    if (token.kind !== "option" || token.name !== "filename") return [];
    return flagValue([longFlag(token)], "filename")?.split(",") ?? [];
  });
  const stated = withoutFlags(given.map(longFlag), ["filename"]);
  const flags = [...withoutFlags(kubercDefaults(stated), stated.map(flagName)), ...stated];
  const unknown = given.find(({ name }) => !Object.hasOwn(APPLY_FLAGS, name));
  if (unknown) throw usage(`apply cannot honour ${unknown.rawName}`);
  if (flagValue(flags, "overwrite") !== undefined && !isOn(flags, "overwrite"))
    throw usage("apply cannot honour --overwrite=false, since it overwrites hand edits to ports");
  return { flags, files: files.length > 0 || flagValue(flags, "kustomize") ? files : [STDIN] };
}

/** The flags that the user's kuberc gives every `kubectl apply`, such as --server-side. */
function kubercDefaults(flags: string[]): string[] {
  const { KUBERC, KUBECTL_KUBERC } = process.env;
  if (KUBERC === "off" || KUBECTL_KUBERC === "false") return [];
  const path = flagValue(flags, "kuberc") || KUBERC || join(homedir(), ".kube", "kuberc");
  // kubectl reports one that cannot be read.
  const documents = attempt(() => readSource(path).documents.map(({ data }) => data)) ?? [];
  return documents
    .flatMap((data) => listAt(data, "defaults"))
    .filter((defaults) => get(defaults, "command") === "apply")
    .flatMap((defaults) => listAt(defaults, "options"))
    .map((option) => `--${show(get(option, "name"))}=${show(get(option, "default"))}`);
}

/** Such as `<(...)`. kubectl's own /dev/stdin would be another file than portmend's. */
function isPipe(path: string): boolean {
  return /^\/(?:dev\/(?:stdin$|fd\/)|proc\/self\/)/.test(path) || attempt(() => statSync(path).isFIFO()) === true;
}

/** kubectl reads the value as a line of CSV. */
function asFilenameFlag(path: string): string {
  return `--filename=${/[",\n]/.test(path) ? `"${path.replaceAll('"', '""')}"` : path}`;
}
