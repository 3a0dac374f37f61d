/** Finds what a deployable was at an earlier commit. */

import { sep } from "node:path";
import { groupBy } from "../../base/data.ts";
import type { Deployable } from "../render/deployable.ts";
import { looseFilesOf } from "../render/stages.ts";
import type { Plan } from "../repository/plan.ts";

export type PredecessorOf = (deployable: Deployable) => Deployable | undefined;

/** The same deployable, or else one of its folder, or else the one whose folder may have been renamed to it. */
export function indexPredecessors(earlier: Deployable[], then: Plan, now: Plan): PredecessorOf {
  const applicationIds = new Set(now.declared.map(({ source }) => source?.applicationId));
  // An Application that is still there is its own successor, and no other Application's predecessor.
  const isStillThere = ({ source }: Deployable): boolean =>
    source !== undefined && applicationIds.has(source.applicationId);
  const built = earlier.filter((one) => one.stages.length > 0 && !looseFilesOf(one));
  const [byId, byFolder] = [groupBy(built, ({ id }) => id), groupBy(built, ({ folder }) => folder)];
  const byApplication = groupBy(then.declared, ({ source }) => source?.applicationId);
  const moved = groupBy(
    then.declared.filter((one) => !isStillThere(one)),
    ({ source }) => source?.application,
  );
  const gone = built.filter(({ isDeployed, folder }) => isDeployed && !now.context.graph.files.real("folder", folder));

  function renamedTo(folder: string): Deployable | undefined {
    const names = new Set(folder.split(sep));
    const byLikeness = groupBy(gone, (one) => one.folder.split(sep).filter((name) => names.has(name)).length);
    const [closest, another] = byLikeness.get(Math.max(...byLikeness.keys())) ?? [];
    return another ? undefined : closest;
  }

  return (deployable) => {
    const { id, folder, source } = deployable;
    if (looseFilesOf(deployable)) return undefined;
    const sources = source && (byApplication.get(source.applicationId) ?? moved.get(source.application));
    if (sources) return counterpartOf(deployable, sources) ?? sources[0];
    const alike = [...(byId.get(id) ?? []), ...(byFolder.get(folder) ?? [])];
    return alike.find((one) => !source || !isStillThere(one)) ?? renamedTo(folder);
  };
}

/** Among the sources of an Application at another commit, the one with the same path, or else in the same position. */
export function counterpartOf({ source }: Deployable, others: Deployable[]): Deployable | undefined {
  const isInPosition = (other: Deployable): boolean => other.source?.preceding.length === source?.preceding.length;
  const samePath = others.filter((other) => other.source?.path === source?.path);
  return samePath.find(isInPosition) ?? samePath[0] ?? others.find(isInPosition);
}

/** All the sources of a deployable's Application, in order. Any other deployable stands alone. */
export function sourcesAround(deployable: Deployable): Deployable[] {
  const { preceding = [], following = [] } = deployable.source ?? {};
  return [...preceding, deployable, ...following];
}
