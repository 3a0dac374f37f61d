/** The KRM function, in each of its modes. */
import type { Finding } from "../findings/finding.ts";
import type { Holder, Inventory } from "../inventory/inventory.ts";
import { originalsOf } from "../inventory/originals.ts";
import { isUnderKustomize } from "../krm/hosts.ts";
import { checkAll } from "./check/check.ts";
import type { Outcome } from "./outcome.ts";
import { recordAll } from "./record.ts";
import { restoreAll } from "./restore/restore.ts";

export function runFunction(inventory: Inventory): Outcome {
  const { mode } = inventory.settings;
  if (mode === "record") return recordAll(inventory);
  if (mode === "check") return { changes: [], findings: checkAll(inventory) };
  const { changes, findings } = restoreAll(inventory);
  return { changes, findings: lacksOriginals(inventory) ? [...findings, NO_ORIGINALS] : findings };
}

/** Only under kustomize: in a pipe, to normalize alone is a usual wish. */
function lacksOriginals({ holders, declared }: Inventory): boolean {
  const hasPorts = ({ lists }: Holder): boolean => lists.some(({ ports }) => ports.length > 0);
  return (
    holders.some((holder) => isUnderKustomize(holder.resource.data) && hasPorts(holder)) &&
    holders.every((holder) => holder.lists.every((list) => originalsOf(holder, list, declared).length === 0))
  );
}

const NO_ORIGINALS: Finding = { rule: "no-originals", message: "found no originals, so ports were only normalized" };
