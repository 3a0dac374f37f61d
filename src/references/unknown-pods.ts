import { groupBy, type JsonMap, listAt } from "../base/data.ts";
import { groupOf } from "../base/metadata.ts";
import { holdsPorts, type PodKind } from "../ports/kinds.ts";
import { walk } from "./paths.ts";

/** The pod specs of kinds that portmend does not know. A Service may select those pods along with known ones. */
export function unknownPodKinds(resources: JsonMap[], podKinds: PodKind[]): PodKind[] {
  const found: PodKind[] = [];
  for (const data of resources.filter((one) => !holdsPorts(one, podKinds) && !("items" in one))) {
    walk(data, (value, path) => {
      if (listAt(value, "containers").length === 0) return true;
      const dotted = path.map((step) => (typeof step === "number" ? "*" : step)).join(".");
      found.push({ group: groupOf(data) ?? "", kind: String(data.kind), path: dotted, partial: true });
      return true;
    });
  }
  return Array.from(groupBy(found, (kind) => JSON.stringify(kind)).values(), ([first]) => first);
}
