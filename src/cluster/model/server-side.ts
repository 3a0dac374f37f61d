/**
 * Models what server-side apply does to one port list. The apply identifies an entry by its number and protocol. It
 * removes only what the same field manager applied and nobody else owns. So an entry that was renumbered by hand stays
 * in the list, beside the manifest's entry.
 */

import { type JsonMap, type Path, repeats } from "../../base/data.ts";
import { type Entry, keyOf, meaningOf, nameOf, onSameNumber } from "../../function/ports/entry.ts";
import type { PortList } from "../../function/ports/lists.ts";
import { type Deployer, isHelm, managedFields, type Owner, ownersOf } from "../../kubernetes/managed-fields.ts";
import { nodePortKey } from "./api-server.ts";
import { type Apply, type ApplyResult, type Authorship, findByKey, storeMerged } from "./apply.ts";
import { appliesOf, type DeployedObject, deployedLists, entryPaths, mergedWith, ownersIn } from "./deployed.ts";
import { clashTest } from "./intended.ts";

export interface ServerApply extends Apply {
  /**
   * Whether the apply removes this field of a live entry when the manifest omits the field. Ask about "protocol" to
   * learn whether the apply removes the whole entry.
   */
  isRemovable(entry: Entry, field: string): boolean;
  /** Whether another field manager owns this field of a live entry. */
  isOthers(entry: Entry, field: string): boolean;
  /** The path of a live entry within the live object. */
  pathOf(entry: Entry): Path;
}

/**
 * The inputs of the apply for each of `lists` that the live object has too. A list with aliases is left out, since
 * server-side apply rejects aliases whatever is live.
 */
export function serverAppliesOf(
  data: JsonMap,
  lists: PortList[],
  { live, earlier }: DeployedObject & { live: JsonMap },
  deployer: Deployer,
): ServerApply[] {
  const liveLists = deployedLists(live);
  const hasOwners = managedFields(live).length > 0;
  // Before its first server-side apply, Helm takes over the fields that its client-side upgrades own.
  const isApplier = ({ manager, isApply }: Owner): boolean =>
    manager === deployer.manager && (isApply || (isHelm(deployer) && !deployer.isServerSide));

  return appliesOf(data, lists, { live, earlier }, deployer).flatMap((apply): ServerApply[] => {
    const liveList = mergedWith(apply.list, liveLists);
    if (!liveList || repeats(apply.manifest, keyOf).length > 0) return [];
    const [ownersOfField, pathOf] = [ownersIn(live, liveList), entryPaths(liveList)];
    function owners(entry: Entry, field: string): Owner[] {
      const found = ownersOfField(entry, field);
      // managedFields has one record for a group of aliases, with no fields below it.
      return found.length === 0 && field === "protocol" ? ownersOf(live, pathOf(entry)) : found;
    }
    const isRemovable = (entry: Entry, field: string): boolean =>
      owners(entry, field).length > 0 && owners(entry, field).every(isApplier);
    const isOthers = (entry: Entry, field: string): boolean =>
      owners(entry, field).some(({ manager }) => manager !== deployer.manager);
    // A field that another manager also owns stays live when the deployer stops applying it.
    const authorOf: Authorship = (entry, field) =>
      owners(entry, field).some(({ manager }) => !deployer.managers.includes(manager))
        ? "other"
        : apply.authorOf(entry, field);
    return [{ ...apply, earlier: hasOwners ? [] : apply.earlier, authorOf, isRemovable, isOthers, pathOf }];
  });
}

/** The part of a `ServerApply` that the merge needs. */
type ServerMerge = Apply & Pick<ServerApply, "isRemovable">;

export function applyServerSide(apply: ServerMerge): ApplyResult {
  return storeMerged([...mergedEntries(apply), ...stayingEntries(apply)], apply);
}

/**
 * After client-side applies, the first server-side apply owns nothing, so it removes nothing. Only if the server
 * accepts that first apply does kubectl's code migrate the field ownership and apply again.
 */
export function firstServerSideApply(apply: Apply): ApplyResult {
  return applyServerSide({ ...apply, isRemovable: () => false });
}

function mergedEntries(apply: ServerMerge): Entry[] {
  return apply.manifest.map((entry) => ({ ...keptFields(entry, apply), ...meaningOf(entry) }));
}

function stayingEntries({ live, manifest, isRemovable }: ServerMerge): Entry[] {
  return live.filter((entry) => !findByKey(manifest, entry) && !isRemovable(entry, "protocol"));
}

/** The live entry that a manifest's entry is merged into. Undefined for live aliases, which the apply replaces. */
export function mergeTarget(entry: Entry, live: Entry[]): Entry | undefined {
  const [found, alias] = onSameNumber(live, entry).filter((other) => keyOf(other) === keyOf(entry));
  return alias ? undefined : found;
}

function keptFields(entry: Entry, { live, isRemovable }: ServerMerge): Entry {
  const found = mergeTarget(entry, live) ?? {};
  return Object.fromEntries(Object.entries(found).filter(([field]) => !isRemovable(found, field)));
}

/** The live entries that the apply would leave, and that clash with the manifest's. */
export function clashingEntries(apply: ServerApply): Entry[] {
  return stayingEntries(apply).filter(clashTest(mergedEntries(apply), apply.list));
}

/**
 * The live twins that must give up the nodePort that they share. Each entry inherits the nodePort of the live entry
 * with its name, so twins that move to one protocol would repeat a nodePort.
 */
export function twinsWithOneNodePort(apply: ServerApply): Entry[] {
  const { entries = [] } = applyServerSide(apply);
  const stated = new Set(apply.manifest.map(nodePortKey));
  const heirs = repeats(entries, nodePortKey)
    .filter(([first]) => !stated.has(nodePortKey(first)))
    .flatMap((group) => group.filter((entry) => findByKey(apply.manifest, entry)).slice(1));
  const names = new Set(heirs.map(nameOf));
  return apply.live.filter((entry) => entry.nodePort && names.has(nameOf(entry)));
}
