/**
 * Client-side apply's three-way merge of one port list, as kubectl, Helm and Argo CD make it. It knows an entry by
 * its number alone. Entries on one number come out in the real order; the numbers themselves may not.
 */

import { equal, groupBy } from "../../base/data.ts";
import { type Entry, numberOf } from "../../function/ports/entry.ts";
import { isDeletion } from "../../kustomize/replay/by-key.ts";
import { sortAsGo } from "./go-sort.ts";

export interface Versions {
  /** The manifest that was applied last. */
  earlier: Entry[];
  live: Entry[];
  manifest: Entry[];
}

/** The merged list, with null for a field that is cleared. Undefined if the patch is refused for its order. */
export function mergeThreeWay({ earlier, live, manifest }: Versions): Entry[] | undefined {
  const removals = removalsBetween(earlier, manifest);
  if (live.length === 0 && removals.length === 0) return manifest;
  const changes = live.length === 0 ? manifest : inOrderOf(manifest, changesBetween(live, manifest));
  const patch = removals.length === 0 ? changes : mergeByNumber(removals, changes);
  const edits = inOrderOf(
    manifest,
    patch.filter((entry) => !isDeletion(entry)),
  );
  if (!followsOrder(changes, manifest) || !followsOrder(edits, manifest)) return undefined;
  if (live.length === 0) return edits;

  const deleted = new Set(patch.filter(isDeletion).map(numberOf));
  const kept = live.filter((entry) => !deleted.has(numberOf(entry)));
  return inOrderOf(manifest, mergeByNumber(kept, edits));
}

/**
 * A manifest's entries and other managers' entries in an order that client-side apply of that manifest leaves alone.
 * The server puts the entries on one number side by side at any merge. The apply pairs those by their places after a
 * sort, and the other entries shift those places.
 */
export function inSettledOrder(own: Entry[], foreign: Entry[]): Entry[] {
  const places = inOrderOf(own, [...own, ...foreign]);
  const waiting = groupBy([...sortAsGo(own, numberOf), ...foreign], numberOf);
  const placed = new Map(sortAsGo(places, numberOf).map((place) => [place, waiting.get(numberOf(place))?.shift()]));
  return places.map((place) => placed.get(place) ?? place);
}

/** Each entry of `list`, with the one at its place among the entries that `other` has on that number. */
function pairOff(list: Entry[], other: Entry[]): [Entry, Entry | undefined][] {
  const waiting = groupBy(sortAsGo(other, numberOf), numberOf);
  return sortAsGo(list, numberOf).map((entry) => [entry, waiting.get(numberOf(entry))?.shift()]);
}

/** The entries and fields that the manifest no longer has. The deletions come last. */
function removalsBetween(earlier: Entry[], manifest: Entry[]): Entry[] {
  const cleared: Entry[] = [];
  const deletions: Entry[] = [];
  for (const [was, now] of pairOff(earlier, manifest)) {
    const gone = Object.keys(was).filter((field) => now?.[field] === undefined);
    if (!now) deletions.push(patchFor(was, [["$patch", "delete"]]));
    else if (gone.length > 0) cleared.push(patchFor(was, gone.map(asCleared)));
  }
  return [...cleared, ...deletions];
}

/** The entries and values of the manifest that the live list lacks. */
function changesBetween(live: Entry[], manifest: Entry[]): Entry[] {
  return pairOff(manifest, live).flatMap(([written, found]) => {
    const changed = Object.entries(written).filter(([field, value]) => !equal(value, found?.[field]));
    return changed.length > 0 ? [patchFor(written, changed)] : [];
  });
}

type FieldValue = [string, Entry[string]];

const asCleared = (field: string): FieldValue => [field, null];

function patchFor(entry: Entry, fields: FieldValue[]): Entry {
  const mergeKey = "containerPort" in entry ? "containerPort" : "port";
  return { [mergeKey]: entry[mergeKey] ?? null, ...Object.fromEntries(fields) };
}

/** Each patch entry goes into the first entry on its number, even one that the patch has just added. */
function mergeByNumber(list: Entry[], patch: Entry[]): Entry[] {
  const merged = [...list];
  const first = firstPlaces(list);
  for (const entry of patch) {
    const place = first.get(numberOf(entry)) ?? merged.length;
    first.set(numberOf(entry), place);
    merged[place] = { ...merged[place], ...entry };
  }
  return merged;
}

function firstPlaces(list: Entry[]): Map<string, number> {
  return new Map(list.map((entry, place): [string, number] => [numberOf(entry), place]).reverse());
}

function inOrderOf(manifest: Entry[], entries: Entry[]): Entry[] {
  const first = firstPlaces(manifest);
  const placeOf = (entry: Entry): number => first.get(numberOf(entry)) ?? manifest.length;
  return entries.toSorted((a, b) => placeOf(a) - placeOf(b));
}

/** A patch has its twins side by side, which does not fit a manifest that has another patched number between them. */
function followsOrder(patch: Entry[], manifest: Entry[]): boolean {
  const waiting = patch.map(numberOf).reverse();
  for (const entry of manifest) if (waiting.at(-1) === numberOf(entry)) waiting.pop();
  return waiting.length === 0;
}
