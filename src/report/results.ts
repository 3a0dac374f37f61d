/** Findings as the `results` of the KRM function specification. */

import { formatPath, type JsonMap, textAt } from "../base/data.ts";
import type { Graded } from "../findings/finding.ts";
import { resourceName, statedNamespace } from "../kubernetes/resource.ts";
import { fullMessageOf } from "./describe.ts";

export function toResult(finding: Graded): JsonMap {
  const { severity, rule, resource, path = [], place } = finding;
  return {
    message: fullMessageOf(finding),
    severity,
    ...(resource && { resourceRef: referenceTo(resource.data) }),
    ...(path.length > 0 && { field: { path: formatPath(path) } }),
    ...(place && { file: { path: place.file, ...(place.index && { index: place.index }) } }),
    tags: { rule: rule.id, ...(place?.line && { line: String(place.line) }) },
  };
}

function referenceTo(data: JsonMap): JsonMap {
  const namespace = statedNamespace(data);
  const [apiVersion = "", kind = ""] = [textAt(data, "apiVersion"), textAt(data, "kind")];
  return { apiVersion, kind, name: resourceName(data), ...(namespace && { namespace }) };
}

export function formatJson(findings: Graded[]): string {
  return `${JSON.stringify(findings.map(toResult), null, 2)}\n`;
}
