/** What the builds of a private copy show: each list's history, and from that the list that is meant. */
import type { JsonMap } from "../base/data.ts";
import { mapAt, withValue } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import type { Inventory, Restorer } from "../inventory/inventory.ts";
import { originalsOf, restoreFrom } from "../inventory/originals.ts";
import type { Change, Resource } from "../manifests/resources.ts";
import { repairFromReplay } from "../merges/repair.ts";
import { replayHistory } from "../merges/replay.ts";
import { isByPosition } from "../merges/replay-edit.ts";
import type { Replay } from "../merges/replay-state.ts";
import type { History, Snapshot, Transition } from "../merges/steps.ts";
import { describeAll } from "../ports/describe.ts";
import type { Entry } from "../ports/entry.ts";
import { identityOf } from "../ports/entry.ts";
import type { PodKind } from "../ports/kinds.ts";
import type { PortList } from "../ports/lists.ts";
import { portLists, sameListIn } from "../ports/lists.ts";
import { sameList } from "../ports/match.ts";
import type { Port } from "../ports/port.ts";
import { andThen, entriesOf, numbersOf } from "../ports/port.ts";
import { historyOf } from "./history.ts";
import type { Output, Traced } from "./output.ts";
import { dataBefore, resourceId } from "./output.ts";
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

/** The list's history in one build, up to a step, and its replay. `last` is the list as that build has it there. */
function followIn(
  output: Output,
  id: string,
  list: PortList,
  step: number,
  sight: Sight,
): (Followed & { last: Snapshot }) | undefined {
  const { tree, podKinds, rewrites } = sight;
  const traced = output.get(id);
  if (!traced) return undefined;
  const data = step === THE_END ? finalData(id, traced, rewrites) : dataBefore(traced, step);
  const found = historyOf(traced, list, { step, data }, tree.steps, podKinds);
  if (!found) return undefined;
  const written = ({ step, before }: Transition): Port[] | undefined => {
    const rewrite = rewrites.get(step.id)?.get(id);
    return rewrite && sameListIn(portLists(rewrite.data, podKinds), before)?.ports;
  };
  return { ...found, replay: replayHistory(found.history, surelyMerges(data, tree), written) };
}

/** Undefined when the copy does not account for the list. */
export function follow(sight: Sight, id: string, list: PortList, step = THE_END): Followed | undefined {
  const actual = followIn(sight.actual, id, list, step, sight);
  if (!actual || !sameList(actual.last.ports, list.ports)) return undefined;
  const { history, replay } = actual;
  const firstFunction = history.findIndex((transition) => transition.step.type === "function");
  if (firstFunction < 0 || sight.plain === sight.actual) return actual;

  // A function in a lower layer must not change what the patches above it mean.
  const plain = sight.plain && followIn(sight.plain, id, list, step, sight)?.replay;
  if (plain && sameList(plain.meant, replay.meant)) return actual;
  const byPosition = history.slice(firstFunction).find(isByPosition);
  if (byPosition)
    return { history, replay: { ...replay, findings: [...replay.findings, seesRepairedList(byPosition)] } };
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

/** `idOf` tells which resource of the copy a holder is. */
export function restorerFrom(
  sight: Sight,
  { declared }: Inventory,
  step = THE_END,
  idOf = ({ data }: Resource): string => resourceId(data),
): Restorer {
  return (holder, list) => {
    const id = idOf(holder.resource);
    const sources = originalsOf(holder, list, declared);
    const followed = follow(sight, id, list, step);
    if (!followed) {
      const { ports, findings } = restoreFrom(sources, holder, list);
      return { ports, findings: mayBeDamaged(sight, id, list, step) ? [UNACCOUNTED, ...findings] : findings };
    }
    const { history, replay } = followed;
    if (history.length === 0) return restoreFrom(sources, holder, list);
    const repair = repairFromReplay(list, replay, holder.annotations.removed);
    return andThen(repair, (ports) => restoreFrom(lostBeforeTree(sources, ports, replay), holder, { ...list, ports }));
  };
}

/** Originals can still bring back what was lost before the tree, but nothing that the tree removed. */
function lostBeforeTree(sources: Entry[][], ports: Port[], { seen }: Replay): Entry[][] {
  if (sources.length === 0) return [];
  const present = new Set(entriesOf(ports).map(identityOf));
  const known = new Set([...present, ...seen.map(identityOf)]);
  const isUnknown = (entry: Entry): boolean => !known.has(identityOf(entry));
  return sources
    .filter((originals) => originals.some(isUnknown))
    .map((originals) => originals.filter((entry) => isUnknown(entry) || present.has(identityOf(entry))));
}

/** A list that no patch writes to and that has no number twice is safe under any kustomize. */
function mayBeDamaged(sight: Sight, id: string, list: PortList, step: number): boolean {
  const history = followIn(sight.actual, id, list, step, sight)?.history;
  if (!history) return list.ports.length > 0;
  return history.some(
    ({ before, patches }) => patches.length > 0 || numbersOf(before.ports).size < before.ports.length,
  );
}

export const UNACCOUNTED: Finding = {
  rule: "unsure-list",
  message: "kustomize's list stands, and may be damaged: building the tree again gave another",
  remedy: "Check that the kustomize on PATH is the one that builds, and that the build gives the same result each time",
};
