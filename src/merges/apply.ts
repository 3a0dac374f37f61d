/** What client-side apply does to one port list, and whether that is what the manifest means. */
import { equal, type JsonMap } from "../base/data.ts";
import { differingFields, type Entry, keyOf, numberOf } from "../ports/entry.ts";
import { type Authorship, isFromManifests } from "../ports/foreign.ts";
import type { PortList } from "../ports/lists.ts";
import { matchLists } from "../ports/match.ts";
import { isRefused, updated, withDefaults } from "./api-server.ts";
import { mergeThreeWay, type Versions } from "./three-way.ts";

export interface Apply extends Versions {
  list: PortList;
  /** The object's `spec` after the apply, for a Service's type. */
  spec: JsonMap;
  authorOf: Authorship;
}

export type Outcome =
  | { type: "misordered" }
  /** `entries` is the list that the server refuses, or stores. */
  | { type: "refused" | "stored"; entries: Entry[] };

export function applyClientSide(apply: Apply): Outcome {
  const merged = mergeThreeWay(apply);
  if (!merged) return { type: "misordered" };
  const entries = updated(merged, apply.live, apply.spec);
  return { type: isRefused(entries, apply.list) ? "refused" : "stored", entries };
}

/** The numbers on which `entries` are not the manifest's. Server defaults and what others set are no difference. */
export function wrongNumbers(entries: Entry[], apply: Apply): Set<string> {
  const { earlier, manifest, live, list, authorOf } = apply;
  const meant = manifest.map(withDefaults);
  const isForeign = (entry: Entry, field: string): boolean => {
    const was = live.find((other) => keyOf(other) === keyOf(entry) && equal(other[field], entry[field]));
    if (!was) return false;
    const author = authorOf(was, field);
    return author ? author === "other" : !isFromManifests(was, field, [...earlier, ...manifest].map(withDefaults));
  };
  const isDefault = (entry: Entry, field: string): boolean =>
    field === "nodePort" || (field === "hostPort" && list.hostNetwork && entry.hostPort === entry.containerPort);
  const isRight = (entry: Entry, wanted: Entry, written: Entry): boolean =>
    differingFields(entry, wanted).every(
      (field) => field !== "protocol" && !written[field] && (isDefault(entry, field) || isForeign(entry, field)),
    );

  const { pairs, added, missing } = matchLists(meant, entries);
  const mismatched = pairs.filter(
    ({ before, after }) => !isRight(entries[after] ?? {}, meant[before] ?? {}, manifest[before] ?? {}),
  );
  const unmet = [...missing, ...mismatched.map(({ before }) => before)].flatMap((index) =>
    meant.slice(index, index + 1),
  );
  const isOthers = (entry: Entry): boolean => isForeign(entry, entry.name ? "name" : "protocol");
  const leftOver = added.flatMap((index) => entries.slice(index, index + 1)).filter((entry) => !isOthers(entry));
  return new Set([...unmet, ...leftOver].map(numberOf));
}
