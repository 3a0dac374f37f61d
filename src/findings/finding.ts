/** What portmend has to say about a resource, and how severe that is. */

import { get, type JsonMap, type Path } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { type ApplyMethod, applyMethodOf } from "../kubernetes/apply-method.ts";
import { resourceId } from "../kubernetes/resource.ts";
import { placeOf, type Resource } from "../yaml/read/resources.ts";
import type { Rule, Severity } from "./rule.ts";

export interface Finding {
  rule: Rule;
  /** What is so, with no full stop. */
  message: string;
  /** What portmend did about it, where it changes the text. */
  repair?: string;
  /** What the user can do, where there is more to say than the rule's own remedy. */
  remedy?: string;
  resource?: Resource | undefined;
  /** From the resource; until there is one, from whatever was looked at. */
  path?: Path;
  /** The entry that is missing, where it is about one. */
  entry?: JsonMap;
  /** Tells it from the rule's other findings about the same value, where there can be several. */
  key?: string;
  /** The file and line at fault. */
  place?: Place;
  /** In place of `remedy`, for a resource that one of these deploys. */
  remedies?: Partial<Record<"Helm" | "Argo CD", string>>;
  /** The list as it is intended, and as it comes out. `label` says how it does, such as "built" or "applied". */
  comparison?: { intended: JsonMap[]; actual: JsonMap[]; label: string };
  /** A second place that bears on it. `says` leads up to its file and line, as in "the port is declared at". */
  related?: { resource: Resource; path: Path; says: string };
  /** Whether its repair adds a twin, which client-side apply cannot roll out. */
  givesBackTwin?: boolean;
  /** What `check` knows of the way that its resource is deployed. */
  deployment?: { controller: string | undefined; isFixable: boolean };
  /** Picks another of the rule's severities. */
  circumstance?: "serverSide" | "unknownMethod" | "fix";
}

/** Ties findings about the value at `above` to its resource. */
export function about(resource: Resource, above: Path, findings: Finding[]): Finding[] {
  return findings.map((finding) => ({ ...finding, resource, path: [...above, ...(finding.path ?? [])] }));
}

/** Where the user wrote a resource's value, if that is known. */
export type Locator = (resource: Resource, path: Path) => Place | undefined;

export function located<Found extends Finding>(findings: Found[], locate: Locator = placeOf): Found[] {
  return findings.map((finding) => {
    const { place, resource, path = [] } = finding;
    return place || !resource ? finding : { ...finding, place: locate(resource, path) };
  });
}

/** The one place that decides how severe a finding is. */

/** The `rules` setting, by rule id. */
export type Overrides = Partial<Record<string, Severity | "off">>;

export type Graded = Finding & { severity: Severity };

/** The findings that a command reports, each with its severity there. */
export function grade(findings: Finding[], command: "restore" | "check", overrides: Overrides = {}): Graded[] {
  return findings.flatMap((finding) => {
    const severity = command === "check" ? inCheck(finding, overrides) : finding.rule.severity.restore;
    return severity === undefined || severity === "off" ? [] : [{ ...finding, severity }];
  });
}

function inCheck({ rule, circumstance }: Finding, overrides: Overrides): Severity | "off" | undefined {
  const { severity } = rule;
  if (severity.check === undefined) return undefined;
  return overrides[rule.id] ?? severity[circumstance ?? "check"] ?? severity.check;
}

export function fails({ severity }: Graded, strict = false): boolean {
  return severity === "error" || (strict && severity === "warning");
}

export function exitCode(findings: Graded[], strict = false): number {
  return findings.some((finding) => fails(finding, strict)) ? 1 : 0;
}

/** For a rule whose severity depends on how the resource is applied. */
export function circumstanceOf(data: JsonMap, usual: ApplyMethod | undefined): Finding["circumstance"] {
  const method = applyMethodOf(data, usual);
  if (method === "unknown") return "unknownMethod";
  return method === "server" ? "serverSide" : undefined;
}

/**
 * What a placed finding is about. It is the same in every overlay that has the fault, whatever the resource is named
 * there and however the message is worded.
 */
export function keyOfFinding({ rule, key, resource, path = [], entry, place }: Finding): string {
  const value = get(resource?.data, ...path);
  const field = path.findLast((step) => typeof step === "string");
  // Without an offset, the place is a whole file, such as a chart's template.
  const subject = resource && place?.offset === undefined ? [resourceId(resource.data), path] : field;
  const detail = [key, entry, typeof value === "object" ? undefined : value];
  return JSON.stringify([rule.id, place?.file, place?.line, place?.offset, subject, detail]);
}
