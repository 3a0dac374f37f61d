/** Finds what a deployable was at an earlier commit. */

import { sep } from "node:path";
import { groupBy } from "../../base/data.ts";
import type { Deployable } from "../render/deployable.ts";
import { looseFilesOf } from "../render/stages.ts";
import type { Plan } from "../repository/plan.ts";

export type PredecessorOf = (deployable: Deployable) => Deployable | undefined;

/**
 * The predecessor is the earlier deployable with the same id, or else with the same folder, or else with a folder that
 * is gone and was probably renamed. For an Argo CD source, the sources of the same Application come first.
 */
export function indexPredecessors(earlier: Deployable[], then: Plan, now: Plan): PredecessorOf {
  const applicationIds = new Set(now.declared.map(({ source }) => source?.applicationId));
  // An Application that still exists cannot be the predecessor of a different Application.
  const isStillThere = ({ source }: Deployable): boolean =>
    source !== undefined && applicationIds.has(source.applicationId);
  const built = earlier.filter((deployable) => deployable.stages.length > 0 && !looseFilesOf(deployable));
  const [byId, byFolder] = [groupBy(built, ({ id }) => id), groupBy(built, ({ folder }) => folder)];
  const byApplication = groupBy(then.declared, ({ source }) => source?.applicationId);
  const moved = groupBy(
    then.declared.filter((deployable) => !isStillThere(deployable)),
    ({ source }) => source?.application,
  );
  const gone = built.filter(({ isDeployed, folder }) => isDeployed && !now.context.graph.files.real("folder", folder));

  /** The deployable whose deleted folder shares the most path segments with `folder`. Undefined on a tie. */
  function renamedTo(folder: string): Deployable | undefined {
    const names = new Set(folder.split(sep));
    const byLikeness = groupBy(
      gone,
      (candidate) => candidate.folder.split(sep).filter((name) => names.has(name)).length,
    );
    const [closest, another] = byLikeness.get(Math.max(...byLikeness.keys())) ?? [];
    return another ? undefined : closest;
  }

  return (deployable) => {
    const { id, folder, source } = deployable;
    if (looseFilesOf(deployable)) return undefined;
    const sources = source && (byApplication.get(source.applicationId) ?? moved.get(source.application));
    if (sources) return counterpartOf(deployable, sources) ?? sources[0];
    const alike = [...(byId.get(id) ?? []), ...(byFolder.get(folder) ?? [])];
    return alike.find((candidate) => !source || !isStillThere(candidate)) ?? renamedTo(folder);
  };
}

/** Finds a source among its Application's sources at another commit: by the same path, or else by the same position. */
export function counterpartOf({ source }: Deployable, others: Deployable[]): Deployable | undefined {
  const isInPosition = (other: Deployable): boolean => other.source?.preceding.length === source?.preceding.length;
  const samePath = others.filter((other) => other.source?.path === source?.path);
  return samePath.find(isInPosition) ?? samePath[0] ?? others.find(isInPosition);
}

/**
 * All the sources of a deployable's Application, in order. A deployable that is no Argo CD source is returned alone.
 */
export function sourcesAround(deployable: Deployable): Deployable[] {
  const { preceding = [], following = [] } = deployable.source ?? {};
  return [...preceding, deployable, ...following];
}
