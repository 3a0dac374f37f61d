/**
 * Writes the JSON patch that `--fix` appends to an overlay when stating a protocol cannot repair a list: for a lost
 * alias, or for a port that comes from a chart or a remote base.
 */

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

/**
 * An entry that kustomize builds wrong. The patch changes it to `intended`, or removes it if `intended` is undefined.
 */
interface Correction {
  actual: Port;
  intended: Entry | undefined;
  /**
   * The fields whose meaning is right but whose spelling must change, such as a quoted number or an omitted protocol.
   */
  irregular: string[];
}

/** What an added patch must repair in one port list. */
export interface Faults {
  /** The list that kustomize builds with the edits that were accepted so far. */
  ports: Port[];
  missing: Port[];
  corrections: Correction[];
}

/**
 * Compares `ports` with the intended list. Set `normalizes` if the list's own file cannot be edited: the patch must
 * then also correct spellings that the API server rejects, such as a lower-case protocol.
 */
export function faultsIn({ intended }: BuiltList, ports: Port[], normalizes: boolean): Faults {
  const { missing, wrong } = align(ports, intended);
  const isMisspelt = normalizes && ports.some(({ entry }) => fieldsToNormalize(entry).length > 0);
  // A twin that only omits its protocol is not damaged yet, so it is corrected only if a patch is needed anyway.
  const fragile = missing.length + wrong.length > 0 || isMisspelt ? fragileIn(ports) : [];
  const corrections = ports.flatMap((actual): Correction[] => {
    const fault = wrong.find((pair) => pair.actual === actual);
    const irregular = normalizes
      ? [...fieldsToNormalize(actual.entry), ...(fragile.includes(actual) ? ["protocol"] : [])]
      : [];
    if (fault) return [{ actual, intended: fault.intended?.entry, irregular }];
    return irregular.length > 0 ? [{ actual, intended: actual.entry, irregular }] : [];
  });
  return { ports, missing, corrections };
}

/**
 * The port number under which an entry's edit is tried. If the built list has an entry of the same name, that entry's
 * number is used: names must be unique, so the edits of both entries have to be tried together.
 */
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

/**
 * Proposes the patch that repairs `faults`, and a patch that tests the base for the lost entries. Set `isTestedBelow`
 * if a base of this overlay already gets an added patch, whose tests then cover this overlay too.
 */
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
    // Correct the last entry first, so that a removal does not move the entries that are still to be edited.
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
  return [
    `# ${comment}`.replace(/[^ -~]/g, "?"),
    ...operations.map((operation) => `- ${flow(operation, ONE_LINE)}`),
  ].join("\n");
}

/** JSON patch `test` operations that fail the build unless the entry is still at its index. */
function entryTests({ entry, index = 0 }: Port, list: PortList, fields = ["port", "containerPort", "name"]): JsonMap[] {
  const tested = fields.filter((field) => !isUnset(entry[field]));
  return tested.map((field) => ({
    op: "test",
    path: pointerTo([...list.path, index, field]),
    value: entry[field] ?? null,
  }));
}

/**
 * Tests that another entry still has a lost entry's number. Where `baseTest` is not possible, this at least keeps the
 * patch from reopening a port number that the base has since removed.
 */
function neighbourTests(entry: Entry, ports: Port[], list: PortList): JsonMap[] {
  const neighbour = ports.find((port) => numberOf(port.entry) === numberOf(entry));
  return neighbour ? entryTests(neighbour, list) : [];
}

/**
 * A patch that fails the build once the base no longer has the lost entries. After the merge that loses an entry,
 * nothing shows whether the base still has the entry, so this patch must run first. It is possible only if the merges
 * are in this kustomization's own `patches`.
 */
function baseTest({ steps }: BuiltList, lost: Entry[]): string[] {
  if (!steps) return [];
  const { top } = steps.tree;
  const ownSteps = new Set(
    top.patches.slice(strategicMergeCount(top)).flatMap(({ parts }) => parts.map(({ step }) => step)),
  );
  const before = steps.history.find(({ step }) => ownSteps.has(step))?.before;
  const present =
    before?.ports.filter(({ entry }) => lost.some((other) => identityOf(other) === identityOf(entry))) ?? [];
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

/** Fails the build if the base reorders its containers, since the patch would then change the wrong container. */
function containerTest(list: PortList): JsonMap[] {
  return list.container ? [{ op: "test", path: pointerTo([...parentPath(list), "name"]), value: list.container }] : [];
}

/**
 * The operations that add the missing entries. An alias goes to the front, and states a protocol only if the surviving
 * entry with its key does. A later merge patch then treats that key just as it did before the fix.
 */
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

/**
 * The `patches` list to append to. If a Flux or Argo CD object adds patches or components, the repair must run after
 * them, and so goes into that object. Otherwise it goes into the kustomization.
 */
export function patchListOf(built: BuiltList): Field | undefined {
  const { patches = [], ...others } = lastAdditionsOf(built.deployable)?.entries ?? {};
  const ofController = patches.at(-1)?.parent ?? Object.values(others).flat().at(-1)?.parent.parent.at("patches");
  return ofController ?? ownPatchListOf(built);
}

/** The `patches` list of the topmost kustomization. */
export function ownPatchListOf({ steps }: BuiltList): Field | undefined {
  return steps?.tree.top.file?.named("patches");
}

/**
 * The `target` that selects the resource. A kustomization's patches run before its `namePrefix`, `nameSuffix` and
 * `namespace`, so the target must not rely on those fields.
 */
export function targetOf({ resource: { data }, steps }: BuiltList): JsonMap {
  const { fields = {} } = steps?.tree.top ?? {};
  const stated = (field: RegExp): string =>
    String(Object.entries(fields).findLast(([key]) => field.test(key))?.[1] ?? "");
  const builtName = resourceName(data);
  const name = builtName.slice(stated(/^namePrefix$/i).length, builtName.length - stated(/^nameSuffix$/i).length);
  const namesakes = (steps?.resources ?? [])
    .map((other) => other.data)
    .filter((other) => other !== data && other.kind === data.kind && resourceName(other) === builtName);
  // A target with no namespace or group matches every namespace or group. `group` is a pattern: `^$` is the core group.
  const namespace = namesakes.length > 0 ? namespaceOf(data) : !stated(/^namespace$/i) && statedNamespace(data);
  const group = groupOf(data) || (namesakes.some(groupOf) && "^$");
  return { ...(group && { group }), kind: String(data.kind), name, ...(namespace && { namespace }) };
}
