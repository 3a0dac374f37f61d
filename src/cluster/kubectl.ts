/** Runs the user's kubectl on the cluster that the user's flags choose. */

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isMergedByNumber } from "../apply/deployed.ts";
import { get, type Json, type JsonMap } from "../base/data.ts";
import type { Run, RunOptions } from "../base/processes.ts";
import { oneLine } from "../base/text.ts";
import type { Workspace } from "../base/workspace.ts";
import type { Severity } from "../findings/rule.ts";
import { groupOf, resourceName, statedNamespace } from "../kubernetes/resource.ts";
import { decode, writeAll } from "../yaml/read/bytes.ts";
import { EVERYTHING, type Resource, readResources } from "../yaml/read/resources.ts";
import { CLUSTER_FLAGS, onlyFlags, withoutFlags } from "./flags.ts";

/** A line of portmend's own on stderr. It is printed at once, since what a cluster has been told cannot be held back. */
export function tellUser(severity: Severity, text: string): void {
  writeAll(2, `${oneLine(`portmend: ${severity}: ${text}`)}\n`);
}

export function showStderr(text: string): void {
  writeAll(2, text);
}

export class Kubectl {
  readonly workspace: Workspace;
  readonly #flags: string[];

  /** The namespace is left out of `flags`, since kubectl then refuses an object that states another. */
  constructor(flags: string[], workspace: Workspace) {
    this.workspace = workspace;
    this.#flags = withoutFlags(onlyFlags(flags, Object.keys(CLUSTER_FLAGS)), ["namespace"]);
  }

  /** A credential plugin may ask the user to log in. */
  run(args: string[], options: RunOptions = {}): Promise<Run> {
    return this.workspace.run("kubectl", [...args, ...this.#flags], { ...options, mayPrompt: true });
  }

  /** Runs a command that prints objects. Those that it works on go in on stdin, so that no name can pass for a flag. */
  runOn(objects: JsonMap[], args: string[], options: RunOptions = {}): Promise<Run> {
    const input = objects.map((object) => JSON.stringify(object)).join("\n");
    return this.run([...args, "--filename=-", "--output=json"], { ...options, input });
  }

  /** Prints the live objects of these manifests, with their managedFields. One that does not exist is no error. */
  get(manifests: JsonMap[], options: RunOptions = {}): Promise<Run> {
    const references = manifests.map((data) => ({
      apiVersion: groupOf(data) ? `${groupOf(data)}/v1` : "v1",
      kind: data.kind ?? null,
      metadata: { name: resourceName(data), namespace: statedNamespace(data) ?? "" },
    }));
    return this.runOn(references, ["get", "--ignore-not-found", "--show-managed-fields"], options);
  }

  /** The patch is in a file, since it may be longer than a command line. */
  jsonPatch(object: JsonMap, operations: Json[], flags: string[]): Promise<Run> {
    const file = join(this.workspace.folder(), "patch.json");
    writeFileSync(file, JSON.stringify(operations));
    return this.runOn([object], ["patch", "--type=json", `--patch-file=${file}`, ...flags]);
  }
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
