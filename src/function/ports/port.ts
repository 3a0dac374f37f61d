/** An entry in its list, with where it came from. */

import type { Path } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import { type Entry, keyOf, nameOf, numberOf } from "./entry.ts";

export type Origin =
  /** Read from the input, with nothing known of its past. */
  | { type: "file" }
  /** The entry at this index of the list before the patches. */
  | { type: "original"; index: number }
  /** Added by a step, counted from 1. Where the patches cannot be seen, all are step 1 and have no place. */
  | { type: "patch"; step: number; place?: Place };

export interface Port {
  entry: Entry;
  /** Its index in the list as it was read, by which it keeps its text. An entry that was restored has none. */
  index: number | undefined;
  origin: Origin;
}

/** A list after some work on it. */
export interface Repair {
  ports: Port[];
  findings: Finding[];
  /** Every entry that the list held before some patch, where the patches were seen. */
  former?: Entry[] | undefined;
}

export function asOriginals(entries: Entry[]): Port[] {
  return entries.map((entry, index) => ({ entry, index: undefined, origin: { type: "original", index } }));
}

/** The step that added the entry, or 0. */
export function stepOf({ origin }: Port): number {
  return origin.type === "patch" ? origin.step : 0;
}

export function patchPlaceOf({ origin }: Port): Place | undefined {
  return origin.type === "patch" ? origin.place : undefined;
}

export function entriesOf(ports: Port[]): Entry[] {
  return ports.map((port) => port.entry);
}

export function numbersOf(ports: Port[]): Set<string> {
  return new Set(ports.map((port) => numberOf(port.entry)));
}

export function keysOf(ports: Port[]): Set<string> {
  return new Set(ports.map((port) => keyOf(port.entry)));
}

export function namesOf(ports: Port[]): Set<string> {
  return new Set(ports.flatMap((port) => nameOf(port.entry) ?? []));
}

/** Where in its list a finding about this port points. */
export function pathOf(port: Port, ...below: Path): Path {
  return port.index === undefined ? [] : [port.index, ...below];
}

/** `ports` with new entries for some. One whose new entry is undefined is left out. */
export function withEntries(ports: Port[], replaced: Map<Port, Entry | undefined>): Port[] {
  return ports.flatMap((port) => {
    if (!replaced.has(port)) return [port];
    const entry = replaced.get(port);
    return entry ? [{ ...port, entry }] : [];
  });
}

/** Makes a second repair to the result of the first, and keeps the findings of both. */
export function andThen({ ports, findings, former }: Repair, next: (ports: Port[]) => Repair): Repair {
  const repair = next(ports);
  return { ports: repair.ports, findings: [...findings, ...repair.findings], former: former ?? repair.former };
}
