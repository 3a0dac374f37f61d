/** Decides for each live object what is wrong with it. */
import { groupBy, type JsonMap, mapAt } from "../../base/data.ts";
import { appliesOf, authorsIn, isMergedByNumber } from "../../inventory/applies.ts";
import { type Declarations, entriesFor } from "../../inventory/declared.ts";
import type { Deployed } from "../../inventory/deployed.ts";
import type { Holder, Inventory } from "../../inventory/inventory.ts";
import { type Deployer, deployerOf } from "../../krm/live.ts";
import type { Declared, Settings } from "../../krm/settings.ts";
import { type Healing, heal } from "../../merges/heal.ts";
import { HARMLESS, type LastApply, lastAppliesOf } from "../../merges/last-apply.ts";
import type { Entry } from "../../ports/entry.ts";
import { type PortList, portLists } from "../../ports/lists.ts";
import { asOriginals, entriesOf } from "../../ports/port.ts";
import { type Damage, isOwned, type Obstacle, obstacleTo } from "./obstacle.ts";

export interface Diagnosis {
  data: JsonMap;
  deployer: Deployer;
  damages: Damage[];
  obstacle: Obstacle | undefined;
}

export interface Options {
  reopen: boolean;
  /** What was deployed before the last apply. */
  before: Deployed;
}

type Intended = Pick<Declared, "container" | "entries">[];

export function diagnose({ holders, declared, settings }: Inventory, options: Options): Diagnosis[] {
  const users = groupBy(
    holders.flatMap(({ resource }) => declared(resource.data)),
    (original) => original,
  );
  // A manifest with no namespace says nothing of which namesake it made.
  const unambiguous: Declarations = (data) => declared(data).filter((original) => users.get(original)?.length === 1);

  return holders.flatMap((holder): Diagnosis[] => {
    const { data } = holder.resource;
    const deployer = deployerOf(data);
    const { lastApplied } = deployer;
    const given = unambiguous(data);
    const intended = given.length > 0 ? given : lastApplied && listsIn(lastApplied, settings);
    if (!intended) {
      if (isOwned(data) || holder.lists.every(({ ports }) => ports.length === 0)) return [];
      return [{ data, deployer, damages: [], obstacle: declared(data).length > 0 ? "ambiguous source" : "no source" }];
    }
    const damages = damagesOf(holder, intended, deployer, options);
    if (damages.length === 0) return [];
    return [{ data, deployer, damages, obstacle: obstacleTo(holder.resource, damages, settings) }];
  });
}

function listsIn(manifest: JsonMap, { podKinds }: Settings): Intended {
  return portLists(manifest, podKinds).map(({ id, ports }) => ({ container: id, entries: entriesOf(ports) }));
}

function damagesOf(holder: Holder, intended: Intended, deployer: Deployer, { reopen, before }: Options): Damage[] {
  const { resource, lists, annotations } = holder;
  const { data } = resource;
  const manifests = lists.map((list) => entriesFor(list, lists, intended) ?? []);
  const lastApplies = lastAppliesTo(holder, manifests, deployer, before);

  return lists.flatMap((list, i) => {
    const healing = heal({
      list,
      spec: mapAt(data, "spec"),
      live: entriesOf(list.ports),
      manifest: manifests[i] ?? [],
      authorOf: authorsIn(data, list, deployer),
      removed: annotations.removed,
      lastApply: lastApplies[i],
      reopen,
    });
    return isHealthy(healing) ? [] : [{ list, ...healing }];
  });
}

/** One for each list, or none where it is not known. */
function lastAppliesTo(holder: Holder, manifests: Entry[][], deployer: Deployer, before: Deployed): LastApply[] {
  const { resource, lists } = holder;
  if (deployer.isServerSide || !isMergedByNumber(resource.data)) return lists.map(() => HARMLESS);
  const [deployed] = before(resource.data);
  if (!deployed) return [];
  const applied = lists.map((list, i): PortList => ({ ...list, ports: asOriginals(manifests[i] ?? []) }));
  return lastAppliesOf(appliesOf(resource.data, applied, deployed));
}

function isHealthy({ entries, missing, moved, edited }: Healing): boolean {
  return !entries && [missing, moved, edited].every((left) => left.length === 0);
}
