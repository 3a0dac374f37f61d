/**
 * Reads each port list's history, which is the list before and after every step, from the build of the tree's temporary
 * copy. Then replays that history to find the intended list.
 */

import { type JsonMap, mapAt } from "../../base/data.ts";
import { describeAll } from "../../function/ports/describe.ts";
import { type PortList, parentPath, portLists, sameListIn } from "../../function/ports/lists.ts";
import { sameList } from "../../function/ports/match.ts";
import { entriesOf, numbersOf, type Port } from "../../function/ports/port.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { PodKind } from "../../kubernetes/kinds.ts";
import type { Edit } from "../../yaml/edit/splices.ts";
import { editedData } from "../../yaml/edit/write.ts";
import type { Tree } from "../load/tree.ts";
import { isByPosition, replayHistory } from "../replay/replay.ts";
import { type Replay, UNSURE_LIST } from "../replay/state.ts";
import type { History, ListPatch, Snapshot, Step, Transition } from "../replay/steps.ts";
import { surelyMerges } from "./risk.ts";
import { dataBefore, type Output, type Traced } from "./snapshots.ts";

/** What portmend's own function, listed in the tree, does to one resource. */
export interface Rewrite {
  data: JsonMap;
  edits: Edit[];
}

/** By step, then by resource id. */
export type Rewrites = Map<number, Map<string, Rewrite>>;

export interface CopyBuilds {
  tree: Tree;
  podKinds: PodKind[];
  /** The output with JSON patches in place of portmend's own functions, which matches the real build. */
  actual: Output;
  /**
   * The output without portmend's functions, which shows what the patches alone do. Undefined if that build fails,
   * because a later patch needs a function's edits.
   */
  plain: Output | undefined;
  rewrites: Rewrites;
}

/** A port list whose history is wanted. */
interface Sought {
  /** The id of the list's resource in the temporary copy of the tree. */
  id: string;
  list: PortList;
  /** The history stops just before this step. */
  step?: number;
}

export interface Followed {
  history: History;
  replay: Replay;
}

export const THE_END = Number.POSITIVE_INFINITY;

/**
 * The resource at the end of the build. If its last step is portmend's function, the edits are made here, which saves
 * another run of kustomize.
 */
export function finalData(id: string, { resource, snapshots }: Traced, rewrites: Rewrites): JsonMap {
  const lastStep = [...snapshots.keys()].at(-1) ?? 0;
  return editedData(resource.data, rewrites.get(lastStep)?.get(id)?.edits ?? []);
}

/**
 * The list's history in one build of the tree's temporary copy, and the replay of that history. `last` is the list
 * where the history ends.
 */
function followIn(output: Output, sought: Sought, builds: CopyBuilds): (Followed & { last: Snapshot }) | undefined {
  const { id, list, step = THE_END } = sought;
  const { tree, podKinds, rewrites } = builds;
  const traced = output.get(id);
  if (!traced) return undefined;
  const data = step === THE_END ? finalData(id, traced, rewrites) : dataBefore(traced, step);
  const found = historyOf(traced, { list, step, data }, tree.steps, podKinds);
  if (!found) return undefined;
  const written = ({ step, before }: Transition): Port[] | undefined => {
    const rewrite = rewrites.get(step.id)?.get(id);
    return rewrite && sameListIn(portLists(rewrite.data, podKinds), before)?.ports;
  };
  return { ...found, replay: replayHistory(found.history, surelyMerges(data, tree), written) };
}

/**
 * The list's history and its replay. Undefined if the tree's temporary copy does not end with the same list as the real
 * build.
 */
