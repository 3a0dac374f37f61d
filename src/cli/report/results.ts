/** Findings as the `results` of the KRM function specification. */

import { formatPath, type JsonMap, textAt } from "../../base/data.ts";
import type { Graded } from "../../kubernetes/findings/finding.ts";
import { resourceName, statedNamespace } from "../../kubernetes/resource.ts";
import { fullMessageOf } from "./describe.ts";
import type { Wording } from "./remedy.ts";

export function toResult(finding: Graded): JsonMap {
  return resultOf(finding, {});
}

function resultOf(finding: Graded, wording: Wording): JsonMap {
  const { severity, rule, resource, path = [], place } = finding;
  return {
    message: fullMessageOf(finding, wording),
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

export function formatJson(findings: Graded[], wording: Wording): string {
  return `${JSON.stringify(
    findings.map((finding) => resultOf(finding, wording)),
    null,
    2,
  )}\n`;
}
