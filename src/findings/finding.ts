import type { JsonMap, Path } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { placeOf, type Resource } from "../manifests/resources.ts";
import { RULES, type RuleId } from "./catalogue.ts";

export interface Finding {
  rule: RuleId;
  /** What is so, with no full stop. */
  message: string;
  /** What portmend did about it, where it changes the text. */
  repair?: string;
  /** What the user can do, where there is more to say than the rule's own remedy. */
  remedy?: string;
  resource?: Resource;
  /** From the resource; until there is one, from whatever was looked at. */
  path?: Path;
  /** The entry that is missing, where it is about one. */
  entry?: JsonMap;
  /** The file and line at fault. */
  place?: Place;
  /** Picks another of the rule's severities. */
  circumstance?: "serverSide" | "fix";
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

export function remedyOf({ rule, remedy }: Finding): string {
  return remedy ?? RULES[rule].remedy;
}
