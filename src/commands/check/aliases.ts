/** Reports aliases, with advice from a trial of `aliases: merge`. */
import { formatPath } from "../../base/data.ts";
import { about, type Finding } from "../../findings/finding.ts";
import type { Holder, Inventory, Restorer } from "../../inventory/inventory.ts";
import { isAppliedServerSide } from "../../krm/apply-with.ts";
import { aliasFindings } from "../../ports/aliases.ts";
import { repairAll } from "../restore/restore.ts";

const BY_HAND = "Keep one of them, and point the references to the others at it";

export function checkAliases(inventory: Inventory, restorer?: Restorer): Finding[] {
  const { holders, settings } = inventory;
  const aliases = holders.flatMap(aliasesOf);
  if (aliases.length === 0) return [];

  const trial = repairAll({ ...inventory, settings: { ...settings, aliases: "merge" } }, restorer);
  const refusals = trial.findings.filter(({ rule }) => rule === "unmergeable-alias");
  // One refusal fails the whole run.
  const general = refusals.length === 0 ? `${BY_HAND}; \`aliases: merge\` does so` : BY_HAND;

  return aliases.map((finding) => {
    const { resource, path = [] } = finding;
    const refusal = refusals.find(
      (one) => one.resource === resource && formatPath(one.path ?? []) === formatPath(path),
    );
    const isServerSide = resource !== undefined && isAppliedServerSide(resource.data, settings);
    const remedy = refusal?.remedy ?? finding.remedy ?? general;
    return { ...finding, remedy, circumstance: isServerSide ? "serverSide" : undefined };
  });
}

function aliasesOf({ resource, lists }: Holder): Finding[] {
  return lists.flatMap((list) => about(resource, list.path, aliasFindings(list)));
}
