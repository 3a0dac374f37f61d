/** What the patches in one chain of overlays do to one port list. */

import { distinctBy, type JsonMap, mapAt } from "../../base/data.ts";
import { memo, perObject } from "../../base/memo.ts";
import { type Entry, hasNumber, numberOf, statesProtocol } from "../../function/ports/entry.ts";
import { droppedByMerge } from "../../function/ports/fragile.ts";
import { type PortList, portLists, sameListIn } from "../../function/ports/lists.ts";
import { entriesOf, type Port, pathOf } from "../../function/ports/port.ts";
import type { PodKind } from "../../kubernetes/kinds.ts";
import type { Field } from "../../yaml/read/resources.ts";
import { isDeletion } from "../replay/by-key.ts";
import { startsAnew } from "../replay/merges.ts";
import { addressesOf, below, isPosition, type Step } from "../replay/steps.ts";
import type { Route } from "./routes.ts";

/** An entry of a merge patch that kustomize applies after the function. */
export interface LaterEntry {
  entry: Entry;
  number: string;
  field: Field;
  /** False if the patch may be for other resources only. */
  isSure: boolean;
  /** Whether another patch is merged into the resource first. */
  followsMerge: boolean;
}

export interface LaterPatches {
  entries: LaterEntry[];
  /** The first patch that is sure to be merged into the resource, whether or not it changes ports. */
  merge: Step | undefined;
  /** The first step that addresses an entry by its position. */
  byPosition: Step | undefined;
  /** Whether a later step repairs, replaces or deletes the list, so that a loss on the way does not matter. */
  losesNothing: boolean;
}

/** Cached, since `check` asks the same question for each overlay of a base. */
const answersFor = perObject((_: Route[]) => memo<LaterPatches[]>());

/** The later patches on each route. Of the routes that leave the list alone, only the first is kept. */
export function laterPatchesOf(routes: Route[], data: JsonMap, list: PortList, podKinds: PodKind[]): LaterPatches[] {
  const { apiVersion = null, kind = null, metadata = null } = data;
  return answersFor(routes)([apiVersion, kind, metadata, list.id, [...list.path]], () => {
    const onRoutes = routes.map((route) => laterPatchesOn(route, data, list, podKinds));
    const isIdle = ({ entries, merge, byPosition }: LaterPatches): boolean =>
      !merge && !byPosition && entries.length === 0;
    return distinctBy(onRoutes, (later) => isIdle(later) || later);
  });
}

function laterPatchesOn(route: Route, data: JsonMap, list: PortList, podKinds: PodKind[]): LaterPatches {
  const later: LaterPatches = { entries: [], merge: undefined, byPosition: undefined, losesNothing: route.isRepaired };
  const { apiVersion = null, kind = null } = data;
  let followsMerge = false;
  for (const { step, reaches } of route.steps) {
    const reach = reaches(data);
    if (reach === "no") continue;
    if (addressesOf(step).some((address) => isPosition(below(address, list)?.[0]))) later.byPosition ??= step;
    if (step.type !== "merge") continue;
    const { patch } = step;
    const isSure = reach === "yes";
    // With a target, the kind in a patch's own text is ignored.
    const patched = sameListIn(portLists({ ...mapAt(patch.value), apiVersion, kind }, podKinds), list);
    for (const port of patched?.ports.filter(({ entry }) => hasNumber(entry)) ?? []) {
      const field = patch.at(...(patched?.path ?? []), ...pathOf(port));
      later.entries.push({ entry: port.entry, number: numberOf(port.entry), field, isSure, followsMerge });
    }
    followsMerge = true;
    if (!isSure) continue;
    later.merge ??= step;
    later.losesNothing ||= patch.at("$patch").value === "delete" || (!!patched && startsAnew({ patch, list: patched }));
  }
  return later;
}

export function isImplicitDelete({ entry }: LaterEntry): boolean {
  return isDeletion(entry) && !statesProtocol(entry);
}

/** Whether a list states any protocol, and the numbers that have an entry whose protocol is not `""`. */
function spellingOf(entries: Entry[]): { statesAny: boolean; notBlank: Set<string> } {
  return {
    statesAny: entries.some(statesProtocol),
    notBlank: new Set(entries.filter(({ protocol }) => protocol !== "").map(numberOf)),
  };
}

const spellingsOf = perObject((ports: Port[]) => {
  const dropped = droppedByMerge(ports);
  const merged = ports.filter((port) => !dropped.has(port));
  return {
    asItIs: spellingOf(entriesOf(ports)),
    afterMerge: spellingOf(entriesOf(merged)),
    numbers: new Set(entriesOf(ports).map(numberOf)),
  };
});

/**
 * Whether kustomize carries out a delete that states no protocol. kustomize does so only if no entry of the list states
 * a protocol, or if each entry on that number has `protocol: ""`.
 */
export function deleteWorks({ number, followsMerge }: LaterEntry, ports: Port[]): boolean {
  const { asItIs, afterMerge, numbers } = spellingsOf(ports);
  const { statesAny, notBlank } = followsMerge ? afterMerge : asItIs;
  return !statesAny || (numbers.has(number) && !notBlank.has(number));
}
