/**
 * Client-side apply's three-way merge of one port list, as kubectl, Helm and Argo CD do it. The merge identifies an
 * entry by its number alone. Entries that share a number come out in the same order as from the real tools, but
 * different numbers may not.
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

/** The merged list, with null for a cleared field. Undefined if the patch is rejected for the order of its entries. */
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
 * Orders the manifest's entries (`own`) and other managers' entries (`foreign`) so that a later client-side apply of
 * the same manifest changes nothing. At every merge the server puts entries that share a number side by side. The apply
 * then pairs those entries by their positions after a sort, and foreign entries shift the positions.
 */
export function inSettledOrder(own: Entry[], foreign: Entry[]): Entry[] {
  const places = inOrderOf(own, [...own, ...foreign]);
  const waiting = groupBy([...sortAsGo(own, numberOf), ...foreign], numberOf);
  const placed = new Map(sortAsGo(places, numberOf).map((place) => [place, waiting.get(numberOf(place))?.shift()]));
  return places.map((place) => placed.get(place) ?? place);
}

/** Pairs the nth entry on a number in `list` with the nth entry on that number in `other`, after Go's sort. */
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

/** The manifest's entries and values that the live list lacks. */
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

/**
 * Whether the patch's numbers occur in the manifest in the same order. A patch has its twins side by side, so it fails
 * this test if the manifest has another patched number between the twins.
 */
function followsOrder(patch: Entry[], manifest: Entry[]): boolean {
  const waiting = patch.map(numberOf).reverse();
  for (const entry of manifest) if (waiting.at(-1) === numberOf(entry)) waiting.pop();
  return waiting.length === 0;
}
