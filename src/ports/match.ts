/** Tells which entry of a list is which of an earlier one. */

import { groupBy } from "../base/data.ts";
import { type Entry, identityOf, nameOf, numberOf, protocolOf, sameEntry, statesProtocol } from "./entry.ts";
import { entriesOf, type Port } from "./port.ts";

/** By index into the two lists. */
export interface Matching {
  pairs: { before: number; after: number }[];
  added: number[];
  missing: number[];
}

/** What the later list has on one number. */
interface Neighbours {
  protocols: Set<string>;
  matchedProtocols: Set<string>;
  matchedIdentities: Set<string>;
}

type Likeness = (was: Entry, now: Entry, near: Neighbours) => boolean;

const isNamed = (entry: Entry): boolean => nameOf(entry) !== undefined;
const sameName = (a: Entry, b: Entry): boolean => nameOf(a) === nameOf(b);
const sameProtocol = (a: Entry, b: Entry): boolean => protocolOf(a) === protocolOf(b);

function isItself(was: Entry, now: Entry): boolean {
  return sameProtocol(was, now) && (isNamed(now) ? sameName(was, now) : sameEntry(was, now));
}

function lostProtocol(was: Entry, now: Entry, near: Neighbours): boolean {
  return !statesProtocol(now) && !near.protocols.has(protocolOf(was));
}

function keptNameAndLostProtocol(was: Entry, now: Entry, near: Neighbours): boolean {
  return isNamed(now) && sameName(was, now) && lostProtocol(was, now, near);
}

function keptKey(was: Entry, now: Entry, near: Neighbours): boolean {
  const isCopy = isNamed(now) && near.matchedIdentities.has(identityOf(now));
  return sameProtocol(was, now) && !isCopy;
}

function keptName(was: Entry, now: Entry, near: Neighbours): boolean {
  return sameName(was, now) && !near.matchedProtocols.has(protocolOf(now));
}

function lostNameAndProtocol(was: Entry, now: Entry, near: Neighbours): boolean {
  return !isNamed(now) && lostProtocol(was, now, near) && !near.matchedProtocols.has(protocolOf(now));
}

/** From the surest to the least sure. A copy of a matched entry is never taken for another one. */
const LIKENESSES: Likeness[] = [isItself, keptNameAndLostProtocol, keptKey, keptName, lostNameAndProtocol];

/** Only entries on one number are paired. */
export function matchLists(before: Entry[], after: Entry[]): Matching {
  const pairs: Matching["pairs"] = [];
  const missing = new Set(before.keys());
  const added = new Set(after.keys());
  const later = byNumber(after);
  for (const [number, earlier] of byNumber(before)) {
    const candidates: Indexed[] = later.get(number) ?? [];
    const near: Neighbours = {
      protocols: new Set(candidates.map(({ entry }) => protocolOf(entry))),
      matchedProtocols: new Set(),
      matchedIdentities: new Set(),
    };
    for (const isAlike of LIKENESSES) {
      for (const [position, was] of earlier.entries()) {
        if (!missing.has(was.index)) continue;
        const fits = (now: Indexed): boolean => added.has(now.index) && isAlike(was.entry, now.entry, near);
        // Of two copies, the true one stands where the earlier entry stood.
        const now = candidates.slice(position, position + 1).find(fits) ?? candidates.find(fits);
        if (!now) continue;
        pairs.push({ before: was.index, after: now.index });
        missing.delete(was.index);
        added.delete(now.index);
        near.matchedProtocols.add(protocolOf(now.entry));
        near.matchedIdentities.add(identityOf(now.entry));
      }
    }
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

/** For each of `ports`, the one among `earlier` that it is. */
export function counterparts(ports: Port[], earlier: Port[]): Map<Port, Port> {
  const found = new Map<Port, Port>();
  for (const { before, after } of matchLists(entriesOf(earlier), entriesOf(ports)).pairs) {
    const was = earlier[before];
    const now = ports[after];
    if (was && now) found.set(now, was);
  }
  return found;
}

/** Whether two lists mean the same, order and spelling aside. */
export function sameList(a: Port[], b: Port[]): boolean {
  if (a.length !== b.length) return false;
  const unpaired = groupBy(entriesOf(a), identityOf);
  for (const entry of entriesOf(b)) {
    const candidates: Entry[] = unpaired.get(identityOf(entry)) ?? [];
    const index = candidates.findIndex((candidate) => sameEntry(candidate, entry));
    if (index < 0) return false;
    candidates.splice(index, 1);
  }
  return true;
}

/**
 * `ports` with the `lost` ones of `earlier` in their old places: before a twin or alias that followed them, or else
 * after the nearest entry above them that is still there. Each port takes its counterpart's origin.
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
    const cut = waiting.findIndex((one) => isBeside(one, port) && !isBeside(one, previous));
    above.set(port, cut < 0 ? [] : waiting.splice(cut));
    below.set(previous, waiting);
    previous = port;
    waiting = [];
  }
  below.set(previous, waiting);

  const result = [...(below.get(undefined) ?? [])];
  for (const port of ports) {
    const was = pairs.get(port);
    if (was) result.push(...(above.get(was) ?? []), { ...port, origin: was.origin }, ...(below.get(was) ?? []));
    else result.push(port);
  }
  return result;
}
