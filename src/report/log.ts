import { formatPlace } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { fails, type Graded } from "../findings/finding.ts";
import { fullMessageOf, subjectOf } from "./describe.ts";

/** For stderr: one line for each finding. */
export function formatLog(findings: Graded[], quiet: boolean): string {
  const shown = findings.filter((finding) => !quiet || fails(finding));
  const lines = shown.map((finding) => {
    const { place } = finding;
    const parts = [
      "portmend",
      finding.severity,
      place && formatPlace(place),
      subjectOf(finding),
      fullMessageOf(finding),
    ];
    return `${oneLine(parts.filter(Boolean).join(": "))} [${finding.rule.id}]\n`;
  });
  return lines.join("");
}
