/**
 * Where a kustomization lists portmend as a function, this file does the function's work in the current process, so
 * that kustomize never starts portmend while it builds the temporary copy of the tree. A *stand-in* is a JSON patch
 * that makes the function's edits in the next build of that copy.
 */

import { equal, groupBy, type Json, type JsonMap, mapAt, pointerTo, withValue } from "../../base/data.ts";
import { KUSTOMIZE_ID } from "../../function/krm/hosts.ts";
import { takeInventory } from "../../function/krm/inventory.ts";
import { UNMERGEABLE_ALIAS } from "../../function/ports/aliases.ts";
import { portLists } from "../../function/ports/lists.ts";
import type { Port } from "../../function/ports/port.ts";
import { recordAll } from "../../function/record.ts";
import { restoreAll } from "../../function/restore.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import { namespaceOf, resourceName } from "../../kubernetes/resource.ts";
import type { Edit } from "../../yaml/edit/splices.ts";
import { editedData } from "../../yaml/edit/write.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { explicitBelow } from "../above/give-way.ts";
import { CONFLICTING_OVERLAYS } from "../above/harm.ts";
import type { Overlays } from "../above/routes.ts";
import type { FunctionStep } from "../load/tree.ts";
import { addressesOf, isPosition, type Step } from "../replay/steps.ts";
import type { CopyBuilds, Rewrite, Rewrites } from "./history.ts";
import { restorerFrom } from "./restorer.ts";
import { dataBefore, ORIGIN_ANNOTATION, type Output } from "./snapshots.ts";

interface FunctionRuns {
  rewrites: Rewrites;
  /** Findings with which a function would fail the build, and which the port lists in its output do not reveal. */
  refusals: Finding[];
}

/**
 * Runs the functions in order, since each sees the edits of the earlier ones. `overlays` has, by step, the overlays
 * that each function can see.
 */
export function runFunctions(
  steps: FunctionStep[],
  builds: Omit<CopyBuilds, "rewrites">,
  overlays: Map<number, Overlays | undefined>,
): FunctionRuns {
  const rewrites: Rewrites = new Map();
  const refusals: Finding[] = [];
  const keepsRecords = steps.some(readsRecords);
  for (const step of steps) {
    const ids = new Map<Resource, string>();
    for (const [id, traced] of builds.actual) {
      if (traced.snapshots.has(step.id)) ids.set({ ...traced.resource, data: asItem(dataBefore(traced, step.id)) }, id);
    }
    const idOf = (item: Resource): string => ids.get(item) ?? "";
    const inventory = takeInventory([...ids.keys()], step.settings);
    const restorer = step.seesPatches ? restorerFrom({ ...builds, rewrites }, { step: step.id, idOf }) : undefined;
    const above = overlays.get(step.id);
    const makeExplicit = above && explicitBelow(above, step.settings.podKinds);
    const { edits, findings } =
      step.settings.mode === "record" ? recordAll(inventory) : restoreAll(inventory, restorer, makeExplicit);
    const byItem = groupBy(
      edits.filter(({ path }) => keepsRecords || path[0] !== "metadata"),
      ({ resource }) => resource,
    );
    rewrites.set(
      step.id,
      new Map(
        Array.from(ids, ([item, id]) => [
          id,
          { data: editedData(item.data, byItem.get(item) ?? []), edits: byItem.get(item) ?? [] },
        ]),
      ),
    );
    for (const finding of findings.filter(({ rule }) => rule === UNMERGEABLE_ALIAS || rule === CONFLICTING_OVERLAYS)) {
      refusals.push({ ...finding, resource: finding.resource && builds.actual.get(idOf(finding.resource))?.resource });
    }
  }
  return { rewrites, refusals };
}

function readsRecords(step: FunctionStep): boolean {
  return !step.seesPatches && step.settings.mode !== "record";
}

/** The resource as kustomize sends it to a function. */
function asItem(data: JsonMap): JsonMap {
  return mapAt(withValue(data, ["metadata", "annotations", KUSTOMIZE_ID], ""));
}

/** Of the function's changes to resources, keeps the changes to the resources that a later patch or plugin works on. */
export function withLaterSteps(rewrites: Rewrites, output: Output): Rewrites {
  const isFollowed = (id: string, step: number): boolean =>
    [...(output.get(id)?.snapshots.keys() ?? [])].some((later) => later > step);
  return new Map(
    Array.from(rewrites, ([step, byId]) => [step, new Map([...byId].filter(([id]) => isFollowed(id, step)))]),
  );
}

/** Whether the stand-ins made from `used`, with which `actual` was built, had the effect that the functions have. */
export function standInsHold(used: Rewrites, { tree, podKinds, actual, rewrites }: CopyBuilds): boolean {
  // Each further build gets the order of entries right in one more kustomization. So order is compared only if a step
  // depends on it.
  const orderCounts = tree.steps.some((step) => (step.type === "function" ? readsRecords(step) : hasPosition(step)));
  const asText = ({ entry }: Port): string => JSON.stringify(Object.entries(entry).sort());
  const essence = (data: JsonMap): Json =>
    orderCounts ? data : portLists(data, podKinds).map(({ ports }) => ports.map(asText).sort());
  return [...withLaterSteps(rewrites, actual)].every(([step, byId]) =>
    [...byId].every(([id, { data }]) => {
      const traced = actual.get(id);
      const shown = traced && editedData(asItem(dataBefore(traced, step)), used.get(step)?.get(id)?.edits ?? []);
      return shown !== undefined && equal(essence(shown), essence(data));
    }),
  );
}

function hasPosition(step: Step): boolean {
  return addressesOf(step).some(
    (address) => address.includes("ports") && isPosition(address[address.indexOf("ports") + 1]),
  );
}

/** For each step that runs portmend's function: the entries of `patches` that make the same edits instead. */
export function standInsFor(rewrites: Rewrites, output: Output): Map<number, JsonMap[]> {
  const standIns = (byId: Map<string, Rewrite>): JsonMap[] =>
    [...byId].flatMap(([id, { data, edits }]) =>
      edits.length > 0
        ? [{ target: targetFor(data, output.get(id)?.mark), patch: JSON.stringify(edits.map(operationFor)) }]
        : [],
    );
  return new Map(Array.from(rewrites, ([step, byId]) => [step, standIns(byId)]));
}

/** Selects by the origin mark too, since a name alone would also select a resource that had that name earlier. */
function targetFor(data: JsonMap, mark: string | undefined): JsonMap {
  const literal = (text: string): string => text.replace(/[^\w-]/g, "\\$&");
  return {
    kind: String(data.kind),
    name: literal(resourceName(data)),
    namespace: literal(namespaceOf(data)),
    ...(mark !== undefined && { annotationSelector: `${ORIGIN_ANNOTATION}=${mark}` }),
  };
}

function operationFor({ path, value }: Edit): JsonMap {
  const pointer = pointerTo(path);
  if (value === undefined) return { op: "remove", path: pointer };
  return { op: typeof path.at(-1) === "number" ? "replace" : "add", path: pointer, value };
}
