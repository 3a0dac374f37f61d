import type { Path } from "../base/data.ts";
import type { Resource } from "../manifests/resources.ts";
import { type Note, RULES, type Severity } from "./catalogue.ts";

/** A note tied to the resource that it is about. Its path starts at that resource. */
export interface Finding extends Note {
  severity: Severity;
  resource?: Resource;
}

export function finding(note: Note, resource?: Resource, above: Path = []): Finding {
  return { ...note, severity: RULES[note.rule], resource, path: [...above, ...(note.path ?? [])] };
}

export function hasError(findings: Finding[]): boolean {
  return findings.some(({ severity }) => severity === "error");
}
