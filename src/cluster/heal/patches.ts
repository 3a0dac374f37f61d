/** The JSON patches that heal one object. */

import { equal, get, type Json, type JsonMap, type Path, pointerTo } from "../../base/data.ts";
import { entriesOf } from "../../function/ports/port.ts";
import { handedOver, isRecordOf, LIVE_FIELDS, managedFields } from "../../kubernetes/managed-fields.ts";
import { mergeTarget } from "../model/server-side.ts";
import { type Damage, type Diagnosis, healedObject } from "./diagnose.ts";

const RECORDS = ["metadata", "managedFields"];

/** Each is a list of operations. They are sent in order, under the deployer's field manager. */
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

/** The whole list is written, since a patch that merges is what damaged it. The tests refuse a stale read. */
function listPatch({ data, damages }: Diagnosis): Json[] {
  const version = LIVE_FIELDS.map((field) => ["metadata", field]);
  const writes = damages.flatMap(({ list: { path }, entries }): Json[] =>
    entries ? [{ op: get(data, ...path) ? "replace" : "add", path: pointerTo(path), value: entries }] : [],
  );
  return [...tests(data, version), ...writes];
}

/**
 * What a patch writes belongs to the field manager's Update record, and server-side apply removes only what belongs to
 * its Apply record alone. So this patch moves the healed values from the first record to the second.
 *
 * The resourceVersion after the first patch is not known ahead. This one tests that the healed values are there, and
 * that the deployer has not applied since.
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
    // Update records move with each write, so none has a known index. Of two for one manager, the server keeps the last.
    { op: "add", path: pointerTo([...RECORDS, "-"]), value: records.find(isUpdater) ?? { ...empty, fieldsV1: {} } },
  ];
}

/** The entries and fields that the repair adds or changes. A nodePort needs no owner, and goes with its entry. */
function writtenPaths({ list, entries = [] }: Damage): Path[] {
  const live = entriesOf(list.ports);
  return entries.flatMap((entry, i) => {
    const before = mergeTarget(entry, live);
    const fields = Object.keys(entry).filter((field) => field !== "nodePort" && !equal(before?.[field], entry[field]));
    return [...(before ? [] : [[...list.path, i]]), ...fields.map((field) => [...list.path, i, field])];
  });
}
