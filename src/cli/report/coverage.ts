/** The last lines of a report: the counts of findings, what was checked, and what was not checked. */

import { groupBy } from "../../base/data.ts";
import { formatPlace } from "../../base/errors.ts";
import { NOT_CHECKED, UNPROVED_EDIT } from "../../check/rules/unchecked.ts";
import type { Covered } from "../../check/summary.ts";
import type { Exclusion } from "../../function/krm/settings.ts";
import type { Graded } from "../../kubernetes/findings/finding.ts";

const VERBS = {
  checked: "Checked",
  unaffected: "The change cannot affect",
  failed: "Could not check",
  skipped: "Skipped",
};

/**
 * If something was not checked, the counts include `not-checked` findings and do not show whether the checked ports
 * have a fault. A separate sentence then says so.
 */
export function formatEnding(
  counts: string,
  findings: Graded[],
  coverage: Covered[],
  exclusions: Exclusion[],
): string[] {
  const globs = exclusions.flatMap((exclusion) => exclusion.globs).length;
  const unseen = [
    ...formatCoverage(coverage),
    ...(globs > 0 ? [`Left out what matches ${counted(globs, "`exclude` pattern")}.`] : []),
  ];
  const faults = findings.filter(
    ({ rule, severity }) => severity !== "info" && rule !== NOT_CHECKED && rule !== UNPROVED_EDIT,
  ).length;
  const verdict = `Found ${faults > 0 ? counted(faults, "fault") : "no fault"} in the ports that were checked.`;
  const hasVerdict = unseen.length > 0 && coverage.some(({ status }) => status === "checked");
  return [
    [`${counts}.`, ...formatCoverage(coverage, ["checked", "unaffected"])].join(" "),
    ...(hasVerdict ? [verdict] : []),
    ...unseen,
  ];
}

function counted(count: number, noun: string): string {
  return `${count} ${count === 1 ? noun : `${noun.replace(/(?<=pl)y$/, "ie")}s`}`;
}

/** One sentence, such as "Skipped 2 charts.", for each of `statuses` that occurs in `coverage`. */
export function formatCoverage(coverage: Covered[], statuses: Covered["status"][] = ["failed", "skipped"]): string[] {
  return statuses.flatMap((status) => {
    const groups = groupBy(
      coverage.filter((covered) => covered.status === status),
      ({ noun, reason }) => `${noun} ${reason}`,
    );
    const parts = Array.from(groups.values(), (group) => {
      const [{ noun, reason }] = group;
      const count = group.reduce((sum, covered) => sum + covered.count, 0);
      return [counted(count, noun), reason].filter(Boolean).join(" ");
    });
    return parts.length > 0 ? `${VERBS[status]} ${parts.join(", ")}.` : [];
  });
}

/** One line, with its reason, for each deployable that was skipped or only partly checked. */
export function formatSkipped(coverage: Covered[]): string[] {
  return coverage.flatMap(({ status, noun, place, reason }) =>
    reason ? `${status}: ${formatPlace(place)}: ${noun} ${reason}` : [],
  );
}
