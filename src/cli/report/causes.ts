/** Shortens reports for people: everything that could not be checked for the same kind of cause becomes one finding. */

import { groupBy } from "../../base/data.ts";
import { formatPlace, type Place } from "../../base/errors.ts";
import { FAILURES } from "../../check/rules/unchecked.ts";
import type { Graded } from "../../kubernetes/findings/finding.ts";
import { title } from "../../kubernetes/resource.ts";
import { remedyOf } from "./remedy.ts";

export interface Members {
  /** The findings that are listed. `detail` holds what the group's message does not say about the finding. */
  shown: { finding: Graded; detail: string }[];
  hidden: number;
}

/** A single finding, or a finding with no place that stands for a group of `members`. */
export type Grouped = Graded & { members?: Members };

const FIRST_PLACES = 3;

/** Faults in ports come first, then the groups. Findings are grouped only if their remedy and severity are the same. */
export function byCause(findings: Graded[], showsAll = false): Grouped[] {
  const groups = groupBy(
    findings.filter(({ failure }) => failure),
    // A finding with no place, such as a missing program, is grouped only with findings that have the same message.
    (finding) => [finding.severity, finding.failure, remedyOf(finding), !finding.place && finding.message].join("\n"),
  );
  const causes = Array.from(groups.values(), (group) => (group.length > 1 ? summaryOf(group, showsAll) : group[0]));
  return [...findings.filter(({ failure }) => !failure), ...causes];
}

function summaryOf(group: [Graded, ...Graded[]], showsAll: boolean): Grouped {
  const [{ rule, severity, failure = "other", remedy, message }] = group;
  const isAlike = group.every((finding) => finding.message === message);
  // What the user named or changed is always listed.
  const asked = group.filter(({ circumstance }) => circumstance !== "walked");
  const first = [...new Set([...asked, ...group])].slice(0, Math.max(asked.length, FIRST_PLACES));
  const shown = (showsAll ? group : first).map((finding) => ({
    finding,
    detail: [finding.resource && title(finding.resource.data), !isAlike && finding.message].filter(Boolean).join(": "),
  }));
  return {
    rule,
    severity,
    failure,
    remedy,
    message: `${isAlike ? message : FAILURES[failure].heading} (${group.length} places)`,
    members: { shown, hidden: group.length - shown.length },
  };
}

export function moreOf({ hidden }: Members): string[] {
  return hidden > 0 ? [`and ${hidden} more, which --verbose lists`] : [];
}

/** Moves a group's members into its message, for the formats that have one line for each finding. */
export function inOneLine({ members, ...finding }: Grouped, shownAs = (place: Place): Place => place): Graded {
  if (!members) return finding;
  const places = members.shown.map(({ finding: { place }, detail }) =>
    [place && formatPlace(shownAs(place)), detail].filter(Boolean).join(": "),
  );
  return { ...finding, message: `${finding.message}: ${[...places, ...moreOf(members)].join("; ")}` };
}
