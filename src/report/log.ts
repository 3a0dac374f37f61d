/** For stderr: one short line for each finding, and then each piece of advice once. */

import { formatPlace } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { fails, type Graded } from "../findings/finding.ts";
import { title } from "../kubernetes/resource.ts";
import { statementOf, subjectOf } from "./describe.ts";
import { remedyOf, rolloutNote } from "./remedy.ts";

export function formatLog(findings: Graded[], quiet: boolean): string {
  const shown = findings.filter((finding) => !quiet || fails(finding));
  const repaired = shown.filter(({ repair, severity }) => repair && severity !== "info");
  const advised = new Set<string>();
  const lines = shown.map((finding) => {
    const { severity, rule, place, resource, repair } = finding;
    const subject = place?.line && resource ? title(resource.data) : subjectOf(finding);
    const remedy = remedyOf(finding);
    const advice = repair || advised.has(remedy) ? "" : `. ${remedy}.`;
    advised.add(remedy);
    return `${[severity, place && formatPlace(place), subject, statementOf(finding)].filter(Boolean).join(": ")}${advice} [${rule.id}]`;
  });
  const notes = new Set([
    ...repaired.map(({ rule }) => rule.remedy),
    ...repaired.flatMap((finding) => rolloutNote(finding) ?? []),
  ]);
  return [...lines, ...Array.from(notes, (note) => `note: ${note}.`)]
    .map((line) => `portmend: ${oneLine(line)}\n`)
    .join("");
}
