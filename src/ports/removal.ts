/** Tells a removal from a loss. */

import { groupBy } from "../base/data.ts";
import { areTwins, type Entry, identityOf, keyOf, nameOf, numberOf, protocolOf, statesProtocol } from "./entry.ts";
import { entriesOf, type Port } from "./port.ts";

/** The earlier entries that `portmend.dev/removed` does not list, and those that are in the list all the same. */
export function withoutRemoved(earlier: Port[], ports: Port[], removed: Set<string>): Port[] {
  const present = new Set(entriesOf(ports).map(identityOf));
  const isListed = (entry: Entry): boolean =>
    removed.has(keyOf(entry)) || removed.has(numberOf(entry)) || removed.has(nameOf(entry) ?? "");
  return earlier.filter(({ entry }) => !isListed(entry) || present.has(identityOf(entry)));
}

/**
 * The originals that kustomize's merge cannot have lost, given the lists recorded inside it (newest first). A record
 * protects twins, and the merge keeps the last alias and no other.
 */
export function removedSinceRecord(originals: Port[], ports: Port[], recorded: Entry[][]): Port[] {
  const present = groupBy(entriesOf(ports), numberOf);
  const records = recorded.map((entries) => groupBy(entries, numberOf));
  return originals.filter(({ entry: original }) => {
    const now: Entry[] = present.get(numberOf(original)) ?? [];
    const then: Entry[][] = records.map((record) => record.get(numberOf(original)) ?? []);
    const hasItsKey = (entry: Entry): boolean => keyOf(entry) === keyOf(original);
    if (!now.some(hasItsKey)) {
      const group = then.find((entries) => entries.some(hasItsKey));
      return group !== undefined && !onlyLostProtocol(original, group, now);
    }
    const group = then.find((entries) => includes(entries, original)) ?? [];
    return isRemovedAlias(original, group.filter(hasItsKey), now);
  });
}

/** A twin without its protocol may be a deliberate move to TCP, unless TCP is there beside it. */
function onlyLostProtocol(original: Entry, recorded: Entry[], now: Entry[]): boolean {
  const mayBeIt = (entry: Entry): boolean => nameOf(entry) === undefined || nameOf(entry) === nameOf(original);
  const isThereUnspelled = now.some((entry) => !statesProtocol(entry) && mayBeIt(entry));
  const hadTwin = recorded.some((entry) => areTwins(entry, original));
  const tcpEntries = now.filter((entry) => protocolOf(entry) === "TCP");
  return isThereUnspelled && (!hadTwin || tcpEntries.length > 1);
}

function isRemovedAlias(original: Entry, aliases: Entry[], now: Entry[]): boolean {
  const last = aliases.at(-1);
  if (!last || aliases.length < 2 || includes(now, original)) return false;
  const survivor = now.find((entry) => includes(aliases, entry));
  return !survivor || identityOf(survivor) !== identityOf(last);
}

function includes(entries: Entry[], entry: Entry): boolean {
  const identity = identityOf(entry);
  return entries.some((other) => identityOf(other) === identity);
}
