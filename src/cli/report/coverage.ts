/** The end of a report: what was found in what, and what was not seen. */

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

/** Where something was not seen, the counts do not tell whether the rest has a fault. So that is said in words. */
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

/** One sentence for each of these statuses that something has. */
export function formatCoverage(coverage: Covered[], statuses: Covered["status"][] = ["failed", "skipped"]): string[] {
  return statuses.flatMap((status) => {
    const groups = groupBy(
      coverage.filter((one) => one.status === status),
      ({ noun, reason }) => `${noun} ${reason}`,
    );
    const parts = Array.from(groups.values(), (same) => {
      const [{ noun, reason }] = same;
      const count = same.reduce((sum, one) => sum + one.count, 0);
      return [counted(count, noun), reason].filter(Boolean).join(" ");
    });
    return parts.length > 0 ? `${VERBS[status]} ${parts.join(", ")}.` : [];
  });
}

/** One line for each thing that deploys and was not followed in full. */
export function formatSkipped(coverage: Covered[]): string[] {
  return coverage.flatMap(({ status, noun, place, reason }) =>
    reason ? `${status}: ${formatPlace(place)}: ${noun} ${reason}` : [],
  );
}
