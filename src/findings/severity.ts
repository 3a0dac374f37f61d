/** The one place that decides how severe a finding is. */
import { RULES, type RuleId } from "./catalogue.ts";
import type { Finding } from "./finding.ts";
import type { Severity } from "./rule.ts";

/** The `rules` setting. */
export type Overrides = Partial<Record<RuleId, Severity | "off">>;

export type Graded = Finding & { severity: Severity };

/** The findings that a command reports, each with its severity there. */
export function grade(findings: Finding[], command: "restore" | "check", overrides: Overrides = {}): Graded[] {
  return findings.flatMap((finding) => {
    const severity = command === "check" ? inCheck(finding, overrides) : RULES[finding.rule].severity.restore;
    return severity === undefined || severity === "off" ? [] : [{ ...finding, severity }];
  });
}

function inCheck({ rule, circumstance }: Finding, overrides: Overrides): Severity | "off" | undefined {
  const { severity } = RULES[rule];
  if (severity.check === undefined) return undefined;
  return overrides[rule] ?? severity[circumstance ?? "check"] ?? severity.check;
}

export function fails({ severity }: Graded, strict = false): boolean {
  return severity === "error" || (strict && severity === "warning");
}

export function exitCode(findings: Graded[], strict = false): number {
  return findings.some((finding) => fails(finding, strict)) ? 1 : 0;
}
