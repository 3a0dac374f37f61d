/** For people, all that could not be checked for one kind of cause is one finding. */

import { groupBy } from "../../base/data.ts";
import { formatPlace, type Place } from "../../base/errors.ts";
import { FAILURES } from "../../check/rules/unchecked.ts";
import type { Graded } from "../../kubernetes/findings/finding.ts";
import { title } from "../../kubernetes/resource.ts";
import { remedyOf } from "./remedy.ts";

export interface Members {
  /** `detail` is what the heading does not say. */
  shown: { finding: Graded; detail: string }[];
  hidden: number;
}

/** A finding, or one with no place that stands for its `members`. */
export type Grouped = Graded & { members?: Members };

const FIRST_PLACES = 3;

/** The faults come first. Findings that need different steps stay apart, and so do errors and warnings. */
export function byCause(findings: Graded[], showsAll = false): Grouped[] {
  const groups = groupBy(
    findings.filter(({ failure }) => failure),
    // A missing program has no place to list.
    (finding) => [finding.severity, finding.failure, remedyOf(finding), !finding.place && finding.message].join("\n"),
  );
  const causes = Array.from(groups.values(), (same) => (same.length > 1 ? asOne(same, showsAll) : same[0]));
  return [...findings.filter(({ failure }) => !failure), ...causes];
}

function asOne(same: [Graded, ...Graded[]], showsAll: boolean): Grouped {
  const [{ rule, severity, failure = "other", remedy, message }] = same;
  const isAlike = same.every((finding) => finding.message === message);
  // What the user named or changed is always listed.
  const asked = same.filter(({ circumstance }) => circumstance !== "walked");
  const first = [...new Set([...asked, ...same])].slice(0, Math.max(asked.length, FIRST_PLACES));
  const shown = (showsAll ? same : first).map((finding) => ({
    finding,
    detail: [finding.resource && title(finding.resource.data), !isAlike && finding.message].filter(Boolean).join(": "),
  }));
  return {
    rule,
    severity,
    failure,
    remedy,
    message: `${isAlike ? message : FAILURES[failure].heading} (${same.length} places)`,
    members: { shown, hidden: same.length - shown.length },
  };
}

export function moreOf({ hidden }: Members): string[] {
  return hidden > 0 ? [`and ${hidden} more, which --verbose lists`] : [];
}

/** With its members in its message, for the formats that have one line for a finding. */
export function inOneLine({ members, ...finding }: Grouped, shownAs = (place: Place): Place => place): Graded {
  if (!members) return finding;
  const places = members.shown.map(({ finding: { place }, detail }) =>
    [place && formatPlace(shownAs(place)), detail].filter(Boolean).join(": "),
  );
  return { ...finding, message: `${finding.message}: ${[...places, ...moreOf(members)].join("; ")}` };
}
