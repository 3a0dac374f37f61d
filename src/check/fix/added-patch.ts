/** A JSON patch at the end of an overlay, for what stating a protocol cannot cure: an alias, or a port of a chart or remote base. */

import { distinctBy, type JsonMap, pointerTo } from "../../base/data.ts";
import { describeAll } from "../../function/ports/describe.ts";
import {
  differingFields,
  type Entry,
  identityOf,
  isUnset,
  keyOf,
  meaningOf,
  nameOf,
  numberOf,
  protocolOf,
  withFieldsOf,
} from "../../function/ports/entry.ts";
import { type PortList, parentPath } from "../../function/ports/lists.ts";
import { entriesOf, type Port } from "../../function/ports/port.ts";
import { groupOf, namespaceOf, resourceName, statedNamespace, title } from "../../kubernetes/resource.ts";
import { strategicMergeCount } from "../../kustomize/load/tree.ts";
import { align } from "../../kustomize/replay/align.ts";
import { COMMENT_ENDS } from "../../kustomize/replay/fix-comments.ts";
import { flow, ONE_LINE } from "../../yaml/edit/format.ts";
import type { Field } from "../../yaml/read/resources.ts";
import { fieldsToNormalize } from "../fixable.ts";
import { lastAdditionsOf } from "../render/stages.ts";
import { type BuiltList, fragileIn } from "./lists.ts";
import { addProposal, type Proposal } from "./proposals.ts";

/** An entry of kustomize's list that must change, or be removed if no entry is intended in its place. */
interface Correction {
  actual: Port;
  intended: Entry | undefined;
  /** The fields that mean the right thing, but must be written another way. */
  irregular: string[];
}

/** What a patch would put right in a list. */
export interface Faults {
  /** kustomize's list with the edits so far. */
  ports: Port[];
  missing: Port[];
  corrections: Correction[];
}

/** It `normalizes` entries too where their own file cannot be edited. A list that builds right has no fault here. */
export function faultsIn({ intended }: BuiltList, ports: Port[], normalizes: boolean): Faults {
  const { missing, wrong } = align(ports, intended);
  const isMisspelt = normalizes && ports.some(({ entry }) => fieldsToNormalize(entry).length > 0);
  // A fragile twin has lost nothing yet, so it gets its protocol only from a patch that is needed anyway.
  const fragile = missing.length + wrong.length > 0 || isMisspelt ? fragileIn(ports) : [];
  const corrections = ports.flatMap((actual): Correction[] => {
    const fault = wrong.find((one) => one.actual === actual);
    const irregular = normalizes
      ? [...fieldsToNormalize(actual.entry), ...(fragile.includes(actual) ? ["protocol"] : [])]
      : [];
    if (fault) return [{ actual, intended: fault.intended?.entry, irregular }];
    return irregular.length > 0 ? [{ actual, intended: actual.entry, irregular }] : [];
  });
  return { ports, missing, corrections };
}

/** An entry that takes over another's name counts under that entry's number, since neither edit can do alone. */
function numberFor({ entry }: Port, { ports }: Faults): string {
  const name = nameOf(entry);
  return numberOf(entriesOf(ports).find((other) => name !== undefined && nameOf(other) === name) ?? entry);
}

export function faultyNumbers(faults: Faults): string[] {
  const ports = [...faults.missing, ...faults.corrections.map(({ actual }) => actual)];
  return [...new Set(ports.map((port) => numberFor(port, faults)))];
}

export function faultsOn(numbers: Set<string>, faults: Faults): Faults {
  const isOn = (port: Port): boolean => numbers.has(numberFor(port, faults));
  const { ports, missing, corrections } = faults;
  return { ports, missing: missing.filter(isOn), corrections: corrections.filter(({ actual }) => isOn(actual)) };
}

/** `isTestedBelow` says that a lower layer has such a patch, whose tests then serve this one too. */
export function addedPatch(built: BuiltList, faults: Faults, isTestedBelow: boolean): Proposal[] {
  const { list, resource } = built;
  const { ports, missing, corrections } = faults;
  const patches = patchListOf(built);
  if (!patches || missing.length + corrections.length === 0) return [];

  const originals = entriesOf(built.steps?.history[0]?.before.ports ?? []);
  const fromBase = originals.filter((original) =>
    missing.some(({ entry }) => identityOf(entry) === identityOf(original)),
  );
  const before = isTestedBelow ? [] : baseTest(built, fromBase);
  const untested = isTestedBelow || before.length > 0 ? [] : distinctBy(fromBase, numberOf);
  const operations = [
    ...containerTest(list),
    ...untested.flatMap((entry) => neighbourTests(entry, ports, list)),
    // From the end of the list, so that a removal does not move the entries that are still to be edited.
    ...corrections.toReversed().flatMap((correction) => correctionOf(correction, list)),
    ...additions(missing, ports, list),
  ];
  const [lost, corrected] = [entriesOf(missing), corrections.map(({ actual }) => actual.entry)];
  const says = `added a patch for ${describeAll([...lost, ...corrected])} of ${title(resource.data)}`;
  return [
    addProposal(patches, says, { target: targetOf(built), patch: patchText(commentOn(lost, corrected), operations) }),
    ...before.map((patch) => addProposal(patches, says, { target: targetOf(built), patch }, "first")),
  ];
}

export function patchText(comment: string, operations: JsonMap[]): string {
  return [`# ${comment}`.replace(/[^ -~]/g, "?"), ...operations.map((one) => `- ${flow(one, ONE_LINE)}`)].join("\n");
}

