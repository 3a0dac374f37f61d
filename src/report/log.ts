import { formatPlace } from "../base/errors.ts";
import type { Finding } from "../findings/finding.ts";
import { fullMessageOf, locate, oneLine, subjectOf } from "./describe.ts";

/** For stderr: one line for each finding. */
export function formatLog(findings: Finding[], quiet: boolean): string {
  const shown = findings.filter(({ severity }) => !quiet || severity === "error");
  const lines = shown.map((finding) => {
    const place = locate(finding);
    const parts = [
      "portmend",
      finding.severity,
      place && formatPlace(place),
      subjectOf(finding),
      fullMessageOf(finding),
    ];
    return `${oneLine(parts.filter(Boolean).join(": "))} [${finding.rule}]\n`;
  });
  return lines.join("");
}
