/** Tells what a deployer left in a live list from what someone else put there. */
import { equal } from "../base/data.ts";
import { type Entry, numberOf } from "../ports/entry.ts";

/**
 * Who set a field of a live entry, or undefined where the object does not say. The author of its protocol is the
 * author of the entry, since the protocol is part of its key.
 */
export type Authorship = (entry: Entry, field: string) => "deployer" | "other" | undefined;

/** Whether one of `entries` has that value on the same number, so that a merge by number may have copied it. */
export function hasValueOf(entries: Entry[], entry: Entry, field: string): boolean {
  return entries.some((other) => numberOf(other) === numberOf(entry) && equal(other[field], entry[field]));
}
