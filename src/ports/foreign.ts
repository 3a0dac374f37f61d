/** Tells what a deployer left in a live list from what someone else put there. */
import { equal } from "../base/data.ts";
import { type Entry, numberOf } from "./entry.ts";

/** Whether the deployer set a field of a live entry, or someone else. Undefined where the object does not say. */
export type Authorship = (entry: Entry, field: string) => "deployer" | "other" | undefined;

/** Whether a merge by number can have taken this value from one of the manifests' entries. */
export function isFromManifests(entry: Entry, field: string, manifests: Entry[]): boolean {
  return manifests.some((other) => numberOf(other) === numberOf(entry) && equal(other[field], entry[field]));
}
