/** SARIF 2.1.0, as GitHub code scanning reads it. */

import { version } from "../../../package.json";
import type { JsonMap } from "../../base/data.ts";
import { slashed } from "../../base/paths.ts";
import { RULES } from "../../check/rules/catalogue.ts";
import type { Graded } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { fullMessageOf, subjectOf } from "./describe.ts";
import type { Wording } from "./remedy.ts";

const LEVELS = { error: "error", warning: "warning", info: "note" };

/** Paths are relative to `root`, the root of the repository. */
export function formatSarif(findings: Graded[], wording: Wording, root: string): string {
  const rules = RULES.filter(({ severity }) => severity.check);
  const results = findings.map((finding) => ({
    ruleId: finding.rule.id,
    ruleIndex: rules.findIndex(({ id }) => id === finding.rule.id),
    level: LEVELS[finding.severity],
    message: { text: asPlainText([subjectOf(finding), fullMessageOf(finding, wording)].filter(Boolean).join(": ")) },
    locations: [{ physicalLocation: locationOf(finding, root) }],
  }));
  const run = { tool: { driver: { name: "portmend", version, rules: rules.map(descriptorOf) } }, results };
  const log = { $schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [run] };
  return `${JSON.stringify(log, null, 2)}\n`;
}

function descriptorOf({ id, meaning, remedy, severity }: Rule): JsonMap {
  return {
    id,
    shortDescription: { text: `${meaning}.` },
    fullDescription: { text: `${meaning}.` },
    help: { text: `${remedy}.` },
    defaultConfiguration: { level: LEVELS[severity.check ?? "info"] },
  };
}

/** Code scanning refuses a result with no location. */
function locationOf({ place }: Graded, root: string): JsonMap {
  const path = slashed(root, place?.file ?? root) || ".";
  const uri = path.split("/").map(encodeURIComponent).join("/");
  return { artifactLocation: { uri }, region: { startLine: place?.line ?? 1 } };
}

/** SARIF reads `[text](target)` as a link, so a space is put between `]` and `(`. */
function asPlainText(text: string): string {
  return text.replaceAll("](", "] (");
}
