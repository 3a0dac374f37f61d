/** The last line of a report: what was checked, and what was not. */

import { groupBy } from "../base/data.ts";
import { formatPlace } from "../base/errors.ts";
import type { Covered } from "../check/summary.ts";

const VERBS = {
  checked: "Checked",
  failed: "Could not check",
  skipped: "Skipped",
  unaffected: "The change cannot affect",
};

export function formatCoverage(coverage: Covered[]): string {
  const sentences = Object.entries(VERBS).flatMap(([status, verb]) => {
    const groups = groupBy(
      coverage.filter((one) => one.status === status),
      ({ noun, reason }) => `${noun} ${reason}`,
    );
    const parts = Array.from(groups.values(), (same) => {
      const [{ noun, reason }] = same;
      const count = same.reduce((sum, one) => sum + one.count, 0);
      return [count, count === 1 ? noun : `${noun.replace(/(?<=pl)y$/, "ie")}s`, reason].filter(Boolean).join(" ");
    });
    return parts.length > 0 ? `${verb} ${parts.join(", ")}.` : [];
  });
  return sentences.join(" ");
}

/** One line for each thing that deploys and was not followed in full. */
export function formatSkipped(coverage: Covered[]): string[] {
  return coverage.flatMap(({ status, noun, place, reason }) =>
    reason ? `${status}: ${formatPlace(place)}: ${noun} ${reason}` : [],
  );
}
