/** The list that `portmend apply` leaves in the cluster, and whether client-side apply gets there by itself. */

import { withField } from "../base/data.ts";
import { hostBinding } from "../ports/conflicts.ts";
import { type Entry, isUnset, keyOf, nameOf, numberOf, onSameNumber, withFieldsOf } from "../ports/entry.ts";
import { isServiceList, type PortList } from "../ports/lists.ts";
import { sameList } from "../ports/match.ts";
import { asOriginals } from "../ports/port.ts";
import { hasNodePorts, isDefault, nodePortKey, updated, withDefaults } from "./api-server.ts";
import {
  type Apply,
  applyClientSide,
  findByKey,
  findEqual,
  hasValueOf,
  isForeignField,
  pairsOf,
  wrongNumbers,
} from "./apply.ts";

export interface IntendedList {
  /** The manifest's entries, with the nodePorts that the server chose and the fields that others set. */
  own: Entry[];
  /** Other managers' entries, but for those that clash with the manifest's. */
  foreign: Entry[];
}

export function intendedList(apply: Apply): IntendedList {
  const { live, earlier, list, spec, authorOf } = apply;
  const stated = apply.manifest.map(withoutUnset);
  const [inManifest, inEarlier] = [pairsOf(live, stated), pairsOf(live, earlier)];
  const forerunners = new Map(Array.from(inManifest, ([found, entry]) => [entry, found]));
  const names = new Set(stated.map(nameOf));

  const own = stated.map((entry) => {
    const found = forerunners.get(entry) ?? {};
    const isKept = (field: string): boolean =>
      !(field in entry) &&
      !isDefault(found, field, list) &&
      !hasValueOf(earlier, found, field) &&
      !(field === "name" && names.has(nameOf(found))) &&
      isForeignField(found, field, apply);
    // The protocol is part of the key, so a manifest that leaves it out means TCP.
    const kept = Object.keys(found).filter((field) => field !== "protocol" && isKept(field));
    return withFieldsOf(entry, found, kept);
  });
  const others = live.filter(
    (entry) => !inManifest.has(entry) && !inEarlier.has(entry) && authorOf(entry, "protocol") !== "deployer",
  );
  const foreign = updated(others, [], spec).filter(fitsBeside(own, list));
  const before = stated.map((entry) => forerunners.get(entry));
  return { own: hasNodePorts(spec) ? withNodePorts({ own, foreign }, before, live) : own, foreign };
}

/** Without what the server reads as left out. A value that it would reject stays, so that it does reject it. */
export function withoutUnset(entry: Entry): Entry {
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => !isUnset(value) && value !== 0));
}

/** Tells whether the server takes an entry in one list with `own`. */
function fitsBeside(own: Entry[], list: PortList): (entry: Entry) => boolean {
  const isInService = isServiceList(list);
  function claimsOf(entry: Entry): string[] {
    const claims = {
      name: nameOf(entry),
      key: isInService ? keyOf(entry) : hostBinding(entry, list.hostNetwork),
      nodePort: nodePortKey(entry),
    };
    return Object.entries(claims).flatMap(([what, value]) => (value === undefined ? [] : [`${what} ${value}`]));
  }
  const claimed = new Set(own.flatMap(claimsOf));
  const areAllNamed = own.every(nameOf);
  // A Service with several entries must name them all.
  const hasNames = (entry: Entry): boolean => !isInService || own.length === 0 || (areAllNamed && "name" in entry);
  return (entry) => hasNames(entry) && !claimsOf(entry).some((claim) => claimed.has(claim));
}

/**
 * An entry keeps the nodePort that it had. Else it takes the one of its name, as on any update, or its twin's, as on a
 * create. `before` has the live entry, if any, for each of `own`.
 */
function withNodePorts({ own, foreign }: IntendedList, before: (Entry | undefined)[], live: Entry[]): Entry[] {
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

/**
 * Whether client-side apply alone would do less than `portmend apply` promises. That is more than `check` asks for:
 * other managers' entries and the server's nodePorts must stay too, and a second apply must change nothing.
 */
export function needsWrite(apply: Apply, { own, foreign }: IntendedList): boolean {
  const { entries, refusal } = applyClientSide(apply);
  if (!entries || refusal || !isSettled(entries, apply)) return true;
  const intended = [...own, ...foreign];
  if (sameList(asOriginals(entries), asOriginals(intended.map(withDefaults)))) return false;
  const losesNodePort = (was: Entry): boolean => {
    const [now, kept] = [findByKey(entries, was), findByKey(own, was)];
    const isChosenByServer = !hasValueOf(apply.earlier, was, "nodePort");
    return isChosenByServer && kept !== undefined && kept.nodePort === was.nodePort && now?.nodePort !== was.nodePort;
  };
  return (
    wrongNumbers(entries, apply).size > 0 ||
    foreign.some((entry) => !findEqual(entries, entry)) ||
    apply.live.filter(({ nodePort }) => nodePort).some(losesNodePort)
  );
}

/** Whether a list stays as it is when the manifest that made it is applied again. */
export function isSettled(entries: Entry[], apply: Apply): boolean {
  const live = entries.map(withDefaults);
  const again = applyClientSide({ ...apply, earlier: apply.manifest, live, isImmutable: false });
  return again.entries !== undefined && sameList(asOriginals(again.entries), asOriginals(live));
}

/** A list that client-side apply is not rejected over, so that a dry run can show what becomes of all other fields. */
export function acceptedList(apply: Apply): Entry[] {
  const { manifest, earlier, live, list } = apply;
  const used = new Set([...earlier, ...live].map(numberOf));
  let number = 1;
  while (used.has(String(number))) number++;
  const unused = [{ name: "portmend", [isServiceList(list) ? "port" : "containerPort"]: number }];
  const isAccepted = (entries: Entry[]): boolean => !applyClientSide({ ...apply, manifest: entries }).refusal;
  return [manifest, earlier, live].find(isAccepted) ?? unused;
}
