/** Names that a live list has on another number than the manifest. Each later apply then repeats them. */
import { type Entry, nameOf, numberOf } from "../ports/entry.ts";
import type { Cause } from "./blame.ts";

export interface MovedNames {
  /** The live entries whose name stays where it is. */
  moved: Entry[];
  staying: Set<string | undefined>;
  returning: Set<string | undefined>;
}

export function movedNames(live: Entry[], intended: Entry[], returns: (entry: Entry) => boolean): MovedNames {
  const numbers = new Map(intended.filter(nameOf).map((entry) => [nameOf(entry), numberOf(entry)]));
  const displaced = live.filter(
    (entry) => numbers.has(nameOf(entry)) && numbers.get(nameOf(entry)) !== numberOf(entry),
  );
  const moved = displaced.filter((entry) => !returns(entry));
  return { moved, staying: new Set(moved.map(nameOf)), returning: new Set(displaced.filter(returns).map(nameOf)) };
}

/** A name cannot be on two entries, so it stays or returns on both of its numbers at once. */
export function causeOfName(found: Entry, wanted: Entry, { staying, returning }: MovedNames): Cause | undefined {
  if (staying.has(nameOf(wanted))) return "hand edit";
  return returning.has(nameOf(wanted)) || returning.has(nameOf(found)) ? "merge" : undefined;
}
