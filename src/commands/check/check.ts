/** Runs every rule over one input. */
import { type Finding, remedyOf } from "../../findings/finding.ts";
import type { Inventory, Restorer } from "../../inventory/inventory.ts";
import type { Resource } from "../../manifests/resources.ts";
import { validateAll } from "../../rules/validate.ts";
import { repairAll } from "../restore/restore.ts";
import { checkAliases } from "./aliases.ts";

/** In the order of the input. */
export function checkAll(inventory: Inventory, restorer?: Restorer): Finding[] {
  const command = restorer ? "build" : "restore";
  const damage = repairAll(inventory, restorer).findings.map((finding) => unrepaired(finding, command));
  const all = [...damage, ...checkAliases(inventory, restorer), ...validateAll(inventory)];
  const order = new Map<Resource | undefined, number>(inventory.resources.map((resource, i) => [resource, i]));
  return all.sort((a, b) => (order.get(a.resource) ?? -1) - (order.get(b.resource) ?? -1));
}

/** `check` changes nothing, so it says what would. */
function unrepaired(finding: Finding, command: string): Finding {
  if (finding.repair === undefined) return finding;
  return { ...finding, repair: undefined, remedy: `${remedyOf(finding)}. \`portmend ${command}\` repairs this` };
}
