/** The three-way merge of a port list by key, which `portmend apply` leaves, and whether kubectl gets there by itself. */

import { groupBy, withField } from "../../base/data.ts";
import { hostBinding } from "../../function/ports/conflicts.ts";
import { type Entry, isUnset, keyOf, nameOf, onSameNumber, withFieldsOf } from "../../function/ports/entry.ts";
import { isServiceList, type PortList } from "../../function/ports/lists.ts";
import { sameList } from "../../function/ports/match.ts";
import { asOriginals, type Port } from "../../function/ports/port.ts";
import { hasNodePorts, nodePortKey, updated, withDefaults } from "./api-server.ts";
import { type Apply, applyClientSide, hasValueOf, pairsOf } from "./apply.ts";
import { inSettledOrder } from "./three-way.ts";

export interface IntendedList {
  /** The manifest's entries with the live fields that no manifest had, and the live entries that no manifest had. */
  entries: Entry[];
  /** The live entries that no manifest had, and that go because they clash with the manifest's. */
  displaced: Entry[];
}

export function intendedList(apply: Apply): IntendedList {
  const { live, earlier, manifest, list, spec } = apply;
  const [inManifest, inEarlier] = [pairsByKey(live, manifest), pairsByKey(live, earlier)];
  const forerunners = new Map(Array.from(inManifest, ([found, entry]) => [entry, found]));
  /** The one entry on a number stays the same entry when its protocol changes. */
  function flippedInto(entry: Entry): Entry | undefined {
    const [found, twin] = onSameNumber(live, entry);
    if (!found || twin || onSameNumber(manifest, entry).length > 1) return undefined;
    return inEarlier.has(found) || (nameOf(found) && nameOf(found) === nameOf(entry)) ? found : undefined;
  }
  const before = manifest.map((entry) => forerunners.get(entry) ?? flippedInto(entry));
  const names = new Set(manifest.map(nameOf));
  const own = manifest.map((entry, i) => {
    const found = before[i] ?? {};
    const kept = unstatedFields(found, inEarlier.get(found), apply).filter(
      (field) => !(field in entry) && !(field === "name" && names.has(nameOf(found))),
    );
    return withFieldsOf(withoutUnset(entry), found, kept);
  });
  const continued = new Set(before);
  const others = updated(
    live.filter((entry) => !continued.has(entry) && !inEarlier.has(entry)),
    [],
    spec,
  );
  const clashes = clashTest(own, list);
  const foreign = others.filter((entry) => !clashes(entry));
  const whole = hasNodePorts(spec) ? withNodePorts(own, foreign, before, live) : own;
  return { entries: inSettledOrder(whole, foreign), displaced: others.filter(clashes) };
}

/** For each of `entries`, the one among `others` with its key. Aliases pair by name. */
function pairsByKey(entries: Entry[], others: Entry[]): Map<Entry, Entry> {
  const byKey = groupBy(others, keyOf);
  return new Map([...groupBy(entries, keyOf)].flatMap(([key, group]) => [...pairsOf(group, byKey.get(key) ?? [])]));
}

/** The fields of a live entry that the earlier manifest did not give it, neither in `was` nor by way of its twin. */
function unstatedFields(found: Entry, was: Entry | undefined, { earlier, authorOf }: Apply): string[] {
  const isFromTwin = (field: string): boolean =>
    hasValueOf(earlier, found, field) && authorOf(found, field) !== "other";
  // A manifest that leaves the protocol out means TCP, and nodePorts have rules of their own.
  return Object.keys(found).filter(
    (field) => field !== "protocol" && field !== "nodePort" && !(was && field in was) && !isFromTwin(field),
  );
}

/** Without what the server reads as left out. A value that it would reject stays, so that it does reject it. */
function withoutUnset(entry: Entry): Entry {
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => !isUnset(value) && value !== 0));
}

/** Tells whether an entry has a name or a port on the node that one of `own` has, or is a second unnamed Service port. */
export function clashTest(own: Entry[], list: PortList): (entry: Entry) => boolean {
  function claimsOf(entry: Entry): string[] {
    const claims = {
      name: nameOf(entry),
      hostPort: hostBinding(entry, list.hostNetwork),
      nodePort: nodePortKey(entry),
    };
    return Object.entries(claims).flatMap(([what, value]) => (value === undefined ? [] : [`${what} ${value}`]));
  }
  const claimed = new Set(own.flatMap(claimsOf));
  const needsName = isServiceList(list) && own.length > 0;
  return (entry) => (needsName && !nameOf(entry)) || claimsOf(entry).some((claim) => claimed.has(claim));
}

/**
 * An entry keeps the nodePort that it had. Else it takes the one of its name, as on any update, or its twin's, as on a
 * create. `before` has the live entry, if any, for each of `own`.
 */
function withNodePorts(own: Entry[], foreign: Entry[], before: (Entry | undefined)[], live: Entry[]): Entry[] {
  const taken = new Set([...own, ...foreign].map(nodePortKey));
  function inherit(entry: Entry, giver: Entry | undefined): Entry {
    const given = withField(entry, "nodePort", giver?.nodePort);
    if (entry.nodePort || !given.nodePort || taken.has(nodePortKey(given))) return entry;
    taken.add(nodePortKey(given));
    return given;
  }
  const byName = new Map(live.map((entry) => [nameOf(entry), entry]));
  const kept = own
    .map((entry, i) => inherit(entry, before[i]))
    .map((entry) => inherit(entry, byName.get(nameOf(entry))));
  return kept.map((entry) =>
    inherit(
      entry,
      onSameNumber(kept, entry).find(({ nodePort }) => nodePort),
    ),
  );
}

/** Whether client-side apply is rejected, leaves other ports than `intended`, or changes them when it is repeated. */
export function goesWrong(apply: Apply, intended: Entry[]): boolean {
  const { entries, refusal } = applyClientSide(apply);
  if (!entries || refusal) return true;
  // A nodePort counts where the manifest states it, or where the server chose it for an entry that stays.
  const staying = apply.live.filter((entry) => entry.nodePort && !hasValueOf(apply.earlier, entry, "nodePort"));
  const claimOf = (entry: Entry): string => `${keyOf(entry)} ${nodePortKey(entry)}`;
  const settled = new Set([...apply.manifest.filter(({ nodePort }) => nodePort), ...staying].map(claimOf));
  const fixedKeys = new Set(intended.filter((entry) => settled.has(claimOf(entry))).map(keyOf));
  const compared = (list: Entry[]): Port[] =>
    asOriginals(
      list
        .map(withDefaults)
        .map((entry) => (fixedKeys.has(keyOf(entry)) ? entry : withField(entry, "nodePort", undefined))),
    );
  const stored = updated(intended, apply.live, apply.spec);
  return !sameList(compared(entries), compared(stored)) || (!isSettled(entries, apply) && isSettled(stored, apply));
}

/** Whether a list stays as it is when the manifest that made it is applied again. */
export function isSettled(entries: Entry[], apply: Apply): boolean {
  const live = entries.map(withDefaults);
  const again = applyClientSide({ ...apply, earlier: apply.manifest, live, isImmutable: false });
  return again.entries !== undefined && sameList(asOriginals(again.entries), asOriginals(live));
}
