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

/** The inputs of an apply for one port list. */
export interface Apply extends Versions {
  list: PortList;
  /** The object's `spec` after the apply, for a Service's type. */
  spec: JsonMap;
  /** True for a Pod or a Job, whose ports cannot be changed. */
  isImmutable: boolean;
  authorOf: Authorship;
}

export interface ApplyResult {
  /** The list that the server stores or rejects. Undefined if the patch is rejected for the order of its entries. */
  entries: Entry[] | undefined;
  refusal: Refusal | "doesn't match $setElementOrder" | "may not be changed" | undefined;
}

export function applyClientSide(apply: Apply): ApplyResult {
  const merged = mergeThreeWay(apply);
  return merged ? storeMerged(merged, apply) : { entries: undefined, refusal: "doesn't match $setElementOrder" };
}

/** What the server stores, or why it rejects the write, once an apply has merged the list. */
export function storeMerged(merged: Entry[], { live, list, spec, isImmutable }: Apply): ApplyResult {
  const entries = updated(merged, live, spec);
  if (isImmutable && !equal(entries, live)) return { entries, refusal: "may not be changed" };
  return { entries, refusal: refusalOf(entries, list, spec) };
}

/** Whether client-side apply is accepted and leaves the ports that the manifest has. */
export function goesThrough(apply: Apply): boolean {
  const { entries = [], refusal } = applyClientSide(apply);
  return !refusal && wrongNumbers(entries, apply).size === 0;
}

/** Maps each of `entries` to the entry of `others` that stands for the same port. */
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

/**
 * The port numbers on which `entries` differ from the manifest. Server defaults do not count as a difference, and
 * neither does what someone other than the deployer set.
 */
export function wrongNumbers(entries: Entry[], apply: Apply): Set<string> {
  const { manifest, list } = apply;
  const isRight = (entry: Entry, written: Entry): boolean =>
    keyOf(entry) === keyOf(written) &&
    differingFields(entry, withDefaults(written)).every(
      (field) => !written[field] && (isDefault(entry, field, list) || isForeignField(entry, field, apply)),
    );
  const isForeignEntry = (entry: Entry): boolean => isForeignField(entry, nameOf(entry) ? "name" : "protocol", apply);

  const written = manifest.map(meaningOf);
  const pairs = pairsOf(entries, written);
  const matched = new Set(pairs.values());
  const wrong = entries.filter((entry) => {
    const counterpart = pairs.get(entry);
    return counterpart ? !isRight(entry, counterpart) : !isForeignEntry(entry);
  });
  return new Set([...wrong, ...written.filter((entry) => !matched.has(entry))].map(numberOf));
}

/** Whether `field` of a merged entry keeps a value that someone other than the deployer set in the live list. */
export function isForeignField(entry: Entry, field: string, { earlier, manifest, live, authorOf }: Apply): boolean {
  const onNumber = onSameNumber(live, entry);
  // If a number has only one live entry, that entry is the forerunner even if the protocol has changed.
  const forerunners = onNumber.length === 1 ? onNumber : onNumber.filter((other) => keyOf(other) === keyOf(entry));
  const was = forerunners.find((other) => equal(other[field], entry[field]));
  if (!was) return false;
  const author = authorOf(was, field);
  if (author) return author === "other";
  const written = [...onSameNumber(earlier, was), ...onSameNumber(manifest, was)];
  return !written.some((other) => equal(withDefaults(other)[field], was[field]));
}

/**
 * Tells who set a field of a live entry, or gives undefined if the object does not record that. Ask about "protocol" to
 * learn who added the entry itself, since the protocol is part of what identifies the entry.
 */
export type Authorship = (entry: Entry, field: string) => "deployer" | "other" | undefined;

/**
 * Whether any of `entries` on the same number as `entry` has the same value in `field`. A merge by number may then have
 * copied the value from there.
 */
export function hasValueOf(entries: Entry[], entry: Entry, field: string): boolean {
  return onSameNumber(entries, entry).some((other) => equal(other[field], entry[field]));
}
