/** Works out the intended list after strategic merge patches. */

import { equal, get, groupBy, type Json, listAt, mapAt, sortedJson, withField } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import { describe } from "../../function/ports/describe.ts";
import {
  type Entry,
  halvesOf,
  hasNumber,
  keyOf,
  meaningOf,
  numberOf,
  statesProtocol,
} from "../../function/ports/entry.ts";
import { isServiceList, type PortList, parentPath } from "../../function/ports/lists.ts";
import { counterparts, sameList } from "../../function/ports/match.ts";
import { normalizeEntries } from "../../function/ports/normalize.ts";
import { entriesOf, keysOf, namesOf, numbersOf, type Port, stepOf } from "../../function/ports/port.ts";
import { REMOVED_PORT, restore } from "../../function/ports/restore.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Field } from "../../yaml/read/resources.ts";
import { rebased } from "./align.ts";
import { isDeletion, mergeByKey } from "./by-key.ts";
import { letStand, type Replay, UNSURE_LIST } from "./state.ts";
import { type ListPatch, originIn, type Transition } from "./steps.ts";

/**
 * `merges` is whether kustomize surely knows the merge keys of this kind. A patch that does more than merge entries
 * never shares a `Transition` with other patches, so `after` is the result of that patch alone.
 */
export function afterMerges(transition: Transition, replay: Replay, merges: boolean): Port[] {
  const [only, another] = transition.patches;
  if (only && !another) {
    if (isIgnoredWhole(only, transition)) return reportIgnored(only, replay);
    if (replacesContainer(only, transition)) return withPortsBack(only, transition, replay);
    if (!merges && restatesList(only, transition)) return restated(only, transition, replay);
  }
  const intended = transition.patches.reduce(
    (ports, patch) => merged(ports, patch, transition, replay),
    replay.intended,
  );
  return verified(intended, transition, replay);
}

function parentIn({ patch, list }: ListPatch): Field {
  return patch.at(...parentPath(list));
}

function fieldOfEntry({ patch, list }: ListPatch, { index }: Port): Field {
  return patch.at(...list.path, index ?? 0);
}

/**
 * kustomize ignores `$patch: replace` on one container of a list that it merges, and leaves that container as it was.
 */
function isIgnoredWhole(patch: ListPatch, { before, after }: Transition): boolean {
  const { $patch, ...wanted } = mapAt(parentIn(patch).value);
  const wasThere = !isServiceList(before) && Object.keys(before.parent).length > 0;
  const wasReplaced = equal(withField(after.parent, "$patch", undefined), wanted);
  return $patch === "replace" && wasThere && !wasReplaced && sameList(before.ports, after.ports);
}

function reportIgnored(patch: ListPatch, replay: Replay): Port[] {
  replay.findings.push({
    rule: UNSURE_LIST,
    message:
      `kustomize ignores the whole patch of container ${patch.list.container}, ` +
      "so the container's ports stay as they were",
    remedy: "Take `$patch: replace` off the container, or replace the container with a JSON patch",
    place: parentIn(patch).place,
  });
  return replay.intended;
}

/** Without a schema for the kind, kustomize puts the patch's containers in the place of the old ones. */
function replacesContainer(patch: ListPatch, { before, after }: Transition): boolean {
  const omitsPorts = parentIn(patch).at("ports").value === undefined && !startsAnew(patch);
  return !isServiceList(before) && omitsPorts && before.ports.length > 0 && after.ports.length === 0;
}

function withPortsBack(patch: ListPatch, { before, after }: Transition, replay: Replay): Port[] {
  const fields = Object.keys(before.parent).filter((field) => field !== "ports" && !(field in after.parent));
  replay.replaced = { place: parentIn(patch).place, ports: replay.intended, fields };
  return replay.intended;
}

function restatesList(patch: ListPatch, { after }: Transition): boolean {
  return Array.isArray(parentIn(patch).at("ports").value) && sameList(patch.list.ports, after.ports);
}

/**
 * For a patch that replaces the list with its own. A name or a protocol that the patch omits is restored, since that is
 * easily forgotten. An entry that the patch omits stays out.
 */
function restated(patch: ListPatch, { step, after }: Transition, replay: Replay): Port[] {
  const originals = entriesOf(replay.intended);
  const { ports } = restore(after, originals, { removed: new Set(), recorded: [originals] });
  for (const [written, port] of counterparts(patch.list.ports, ports)) {
    const field = fieldOfEntry(patch, written);
    replay.patchEntries.push({
      entry: written.entry,
      field,
      step: step.id,
      key: keyOf(port.entry),
      restates: true,
      alsoDeletes: [],
    });
  }
  return rebased(ports, replay.intended, originIn(step));
}

