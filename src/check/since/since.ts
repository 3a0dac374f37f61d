/**
 * Chooses the deployables that a change can affect, and foresees their next apply. What is deployed now is known from
 * `--since`, `--against` and `--live`.
 */

import { groupBy, type JsonMap } from "../../base/data.ts";
import { attempt } from "../../base/errors.ts";
import { type Deployed, indexDeployed } from "../../cluster/model/deployed.ts";
import { foresee } from "../../cluster/model/foresee.ts";
import { functionSpecOf } from "../../function/krm/hosts.ts";
import type { Inventory, PortResource } from "../../function/krm/inventory.ts";
import { isAppliedServerSide, syncOptionsOf } from "../../kubernetes/apply-method.ts";
import { withNamespace } from "../../kubernetes/resource.ts";
import { hasFlag } from "../../kustomize/run.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { type Checked, checkOne, isFailedByShortcut, tookShortcut } from "../check.ts";
import { forLastNamesakes } from "../delivered.ts";
import type { Foresight } from "../each.ts";
import { placedFindings } from "../placed.ts";
import { isPortless } from "../portless.ts";
import type { Deployable } from "../render/deployable.ts";
import { type Plan, selectDeployables } from "../repository/plan.ts";
import { withoutSkipped } from "../rules/check.ts";
import { openPast } from "./past.ts";
import { atRevision } from "./revisions.ts";

export interface CheckRequest {
  /** Real paths of files and folders. */
  paths: string[];
  /** The resources that were read from stdin. */
  piped?: Resource[] | undefined;
  /** The objects from `--against`, which are deployed now. */
  against: Resource[];
  /** Gets the live objects of these manifests. */
  live?: ((manifests: Resource[]) => Promise<Resource[]>) | undefined;
  onProgress?(done: number, total: number): void;
}

export interface ToCheck {
  deployables: Deployable[];
  /** The deployables that the change cannot affect. */
  unaffected: Deployable[];
  /** The deployables whose files have nothing to do with ports. */
  portless: Deployable[];
  foresight: Foresight;
  /**
   * Set under `--since`. Tells whether the deployable reads a changed file, as opposed to being checked as a
   * precaution. Given one `file` of plain manifests, the answer is for that file alone.
   */
  readsChange?: ((deployable: Deployable, file?: string) => boolean) | undefined;
}

export async function workFor(request: CheckRequest, plan: Plan): Promise<ToCheck> {
  const { paths, piped, against, live } = request;
  const { change, flags } = plan.context;
  const past = change && (await openPast(change, paths, plan));
  const tellApart = (deployable: Deployable): string =>
    `${live || against.length > 0 ? deployable.namespace : ""} ${past?.historyOf(deployable)}`;
  const selected = selectDeployables(plan, paths, piped, tellApart);
  const affectsAll = !past || past.change.affectsAll;
  const isEdited = (deployable: Deployable): boolean =>
    affectsAll || past.isEdited(deployable) || (past.change.files.size > 0 && mayReadAnyFile(deployable, flags));
  const unchanged = indexDeployed(against);

  /** Adds the damage of the next apply. A second try passes the deployed objects as `fetched`, to spare the cluster. */
  async function withDamage(checked: Checked, fetched?: Resource[]): Promise<Checked> {
    if (checked.status !== "checked") return checked;
    const { deployable, inventory } = checked;
    const inDestination = ({ resource }: PortResource): Resource => ({
      ...resource,
      data: withNamespace(resource.data, deployable.namespace),
    });
    const objects =
      fetched ?? (live ? [...against, ...(await live(inventory.portResources.map(inDestination)))] : against);
    const index = live ? indexDeployed(objects) : unchanged;
    const known: Deployed = (manifest) => index(withNamespace(manifest, deployable.namespace));
    const usesPast = past && (needsEarlier(inventory) || past.changesMethod(deployable));
    const deployed = usesPast
      ? await past.deployedBefore(deployable, inventory.resources, objects, !tookShortcut(checked))
      : known;
    const damage = withoutSkipped(
      foresee(inventory, forLastNamesakes(deployed ?? known, inventory.resources, deployable)),
      inventory,
    );
    const foreseen = {
      ...checked,
      findings: [...checked.findings, ...damage],
      ...(!deployed && { isUnforeseen: true }),
    };
    if (!isFailedByShortcut(foreseen, plan.context)) return foreseen;
    return withDamage(await checkOne(deployable, { ...plan.context, isExact: true }), objects);
  }

  async function foresight(found: Checked): Promise<Checked> {
    const { deployable } = found;
    if (!past?.isPromoted(deployable))
      return withDamage(past && !affectsAll && found.status === "checked" ? await past.withoutOldFaults(found) : found);
    // Argo CD deploys the new revision. The work tree's faults count only if the change also edits the source's files.
    const promoted = await past.promoted(deployable);
    const checked = await withDamage(await checkOne(promoted, plan.context));
    const isWorkTree = !promoted.graph && !promoted.failure;
    const ofWorkTree = !isWorkTree && isEdited(deployable) ? placedFindings(found, plan.context) : [];
    const findings = [...ofWorkTree, ...checked.findings.map((finding) => atRevision(finding, promoted))];
    return { ...checked, findings };
  }

  const groups = groupBy(selected, (deployable) => {
    if (past?.isPromoted(deployable)) return "to check";
    return !isEdited(deployable) ? "unaffected" : isPortless(deployable, plan) ? "portless" : "to check";
  });
  return {
    deployables: groups.get("to check") ?? [],
    unaffected: groups.get("unaffected") ?? [],
    portless: groups.get("portless") ?? [],
    foresight,
    readsChange: past && ((deployable, file) => past.readsChange(deployable, file)),
  };
}

/** A plugin that runs may read any file, and so may the unknown chart of a HelmRelease that was skipped. */
function mayReadAnyFile({ reads, skipped, controller }: Deployable, flags: string[]): boolean {
  if (skipped) return reads.layers.size === 0 && !reads.isComplete;
  const runs = (config: JsonMap): boolean =>
    hasFlag(flags, "enable-exec") || attempt(() => functionSpecOf(config))?.runtime !== "exec";
  return controller !== "Flux" && reads.plugins.some(runs) && hasFlag(flags, "enable-alpha-plugins");
}

/**
 * Whether the earlier manifests must be built. A server-side apply does not depend on them, unless Argo CD may have
 * applied them by another method.
 */
function needsEarlier({ portResources, settings }: Inventory): boolean {
  return (
    settings.deployer === "Argo CD" ||
    portResources.some(
      ({ resource: { data } }) => !isAppliedServerSide(data, settings.applyWith) || syncOptionsOf(data).length > 0,
    )
  );
}
