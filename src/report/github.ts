import { oneLine } from "../base/text.ts";
import type { Graded } from "../findings/finding.ts";
import { fullMessageOf, subjectOf } from "./describe.ts";

const LEVELS = { error: "error", warning: "warning", info: "notice" };

const escapeData = (text: string): string => oneLine(text).replaceAll("%", "%25");
const escapeProperty = (text: string): string => escapeData(text).replace(/[:,]/g, encodeURIComponent);

export function formatGithub(findings: Graded[], ending: string): string {
  const commands = findings.map((finding) => {
    const { place } = finding;
    const properties = Object.entries({ file: place?.file, line: place?.line, title: `portmend ${finding.rule.id}` })
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${name}=${escapeProperty(String(value))}`);
    const message = [subjectOf(finding), fullMessageOf(finding)].filter(Boolean).join(": ");
    return `::${LEVELS[finding.severity]} ${properties.join(",")}::${escapeData(message)}\n`;
  });
  return `${commands.join("")}${ending}\n`;
}
