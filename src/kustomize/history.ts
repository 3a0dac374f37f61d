/** Goes back through a resource's snapshots, to the steps that one of its lists met. */
import { type JsonMap, mapAt } from "../base/data.ts";
import type { History, ListPatch, Snapshot, Step } from "../merges/steps.ts";
import type { PodKind } from "../ports/kinds.ts";
import type { PortList } from "../ports/lists.ts";
import { holderPath, portLists, sameListIn } from "../ports/lists.ts";
import type { Traced } from "./output.ts";

interface Ending {
  list: PortList;
  /** The history stops just before this step. */
  step: number;
  /** The resource at that time. */
  data: JsonMap;
}

/** Undefined when the snapshots do not account for the list. */
export function historyOf(
  traced: Traced,
  ending: Ending,
  steps: Step[],
  podKinds: PodKind[],
): { history: History; last: Snapshot } | undefined {
  const { apiVersion = null, kind = null } = ending.data;
  // With a target, the kind in a patch's own text is ignored.
  const listsIn = (data: JsonMap): Snapshot[] =>
    portLists({ ...data, apiVersion, kind }, podKinds).map((one) => ({
      ...one,
      holder: mapAt(data, ...holderPath(one)),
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
    history.unshift({ step, before: before ?? { ...after, ports: [], holder: {} }, after, patches });
    if (!before) return { history, last };
    hits = hits.filter((hit) => hit < id);
    after = before;
    later = lists;
  }
  return hits.length === 0 ? { history, last } : undefined;
}

/** A JSON patch or a replacement can give a container another name, and leaves it in its place. */
function renamed(step: Step, after: Snapshot, earlier: Snapshot[], later: Snapshot[]): Snapshot | undefined {
  if (step.type !== "json" && step.type !== "replace") return undefined;
  return earlier.find((list) => list.path.join() === after.path.join() && !sameListIn(later, list));
}

function listPatches(step: Step | undefined, list: PortList, listsIn: (data: JsonMap) => PortList[]): ListPatch[] {
  if (step?.type !== "merge") return [];
  const patched = sameListIn(listsIn(mapAt(step.patch.value)), list);
  return patched ? [{ step: step.id, patch: step.patch, list: patched }] : [];
}
