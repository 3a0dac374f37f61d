/** A finding is one thing that portmend reports about a resource. This module also decides each finding's severity. */

import { get, type JsonMap, type Path } from "../../base/data.ts";
import type { FailureKind, Place } from "../../base/errors.ts";
import { placeOf, type Resource } from "../../yaml/read/resources.ts";
import { type ApplyMethod, applyMethodOf } from "../apply-method.ts";
import { resourceId } from "../resource.ts";
import type { DeployerName, Rule, Severity } from "./rule.ts";

export interface Finding {
  rule: Rule;
  /** What was found, with no full stop at the end. */
  message: string;
  /** What portmend changed in the manifest to repair the fault, if anything. */
  repair?: string;
  /** What the user can do. Set this only to give more specific advice than the rule's `remedy`. */
  remedy?: string | undefined;
  resource?: Resource | undefined;
  /**
   * The path of the value at fault, from the top of `resource`. Until `about` sets `resource`, the path starts at the
   * value that was checked, such as a port list.
   */
  path?: Path;
  /** For a finding about a missing port entry: that entry. */
  entry?: JsonMap;
  /** Distinguishes this finding when one rule can give several findings about the same value. */
  key?: string;
  /** The file and line at fault. */
  place?: Place | undefined;
  /** For a finding about an apply: the tool that applies. `deployer` and `situation` together select the remedy. */
  deployer?: DeployerName;
  situation?: Situation;
  /**
   * The intended port list and the actual list. `label` is the heading of the actual list: "built" or "applied", say.
   */
  comparison?: { intended: JsonMap[]; actual: JsonMap[]; label: string };
  /** A second place to show. `says` is printed before that place's file and line, as in "the port is declared at". */
  related?: { resource?: Resource; path: Path; says: string; place?: Place | undefined } | undefined;
  /** The patch that does the damage, if the finding's `place` is somewhere else. */
  cause?: Place | undefined;
  /** Whether the repair adds a twin, which client-side apply cannot roll out. */
  givesBackTwin?: boolean;
  /**
   * Whether the repair was inferred only from the list as it was before the patches, and so may undo what a patch did
   * on purpose.
   */
  isAssumed?: boolean;
  /** Whether the finding is about aliases that all omit the protocol, so that one entry may have been meant as UDP. */
  mayBeTwins?: boolean;
  deployment?: Deployment | undefined;
  /** The entry or reference at fault, as it is written. */
  excerpt?: { lines: string[]; firstLine: number | undefined } | undefined;
  /** Selects which of the rule's `Severities` applies in `check`, in place of the default. */
  circumstance?: "serverSide" | "unknownMethod" | "fix" | "walked" | undefined;
  /** For a `not-checked` finding: why the check could not be done. */
  failure?: FailureKind | undefined;
}

/**
 * The ways in which an apply can go wrong. `src/cluster/model/remedies.ts` has the steps for each deployer and
 * situation.
 */
export type Situation =
  /** Client-side apply, which merges by port number, gets the change wrong. A first server-side apply gets it right. */
  | "twins"
  /** Like "twins", but a name moves to another number or protocol, so a first server-side apply is rejected. */
  | "moved name"
  /** Neither client-side nor server-side apply gets the change right, as when the list has aliases. */
  | "aliases"
  /** The live list is already damaged, and the apply succeeds once `heal` has repaired that list. */
  | "older damage"
  /** The live list has an entry or a value that came from no applied manifest, and `heal` does not help. */
  | "hand edit"
  /** A live entry clashes with the entries that are applied server-side. */
  | "blocked server-side"
  /** Twins that share a nodePort move to one protocol. */
  | "shared nodePort"
  /** A Pod's or a Job's ports change. */
  | "immutable"
  /** An Argo CD Application gains ServerSideApply=true. That change starts no sync, so a removed port stays open. */
  | "Application turns server-side"
  /** Argo CD would use ServerSideApply=true on a list with aliases, which halts the whole Application. */
  | "alias under server-side"
  /** Under Replace=true, Argo CD sees no difference in the changed list, and starts no sync. */
  | "unseen under Replace"
  /** ServerSideApply=true or Replace=true is dropped, so Argo CD would leave the next removed port open. */
  | "dropped option";

/** What `check` knows about how a finding's resource is deployed. */
export interface Deployment {
  /** How the resource's deployer gets a restored twin into the cluster. Undefined if no deployer is known. */
  stepsForTwins?: string | undefined;
  isFixable: boolean;
  /**
   * The folders of the kustomizations that have the fault, or the places of the Flux or Argo CD objects that deploy
   * them.
   */
  builtIn: Place[];
}

/**
 * Attaches findings to their resource. The findings' paths start at `above`, and are extended to start at the resource.
 */
export function about(resource: Resource, above: Path, findings: Finding[]): Finding[] {
  return findings.map((finding) => {
    const { path = [], related } = finding;
    const tied = related &&
      !related.resource && { related: { ...related, resource, path: [...above, ...related.path] } };
    return { ...finding, resource, path: [...above, ...path], ...tied };
  });
}

/**
 * Finds where the user wrote the value at `path`, or the entry that is `missing` from that list. Undefined if unknown.
 */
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

/** The severities that the user chose in the `rules` setting, by rule id. */
export type Overrides = Partial<Record<string, Severity | "off">>;

export type Graded = Finding & { severity: Severity };

/** Gives each finding its severity for the command, and drops the findings that the command does not report. */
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

/** Chooses which of a rule's `Severities` applies, for a rule whose severity depends on how the resource is applied. */
export function circumstanceOf(data: JsonMap, usual: ApplyMethod | undefined): Finding["circumstance"] {
  const method = applyMethodOf(data, usual);
  if (method === "unknown") return "unknownMethod";
  return method === "server" ? "serverSide" : undefined;
}

/**
 * Identifies a fault, given a finding that has its `place`. Every overlay with the fault gets the same key, however the
 * overlay renames the resource and however the message is worded.
 */
export function keyOfFinding({ rule, key, resource, path = [], entry, place }: Finding): string {
  const value = get(resource?.data, ...path);
  const field = path.findLast((step) => typeof step === "string");
  // Without an offset, the place is a whole file, such as a chart's template.
  const subject = resource && place?.offset === undefined ? [resourceId(resource.data), path] : field;
  const detail = [key, entry, typeof value === "object" ? undefined : value];
  return JSON.stringify([rule.id, place?.file, place?.line, place?.offset, subject, detail]);
}

/** A copy of the finding, with `change` applied to each place in the finding. */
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
