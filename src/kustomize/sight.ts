/** What the builds of a private copy show: each list's history, and from that the list that is meant. */
import type { JsonMap } from "../base/data.ts";
import { mapAt, withValue } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import type { Change } from "../manifests/resources.ts";
import { replayHistory } from "../merges/replay.ts";
import { isByPosition } from "../merges/replay-edit.ts";
import type { Replay } from "../merges/replay-state.ts";
import type { History, Snapshot, Transition } from "../merges/steps.ts";
import { describeAll } from "../ports/describe.ts";
import type { PodKind } from "../ports/kinds.ts";
import type { PortList } from "../ports/lists.ts";
import { portLists, sameListIn } from "../ports/lists.ts";
import { sameList } from "../ports/match.ts";
import type { Port } from "../ports/port.ts";
import { entriesOf, numbersOf } from "../ports/port.ts";
import { historyOf } from "./history.ts";
import type { Output, Traced } from "./output.ts";
import { dataBefore } from "./output.ts";
import { surelyMerges } from "./risk.ts";
import type { Tree } from "./tree.ts";

/** What portmend's own function, listed in the tree, does to one resource. */
export interface Rewrite {
  data: JsonMap;
  changes: Change[];
}

/** By step, then by resource id. */
export type Rewrites = Map<number, Map<string, Rewrite>>;

export interface Sight {
  tree: Tree;
  podKinds: PodKind[];
  /** With stand-ins for the functions, so that it accounts for the real build. */
  actual: Output;
  /** Without them, unless a later step needs what they do. It shows what the patches would have done. */
  plain: Output | undefined;
  rewrites: Rewrites;
}

/** A list to follow. */
interface Sought {
  /** Its resource's, in the copy. */
  id: string;
  list: PortList;
  /** The history stops just before this one. */
  step?: number;
}

export interface Followed {
  history: History;
  replay: Replay;
}

export const THE_END = Number.POSITIVE_INFINITY;

/** The resource at the end. A function that no step follows needs no stand-in, as its changes can be made here. */
export function finalData(id: string, { resource, snapshots }: Traced, rewrites: Rewrites): JsonMap {
  const lastStep = [...snapshots.keys()].at(-1) ?? 0;
  return withChangesMade(resource.data, rewrites.get(lastStep)?.get(id)?.changes ?? []);
}

export function withChangesMade(data: JsonMap, changes: Change[]): JsonMap {
  return changes.reduce((result, { path, value }) => mapAt(withValue(result, path, value)), data);
}

/** The list's history in one build, and its replay. `last` is the list as that build has it in the end. */
function followIn(output: Output, sought: Sought, sight: Sight): (Followed & { last: Snapshot }) | undefined {
  const { id, list, step = THE_END } = sought;
  const { tree, podKinds, rewrites } = sight;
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

/** Undefined when the copy does not account for the list. */
export function follow(sight: Sight, sought: Sought): Followed | undefined {
  const actual = followIn(sight.actual, sought, sight);
  if (!actual || !sameList(actual.last.ports, sought.list.ports)) return undefined;
  const { history, replay } = actual;
  const firstFunction = history.findIndex((transition) => transition.step.type === "function");
  if (firstFunction < 0 || sight.plain === sight.actual) return actual;

  // A function in a lower layer must not change what the patches above it mean.
  const plain = sight.plain && followIn(sight.plain, sought, sight)?.replay;
  if (plain && sameList(plain.meant, replay.meant)) return actual;
  const byPosition = history.slice(firstFunction).find(isByPosition);
  if (byPosition) {
    return { history, replay: { ...replay, findings: [...replay.findings, seesRepairedList(byPosition)] } };
  }
  const isSure = plain && !plain.findings.some(({ rule }) => rule === "unsure-list");
  return isSure ? { history, replay: { ...replay, meant: plain.meant } } : actual;
}

function seesRepairedList({ step, before }: Transition): Finding {
  return {
    rule: "unsure-list",
    message: `this addresses an entry by position, in the list as portmend left it in a lower layer: ${describeAll(entriesOf(before.ports))}`,
    remedy: "Check that it is the right entry, or list portmend in the top layer only",
    place: step.place,
  };
}

/** A list that no patch writes to and that has no number twice is safe under any kustomize. */
export function mayBeDamaged(sight: Sight, sought: Sought): boolean {
  const history = followIn(sight.actual, sought, sight)?.history;
  if (!history) return sought.list.ports.length > 0;
  return history.some(
    ({ before, patches }) => patches.length > 0 || numbersOf(before.ports).size < before.ports.length,
  );
}
