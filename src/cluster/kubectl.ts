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

/** A line of portmend's own on stderr. It is printed at once, since what a cluster has been told cannot be held back. */
export function tellUser(severity: Severity, text: string): void {
  writeAll(2, `${oneLine(`portmend: ${severity}: ${text}`)}\n`);
}

export function showStderr(text: string): void {
  writeAll(2, text);
}

/** Runs the user's kubectl with exactly these arguments. */
export type Kubectl = (args: string[], options?: RunOptions) => Promise<Run>;

/** A credential plugin may ask the user to log in, and keep its token in the user's own temporary folder. */
export function kubectlIn(workspace: Workspace): Kubectl {
  const { TMPDIR, TMP } = process.env;
  return (args, options) =>
    workspace.run("kubectl", args, { ...options, env: { TMPDIR, TMP, ...options?.env }, mayPrompt: true });
}

/** Those that choose the cluster and the user. The namespace is left out, since kubectl then refuses an object in another. */
export function connectionFlags(flags: string[]): string[] {
  return withoutFlags(onlyFlags(flags, Object.keys(CLUSTER_FLAGS)), ["namespace"]);
}

/** A kuberc may give `kubectl get` defaults that do not go with these objects or with JSON. */
const GET = "get --output=json --show-managed-fields --show-labels=false --watch=false".split(" ");

/**
 * Prints the live objects of these manifests, with their managedFields. One that does not exist is no error. The names
 * go in on stdin, so that none can pass for a flag.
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

/** Prints the live objects of a kind that the flags select, with their managedFields. */
export function listObjects(kubectl: Kubectl, kind: string, flags: string[], options?: RunOptions): Promise<Run> {
  return kubectl([...GET, kind, ...flags], options);
}

/** The kubeconfig's context that the flags choose. There may be none, as in a pod. */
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

/** The objects that a command printed as JSON, without the list around them. */
export function printedResources({ stdout }: Run): Resource[] {
  return readResources(decode(stdout, "kubectl's output"), EVERYTHING).filter(({ data }) => !Array.isArray(data.items));
}

/** Whether the cluster can have an object of this manifest whose ports an apply merges. */
export function mayBeLive(data: JsonMap): boolean {
  const names = [get(data, "metadata", "name"), statedNamespace(data) ?? "default"];
  const areValid = names.every((name) => typeof name === "string" && /^[a-z\d][a-z\d.-]*$/.test(name));
  return areValid && isMergedByNumber(data) && groupOf(data) !== "extensions";
}
