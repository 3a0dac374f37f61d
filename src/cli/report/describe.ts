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

/** The other places that bear on a finding, each as a phrase. */
export function placesAround({ cause, related }: Finding): string[] {
  return [
    ...(cause ? [`caused by the patch at ${formatPlace(cause)}`] : []),
    ...(related?.place ? [`${related.says} ${formatPlace(related.place)}`] : []),
  ];
}

/** The whole finding in sentences, for the formats that have only one text field. */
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

/**
 * The rows of a finding's table of intended and actual entries. A long list may have a finding for each entry, so a
 * finding that names an entry shows only the rows on that entry's number.
 */
export function comparisonRows({ comparison, entry }: Finding): Row[] {
  if (!comparison) return [];
  if (!entry) return rowsOfWholeList(comparison);
  return rowsFor({
    intended: onSameNumber(comparison.intended, entry),
    actual: onSameNumber(comparison.actual, entry),
  });
}

const rowsOfWholeList = perObject(rowsFor);

/** The entries that differ between the two lists, plus the entries that share a number or a name with them. */
function rowsFor({ intended, actual }: { intended: Entry[]; actual: Entry[] }): Row[] {
  const { pairs, missing, added } = matchLists(intended, actual);
  const aligned = [
    ...[...pairs, ...missing.map((before) => ({ before, after: -1 }))].sort((a, b) => a.before - b.before),
    ...added.map((after) => ({ before: -1, after })),
  ].map(({ before, after }) => ({ was: intended[before], now: actual[after] }));
  const numberIn = ({ was, now }: (typeof aligned)[number]): string => numberOf(was ?? now ?? {});
  const nameIn = ({ was, now }: (typeof aligned)[number]): string | undefined => nameOf(was ?? now ?? {});
  const wrong = aligned.filter(({ was, now }) => !was || !now || !sameEntry(was, now));
  const [numbers, names] = [new Set(wrong.map(numberIn)), new Set(wrong.flatMap((pair) => nameIn(pair) ?? []))];
  return aligned
    .filter((pair) => numbers.has(numberIn(pair)) || names.has(nameIn(pair) ?? ""))
    .slice(0, MOST_ROWS)
    .map(({ was, now }) => {
      const fields = was && now ? differingFields(was, now).filter((field) => field !== "protocol") : [];
      const cell = (entry: Entry | undefined): string | undefined =>
        entry &&
        shortened(
          [
            keyOf(entry),
            ...fields.map((field) => (isUnset(entry[field]) ? `no ${field}` : `${field}: ${show(entry[field])}`)),
          ].join(", "),
          44,
        );
      return { name: shortened(nameOf(was ?? now ?? {}) ?? "", 20), intended: cell(was), actual: cell(now) };
    });
}
