/**
 * The list that `portmend apply` writes: a three-way merge by number and protocol. This file also tells whether kubectl
 * reaches the same list without help.
 */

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
  /** The manifest's entries, plus the live fields and live entries that no applied manifest had. */
  entries: Entry[];
  /** Live entries that no applied manifest had, and that are removed since they clash with the manifest's entries. */
  displaced: Entry[];
}

export function intendedList(apply: Apply): IntendedList {
  const { live, earlier, manifest, list, spec } = apply;
  const [inManifest, inEarlier] = [pairsByKey(live, manifest), pairsByKey(live, earlier)];
  const forerunners = new Map(Array.from(inManifest, ([found, entry]) => [entry, found]));
  /** The live entry that `entry` continues under a new protocol. Both must be alone on their number. */
  function flippedInto(entry: Entry): Entry | undefined {
    const [found, twin] = onSameNumber(live, entry);
    if (!found || twin || onSameNumber(manifest, entry).length > 1) return undefined;
    return inEarlier.has(found) || (nameOf(found) && nameOf(found) === nameOf(entry)) ? found : undefined;
  }
  const before = manifest.map((entry) => forerunners.get(entry) ?? flippedInto(entry));
  const names = new Set(manifest.map(nameOf));
  const fromManifest = manifest.map((entry, i) => {
    const found = before[i] ?? {};
    const kept = unstatedFields(found, inEarlier.get(found), apply).filter(
      (field) => !(field in entry) && !(field === "name" && names.has(nameOf(found))),
    );
    return withFieldsOf(withoutUnset(entry), found, kept);
  });
  const continued = new Set(before);
  const unapplied = updated(
    live.filter((entry) => !continued.has(entry) && !inEarlier.has(entry)),
    [],
    spec,
  );
  const clashes = clashTest(fromManifest, list);
  const foreign = unapplied.filter((entry) => !clashes(entry));
  const whole = hasNodePorts(spec) ? withNodePorts(fromManifest, foreign, before, live) : fromManifest;
  return { entries: inSettledOrder(whole, foreign), displaced: unapplied.filter(clashes) };
}

/** Maps each of `entries` to the entry of `others` with the same number and protocol. Aliases pair by name. */
function pairsByKey(entries: Entry[], others: Entry[]): Map<Entry, Entry> {
  const byKey = groupBy(others, keyOf);
  return new Map([...groupBy(entries, keyOf)].flatMap(([key, group]) => [...pairsOf(group, byKey.get(key) ?? [])]));
}

/**
 * The fields of the live entry `found` that did not come from the earlier manifest: neither from `was`, its entry in
 * that manifest, nor from a twin by way of a merge by number.
 */
function unstatedFields(found: Entry, was: Entry | undefined, { earlier, authorOf }: Apply): string[] {
  const isFromTwin = (field: string): boolean =>
    hasValueOf(earlier, found, field) && authorOf(found, field) !== "other";
  // A manifest that leaves the protocol out means TCP, and nodePorts have rules of their own.
  return Object.keys(found).filter(
    (field) => field !== "protocol" && field !== "nodePort" && !(was && field in was) && !isFromTwin(field),
  );
}

/** Drops the values that the server reads as absent. An invalid value stays, so that the server still rejects it. */
function withoutUnset(entry: Entry): Entry {
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => !isUnset(value) && value !== 0));
}

/**
 * Gives a test for whether an entry cannot be in one list with `entries`: it repeats a name, a hostPort or a nodePort,
 * or it is an unnamed Service port beside other ports.
 */
export function clashTest(entries: Entry[], list: PortList): (entry: Entry) => boolean {
  function claimsOf(entry: Entry): string[] {
    const claims = {
      name: nameOf(entry),
      hostPort: hostBinding(entry, list.hostNetwork),
      nodePort: nodePortKey(entry),
    };
    return Object.entries(claims).flatMap(([field, value]) => (value === undefined ? [] : [`${field} ${value}`]));
  }
  const claimed = new Set(entries.flatMap(claimsOf));
  const needsName = isServiceList(list) && entries.length > 0;
  return (entry) => (needsName && !nameOf(entry)) || claimsOf(entry).some((claim) => claimed.has(claim));
}

/**
 * Gives each entry with no nodePort the first of these that is free: the nodePort that the entry had, the nodePort of
 * the live entry with its name (as on any update), or its twin's (as on a create). `before[i]` is the live entry that
 * `own[i]` continues, if there is any.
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

/** Whether client-side apply is rejected, leaves ports other than `intended`, or changes them when it is repeated. */
export function goesWrong(apply: Apply, intended: Entry[]): boolean {
  const { entries, refusal } = applyClientSide(apply);
  if (!entries || refusal) return true;
  // Compare a nodePort only if the manifest states it, or if the server allocated it to an entry that stays.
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
