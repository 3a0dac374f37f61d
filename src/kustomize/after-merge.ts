/** The list that is meant after a strategic merge patch. */
import { equal, get, groupBy, type Json, type JsonMap, listAt } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { placeOf, type Resource } from "../manifests/resources.ts";
import { isDeletion, mergeByKey } from "../merges/by-key.ts";
import { rebased } from "../merges/carry.ts";
import { describe } from "../ports/describe.ts";
import { type Entry, keyOf, meaningOf, numberOf } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import { sameList } from "../ports/match.ts";
import type { Port } from "../ports/port.ts";
import { entriesOf } from "../ports/port.ts";
import { restore } from "../ports/restore.ts";
import { letStand, type Passage, type Replay } from "./passage.ts";

/** A merge never loses a whole number unless told to, so what took one away was the patch's own doing. */
export function afterMerge(passage: Passage, state: Replay, edits: Port[], meant = state.meant): Port[] {
  const { before, after } = passage;
  const numbers = (ports: Port[]): Set<string> => new Set(entriesOf(ports).map(numberOf));
  const [had, has, named] = [numbers(before.ports), numbers(after), numbers(edits)];
  const isGone = (number: string): boolean => had.has(number) && !has.has(number) && !named.has(number);
  if (after.length === 0 && edits.length === 0 && had.size > 0) return [];
  const kept = meant.filter(({ entry }) => !isGone(numberOf(entry)));
  const sources = groupBy(entriesOf([...before.ports, ...edits]).map(meaningOf), numberOf);
  const isExplained = (entry: Entry): boolean =>
    Object.entries(entry).every(([field, value]) =>
      sources.get(numberOf(entry))?.some((source) => equal(source[field], value)),
    );
  if (entriesOf(after).map(meaningOf).every(isExplained)) return kept;
  const wasAtRisk = edits.length > 0 || before.ports.length !== after.length || !sameList(kept, before.ports);
  return letStand(passage, state, wasAtRisk ? kept : after, "something other than a patch changed it after this one");
}

export function afterPortMerge(
  passage: Passage,
  list: PortList,
  patch: Resource,
  state: Replay,
  merges: boolean,
): Port[] {
  const { step, before, after } = passage;
  const [edits, odd] = [
    list.ports.filter(isEdit),
    list.ports.filter((port) => !isEdit(port) && !isListDirective(port.entry)),
  ];
  const placeOfEntry = ({ index: at }: Port): Place => placeOf(patch, [...list.path, at ?? 0]);
  for (const port of odd) {
    const message = `kustomize ignores the patch entry ${describe(port.entry)}, and what it means is not clear`;
    const remedy = "Give it a port number and a protocol, and no $patch but delete";
    state.doubts.push({ rule: "unsure-list", message, remedy, place: placeOfEntry(port) });
  }
  // On a kind that kustomize has no schema for, a patch restates the list, and easily leaves a name or protocol out.
  if (!merges && list.ports.length > 0 && sameList(list.ports, after)) {
    const knowledge = { removed: new Set<string>(), recorded: [entriesOf(state.meant)] };
    const { ports } = restore({ ...before, ports: after }, entriesOf(state.meant), knowledge);
    for (const port of ports)
      state.patchEntries.set(keyOf(port.entry), { entry: port.entry, place: placeOfEntry(port), restates: true });
    return rebased(ports, state.meant, { type: "patch", step: step.id });
  }
  const { ports, meant } = mergeByKey(startsAnew(patch.data, list) ? [] : state.meant, edits, step.id);
  for (const [port, key] of meant)
    state.patchEntries.set(key, { entry: port.entry, place: placeOfEntry(port), restates: false });
  return afterMerge(passage, state, edits, ports);
}

const isListDirective = (entry: Entry): boolean => Object.keys(entry).join() === "$patch";

function isEdit({ entry }: Port): boolean {
  return (
    (entry.containerPort ?? entry.port ?? null) !== null && (isDeletion(entry) || (entry.$patch ?? "merge") === "merge")
  );
}

/** Whether the patch replaces or deletes the list, or something above it. */
function startsAnew(patch: JsonMap, { path }: PortList): boolean {
  const says = (value: Json | undefined): boolean => ["replace", "delete"].includes(String(get(value, "$patch")));
  return (
    get(patch, ...path) === null ||
    [...path.keys(), path.length].some((length) => {
      const value = get(patch, ...path.slice(0, length));
      return says(value) || listAt(value).some((item) => says(item) && Object.keys(item ?? {}).length === 1);
    })
  );
}
