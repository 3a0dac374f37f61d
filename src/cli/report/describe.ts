/** The parts of a finding that several output formats show. */

import { formatPath } from "../../base/data.ts";
import { formatPlace } from "../../base/errors.ts";
import { perObject } from "../../base/memo.ts";
import { shortened } from "../../base/text.ts";
import {
  differingFields,
  type Entry,
  isUnset,
  keyOf,
  nameOf,
  numberOf,
  onSameNumber,
  sameEntry,
  show,
} from "../../function/ports/entry.ts";
import { matchLists } from "../../function/ports/match.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import { title } from "../../kubernetes/resource.ts";
import { remedyOf, rolloutNote, type Wording } from "./remedy.ts";

/** `Service infra/dns spec.ports[1]` */
export function subjectOf({ resource, path = [] }: Finding): string {
  return resource ? shortened(`${title(resource.data)} ${formatPath(path)}`.trimEnd(), 200) : "";
}

export function statementOf({ message, repair }: Finding): string {
  return repair ? `${message}; ${repair}` : message;
}

/** The other places that bear on it, each as a phrase. */
export function placesAround({ cause, related }: Finding): string[] {
  return [
    ...(cause ? [`caused by the patch at ${formatPlace(cause)}`] : []),
    ...(related?.place ? [`${related.says} ${formatPlace(related.place)}`] : []),
  ];
}

/** All of it in sentences, for the formats that have room for one text only. */
export function fullMessageOf(finding: Finding, wording?: Wording): string {
  const { comparison } = finding;
  const rows = comparison?.label === "applied" ? comparisonRows(finding) : [];
  const listed = (side: "intended" | "actual"): string =>
    rows.flatMap((row) => (row[side] ? [`${row[side]}${row.name && ` (${row.name})`}`] : [])).join("; ") || "none";
  const lists = rows.length > 0 && `Intended: ${listed("intended")}. Applied: ${listed("actual")}`;
  const remedy = remedyOf(finding, wording);
  const sentences = [
    [statementOf(finding), ...placesAround(finding)].join("; "),
    lists,
    remedy === wording?.fixCommand ? `Run \`${remedy}\`` : remedy,
    rolloutNote(finding),
  ];
  return `${sentences.filter(Boolean).join(". ")}.`;
}

interface Row {
  name: string;
  intended: string | undefined;
  actual: string | undefined;
}

const MOST_ROWS = 12;

/** A long list may have a finding for each of its entries. One that names its entry shows only that number. */
export function comparisonRows({ comparison, entry }: Finding): Row[] {
  if (!comparison) return [];
  if (!entry) return rowsOfWholeList(comparison);
  return rowsFor({
    intended: onSameNumber(comparison.intended, entry),
    actual: onSameNumber(comparison.actual, entry),
  });
}

const rowsOfWholeList = perObject(rowsFor);

/** The entries that differ between the two lists, with those that share a number or a name with them. */
function rowsFor({ intended, actual }: { intended: Entry[]; actual: Entry[] }): Row[] {
  const { pairs, missing, added } = matchLists(intended, actual);
  const all = [
    ...[...pairs, ...missing.map((before) => ({ before, after: -1 }))].sort((a, b) => a.before - b.before),
    ...added.map((after) => ({ before: -1, after })),
  ].map(({ before, after }) => ({ was: intended[before], now: actual[after] }));
  const numberIn = ({ was, now }: (typeof all)[number]): string => numberOf(was ?? now ?? {});
  const nameIn = ({ was, now }: (typeof all)[number]): string | undefined => nameOf(was ?? now ?? {});
  const wrong = all.filter(({ was, now }) => !was || !now || !sameEntry(was, now));
  const [numbers, names] = [new Set(wrong.map(numberIn)), new Set(wrong.flatMap((pair) => nameIn(pair) ?? []))];
  return all
    .filter((pair) => numbers.has(numberIn(pair)) || names.has(nameIn(pair) ?? ""))
    .slice(0, MOST_ROWS)
    .map(({ was, now }) => {
      const fields = was && now ? differingFields(was, now).filter((field) => field !== "protocol") : [];
      const cell = (one: Entry | undefined): string | undefined =>
        one &&
        shortened(
          [
            keyOf(one),
            ...fields.map((field) => (isUnset(one[field]) ? `no ${field}` : `${field}: ${show(one[field])}`)),
          ].join(", "),
          44,
        );
      return { name: shortened(nameOf(was ?? now ?? {}) ?? "", 20), intended: cell(was), actual: cell(now) };
    });
}
