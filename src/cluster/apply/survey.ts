/** Asks kubectl what it would apply and what the cluster has, to learn whether any port list is at risk. */

import { isMap, type Json, type JsonMap, listAt } from "../../base/data.ts";
import type { Run, RunOptions } from "../../base/processes.ts";
import { ignoreValueOf } from "../../function/krm/annotations.ts";
import { resourceId } from "../../kubernetes/resource.ts";
import { onlyFlags } from "../flags.ts";
import { getObjects, type Kubectl, mayBeLive, showStderr } from "../kubectl.ts";

export interface Manifests {
  /** The manifests whose ports an apply merges, in kubectl's order and with their namespaces filled in. */
  withPorts: JsonMap[];
  /** False if kubectl failed before it had read any manifest, as it does when it must log in first. */
  isKnown: boolean;
}

/** With these arguments kubectl reads and prints the manifests, and sends none to the server. */
const READ_MANIFESTS = ["create", "--dry-run=client", "--validate=false", "--output=json"];

/** `flags` are the flags of the apply, and `connection` are the flags that kubectl needs to reach the cluster. */
export async function readManifests(
  kubectl: Kubectl,
  flags: string[],
  connection: string[],
  input: string | Buffer | undefined,
): Promise<Manifests> {
  const sources = onlyFlags(flags, ["filename", "kustomize", "recursive", "selector", "namespace"]);
  const run = await quietly((options) =>
    kubectl([...READ_MANIFESTS, ...sources, ...connection], { ...options, input }),
  );
  const withPorts = printedObjects(run).filter((data) => mayBeLive(data) && ignoreValueOf(data) !== "true");
  return { withPorts, isKnown: run.code === 0 || run.stdout.length > 0 };
}

/** kubectl reads objects one after another, so above this count two kubectl processes share the work. */
const FEW_OBJECTS = 64;

/** The live objects of the manifests, by `resourceId`. Undefined if kubectl fails to read any of the objects. */
export async function readLive(
  kubectl: Kubectl,
  manifests: JsonMap[],
  flags: string[],
): Promise<Map<string, JsonMap> | undefined> {
  const half = manifests.length > FEW_OBJECTS ? manifests.length >> 1 : 0;
  const parts = [manifests.slice(0, half), manifests.slice(half)].filter((part) => part.length > 0);
  const runs = await Promise.all(parts.map((part) => quietly((options) => getObjects(kubectl, part, flags, options))));
  if (runs.some(({ code }) => code !== 0)) return undefined;
  return new Map(runs.flatMap(printedObjects).map((data) => [resourceId(data), data]));
}

/**
 * Splits kubectl's output, which is one indented JSON object or List after another. The usual reader is not used, since
 * all the user's files together may exceed its limits for one file.
 */
function printedObjects({ stdout }: Run): JsonMap[] {
  const objects: JsonMap[] = [];
  for (let start = 0, end = stdout.indexOf("\n}"); end >= 0; start = end + 2, end = stdout.indexOf("\n}", start)) {
    const printed: Json = JSON.parse(stdout.toString("utf8", start, end + 2));
    for (const data of [printed, ...listAt(printed, "items")]) if (isMap(data)) objects.push(data);
  }
  return objects;
}

const PROMPT_MS = 1000;

/**
 * Runs kubectl with its stderr held back, since the apply itself will report any error again. The held text is shown
 * only if kubectl keeps running after it, as when a credential plugin waits for a login.
 */
async function quietly(run: (options: RunOptions) => Promise<Run>): Promise<Run> {
  let held = "";
  const timer = setTimeout(() => {
    showStderr(held);
    held = "";
  }, PROMPT_MS);
  function onStderr(text: string): void {
    held += withoutLogLines(text);
    timer.refresh();
  }
  return run({ onStderr }).finally(() => clearTimeout(timer));
}

/** Leaves out kubectl's own log and the server's warnings, and keeps what a credential plugin says. */
export function withoutLogLines(text: string): string {
  return text.replace(/^(?:[IWE]\d{4} [\d:.]+ |Warning: ).*\n/gm, "");
}
