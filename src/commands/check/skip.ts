import type { Finding } from "../../findings/finding.ts";
import type { Inventory } from "../../inventory/inventory.ts";
import { skippedRules } from "../../krm/annotations.ts";

/** Leaves out what `portmend.dev/skip` silences. A misspelt id is refused even on a resource with no finding. */
export function withoutSkipped(findings: Finding[], { resources }: Inventory): Finding[] {
  for (const resource of resources) skippedRules(resource);
  return findings.filter(({ rule, resource }) => !resource || !skippedRules(resource).includes(rule));
}
