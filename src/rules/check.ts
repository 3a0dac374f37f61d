import type { Finding } from "../findings.ts";
import type { Resource } from "../manifests/resources.ts";
import { mendAll } from "../mend/mend.ts";
import type { Settings } from "../mend/settings.ts";

/** What restore would do. */
export function checkAll(resources: Resource[], settings: Settings): Finding[] {
  return mendAll(resources, settings).findings.map(({ repair, ...found }) =>
    repair ? { ...found, severity: "error" } : found,
  );
}
