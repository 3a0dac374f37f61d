/** Gives each real list the ports that its history in the private copy shows to be intended. */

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
  message: "kustomize's list stands, and may be damaged: building the tree again gave another",
  remedy: "Check that the kustomize on PATH is the one that builds, and that the build gives the same result each time",
};

interface RestorerOptions {
  /** The lists are as they were just before this step. */
  step?: number;
  /** Which resource of the copy a portResource is. */
  idOf?(resource: Resource): string;
  /** What to say of a list that may be damaged, where the copy does not account for it. */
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

/** By an entry's identity: the last step that took it out of the list. */
function droppedBy(history: History): Map<string, Place> {
  const causes = new Map<string, Place>();
  for (const { step, before, after } of history) {
    const kept = new Set(entriesOf(after.ports).map(identityOf));
    for (const identity of entriesOf(before.ports).map(identityOf))
      if (!kept.has(identity)) causes.set(identity, step.place);
  }
  return causes;
}
