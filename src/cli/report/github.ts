import { formatPlace, type Place } from "../../base/errors.ts";
import { slashed } from "../../base/paths.ts";
import { oneLine } from "../../base/text.ts";
import { type Grouped, inOneLine } from "./causes.ts";
import { fullMessageOf, subjectOf } from "./describe.ts";
import type { Wording } from "./remedy.ts";

const LEVELS = { error: "error", warning: "warning", info: "notice" };

const escapeData = (text: string): string => oneLine(text).replaceAll("%", "%25");
const escapeProperty = (text: string): string => escapeData(text).replace(/[:,]/g, encodeURIComponent);

/**
 * Paths are relative to `root`. Each message repeats its file and line, since GitHub keeps only ten annotations, and
 * its log shows only their messages.
 */
export function formatGithub(findings: Grouped[], ending: string[], wording: Wording, root: string): string {
  const fromRoot = (place: Place): Place => ({ ...place, file: slashed(root, place.file) });
  const commands = findings.map((grouped) => {
    const finding = inOneLine(grouped, fromRoot);
    const first = grouped.place ?? grouped.members?.shown[0]?.finding.place;
    const place = first && fromRoot(first);
    const properties = Object.entries({ file: place?.file, line: place?.line, title: `portmend ${finding.rule.id}` })
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${name}=${escapeProperty(String(value))}`);
    const message = [finding.place && place && formatPlace(place), subjectOf(finding), fullMessageOf(finding, wording)]
      .filter(Boolean)
      .join(": ");
    return `::${LEVELS[finding.severity]} ${properties.join(",")}::${escapeData(message)}\n`;
  });
  return `${commands.join("")}${ending.map(oneLine).join("\n")}\n`;
}
