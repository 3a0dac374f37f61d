/** The report for people, laid out as a compiler's is. */

import { dirname } from "node:path";
import { formatPath } from "../../base/data.ts";
import { formatPlace } from "../../base/errors.ts";
import { oneLine, shortened } from "../../base/text.ts";
import type { Finding, Graded } from "../../kubernetes/findings/finding.ts";
import type { Severity } from "../../kubernetes/findings/rule.ts";
import { title } from "../../kubernetes/resource.ts";
import { type Grouped, type Members, moreOf } from "./causes.ts";
import { comparisonRows, placesAround, statementOf } from "./describe.ts";
import { remedyOf, rolloutNote, type Wording } from "./remedy.ts";

export interface Terminal {
  hasColour: boolean;
  width: number;
}

const COLOURS = { error: "1;31", warning: "1;33", info: "1;36", strong: "1", frame: "34", remedy: "1;32" };

export function formatText(
  findings: Grouped[],
  ending: string[],
  wording: Wording,
  { hasColour, width }: Terminal,
): string {
  const paint = (style: keyof typeof COLOURS, text: string): string =>
    hasColour ? `\x1b[${COLOURS[style]}m${text}\x1b[0m` : text;

  /** A label and its text, whose later lines are indented. */
  function labelled(
    label: string,
    style: keyof typeof COLOURS,
    text: string,
    indentation = label.length + 1,
  ): string[] {
    const [first = "", ...rest] = wrapped(text, width - label.length - 1, width - indentation);
    return [`${paint(style, label)} ${first}`, ...rest.map((line) => " ".repeat(indentation) + line)];
  }

  function excerptLines({ excerpt }: Finding): string[] {
    const { lines = [], firstLine } = excerpt ?? {};
    const numbers = lines.map((_, i) => (firstLine === undefined ? "" : String(firstLine + i)));
    const gutter = Math.max(2, ...numbers.map(({ length }) => length)) + 2;
    return lines.map(
      (line, i) =>
        `${paint("frame", `${numbers[i]?.padStart(gutter)} |`)} ${shortened(oneLine(line), width - gutter - 3)}`,
    );
  }

  function tableLines(finding: Finding): string[] {
    const rows = comparisonRows(finding).map(({ name, intended = "-", actual = "-" }) =>
      [name, intended, actual].map(oneLine),
    );
    const table = [["", "intended", finding.comparison?.label ?? ""], ...rows];
    const widths = [0, 1].map((column) => Math.max(...table.map((row) => row[column]?.length ?? 0)) + 3);
    const [heading = "", ...body] = table.map(
      (row) => `  ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("")}`,
    );
    return rows.length > 0 ? ["", paint("strong", heading), ...body.map((line) => shortened(line, width)), ""] : [];
  }

  function memberLines(members: Members): string[] {
    const lines = members.shown.flatMap(({ finding, detail }) => [
      ...labelled("  -->", "frame", locationOf(finding)),
      ...(detail ? labelled("     ", "frame", detail) : []),
    ]);
    return [...lines, ...moreOf(members).map((text) => `      ${text}`)];
  }

  const advised = new Set<string>();
  const blocks = findings.map((finding) => {
    const { severity, rule, resource, members } = finding;
    const note = rolloutNote(finding);
    const isNewNote = note !== undefined && !advised.has(note);
    if (note) advised.add(note);
    const location = locationOf(finding);
    return [
      ...labelled(
        `${severity}[${rule.id}]:`,
        severity,
        [resource && shortened(title(resource.data), 200), statementOf(finding)].filter(Boolean).join(": "),
        2,
      ),
      ...(location ? labelled("  -->", "frame", location) : []),
      ...(members ? memberLines(members) : []),
      ...excerptLines(finding),
      ...placesAround(finding).flatMap((phrase) => labelled(" ", "frame", phrase)),
      ...tableLines(finding),
      ...labelled("  fix:", "remedy", remedyOf(finding, wording)),
      ...(isNewNote ? labelled("  note:", "strong", note) : []),
      "",
    ];
  });
  return `${[...blocks.flat(), ...ending.flatMap((line) => wrapped(line, width, width, /(?<=[.,]) /))].join("\n")}\n`;
}

/** Such as `base/service.yaml:9, built in prod and 2 more`. A finding with no excerpt also gets its field's path. */
function locationOf({ place, path = [], excerpt, deployment }: Finding): string {
  const overlays =
    deployment?.builtIn.filter(
      ({ file }) => file !== place?.file && !(file === dirname(place?.file ?? "") && deployment.builtIn.length === 1),
    ) ?? [];
  const [first, ...others] = overlays;
  const verb = first?.line ? "deployed by" : "built in";
  return [
    place && formatPlace(place),
    !excerpt && path.length > 0 && `at ${formatPath(path)}`,
    first && `${verb} ${formatPlace(first)}${others.length > 0 ? ` and ${others.length} more` : ""}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/**
 * Breaks lines at spaces, so only a long path can exceed the width. Each line then goes through `oneLine` again, since
 * a break changes what a line starts with.
 */
export function wrapped(text: string, firstWidth: number, width: number, breaks = / /): string[] {
  const lines = [""];
  for (const word of oneLine(text).split(breaks)) {
    const line = lines.at(-1) ?? "";
    const fits = line === "" || line.length + 1 + word.length <= (lines.length === 1 ? firstWidth : width);
    if (fits) lines[lines.length - 1] = line === "" ? word : `${line} ${word}`;
    else lines.push(word);
  }
  return lines.map(oneLine);
}

export function formatCount(findings: Graded[]): string {
  const count = (severity: Severity, plural: string): string => {
    const total = findings.filter((finding) => finding.severity === severity).length;
    return `${total} ${total === 1 ? severity : plural}`;
  };
  return [count("error", "errors"), count("warning", "warnings"), count("info", "info")].join(", ");
}
