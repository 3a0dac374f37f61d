/**
 * The format for stderr: one short line for each finding, and a note if a twin was restored. Each remedy is printed
 * only once.
 */

import { formatPlace } from "../../base/errors.ts";
import { oneLine } from "../../base/text.ts";
import { fails, type Graded } from "../../kubernetes/findings/finding.ts";
import { title } from "../../kubernetes/resource.ts";
import { statementOf, subjectOf } from "./describe.ts";
import { remedyOf, rolloutNote } from "./remedy.ts";

export function formatLog(findings: Graded[], quiet: boolean): string {
  const shown = findings.filter((finding) => !quiet || fails(finding));
  const advised = new Set<string>();
  const lines = shown.map((finding) => {
    const { severity, rule, place, resource, repair, isAssumed } = finding;
    const subject = place?.line && resource ? title(resource.data) : subjectOf(finding);
    const remedy = remedyOf(finding);
    const isAdvised = (!repair || isAssumed) && !advised.has(remedy);
    if (isAdvised) advised.add(remedy);
    const advice = isAdvised ? `. ${remedy}.` : "";
    const parts = [severity, place && formatPlace(place), subject, statementOf(finding)];
    return `${parts.filter(Boolean).join(": ")}${advice} [${rule.id}]`;
  });
  const notes = new Set(shown.flatMap((finding) => (finding.repair && rolloutNote(finding)) || []));
  return [...lines, ...Array.from(notes, (note) => `note: ${note}.`)]
    .map((line) => `portmend: ${oneLine(line)}\n`)
    .join("");
}