/** These fail the build unless that entry is at that index. */
function entryTests({ entry, index = 0 }: Port, list: PortList, fields = ["port", "containerPort", "name"]): JsonMap[] {
  const tested = fields.filter((field) => !isUnset(entry[field]));
  return tested.map((field) => ({
    op: "test",
    path: pointerTo([...list.path, index, field]),
    value: entry[field] ?? null,
  }));
}

/** Where the base cannot be tested, this at least keeps the patch from opening a number that the base has closed. */
function neighbourTests(entry: Entry, ports: Port[], list: PortList): JsonMap[] {
  const neighbour = ports.find((port) => numberOf(port.entry) === numberOf(entry));
  return neighbour ? entryTests(neighbour, list) : [];
}

/**
 * After the merge that loses an entry, nothing shows whether the base still has it. So a patch before the merges tests
 * that it does, where those merges are this kustomization's own `patches`.
 */
function baseTest({ steps }: BuiltList, lost: Entry[]): string[] {
  if (!steps) return [];
  const { top } = steps.tree;
  const own = new Set(
    top.patches.slice(strategicMergeCount(top)).flatMap(({ parts }) => parts.map(({ step }) => step)),
  );
  const before = steps.history.find(({ step }) => own.has(step))?.before;
  const present = before?.ports.filter(({ entry }) => lost.some((one) => identityOf(one) === identityOf(entry))) ?? [];
  if (!before || present.length === 0) return [];
  const fields = ["port", "containerPort", "name", "protocol", "hostPort", "nodePort"];
  const tests = [...containerTest(before), ...present.flatMap((port) => entryTests(port, before, fields))];
  return [patchText(`A later patch gives back ${describeAll(entriesOf(present))}. ${COMMENT_ENDS.test}`, tests)];
}

function commentOn(lost: Entry[], wrong: Entry[]): string {
  const faults = [
    ...(lost.length > 0 ? [`kustomize's merge loses ${describeAll(lost)}`] : []),
    ...(wrong.length > 0 ? [`${describeAll(wrong)} would be built wrong`] : []),
  ];
  return `${faults.join(", and ")}; ${COMMENT_ENDS.repair}`;
}

/** A test fails the build if the base moves things, where the patch would otherwise hit the wrong container or entry. */
function containerTest(list: PortList): JsonMap[] {
  return list.container ? [{ op: "test", path: pointerTo([...parentPath(list), "name"]), value: list.container }] : [];
}

/** An alias goes in front and states its protocol only if the surviving entry does, so that a later merge treats the key as it does today. */
function additions(missing: Port[], ports: Port[], { path }: PortList): JsonMap[] {
  const add = (place: string, value: Entry): JsonMap => ({ op: "add", path: pointerTo([...path, place]), value });
  const aliases: JsonMap[] = [];
  const others: JsonMap[] = [];
  for (const { entry } of missing) {
    const survivor = entriesOf(ports).find((other) => keyOf(other) === keyOf(entry));
    if (survivor) aliases.unshift(add("0", withFieldsOf(entry, survivor, ["protocol"])));
    else others.push(add("-", { ...entry, protocol: protocolOf(entry) }));
  }
  return [...aliases, ...others];
}

function correctionOf({ actual, intended, irregular }: Correction, list: PortList): JsonMap[] {
  const { entry, index = 0 } = actual;
  const pathTo = (...field: string[]): string => pointerTo([...list.path, index, ...field]);
  const tests = entryTests(actual, list);
  if (!intended) return [...tests, { op: "remove", path: pathTo() }];
  const wanted = meaningOf(intended);
  const fields = new Set([...differingFields(entry, intended), ...irregular]);
  const writes = [...fields].map((field): JsonMap => {
    const value = wanted[field];
    return value === undefined ? { op: "remove", path: pathTo(field) } : { op: "add", path: pathTo(field), value };
  });
  return [...tests, ...writes];
}

/** What a controller's own patches and components lose is put right in its object, which alone has them. */
export function patchListOf(built: BuiltList): Field | undefined {
  const { patches = [], ...others } = lastAdditionsOf(built.deployable)?.entries ?? {};
  const ofController = patches.at(-1)?.parent ?? Object.values(others).flat().at(-1)?.parent.parent.at("patches");
  return ofController ?? ownPatchListOf(built);
}

/** The patches of the kustomization that is built. */
export function ownPatchListOf({ steps }: BuiltList): Field | undefined {
  return steps?.tree.top.file?.named("patches");
}

/** Patches run before their own kustomization renames anything. */
export function targetOf({ resource: { data }, steps }: BuiltList): JsonMap {
  const { fields = {} } = steps?.tree.top ?? {};
  const stated = (field: RegExp): string =>
    String(Object.entries(fields).findLast(([key]) => field.test(key))?.[1] ?? "");
  const builtName = resourceName(data);
  const name = builtName.slice(stated(/^namePrefix$/i).length, builtName.length - stated(/^nameSuffix$/i).length);
  const namesakes = (steps?.resources ?? [])
    .map((other) => other.data)
    .filter((other) => other !== data && other.kind === data.kind && resourceName(other) === builtName);
  // A target with no namespace or group selects in all of them. Its group is a pattern, so `^$` is the core group.
  const namespace = namesakes.length > 0 ? namespaceOf(data) : !stated(/^namespace$/i) && statedNamespace(data);
  const group = groupOf(data) || (namesakes.some(groupOf) && "^$");
  return { ...(group && { group }), kind: String(data.kind), name, ...(namespace && { namespace }) };
}
