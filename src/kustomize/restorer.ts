/** Gives each real list what its history in the private copy says is meant. */
import type { Finding } from "../findings/finding.ts";
import type { Inventory, Restorer } from "../inventory/inventory.ts";
import { originalsOf, restoreFrom } from "../inventory/originals.ts";
import type { Resource } from "../manifests/resources.ts";
import { repairFromReplay } from "../merges/repair.ts";
import type { Replay } from "../merges/replay-state.ts";
import type { Entry } from "../ports/entry.ts";
import { identityOf } from "../ports/entry.ts";
import type { Port } from "../ports/port.ts";
import { andThen, entriesOf } from "../ports/port.ts";
import { resourceId } from "./output.ts";
import type { Sight } from "./sight.ts";
import { follow, mayBeDamaged, THE_END } from "./sight.ts";

const UNACCOUNTED: Finding = {
  rule: "unsure-list",
  message: "kustomize's list stands, and may be damaged: building the tree again gave another",
  remedy: "Check that the kustomize on PATH is the one that builds, and that the build gives the same result each time",
};

const NOT_FOLLOWED: Finding = {
  rule: "not-checked",
  message: "the patches of this list cannot be followed, and may have damaged it",
  remedy: "Compare the built list with its sources. If it is right, name this rule in `portmend.dev/skip`",
};

interface Options {
  /** The lists are as they were just before this step. */
  step?: number;
  /** Which resource of the copy a holder is. */
  idOf?(resource: Resource): string;
  /** What to say of a list that may be damaged, where the copy does not account for it. */
  unaccounted?: Finding;
}

export function restorerFrom(sight: Sight, { declared }: Inventory, options: Options = {}): Restorer {
  const { step = THE_END, idOf, unaccounted = UNACCOUNTED } = options;
  return (holder, list) => {
    const sought = { id: idOf?.(holder.resource) ?? resourceId(holder.resource.data), list, step };
    const sources = originalsOf(holder, list, declared);
    const followed = follow(sight, sought);
    if (!followed) {
      const { ports, findings } = restoreFrom(sources, holder, list);
      return { ports, findings: mayBeDamaged(sight, sought) ? [unaccounted, ...findings] : findings };
    }
    const { history, replay } = followed;
    if (history.length === 0) return restoreFrom(sources, holder, list);
    const repair = repairFromReplay(list, replay, holder.annotations.removed);
    return andThen(repair, (ports) => restoreFrom(lostBeforeTree(sources, ports, replay), holder, { ...list, ports }));
  };
}

/** A deploy goes on with a list that cannot be followed, but `check` must not pass it. */
export function checkingRestorer(sight: Sight, inventory: Inventory): Restorer {
  return restorerFrom(sight, inventory, { unaccounted: NOT_FOLLOWED });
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
