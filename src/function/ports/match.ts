/** Pairs the entries of a list with those of an earlier version of it. */

import { equal, groupBy } from "../../base/data.ts";
import { type Entry, fingerprintOf, identityOf, nameOf, numberOf, protocolOf, statesProtocol } from "./entry.ts";
import { entriesOf, type Port } from "./port.ts";

/** The numbers are indexes: `before` and `missing` into the earlier list, `after` and `added` into the later list. */
interface Matching {
  pairs: { before: number; after: number }[];
  added: number[];
  missing: number[];
}

/** The later list's entries on one port number: their protocols, and which of the entries are already paired. */
interface Neighbours {
  protocols: Set<string>;
  matchedProtocols: Set<string>;
  matchedIdentities: Set<string>;
}

/**
 * One way to recognize an earlier entry in the later list. The two entries must have the same value of `shared`, and
 * must pass the tests `earlier` and `later`. An entry that fails `later` once must never pass it afterwards, because
 * the entry is not tested again.
 */
interface MatchRule {
  shared(entry: Entry): string | undefined;
  earlier?(entry: Entry, near: Neighbours): boolean;
  later?(entry: Entry, near: Neighbours): boolean;
}

const isNamed = (entry: Entry): boolean => nameOf(entry) !== undefined;
const protocolIsGone = (entry: Entry, near: Neighbours): boolean => !near.protocols.has(protocolOf(entry));
const protocolIsUnmatched = (entry: Entry, near: Neighbours): boolean => !near.matchedProtocols.has(protocolOf(entry));

/**
 * Ordered from the most certain rule to the least. A duplicate of an entry that is already paired is never paired with
 * a different entry.
 */
const MATCH_RULES: MatchRule[] = [
  // The entry kept its number, protocol and name. An unnamed entry must have kept all its fields.
  { shared: (entry) => (isNamed(entry) ? identityOf(entry) : fingerprintOf(entry)) },
  // The entry kept its name and lost its protocol.
  { shared: nameOf, earlier: protocolIsGone, later: (entry) => isNamed(entry) && !statesProtocol(entry) },
  // The entry kept its number and protocol.
  { shared: protocolOf, later: (entry, near) => !isNamed(entry) || !near.matchedIdentities.has(identityOf(entry)) },
  // The entry kept its name.
  { shared: nameOf, later: protocolIsUnmatched },
  // The entry lost both its name and its protocol.
  {
    shared: () => undefined,
    earlier: protocolIsGone,
    later: (entry, near) => !isNamed(entry) && !statesProtocol(entry) && protocolIsUnmatched(entry, near),
  },
];

/** Only entries with the same number are paired. */
export function matchLists(before: Entry[], after: Entry[]): Matching {
  const pairs: Matching["pairs"] = [];
  const missing = new Set(before.keys());
  const added = new Set(after.keys());

  function matchBy(rule: MatchRule, earlier: Indexed[], later: Indexed[], near: Neighbours): void {
    const isFree = ({ entry, index }: Indexed): boolean => added.has(index) && rule.later?.(entry, near) !== false;
    // Each group is reversed to make a stack: the first candidate is on top, and is popped once it is no longer free.
    const candidates = groupBy(later.filter(isFree).reverse(), ({ entry }) => rule.shared(entry));
    if (candidates.size === 0) return;
    for (const [position, was] of earlier.entries()) {
      if (!missing.has(was.index) || rule.earlier?.(was.entry, near) === false) continue;
      const shared = rule.shared(was.entry);
      const stack: Indexed[] = candidates.get(shared) ?? [];
      for (let top = stack.at(-1); top && !isFree(top); top = stack.at(-1)) stack.pop();
      // Among several candidates, prefer the candidate that has the same position as the earlier entry.
      const inPlace = stack.length > 1 ? later[position] : undefined;
      const now = inPlace && isFree(inPlace) && rule.shared(inPlace.entry) === shared ? inPlace : stack.at(-1);
      if (!now) continue;
      pairs.push({ before: was.index, after: now.index });
      missing.delete(was.index);
      added.delete(now.index);
      near.matchedProtocols.add(protocolOf(now.entry));
      near.matchedIdentities.add(identityOf(now.entry));
    }
  }

  const laterByNumber = byNumber(after);
  for (const [number, earlier] of byNumber(before)) {
    const later: Indexed[] = laterByNumber.get(number) ?? [];
    const near: Neighbours = {
      protocols: new Set(later.map(({ entry }) => protocolOf(entry))),
      matchedProtocols: new Set(),
      matchedIdentities: new Set(),
    };
    const mostPairs = pairs.length + Math.min(earlier.length, later.length);
    for (const rule of MATCH_RULES) if (pairs.length < mostPairs) matchBy(rule, earlier, later, near);
  }
  return { pairs, added: [...added], missing: [...missing] };
}

interface Indexed {
  entry: Entry;
  index: number;
}

function byNumber(entries: Entry[]): Map<string, Indexed[]> {
  const indexed = entries.map((entry, index) => ({ entry, index }));
  return groupBy(indexed, ({ entry }) => numberOf(entry));
}

/** Maps each port to its version in `earlier`. A port that is new is left out of the map. */
export function counterparts(ports: Port[], earlier: Port[]): Map<Port, Port> {
  const found = new Map<Port, Port>();
  for (const { before, after } of matchLists(entriesOf(earlier), entriesOf(ports)).pairs) {
    const was = earlier[before];
    const now = ports[after];
    if (was && now) found.set(now, was);
  }
  return found;
}

/** Whether two lists have the same entries, in any order and however they are written. */
export function sameList(a: Port[], b: Port[]): boolean {
  if (a.length !== b.length) return false;
  const differing = (list: Port[], other: Port[]): string[] =>
    entriesOf(list.filter(({ entry }, i) => !equal(entry, other[i]?.entry)))
      .map(fingerprintOf)
      .sort();
  return equal(differing(a, b), differing(b, a));
}

/**
 * Inserts the `lost` ports of `earlier` into `ports`, at their old positions. A lost port goes before a twin or alias
 * that used to follow it, or else after the nearest preceding entry that survived. Each surviving port takes the origin
 * of its earlier version in `pairs`.
 */
export function putBack(ports: Port[], earlier: Port[], pairs: Map<Port, Port>, lost: Set<Port>): Port[] {
  const present = new Set(ports.map((port) => pairs.get(port)));
  const above = new Map<Port, Port[]>();
  const below = new Map<Port | undefined, Port[]>();
  const isBeside = (port: Port, other: Port | undefined): boolean =>
    other !== undefined && numberOf(port.entry) === numberOf(other.entry);
  let previous: Port | undefined;
  let waiting: Port[] = [];
  for (const port of earlier) {
    if (lost.has(port)) waiting.push({ ...port, index: undefined });
    if (!present.has(port)) continue;
    const cut = waiting.findIndex((lostPort) => isBeside(lostPort, port) && !isBeside(lostPort, previous));
    above.set(port, cut < 0 ? [] : waiting.splice(cut));
    below.set(previous, waiting);
    previous = port;
    waiting = [];
  }
  below.set(previous, waiting);

  const placed = ports.flatMap((port) => {
    const was = pairs.get(port);
    return was ? [...(above.get(was) ?? []), { ...port, origin: was.origin }, ...(below.get(was) ?? [])] : [port];
  });
  return [...(below.get(undefined) ?? []), ...placed];
}
