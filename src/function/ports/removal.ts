/** Decides whether a missing entry was removed on purpose or was lost in a merge. */

import { groupBy } from "../../base/data.ts";
import { type Entry, identityOf, keyOf, nameOf, numberOf, protocolOf, statesProtocol } from "./entry.ts";
import { entriesOf, type Port } from "./port.ts";

/** Filters out each earlier entry that `portmend.dev/removed` lists, unless `ports` still has the entry. */
export function withoutRemoved(earlier: Port[], ports: Port[], removed: Set<string>): Port[] {
  const present = new Set(entriesOf(ports).map(identityOf));
  const isListed = (entry: Entry): boolean =>
    removed.has(keyOf(entry)) || removed.has(numberOf(entry)) || removed.has(nameOf(entry) ?? "");
  return earlier.filter(({ entry }) => !isListed(entry) || present.has(identityOf(entry)));
}

/**
 * The missing originals that must have been removed on purpose, because kustomize's merge cannot have lost them.
 * `recorded` holds the lists that `record` saved during the kustomize build, newest first. Once `record` has run, the
 * merge keeps both twins, and of several aliases it always keeps the last.
 */
export function removedSinceRecord(originals: Port[], ports: Port[], recorded: Entry[][]): Port[] {
  const present = groupBy(entriesOf(ports), numberOf);
  const records = recorded.map((entries) => groupBy(entries, numberOf));
  const removed = Array.from(
    groupBy(originals, ({ entry }) => numberOf(entry)),
    ([number, onNumber]) => {
      const now: Entry[] = present.get(number) ?? [];
      const then: Entry[][] = records.map((record) => record.get(number) ?? []);
      const keys = new Set(now.map(keyOf));
      return Array.from(
        groupBy(onNumber, ({ entry }) => keyOf(entry)),
        ([key, sharers]) =>
          keys.has(key) ? removedAliases(key, sharers, then, now) : removedWithKey(key, sharers, then, now),
      );
    },
  );
  const isRemoved = new Set(removed.flat(2));
  return originals.filter((original) => isRemoved.has(original));
}

/**
 * The originals that were removed on purpose, among those with `key`: a number and protocol that `record` saved and
 * that the list no longer has. An original that only lost its protocol does not count as removed. But if the saved list
 * had a twin, an entry with no protocol may be a deliberate move to TCP, and so counts as removed unless the list has a
 * second TCP entry on the number.
 */
function removedWithKey(key: string, originals: Port[], then: Entry[][], now: Entry[]): Port[] {
  const recorded = then.find((entries) => entries.some((entry) => keyOf(entry) === key));
  if (!recorded) return [];
  const hadTwin = recorded.some((entry) => keyOf(entry) !== key);
  if (hadTwin && now.filter((entry) => protocolOf(entry) === "TCP").length < 2) return originals;
  const implicitNames = new Set(now.filter((entry) => !statesProtocol(entry)).map(nameOf));
  return originals.filter(({ entry }) => !implicitNames.has(undefined) && !implicitNames.has(nameOf(entry)));
}

/**
 * The aliases that were removed on purpose, among those with `key`: a number and protocol that the list still has. A
 * merge keeps only the last alias in the list. So if the survivor is not the last alias, a merge did not drop the
 * missing aliases.
 */
function removedAliases(key: string, originals: Port[], then: Entry[][], now: Entry[]): Port[] {
  const present = now.map(identityOf);
  const records = then.map((entries) => {
    const aliases = entries.filter((entry) => keyOf(entry) === key).map(identityOf);
    const identities = new Set(aliases);
    const survivor = present.find((identity) => identities.has(identity));
    return { identities, mergeExplains: aliases.length < 2 || survivor === aliases.at(-1) };
  });
  const isPresent = new Set(present);
  return originals.filter(({ entry }) => {
    const identity = identityOf(entry);
    return (
      !isPresent.has(identity) && records.find(({ identities }) => identities.has(identity))?.mergeExplains === false
    );
  });
}
