/** A port entry together with its position in its list and its origin. */

import type { Path } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import { type Entry, keyOf, nameOf, numberOf } from "./entry.ts";

export type Origin =
  /** The entry was read from the input, and nothing is known of its history. */
  | { type: "file" }
  /** The entry is an original: it stood at `index` in the list before the patches. */
  | { type: "original"; index: number }
  /**
   * A patch added the entry. Steps are counted from 1. When portmend cannot see the patches, every added entry has step
   * 1 and no `place`.
   */
  | { type: "patch"; step: number; place?: Place };

export interface Port {
  entry: Entry;
  /**
   * The entry's index in the input's list, which lets the editor keep the entry's text. Undefined for a restored entry.
   */
  index: number | undefined;
  origin: Origin;
}

/** A port list after a repair, with the findings that explain the repair. */
export interface Repair {
  ports: Port[];
  findings: Finding[];
  /** Every entry that the list held before any of its patches. Set only when portmend saw the patches. */
  former?: Entry[] | undefined;
}

export function asOriginals(entries: Entry[]): Port[] {
  return entries.map((entry, index) => ({ entry, index: undefined, origin: { type: "original", index } }));
}

/** The step that added the entry, or 0 if no patch added it. */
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

/** The path that a finding about this port points at, relative to the port list. */
export function pathOf(port: Port, ...below: Path): Path {
  return port.index === undefined ? [] : [port.index, ...below];
}

/** Gives each port in `replaced` its new entry. A port that maps to undefined is removed. */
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
