/** Which findings an edit of the user's files can remove. */

import { get, isMap, listAt } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import { type Entry, hasNumber, keyOf, normalized, protocolsOf } from "../ports/entry.ts";

export function isFixable({ rule, resource, path = [], entry, circumstance }: Finding): boolean {
  if (!resource || !rule.fix) return false;
  if (rule.fix === "entry") {
    const faulty = get(resource.data, ...path.slice(0, -1));
    const isEntry = isMap(faulty) && path.at(-3) === "ports" && hasNumber(faulty);
    return isEntry && fieldsToNormalize(faulty).includes(String(path.at(-1)));
  }
  const list = listAt(resource.data, ...path.slice(0, path.indexOf("ports") + 1)).filter(isMap);
  const isLostAlias = entry !== undefined && list.some((other) => keyOf(other) === keyOf(entry));
  // Server-side apply would reject the list with its alias back.
  return !(isLostAlias && circumstance === "serverSide");
}

/** The fields that normalizing writes another way. */
export function fieldsToNormalize(entry: Entry): string[] {
  const normal = normalized(entry);
  return Object.keys(entry).filter(
    (field) => normal[field] !== entry[field] || (field === "protocol" && protocolsOf(entry).length > 1),
  );
}