export function follow(builds: CopyBuilds, sought: Sought): Followed | undefined {
  const actual = followIn(builds.actual, sought, builds);
  if (!actual || !sameList(actual.last.ports, sought.list.ports)) return undefined;
  const { history, replay } = actual;
  const firstFunction = history.findIndex((transition) => transition.step.type === "function");
  if (firstFunction < 0 || builds.plain === builds.actual) return actual;

  // A function in a base must not change what the patches of the overlays mean.
  const plain = builds.plain && followIn(builds.plain, sought, builds)?.replay;
  if (plain && sameList(plain.intended, replay.intended)) return actual;
  const byPosition = history.slice(firstFunction).find(isByPosition);
  if (byPosition) {
    return {
      history,
      replay: { ...replay, findings: [...replay.findings, seesRepairedList(byPosition.step, byPosition.before.ports)] },
    };
  }
  const isSure = plain && !plain.findings.some(({ rule }) => rule === UNSURE_LIST);
  return isSure ? { history, replay: { ...replay, intended: plain.intended } } : actual;
}

export function seesRepairedList(step: Step, ports: Port[]): Finding {
  return {
    rule: UNSURE_LIST,
    message:
      "this patch picks a port by position, " +
      `after portmend has changed the list in a base to: ${describeAll(entriesOf(ports))}`,
    remedy: "Check that the patch picks the right port, or list the function in the top kustomization only",
    place: step.place,
  };
}

/** A list that no patch writes to and that has no number twice is safe under any kustomize. */
export function mayBeDamaged(builds: CopyBuilds, sought: Sought): boolean {
  const history = followIn(builds.actual, sought, builds)?.history;
  if (!history) return sought.list.ports.length > 0;
  return history.some(
    ({ before, patches }) => patches.length > 0 || numbersOf(before.ports).size < before.ports.length,
  );
}

interface Ending {
  list: PortList;
  /** The history stops just before this step. */
  step: number;
  /** The resource as it is where the history stops. */
  data: JsonMap;
}

/**
 * The steps that reached the list. Undefined if the states that were saved between the steps do not explain the list.
 */
function historyOf(
  traced: Traced,
  ending: Ending,
  steps: Step[],
  podKinds: PodKind[],
): { history: History; last: Snapshot } | undefined {
  const { apiVersion = null, kind = null } = ending.data;
  // With a target, the kind in a patch's own text is ignored.
  const listsIn = (data: JsonMap): Snapshot[] =>
    portLists({ ...data, apiVersion, kind }, podKinds).map((list) => ({
      ...list,
      parent: mapAt(data, ...parentPath(list)),
    }));
  let later = listsIn(ending.data);
  const last = sameListIn(later, ending.list);
  if (!last) return undefined;

  const history: History = [];
  let after = last;
  let hits = traced.hits.filter((id) => id < ending.step);
  for (const [id, data] of [...traced.snapshots].reverse()) {
    const step = steps[id - 1];
    if (!step || id >= ending.step) continue;
    const lists = listsIn(data);
    const before = sameListIn(lists, after) ?? renamed(step, after, lists, later);
    const patches = hits.filter((hit) => hit >= id).flatMap((hit) => listPatches(steps[hit - 1], after, listsIn));
    if (patches.length > 0 && step.type !== "merge") return undefined;
    history.unshift({ step, before: before ?? { ...after, ports: [], parent: {} }, after, patches });
    if (!before) return { history, last };
    hits = hits.filter((hit) => hit < id);
    after = before;
    later = lists;
  }
  return hits.length === 0 ? { history, last } : undefined;
}

/**
 * Finds the earlier list of a container that a JSON patch or a replacement renamed. The container keeps its position.
 */
function renamed(step: Step, after: Snapshot, earlier: Snapshot[], later: Snapshot[]): Snapshot | undefined {
  if (step.type !== "json" && step.type !== "replace") return undefined;
  return earlier.find((list) => list.path.join() === after.path.join() && !sameListIn(later, list));
}

function listPatches(step: Step | undefined, list: PortList, listsIn: (data: JsonMap) => PortList[]): ListPatch[] {
  if (step?.type !== "merge") return [];
  const patched = sameListIn(listsIn(mapAt(step.patch.value)), list);
  return patched ? [{ step: step.id, patch: step.patch, list: patched }] : [];
}
