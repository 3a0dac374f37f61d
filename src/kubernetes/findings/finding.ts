/** What portmend has to say about a resource, and how severe that is. */

import { get, type JsonMap, type Path } from "../../base/data.ts";
import type { FailureKind, Place } from "../../base/errors.ts";
import { placeOf, type Resource } from "../../yaml/read/resources.ts";
import { type ApplyMethod, applyMethodOf } from "../apply-method.ts";
import { resourceId } from "../resource.ts";
import type { DeployerName, Rule, Severity } from "./rule.ts";

export interface Finding {
  rule: Rule;
  /** What is so, with no full stop. */
  message: string;
  /** What portmend did about it, where it changes the text. */
  repair?: string;
  /** What the user can do, where there is more to say than the rule's own remedy. */
  remedy?: string | undefined;
  resource?: Resource | undefined;
  /** From the resource; until there is one, from whatever was looked at. */
  path?: Path;
  /** The entry that is missing, where it is about one. */
  entry?: JsonMap;
  /** Tells it from the rule's other findings about the same value, where there can be several. */
  key?: string;
  /** The file and line at fault. */
  place?: Place | undefined;
  /** For a finding about an apply: what makes that apply, and what the apply meets. Together they give the remedy. */
  deployer?: DeployerName;
  situation?: Situation;
  /** The list as it is intended, and as it comes out. `label` says how it does, such as "built" or "applied". */
  comparison?: { intended: JsonMap[]; actual: JsonMap[]; label: string };
  /** A second place that bears on it. `says` leads up to its file and line, as in "the port is declared at". */
  related?: { resource?: Resource; path: Path; says: string; place?: Place | undefined } | undefined;
  /** The patch that does the damage, where that is not its own place. */
  cause?: Place | undefined;
  /** Whether its repair adds a twin, which client-side apply cannot roll out. */
  givesBackTwin?: boolean;
  /** Whether its repair rests on the originals alone, and so may undo what a patch did on purpose. */
  isAssumed?: boolean;
  /** Whether it is about aliases of which none states a protocol, so that one may have been meant as UDP. */
  mayBeTwins?: boolean;
  deployment?: Deployment | undefined;
  /** The entry or reference at fault, as it is written. */
  excerpt?: { lines: string[]; firstLine: number | undefined } | undefined;
  /** Picks another of the rule's severities. */
  circumstance?: "serverSide" | "unknownMethod" | "fix" | "walked" | undefined;
  /** For `not-checked`: the kind of its cause. */
  failure?: FailureKind | undefined;
}

/** What an apply meets. `src/cluster/model/remedies.ts` has each deployer's steps for each. */
export type Situation =
  /** A change that the merge by number gets wrong, and that a first server-side apply gets right. */
  | "twins"
  /** The same, but a name moves to another number or protocol, so that a first server-side apply is rejected. */
  | "moved name"
  /** A change that no apply gets right, as where the list has aliases. */
  | "aliases"
  /** The apply goes through once `heal` has put the live list right. */
  | "older damage"
  /** The live list has what no manifest had, and `heal` does not help. */
  | "hand edit"
  /** A live entry clashes with those that are applied server-side. */
  | "blocked server-side"
  /** Twins that share a nodePort move to one protocol. */
  | "shared nodePort"
  /** A Pod's or a Job's ports change. */
  | "immutable"
  | "Application turns server-side"
  | "alias under server-side"
  | "unseen under Replace"
  | "dropped option";

/** What `check` knows of the way that a finding's resource is deployed. */
export interface Deployment {
  /** Undefined for kubectl, or whatever else applies plain manifests and kustomize's output. */
  deployer: DeployerName | undefined;
  isFixable: boolean;
  /** The folders of the kustomizations that have the fault, or the places of the objects that deploy them. */
  builtIn: Place[];
}

/** Ties findings about the value at `above` to its resource. */
export function about(resource: Resource, above: Path, findings: Finding[]): Finding[] {
  return findings.map((finding) => {
    const { path = [], related } = finding;
    const tied = related &&
      !related.resource && { related: { ...related, resource, path: [...above, ...related.path] } };
    return { ...finding, resource, path: [...above, ...path], ...tied };
  });
}

/** Where the user wrote a resource's value, or an entry that is `missing` from the list there, if that is known. */
export type Locator = (resource: Resource, path: Path, missing?: JsonMap) => Place | undefined;

export function located<Found extends Finding>(findings: Found[], locate: Locator = placeOf): Found[] {
  return findings.map((finding) => {
    const { resource, path = [], entry, related } = finding;
    const place = finding.place ?? (resource && locate(resource, path, entry));
    return {
      ...finding,
      place,
      related: related && { ...related, place: related.resource && locate(related.resource, related.path) },
    };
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

/** The finding with each of its places changed. */
export function withPlaces<Found extends Finding>(finding: Found, change: (place: Place) => Place): Found {
  const { place, cause, related, deployment } = finding;
  return {
    ...finding,
    place: place && change(place),
    cause: cause && change(cause),
    related: related && { ...related, place: related.place && change(related.place) },
    deployment: deployment && { ...deployment, builtIn: deployment.builtIn.map(change) },
  };
}
