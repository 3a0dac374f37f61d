/** Tells which entry of a list is which of an earlier one. */
import { groupBy } from "../base/data.ts";
import { type Entry, keyOf, nameOf, numberOf, type Port, protocolOf, sameEntry, statesProtocol } from "./entry.ts";

/** The entries on one number, and those of them that are matched so far. */
interface Neighbours {
  all: Port[];
  matched: Port[];
}

type Likeness = (original: Entry, entry: Entry, neighbours: Neighbours) => boolean;

const sameName = (a: Entry, b: Entry): boolean => nameOf(a) === nameOf(b);
const sameKey = (a: Entry, b: Entry): boolean => protocolOf(a) === protocolOf(b);
const isNamed = (entry: Entry): boolean => nameOf(entry) !== undefined;
const hasKey = (ports: Port[], entry: Entry): boolean => ports.some((port) => sameKey(port.entry, entry));

const lostProtocol: Likeness = (original, entry, { all }) => !statesProtocol(entry) && !hasKey(all, original);

/** From the surest to the least sure. A copy of a matched entry is never taken for another one. */
const LIKENESSES: Likeness[] = [
  (original, entry) =>
    sameKey(original, entry) && (isNamed(entry) ? sameName(original, entry) : sameEntry(original, entry)),
  (original, entry, near) => isNamed(entry) && sameName(original, entry) && lostProtocol(original, entry, near),
  (original, entry, { matched }) =>
    sameKey(original, entry) &&
    !(isNamed(entry) && matched.some((m) => sameKey(m.entry, entry) && sameName(m.entry, entry))),
  (original, entry, { matched }) => sameName(original, entry) && !hasKey(matched, entry),
  (original, entry, near) => !isNamed(entry) && lostProtocol(original, entry, near) && !hasKey(near.matched, entry),
];

/** The original that each entry is, among those on its number. */
export function matchOriginals(ports: Port[], originals: Entry[]): Map<Port, Entry> {
  const matches = new Map<Port, Entry>();
  const byNumber = groupBy(ports, (port) => numberOf(port.entry));
  for (const [number, group] of groupBy(originals, numberOf)) {
    const near: Neighbours = { all: byNumber.get(number) ?? [], matched: [] };
    const open = new Map(group.entries());
    for (const alike of LIKENESSES) {
      for (const [rank, original] of open) {
        const fits = (port: Port | undefined): boolean =>
          !!port && !matches.has(port) && alike(original, port.entry, near);
        // Of two copies, the true one stands where the original stood.
        const port = fits(near.all[rank]) ? near.all[rank] : near.all.find(fits);
        if (!port) continue;
        matches.set(port, original);
        near.matched.push(port);
        open.delete(rank);
      }
    }
  }
  return matches;
}

/**
 * `ports` with the `missing` entries of `order` put back: before a twin or alias that followed them, or else after the
 * nearest earlier entry that is still there.
 */
export function putBack(ports: Port[], order: Entry[], matches: Map<Port, Entry>, missing: Set<Entry>): Port[] {
  const present = new Set(ports.map((port) => matches.get(port)));
  const before = new Map<Entry, Port[]>();
  const after = new Map<Entry | undefined, Port[]>();
  let [previous, run]: [Entry | undefined, Port[]] = [undefined, []];
  for (const entry of order) {
    if (missing.has(entry)) run.push({ entry, at: undefined });
    if (!present.has(entry)) continue;
    const isBeside = (port: Port, other?: Entry): boolean => !!other && numberOf(port.entry) === numberOf(other);
    const cut = run.findIndex((port) => isBeside(port, entry) && !isBeside(port, previous));
    before.set(entry, cut < 0 ? [] : run.splice(cut));
    after.set(previous, run);
    [previous, run] = [entry, []];
  }
  after.set(previous, run);
  const around = (port: Port, original = matches.get(port)): Port[] =>
    original ? [...(before.get(original) ?? []), port, ...(after.get(original) ?? [])] : [port];
  return [...(after.get(undefined) ?? []), ...ports.flatMap((port) => around(port))];
}

export function keysOf(ports: Port[]): Set<string> {
  return new Set(ports.map((port) => keyOf(port.entry)));
}

export function namesOf(ports: Port[]): Set<string> {
  return new Set(ports.flatMap((port) => nameOf(port.entry) ?? []));
}
