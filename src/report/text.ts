/** The report for people. */

import { formatPlace } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import type { Graded } from "../findings/finding.ts";
import type { Severity } from "../findings/rule.ts";
import { statementOf, subjectOf } from "./describe.ts";
import { remedyOf } from "./remedy.ts";

const COLOURS: Record<Severity | "faint", number> = { error: 31, warning: 33, info: 36, faint: 2 };

export function formatText(findings: Graded[], ending: string, coloured: boolean): string {
  const paint = (style: keyof typeof COLOURS, text: string): string =>
    coloured ? `\x1b[${COLOURS[style]}m${text}\x1b[0m` : text;
  const blocks = findings.map((finding) => {
    const { severity, rule, place } = finding;
    const heading = [place && oneLine(formatPlace(place)), paint(severity, severity), oneLine(subjectOf(finding))];
    const body = [statementOf(finding), remedyOf(finding)].map((sentence) => `  ${oneLine(sentence)}.\n`);
    return `${heading.filter(Boolean).join(": ")} ${paint("faint", `[${rule.id}]`)}\n${body.join("")}\n`;
  });
  return `${blocks.join("")}${ending}\n`;
}

export function formatCount(findings: Graded[]): string {
  const count = (severity: Severity, plural: string): string => {
    const total = findings.filter((finding) => finding.severity === severity).length;
    return `${total} ${total === 1 ? severity : plural}`;
  };
  return [count("error", "errors"), count("warning", "warnings"), count("info", "info")].join(", ");
}
