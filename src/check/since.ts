/** What a change can affect, and what each deployable would be applied over: from `--since`, `--against` and `--live`. */

import { indexDeployed } from "../apply/deployed.ts";
import { foresee } from "../apply/foresee.ts";
import { groupBy } from "../base/data.ts";
import type { Inventory } from "../krm/inventory.ts";
import { isAppliedServerSide, syncOptionsOf } from "../kubernetes/apply-method.ts";
import type { Deployable } from "../render/deployable.ts";
import { changeSince } from "../repository/commits.ts";
import { type Plan, selectDeployables } from "../repository/plan.ts";
import { withoutSkipped } from "../rules/check.ts";
import type { Resource } from "../yaml/read/resources.ts";
import type { Checked, Foresight } from "./check.ts";
import { openPast } from "./past.ts";
import { isPortless } from "./portless.ts";

export interface CheckRequest {
  /** Real paths of files and folders. */
  paths: string[];
  /** What was read from stdin. */
  piped?: Resource[] | undefined;
  /** What is deployed now. */
  against: Resource[];
  /** Gets the live objects of these manifests. */
  live?: ((manifests: Resource[]) => Promise<Resource[]>) | undefined;
  since?: string | undefined;
  /** The real paths of the files that the settings come from. */
  configFiles: string[];
  onProgress?(done: number, total: number): void;
}

export interface ToCheck {
  deployables: Deployable[];
  /** Those that the change cannot affect, and those that have nothing to do with ports. */
  unaffected: Deployable[];
  portless: Deployable[];
  foresight: Foresight;
}

export async function workFor(request: CheckRequest, plan: Plan): Promise<ToCheck> {
  const { paths, piped, against, live, since, configFiles } = request;
  const selected = selectDeployables(plan, paths, piped);
  const past = since === undefined ? undefined : await openPast(await changeSince(since, plan.context), paths, plan);
  const affectsAll = !past || past.change.movesFolders || configFiles.some((file) => past.change.files.has(file));
  const isAffected = (deployable: Deployable): boolean => affectsAll || past.isAffected(deployable);
  const unchanged = indexDeployed(against);

  async function foresight(found: Checked): Promise<Checked> {
    if (found.status !== "checked") return found;
    const checked = past && !affectsAll ? await past.withoutOldFaults(found) : found;
    const { deployable, inventory } = found;
    const objects = live
      ? [...against, ...(await live(inventory.portResources.map(({ resource }) => resource)))]
      : against;
    const usesPast = past && (needsEarlier(inventory) || past.changesMethod(deployable));
    const known = live ? indexDeployed(objects) : unchanged;
    const deployed = usesPast ? await past.deployedBefore(deployable, inventory.resources, objects) : known;
    const damage = withoutSkipped(foresee(inventory, deployed ?? known), inventory);
    return { ...checked, findings: [...checked.findings, ...damage], ...(!deployed && { isUnforeseen: true }) };
  }
  const groups = groupBy(selected, (one) =>
    !isAffected(one) ? "unaffected" : isPortless(one, plan) ? "portless" : "to check",
  );
  return {
    deployables: groups.get("to check") ?? [],
    unaffected: groups.get("unaffected") ?? [],
    portless: groups.get("portless") ?? [],
    foresight,
  };
}

/** A server-side apply does not depend on the earlier manifests, unless Argo CD may have applied those in another way. */
function needsEarlier({ portResources, settings }: Inventory): boolean {
  return (
    settings.deployer === "Argo CD" ||
    portResources.some(
      ({ resource: { data } }) => !isAppliedServerSide(data, settings.applyWith) || syncOptionsOf(data).length > 0,
    )
  );
}
