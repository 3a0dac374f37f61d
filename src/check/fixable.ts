/** Which findings an edit of the user's files can remove. */

import { get, isMap, type Json, listAt } from "../base/data.ts";
import { perObject } from "../base/memo.ts";
import { APPLY_DAMAGE } from "../cluster/model/foresee.ts";
import { type Entry, hasNumber, keyOf, normalized, protocolsOf } from "../function/ports/entry.ts";
import type { Finding } from "../kubernetes/findings/finding.ts";

export function isFixable(finding: Finding): boolean {
  return needsSyncOption(finding) || needsPortEdit(finding);
}

/** Whether Argo CD would apply the change correctly if the same commit gave the resource `ServerSideApply=true`. */
export function needsSyncOption({ rule, deployer, situation }: Finding): boolean {
  return rule === APPLY_DAMAGE && deployer === "Argo CD" && situation === "twins";
}

export function needsPortEdit({ rule, resource, path = [], entry, circumstance }: Finding): boolean {
  if (!resource || !rule.fix) return false;
  if (rule.fix === "entry") {
    const faulty = get(resource.data, ...path.slice(0, -1));
    const isEntry = isMap(faulty) && path.at(-3) === "ports" && hasNumber(faulty);
    return isEntry && fieldsToNormalize(faulty).includes(String(path.at(-1)));
  }
  if (!entry || circumstance !== "serverSide") return true;
  // A lost alias must not be put back, since server-side apply rejects a list that repeats a number and protocol.
  return !keysIn(listAt(resource.data, ...path.slice(0, path.indexOf("ports") + 1))).has(keyOf(entry));
}

const keysIn = perObject((list: Json[]) => new Set(list.filter(isMap).map(keyOf)));

/** The fields of the entry that `normalized` would rewrite. */
export function fieldsToNormalize(entry: Entry): string[] {
  const normal = normalized(entry);
  return Object.keys(entry).filter(
    (field) => normal[field] !== entry[field] || (field === "protocol" && protocolsOf(entry).length > 1),
  );
}
