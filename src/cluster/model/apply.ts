/** What client-side apply does to one port list, and whether that is what the manifest intends. */

import { equal, type JsonMap } from "../../base/data.ts";
import {
  differingFields,
  type Entry,
  keyOf,
  meaningOf,
  nameOf,
  numberOf,
  onSameNumber,
  sameEntry,
} from "../../function/ports/entry.ts";
import type { PortList } from "../../function/ports/lists.ts";
import { counterparts } from "../../function/ports/match.ts";
import { asOriginals } from "../../function/ports/port.ts";
import { isDefault, type Refusal, refusalOf, updated, withDefaults } from "./api-server.ts";
import { mergeThreeWay, type Versions } from "./three-way.ts";

export interface Apply extends Versions {
  list: PortList;
  /** The object's `spec` after the apply, for a Service's type. */
  spec: JsonMap;
  /** The ports of a Pod or a Job never change. */
  isImmutable: boolean;
  authorOf: Authorship;
}

export interface ApplyResult {
  /** What the server stores or refuses. Undefined if the patch itself is refused, for its order. */
  entries: Entry[] | undefined;
  refusal: Refusal | "doesn't match $setElementOrder" | "may not be changed" | undefined;
}

export function applyClientSide(apply: Apply): ApplyResult {
  const merged = mergeThreeWay(apply);
  return merged ? storeMerged(merged, apply) : { entries: undefined, refusal: "doesn't match $setElementOrder" };
}

/** What the server makes of the list that an apply has merged. */
export function storeMerged(merged: Entry[], { live, list, spec, isImmutable }: Apply): ApplyResult {
  const entries = updated(merged, live, spec);
  if (isImmutable && !equal(entries, live)) return { entries, refusal: "may not be changed" };
  return { entries, refusal: refusalOf(entries, list, spec) };
}

export function goesThrough(apply: Apply): boolean {
  const { entries = [], refusal } = applyClientSide(apply);
  return !refusal && wrongNumbers(entries, apply).size === 0;
}

/** For each of `entries`, the one among `others` that it is. */
export function pairsOf(entries: Entry[], others: Entry[]): Map<Entry, Entry> {
  const pairs = counterparts(asOriginals(entries), asOriginals(others));
  return new Map(Array.from(pairs, ([port, other]) => [port.entry, other.entry]));
}

export function findEqual(list: Entry[], entry: Entry): Entry | undefined {
  return onSameNumber(list, entry).find((other) => sameEntry(entry, other));
}

export function findByKey(list: Entry[], entry: Entry): Entry | undefined {
  return onSameNumber(list, entry).find((other) => keyOf(entry) === keyOf(other));
}

/** The numbers on which `entries` are not the manifest's. Server defaults and what others set are no difference. */
export function wrongNumbers(entries: Entry[], apply: Apply): Set<string> {
  const { manifest, list } = apply;
  const isRight = (entry: Entry, written: Entry): boolean =>
    keyOf(entry) === keyOf(written) &&
    differingFields(entry, withDefaults(written)).every(
      (field) => !written[field] && (isDefault(entry, field, list) || isForeignField(entry, field, apply)),
    );
  const isOthers = (entry: Entry): boolean => isForeignField(entry, nameOf(entry) ? "name" : "protocol", apply);

  const written = manifest.map(meaningOf);
  const pairs = pairsOf(entries, written);
  const met = new Set(pairs.values());
  const wrong = entries.filter((entry) => {
    const counterpart = pairs.get(entry);
    return counterpart ? !isRight(entry, counterpart) : !isOthers(entry);
  });
  return new Set([...wrong, ...written.filter((entry) => !met.has(entry))].map(numberOf));
}

/** Whether a field of a resulting entry has a value that someone else gave it in the live list. */
export function isForeignField(entry: Entry, field: string, { earlier, manifest, live, authorOf }: Apply): boolean {
  const onNumber = onSameNumber(live, entry);
  // One that is alone on its number is the same entry, also under a new protocol.
  const forerunners = onNumber.length === 1 ? onNumber : onNumber.filter((other) => keyOf(other) === keyOf(entry));
  const was = forerunners.find((other) => equal(other[field], entry[field]));
  if (!was) return false;
  const author = authorOf(was, field);
  if (author) return author === "other";
  const written = [...onSameNumber(earlier, was), ...onSameNumber(manifest, was)];
  return !written.some((other) => equal(withDefaults(other)[field], was[field]));
}

/**
 * Who set a field of a live entry, or undefined where the object does not say. The author of its protocol is the
 * author of the entry, since the protocol is part of its key.
 */
export type Authorship = (entry: Entry, field: string) => "deployer" | "other" | undefined;

/** Whether one of `entries` has that value on the same number, so that a merge by number may have copied it. */
export function hasValueOf(entries: Entry[], entry: Entry, field: string): boolean {
  return onSameNumber(entries, entry).some((other) => equal(other[field], entry[field]));
}
