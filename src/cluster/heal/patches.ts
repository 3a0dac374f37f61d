/** The JSON patches that heal one object. */

import { equal, get, type Json, type JsonMap, type Path, pointerTo } from "../../base/data.ts";
import { entriesOf } from "../../function/ports/port.ts";
import { handedOver, isRecordOf, LIVE_FIELDS, managedFields } from "../../kubernetes/managed-fields.ts";
import { mergeTarget } from "../model/server-side.ts";
import { type Damage, type Diagnosis, healedObject } from "./diagnose.ts";

const RECORDS = ["metadata", "managedFields"];

/** The patches, each a list of operations. Send them in order, under the deployer's field manager. */
export function patchesFor(diagnosis: Diagnosis): Json[][] {
  if (diagnosis.obstacle || !diagnosis.damages.some(({ entries }) => entries)) return [];
  const handOver = ownershipPatch(diagnosis);
  return handOver ? [listPatch(diagnosis), handOver] : [listPatch(diagnosis)];
}

function tests(data: JsonMap, paths: Path[]): Json[] {
  return paths.flatMap((path) => {
    const value = get(data, ...path);
    return value === undefined ? [] : [{ op: "test", path: pointerTo(path), value }];
  });
}

/**
 * Writes each damaged list whole, since a patch that merges is what caused the damage. The `test` operations make the
 * patch fail if the object has changed since it was read.
 */
function listPatch({ data, damages }: Diagnosis): Json[] {
  const version = LIVE_FIELDS.map((field) => ["metadata", field]);
  const writes = damages.flatMap(({ list: { path }, entries }): Json[] =>
    entries ? [{ op: get(data, ...path) ? "replace" : "add", path: pointerTo(path), value: entries }] : [],
  );
  return [...tests(data, version), ...writes];
}

/**
 * Moves the healed values from the field manager's Update record in managedFields to its Apply record. What a JSON
 * patch writes belongs to the Update record, and server-side apply can later remove only what belongs to the Apply
 * record alone.
 *
 * The resourceVersion after the list patch is not known in advance. So this patch tests instead that the healed values
 * are live, and that the deployer has not applied since.
 */
function ownershipPatch({ data, damages, deployer: { manager } }: Diagnosis): Json[] | undefined {
  const [isApplier, isUpdater] = [isRecordOf(manager, "Apply"), isRecordOf(manager, "Update")];
  const applier = [...RECORDS, managedFields(data).findIndex(isApplier)];
  const written = damages.flatMap(writtenPaths);
  if (!get(data, ...applier) || written.length === 0) return undefined;
  const healed = healedObject(data, damages);
  const records = handedOver(healed, written, manager);
  const empty = { manager, operation: "Update", apiVersion: data.apiVersion ?? null, fieldsType: "FieldsV1" };
  const guards = [["metadata", "uid"], ...["manager", "operation", "time"].map((field) => [...applier, field])];
  const values = written.filter((path) => typeof path.at(-1) === "string");
  return [
    ...tests(healed, [...guards, ...values]),
    { op: "replace", path: pointerTo(applier), value: records.find(isApplier) ?? null },
    // The Update record is appended, since each write changes its index. If one manager has two Update records, the
    // server keeps the last.
    { op: "add", path: pointerTo([...RECORDS, "-"]), value: records.find(isUpdater) ?? { ...empty, fieldsV1: {} } },
  ];
}

/**
 * The paths of the entries and fields that the repair adds or changes. A nodePort needs no owner, since it is removed
 * with its entry.
 */
function writtenPaths({ list, entries = [] }: Damage): Path[] {
  const live = entriesOf(list.ports);
  return entries.flatMap((entry, i) => {
    const before = mergeTarget(entry, live);
    const fields = Object.keys(entry).filter((field) => field !== "nodePort" && !equal(before?.[field], entry[field]));
    return [...(before ? [] : [[...list.path, i]]), ...fields.map((field) => [...list.path, i, field])];
  });
}
