/** Does in this process what portmend's own function does where a tree lists it, so that it never runs in the copy. */

import type { Json } from "../base/data.ts";
import { equal, groupBy, type JsonMap, mapAt, pointerTo, withValue } from "../base/data.ts";
import { namespaceOf, resourceName } from "../base/metadata.ts";
import type { Finding } from "../findings/finding.ts";
import type { Inventory, Restorer } from "../inventory/inventory.ts";
import { takeInventory } from "../inventory/inventory.ts";
import { KUSTOMIZE_ID } from "../krm/hosts.ts";
import { combineSettings } from "../krm/settings.ts";
import type { Change, Resource } from "../manifests/resources.ts";
import { isPosition } from "../merges/address.ts";
import type { Step } from "../merges/steps.ts";
import { addressesOf } from "../merges/steps.ts";
import { portLists } from "../ports/lists.ts";
import type { Port } from "../ports/port.ts";
import { ORIGIN_ANNOTATION } from "./marks.ts";
import type { Output } from "./output.ts";
import { dataBefore } from "./output.ts";
import { restorerFrom } from "./restorer.ts";
import type { Rewrite, Rewrites, Sight } from "./sight.ts";
import { withChangesMade } from "./sight.ts";
import type { FunctionStep } from "./tree.ts";
import { configOf } from "./tree.ts";

/** Runs the function in the mode of the inventory's settings. */
export type RunFunction = (inventory: Inventory, restorer?: Restorer) => { changes: Change[]; findings: Finding[] };

export interface FunctionRuns {
  rewrites: Rewrites;
  /** Why a function would fail the build, where the lists that it leaves do not show that. */
  refusals: Finding[];
}

/** In order, since each function sees what those before it did. */
export function runFunctions(steps: FunctionStep[], builds: Omit<Sight, "rewrites">, run: RunFunction): FunctionRuns {
  const rewrites: Rewrites = new Map();
  const refusals: Finding[] = [];
  const keepsRecords = steps.some(readsRecords);
  for (const step of steps) {
    const ids = new Map<Resource, string>();
    for (const [id, traced] of builds.actual) {
      if (traced.snapshots.has(step.id)) ids.set({ ...traced.resource, data: asItem(dataBefore(traced, step.id)) }, id);
    }
    const idOf = (item: Resource): string => ids.get(item) ?? "";
    const inventory = takeInventory([...ids.keys()], combineSettings(configOf(step)));
    const restorer = step.sees ? restorerFrom({ ...builds, rewrites }, inventory, { step: step.id, idOf }) : undefined;
    const outcome = run(inventory, restorer);
    const byItem = groupBy(
      outcome.changes.filter(({ path }) => keepsRecords || path[0] !== "metadata"),
      ({ resource }) => resource,
    );
    const rewriteOf = (item: Resource): Rewrite => {
      const changes = byItem.get(item) ?? [];
      return { data: withChangesMade(item.data, changes), changes };
    };
    rewrites.set(step.id, new Map(Array.from(ids, ([item, id]) => [id, rewriteOf(item)])));
    for (const finding of outcome.findings.filter(({ rule }) => rule === "unmergeable-alias")) {
      refusals.push({ ...finding, resource: finding.resource && builds.actual.get(idOf(finding.resource))?.resource });
    }
  }
  return { rewrites, refusals };
}

function readsRecords(step: FunctionStep): boolean {
  return !step.sees && configOf(step).mode !== "record";
}

/** As kustomize sends it. */
function asItem(data: JsonMap): JsonMap {
  return mapAt(withValue(data, ["metadata", "annotations", KUSTOMIZE_ID], ""));
}

/** The rewrites that a later step would see. */
export function withLaterSteps(rewrites: Rewrites, output: Output): Rewrites {
  const isFollowed = (id: string, step: number): boolean =>
    [...(output.get(id)?.snapshots.keys() ?? [])].some((later) => later > step);
  return new Map(
    Array.from(rewrites, ([step, byId]) => [step, new Map([...byId].filter(([id]) => isFollowed(id, step)))]),
  );
}

/** Whether the stand-ins that `actual` was built with did what the functions do. */
export function standInsHold(used: Rewrites, { tree, podKinds, actual, rewrites }: Sight): boolean {
  // Each further build gets the order right in one more layer, and only some steps can tell.
  const orderCounts = tree.steps.some((step) => (step.type === "function" ? readsRecords(step) : hasPosition(step)));
  const spelling = ({ entry }: Port): string => JSON.stringify(Object.entries(entry).sort());
  const essence = (data: JsonMap): Json =>
    orderCounts ? data : portLists(data, podKinds).map(({ ports }) => ports.map(spelling).sort());
  return [...withLaterSteps(rewrites, actual)].every(([step, byId]) =>
    [...byId].every(([id, { data }]) => {
      const traced = actual.get(id);
      const shown = traced && withChangesMade(asItem(dataBefore(traced, step)), used.get(step)?.get(id)?.changes ?? []);
      return shown !== undefined && equal(essence(shown), essence(data));
    }),
  );
}

function hasPosition(step: Step): boolean {
  return addressesOf(step).some(
    (address) => address.includes("ports") && isPosition(address[address.indexOf("ports") + 1]),
  );
}

/** By step: entries of `patches` that make the rewrites. */
export function standInsFor(rewrites: Rewrites, output: Output): Map<number, JsonMap[]> {
  const standIns = (byId: Map<string, Rewrite>): JsonMap[] =>
    [...byId].flatMap(([id, { data, changes }]) =>
      changes.length > 0
        ? [{ target: targetFor(data, output.get(id)?.mark), patch: JSON.stringify(changes.map(operationFor)) }]
        : [],
    );
  return new Map(Array.from(rewrites, ([step, byId]) => [step, standIns(byId)]));
}

/** A name alone would also select a resource that once had it. */
function targetFor(data: JsonMap, mark: string | undefined): JsonMap {
  const literal = (text: string): string => text.replace(/[^\w-]/g, "\\$&");
  return {
    kind: String(data.kind),
    name: literal(resourceName(data)),
    namespace: literal(namespaceOf(data)),
    ...(mark !== undefined && { annotationSelector: `${ORIGIN_ANNOTATION}=${mark}` }),
  };
}

function operationFor({ path, value }: Change): JsonMap {
  const pointer = pointerTo(path);
  if (value === undefined) return { op: "remove", path: pointer };
  return { op: typeof path.at(-1) === "number" ? "replace" : "add", path: pointer, value };
}