function merged(intended: Port[], patch: ListPatch, transition: Transition, replay: Replay): Port[] {
  const { step, list } = patch;
  const edits: Port[] = [];
  for (const port of list.ports) {
    const { place } = fieldOfEntry(patch, port);
    if (isEdit(port.entry)) edits.push({ ...port, origin: { type: "patch", step, place } });
    else if (!isListDirective(port.entry)) replay.findings.push(unclearEntry(port.entry, place));
  }
  replay.seen.push(...entriesOf(intended));
  const { ports, keys } = mergeByKey(startsAnew(patch) ? [] : splitFor(edits, intended, list), edits);
  const byNumber = groupBy(ports, ({ entry }) => numberOf(entry));
  const numbersLeft = numbersOf(transition.after.ports);
  const closed = new Set<Port>();
  for (const [edit, key] of keys) {
    const field = fieldOfEntry(patch, edit);
    const onNumber: Port[] = (closesNumber(edit.entry, numbersLeft) && byNumber.get(numberOf(edit.entry))) || [];
    const twins = onNumber.filter((port) => stepOf(port) < step);
    for (const twin of twins) closed.add(twin);
    replay.findings.push(...twins.map(({ entry }) => goesWithDelete(entry, field.place)));
    replay.patchEntries.push({ entry: edit.entry, field, step, key, restates: false, alsoDeletes: entriesOf(twins) });
  }
  return ports.filter((port) => !closed.has(port));
}

/**
 * Splits a `TCP,UDP` entry in two if a patch entry states one of those protocols, since the patch means only that half.
 */
function splitFor(edits: Port[], ports: Port[], list: PortList): Port[] {
  const stated = keysOf(edits.filter(({ entry }) => statesProtocol(entry)));
  const taken = namesOf(ports);
  const isHalfPatched = ({ entry }: Port): boolean => halvesOf(entry).some((key) => stated.has(key));
  return ports.flatMap((port) =>
    isHalfPatched(port) ? normalizeEntries([port], isServiceList(list), () => taken).ports : port,
  );
}

/**
 * A delete with no protocol is taken to close the whole number, if kustomize's result has no entry left on that number.
 */
function closesNumber(edit: Entry, numbersLeft: Set<string>): boolean {
  return isDeletion(edit) && !statesProtocol(edit) && !numbersLeft.has(numberOf(edit));
}

function goesWithDelete(entry: Entry, place: Place): Finding {
  return {
    rule: REMOVED_PORT,
    message:
      `the delete of ${numberOf(entry)} states no protocol, ` + `so ${describe(entry)} is deleted too, and stays out`,
    entry,
    remedy: "To keep that port, state the protocol in the delete and in the base",
    place,
  };
}

/**
 * Checks the intended list against kustomize's result, which may show that something other than the patches changed the
 * list.
 */
function verified(intended: Port[], transition: Transition, replay: Replay): Port[] {
  const { before, after, patches } = transition;
  const edits = patches.flatMap(({ list }) => list.ports).filter(({ entry }) => isEdit(entry));
  if (after.ports.length === 0 && edits.length === 0 && before.ports.length > 0) return [];

  // A merge never loses every entry on a number by accident, so a number that is gone was removed on purpose.
  const gone = numbersOf(before.ports);
  for (const number of numbersOf([...after.ports, ...edits])) gone.delete(number);
  const kept = intended.filter(({ entry }) => !gone.has(numberOf(entry)));

  const explained = new Set(entriesOf([...before.ports, ...edits]).flatMap(fieldValues));
  if (
    entriesOf(after.ports)
      .flatMap(fieldValues)
      .every((value) => explained.has(value))
  )
    return kept;
  const wasAtRisk = edits.length > 0 || before.ports.length !== after.ports.length || !sameList(kept, before.ports);
  return letStand(
    transition,
    replay,
    wasAtRisk ? kept : after.ports,
    "something other than a patch changed the list after this patch",
  );
}

/**
 * One string for each field of an entry: the port number, the field's name and its value. A merge only combines values
 * that its inputs have on the same number, so a string that no input has shows that something else edited the list.
 */
function fieldValues(entry: Entry): string[] {
  const number = numberOf(entry);
  return Object.entries(meaningOf(entry)).map(([field, value]) => `${number} ${field} ${sortedJson(value)}`);
}

function isListDirective(item: Json): boolean {
  return Object.keys(mapAt(item)).join() === "$patch";
}

function isEdit(entry: Entry): boolean {
  return hasNumber(entry) && (isDeletion(entry) || (entry.$patch ?? "merge") === "merge");
}

function unclearEntry(entry: Entry, place: Place): Finding {
  return {
    rule: UNSURE_LIST,
    message: `kustomize ignores the patch entry ${describe(entry)}, and portmend cannot tell what the entry means`,
    remedy: "Give the patch entry a port number and a protocol, and use no `$patch` in it other than `delete`",
    place,
  };
}

/** Whether the patch replaces or deletes the list, or a field that holds the list. */
export function startsAnew({ patch, list: { path } }: Omit<ListPatch, "step">): boolean {
  const isReplacement = (value: Json | undefined): boolean =>
    ["replace", "delete"].includes(String(get(value, "$patch")));
  const onTheWay = path.map((_, i) => get(patch.value, ...path.slice(0, i + 1)));
  return onTheWay.some(
    (value) => value === null || isReplacement(value) || listAt(value).filter(isListDirective).some(isReplacement),
  );
}
