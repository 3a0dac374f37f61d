/** Compares the list that was meant with the one that a tool made, and carries the tool's later changes over. */
import { groupBy } from "../base/data.ts";
import {
  describe,
  differingFields,
  type Entry,
  entriesOf,
  keyOf,
  type Port,
  sameEntry,
  withFieldsOf,
} from "./entry.ts";
import { matchOriginals, putBack } from "./match.ts";

/** For each of `ports`, the one among `others` that it is. */
export function counterparts(ports: Port[], others: Port[]): Map<Port, Port> {
  const owners = new Map(others.map((port) => [{ ...port.entry }, port]));
  const pairs = [...matchOriginals(ports, [...owners.keys()])];
  return new Map(pairs.flatMap(([port, entry]) => [owners.get(entry) ?? []].flat().map((other) => [port, other])));
}

/** Order and spelling aside. */
export function sameList(a: Port[], b: Port[]): boolean {
  const left = groupBy(entriesOf(a), describe);
  return (
    a.length === b.length &&
    entriesOf(b).every((entry) => {
      const candidates: Entry[] = left.get(describe(entry)) ?? [];
      const index = candidates.findIndex((candidate) => sameEntry(candidate, entry));
      return index >= 0 && candidates.splice(index, 1);
    })
  );
}

/** `actual` as the list that is meant from here on. Entries that `meant` did not have get `age`. */
export function adopt(actual: Port[], meant: Port[], age: number): Port[] {
  const known = counterparts(actual, meant);
  return actual.map((port) => ({ ...port, age: known.has(port) ? known.get(port)?.age : age }));
}

/** `meant` with the changes that led from `before` to `after`. An entry that they add replaces one meant alike. */
export function carryOver(meant: Port[], before: Port[], after: Port[], age: number, service: boolean): Port[] {
  const earlier = counterparts(after, before);
  const later = new Map([...earlier].map(([now, was]) => [was, now]));
  const actual = counterparts(meant, before);
  const added = after.filter((port) => !earlier.has(port)).map((port) => ({ ...port, age }));
  const identity = ({ entry }: Port): string => (service ? keyOf(entry) : describe(entry));
  const arrived = new Set(after.map(identity));
  for (const port of before) arrived.delete(identity(port));
  const carried = meant.flatMap((port) => {
    const was = actual.get(port);
    if (!was) return arrived.has(identity(port)) ? [] : [port];
    const now = later.get(was)?.entry;
    return now ? [{ ...port, entry: withFieldsOf(port.entry, now, differingFields(was.entry, now)) }] : [];
  });
  return [...carried, ...added];
}

export interface Alignment {
  /** The entries that were meant, in the order and spelling of the actual ones. */
  ports: Port[];
  missing: Port[];
  /** Actual entries that should be gone or different, with what was meant instead. */
  wrong: { actual: Port; meant: Entry | undefined }[];
}

export function align(actual: Port[], meant: Port[]): Alignment {
  const order = meant.map((port) => ({ ...port, entry: { ...port.entry } }));
  const pairs = counterparts(actual, order);
  const matches = new Map<Port, Entry>();
  const wrong: Alignment["wrong"] = [];
  for (const port of actual) {
    const wanted = pairs.get(port);
    const fields = wanted ? differingFields(port.entry, wanted.entry) : [];
    if (!wanted || fields.length > 0) wrong.push({ actual: port, meant: wanted?.entry });
    if (wanted)
      matches.set(
        { at: port.at, age: wanted.age, entry: withFieldsOf(port.entry, wanted.entry, fields) },
        wanted.entry,
      );
  }
  const paired = new Set(pairs.values());
  const missing = order.filter((port) => !paired.has(port));
  const ages = new Map(missing.map(({ entry, age }) => [entry, age]));
  const ports = putBack([...matches.keys()], entriesOf(order), matches, new Set(ages.keys()));
  return { ports: ports.map((port) => ({ ...port, age: port.age ?? ages.get(port.entry) })), missing, wrong };
}
