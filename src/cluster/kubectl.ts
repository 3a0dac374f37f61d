/** Runs the user's kubectl on the cluster that the user's flags choose. */

import { get, type JsonMap } from "../base/data.ts";
import type { Run, RunOptions } from "../base/processes.ts";
import { oneLine } from "../base/text.ts";
import type { Workspace } from "../base/workspace.ts";
import type { Severity } from "../kubernetes/findings/rule.ts";
import { groupOf, resourceName, statedNamespace } from "../kubernetes/resource.ts";
import { decode, writeAll } from "../yaml/read/bytes.ts";
import { EVERYTHING, type Resource, readResources } from "../yaml/read/resources.ts";
import { CLUSTER_FLAGS, onlyFlags, withoutFlags } from "./flags.ts";
import { isMergedByNumber } from "./model/deployed.ts";

/** Prints a line on stderr at once, not with the command's reply: a write to a cluster stands even if the run fails. */
export function tellUser(severity: Severity, text: string): void {
  writeAll(2, `${oneLine(`portmend: ${severity}: ${text}`)}\n`);
}

export function showStderr(text: string): void {
  writeAll(2, text);
}

/** Runs the user's kubectl with exactly these arguments. */
export type Kubectl = (args: string[], options?: RunOptions) => Promise<Run>;

/**
 * kubectl keeps the terminal and the user's own temporary folder, since a credential plugin may ask the user to log in
 * and may keep its token in that folder.
 */
export function kubectlIn(workspace: Workspace): Kubectl {
  const { TMPDIR, TMP } = process.env;
  return (args, options) =>
    workspace.run("kubectl", args, { ...options, env: { TMPDIR, TMP, ...options?.env }, mayPrompt: true });
}

/**
 * The flags that choose the cluster and the user. `--namespace` is left out, since with that flag kubectl refuses an
 * object from any other namespace.
 */
export function connectionFlags(flags: string[]): string[] {
  return withoutFlags(onlyFlags(flags, Object.keys(CLUSTER_FLAGS)), ["namespace"]);
}

/** The last two flags override kuberc defaults for `kubectl get` that would not work with these objects or JSON. */
const GET = "get --output=json --show-managed-fields --show-labels=false --watch=false".split(" ");

/**
 * Runs `kubectl get` for the live objects of these manifests, with their managedFields. A missing object is no error.
 * The names go in on stdin, so that kubectl cannot mistake a name for a flag.
 */
export function getObjects(
  kubectl: Kubectl,
  manifests: JsonMap[],
  flags: string[],
  options?: RunOptions,
): Promise<Run> {
  const references = manifests.map((data) => ({
    apiVersion: groupOf(data) ? `${groupOf(data)}/v1` : "v1",
    kind: data.kind ?? null,
    metadata: { name: resourceName(data), namespace: statedNamespace(data) ?? "" },
  }));
  const input = references.map((reference) => JSON.stringify(reference)).join("\n");
  return kubectl([...GET, "--filename=-", "--ignore-not-found", ...connectionFlags(flags)], { ...options, input });
}

/** Runs `kubectl get` for all objects of a kind that the flags select, with their managedFields. */
export function listObjects(kubectl: Kubectl, kind: string, flags: string[], options?: RunOptions): Promise<Run> {
  return kubectl([...GET, kind, ...flags], options);
}

/** The kubeconfig context that the flags choose. Both fields are undefined if there is no context, as in a pod. */
export interface KubeContext {
  name: string | undefined;
  namespace: string | undefined;
}

export async function contextOf(kubectl: Kubectl, flags: string[]): Promise<KubeContext> {
  const output = String.raw`--output=jsonpath={.current-context}{"\n"}{.contexts[0].context.namespace}`;
  const chosen = onlyFlags(flags, ["kubeconfig", "context"]);
  const { code, stdout } = await kubectl(["config", "view", "--minify", output, ...chosen]);
  const [name, namespace] = code === 0 ? stdout.toString().split("\n") : [];
  return { name: name || undefined, namespace: namespace || undefined };
}

/** The objects that kubectl printed as JSON, without the List around them. */
export function printedResources({ stdout }: Run): Resource[] {
  return readResources(decode(stdout, "kubectl's output"), EVERYTHING).filter(({ data }) => !Array.isArray(data.items));
}

/** Whether to look for this manifest's live object: its names are valid, and an apply merges its ports by number. */
export function mayBeLive(data: JsonMap): boolean {
  const names = [get(data, "metadata", "name"), statedNamespace(data) ?? "default"];
  const areValid = names.every((name) => typeof name === "string" && /^[a-z\d][a-z\d.-]*$/.test(name));
  return areValid && isMergedByNumber(data) && groupOf(data) !== "extensions";
}
