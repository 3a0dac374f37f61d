/** Finds the lists that client-side apply would leave wrong, or be rejected over. */
import { statedNamespace } from "../../base/metadata.ts";
import type { Finding } from "../../findings/finding.ts";
import { appliesOf } from "../../inventory/applies.ts";
import type { Deployed, DeployedObject } from "../../inventory/deployed.ts";
import type { Holder, Inventory } from "../../inventory/inventory.ts";
import { isAppliedServerSide, isMadeAnew } from "../../krm/apply-with.ts";
import { refusalOf } from "../../merges/api-server.ts";
import { type Apply, goesThrough } from "../../merges/apply.ts";
import { isRejected } from "../../ports/conflicts.ts";
import { isPlaceholder } from "../../ports/entry.ts";
import { asOriginals } from "../../ports/port.ts";
import { describeDamage } from "./apply-damage.ts";
import { rolloutSteps } from "./rollout.ts";

/** `deployed` comes from `indexDeployed`, and serves any number of calls. */
export function foresee({ holders, settings }: Inventory, deployed: Deployed): Finding[] {
  return holders
    .filter(({ resource: { data } }) => !isMadeAnew(data) && !isAppliedServerSide(data, settings))
    .flatMap((holder) => deployed(holder.resource.data).flatMap((object) => damageTo(object, holder)));
}

function damageTo(object: DeployedObject, { resource, lists }: Holder): Finding[] {
  const { live, earlier } = object;
  const applies = appliesOf(resource.data, lists, object).filter((apply) => isForeseeable(apply, object));
  const namespace = statedNamespace(resource.data) ? undefined : statedNamespace(live ?? earlier ?? {});
  return applies
    .filter((apply) => !goesThrough(apply))
    .map((apply) => {
      const { message, path } = describeDamage(apply);
      return {
        rule: "apply-damage",
        message: namespace ? `in namespace ${namespace}, ${message}` : message,
        remedy: rolloutSteps(applies),
        resource,
        path: [...apply.list.path, ...path],
      };
    });
}

/**
 * Other rules report a list that is invalid in itself. A placeholder cannot be compared with a live value. An earlier
 * list that the server would not store was never deployed, so it says nothing of the cluster.
 */
function isForeseeable({ manifest, earlier, list, spec }: Apply, { live }: DeployedObject): boolean {
  if (live && manifest.some((entry) => Object.values(entry).some(isPlaceholder))) return false;
  if (!live && isRejected(asOriginals(earlier), list)) return false;
  return !refusalOf(manifest, list, spec);
}
