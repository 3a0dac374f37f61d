/**
 * Restores each port list of the user's real build to the intended ports, which are learnt from building a temporary
 * copy of the tree.
 */

import type { Place } from "../../base/errors.ts";
import { onDemand } from "../../base/memo.ts";
import type { Restorer } from "../../function/krm/inventory.ts";
import { originalsOf, restoreFrom } from "../../function/originals.ts";
import { type Entry, identityOf } from "../../function/ports/entry.ts";
import { andThen, entriesOf, type Port } from "../../function/ports/port.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import { resourceId } from "../../kubernetes/resource.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { repairFromReplay } from "../replay/repair.ts";
import { type Replay, UNSURE_LIST } from "../replay/state.ts";
import type { History } from "../replay/steps.ts";
import { type CopyBuilds, follow, mayBeDamaged, THE_END } from "./history.ts";

const UNACCOUNTED: Finding = {
  rule: UNSURE_LIST,
  message: "kustomize's port list is left unrepaired, and may be damaged: a second build gave different ports",
  remedy: "Check that the kustomize on PATH is the one that you build with, and that each build gives the same output",
};

interface RestorerOptions {
  /** Set if the lists to restore are those from just before this step, and not those of the final output. */
  step?: number;
  /** Gives the id that a resource has in the temporary copy of the tree. */
  idOf?(resource: Resource): string;
  /** The finding for a port list that may be damaged, if the tree's temporary copy builds a different list. */
  unaccounted?: Finding | undefined;
}

export function restorerFrom(builds: CopyBuilds, options: RestorerOptions = {}): Restorer {
  const { step = THE_END, idOf, unaccounted = UNACCOUNTED } = options;
  return (portResource, list, declared) => {
    const sought = { id: idOf?.(portResource.resource) ?? resourceId(portResource.resource.data), list, step };
    const sources = originalsOf(portResource, list, declared);
    const followed = follow(builds, sought);
    if (!followed) {
      const { ports, findings } = restoreFrom(sources, portResource, list);
      return { ports, findings: mayBeDamaged(builds, sought) ? [unaccounted, ...findings] : findings };
    }
    const { history, replay } = followed;
    if (history.length === 0) return restoreFrom(sources, portResource, list);
    const { ports: intended, findings } = repairFromReplay(list, replay, portResource.annotations.removed);
    const comparison = { intended: entriesOf(intended), actual: entriesOf(list.ports), label: "built" };
    const causes = onDemand(() => droppedBy(history));
    const explained = findings.map((finding) =>
      finding.repair
        ? { ...finding, comparison, cause: finding.entry && causes().get(identityOf(finding.entry)) }
        : finding,
    );
    const repair = { ports: intended, findings: explained, former: replay.seen };
    return andThen(repair, (ports) =>
      restoreFrom(lostBeforeTree(sources, ports, replay), portResource, { ...list, ports }),
    );
  };
}

/**
 * Narrows the originals, so that they restore only entries that were lost before kustomize read the files, and no entry
 * that a patch removed.
 */
function lostBeforeTree(sources: Entry[][], ports: Port[], { seen }: Replay): Entry[][] {
  if (sources.length === 0) return [];
  const present = new Set(entriesOf(ports).map(identityOf));
  const known = new Set([...present, ...seen.map(identityOf)]);
  const isUnknown = (entry: Entry): boolean => !known.has(identityOf(entry));
  return sources
    .filter((originals) => originals.some(isUnknown))
    .map((originals) => originals.filter((entry) => isUnknown(entry) || present.has(identityOf(entry))));
}

/** By an entry's identity: the place of the last step that took the entry out of the list. */
function droppedBy(history: History): Map<string, Place> {
  const causes = new Map<string, Place>();
  for (const { step, before, after } of history) {
    const kept = new Set(entriesOf(after.ports).map(identityOf));
    for (const identity of entriesOf(before.ports).map(identityOf))
      if (!kept.has(identity)) causes.set(identity, step.place);
  }
  return causes;
}
