/** Finds the deployed object for a manifest, and gathers from the two the inputs of an apply for each port list. */

import { get, groupBy, type JsonMap, mapAt, type Path } from "../../base/data.ts";
import { onDemand } from "../../base/memo.ts";
import type { Entry } from "../../function/ports/entry.ts";
import { isInit, isServiceList, type PortList, portLists } from "../../function/ports/lists.ts";
import { normalizeEntries } from "../../function/ports/normalize.ts";
import { entriesOf, namesOf } from "../../function/ports/port.ts";
import type { ApplyMethod } from "../../kubernetes/apply-method.ts";
import { isService, kindOf, POD_KINDS, podKindOf } from "../../kubernetes/kinds.ts";
import { type Deployer, deployerOf, isHelm, isLive, type Owner, ownersOf } from "../../kubernetes/managed-fields.ts";
import { isLocalConfig, resourceId, statedNamespace } from "../../kubernetes/resource.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { created, isDefault } from "./api-server.ts";
import { type Apply, type Authorship, hasValueOf } from "./apply.ts";

/** What is known of one object in a cluster: the manifest that was applied last, the live object, or both. */
export interface DeployedObject {
  earlier: JsonMap | undefined;
  live: JsonMap | undefined;
  /** How the earlier manifest was applied, if git shows that. A resource's own sync option may override this. */
  earlierMethod?: ApplyMethod | undefined;
  /**
   * Whether Argo CD migrates field ownership before this object's first server-side sync. The Application must ask for
   * the migration in both the earlier and the current commit.
   */
  migratesFirst?: boolean | undefined;
}

/** Gives the objects that a manifest may be applied to. A manifest with no namespace may fit several. */
export type Deployed = (manifest: JsonMap) => DeployedObject[];

export function indexDeployed(resources: Resource[]): Deployed {
  if (resources.length === 0) return () => [];
  const objects = resources.map(({ data }) => data).filter((data) => !isLocalConfig(data));
  const namesakes = groupBy(objects, (data) => resourceId(data, ""));
  const inNamespace = groupBy(objects, (data) => resourceId(data));

  /** An earlier manifest that states no namespace counts too, since it may have been applied to `namespace`. */
  function objectIn(namespace: string | undefined, manifest: JsonMap): DeployedObject[] {
    const found = [undefined, namespace].flatMap((place) => inNamespace.get(resourceId(manifest, place ?? "")) ?? []);
    if (found.length === 0) return [];
    return [{ earlier: found.findLast((data) => !isLive(data)), live: found.findLast(isLive) }];
  }

  return (manifest) => {
    const stated = statedNamespace(manifest);
    if (stated) return objectIn(stated, manifest);
    const sameName: JsonMap[] = namesakes.get(resourceId(manifest, "")) ?? [];
    const liveNamespaces = new Set(sameName.filter(isLive).map(statedNamespace));
    if (liveNamespaces.size > 0) return [...liveNamespaces].flatMap((namespace) => objectIn(namespace, manifest));
    const unplaced = objectIn(undefined, manifest);
    return unplaced.length > 0 ? unplaced : sameName.map((earlier) => ({ earlier, live: undefined }));
  };
}

/** True for Services and built-in workloads. In a custom kind, an apply replaces the whole list. */
export function isMergedByNumber(data: JsonMap): boolean {
  return isService(data) || podKindOf(data, POD_KINDS)?.builtIn === true;
}

/** The inputs of the apply for each of `lists`. Empty for a kind whose lists an apply replaces whole. */
export function appliesOf(
  data: JsonMap,
  lists: PortList[],
  { live, earlier: given }: DeployedObject,
  deployer = deployerOf(live ?? {}),
): Apply[] {
  if (!isMergedByNumber(data)) return [];
  const earlier = deployer.lastApplied ?? given;
  // kubectl removes nothing from an object that has no last-applied annotation, as after `kubectl create`.
  const isUnrecorded = live && !deployer.lastApplied && !isHelm(deployer) && !deployer.isServerSide;
  const lacksRelease = !earlier && isHelm(deployer);
  const [earlierLists, liveLists] = [asDeployed(deployedLists(earlier)), deployedLists(live)];
  const spec = specAfter(data, earlier, live);
  const isImmutable = kindOf(data)?.immutable === true;

  return lists.map((list) => {
    const liveList = mergedWith(list, liveLists);
    const applied = entriesOf(mergedWith(list, earlierLists)?.ports ?? []);
    const stored = live ? entriesOf(liveList?.ports ?? []) : created(applied, mapAt(earlier, "spec"));
    const managerOf: Authorship = live && liveList ? authorsIn(live, liveList, deployer) : () => "deployer";
    const authorOf: Authorship = (entry, field) =>
      managerOf(entry, field) ?? (isUnrecorded && hasValueOf(applied, entry, field) ? "deployer" : undefined);
    const recorded = isUnrecorded ? [] : applied;
    const before = lacksRelease ? releasedEntries(stored, list, authorOf) : recorded;
    return { list, spec, isImmutable, authorOf, earlier: before, live: stored, manifest: entriesOf(list.ports) };
  });
}

/**
 * Finds among `others`, the lists of another version of the object, the list that an apply merges `list` with. An init
 * container never matches a regular container of the same name.
 */
export function mergedWith(list: PortList, others: PortList[]): PortList | undefined {
  return others.find((other) => other.id === list.id && isInit(other) === isInit(list));
}

/** The `spec` after the apply. A Service type that was set by hand stays, unless either manifest states a type. */
function specAfter(manifest: JsonMap, earlier: JsonMap | undefined, live: JsonMap | undefined): JsonMap {
  const keptType = get(earlier, "spec", "type") ? undefined : get(live, "spec", "type");
  return { type: keptType ?? null, ...mapAt(manifest, "spec") };
}

export function deployedLists(data: JsonMap | undefined): PortList[] {
  return data ? portLists(data, POD_KINDS) : [];
}

/** Splits `protocol: TCP,UDP` into twins. The server rejects that value, so portmend split it before the deploy. */
function asDeployed(lists: PortList[]): PortList[] {
  const taken = onDemand(() => namesOf(lists.flatMap(({ ports }) => ports)));
  return lists.map((list) => ({ ...list, ports: normalizeEntries(list.ports, isServiceList(list), taken).ports }));
}

/** Tells from managedFields who set each field of a live object's list. */
export function authorsIn(data: JsonMap, list: PortList, { managers }: Deployer): Authorship {
  const [ownersOfField, pathOfEntry] = [ownersIn(data, list), entryPaths(list)];
  const isDeployers = ({ manager }: Owner): boolean => managers.includes(manager);
  return (entry, field) => {
    const owners = ownersOfField(entry, field);
    if (owners.length > 0) return owners.some(isDeployers) ? "deployer" : "other";
    // managedFields has one record for a group of aliases, and its owner is whoever last changed any of them. So the
    // record proves who set a field only if the deployer is the sole owner.
    const isOwnedAsOne = field in entry && ownersOfField(entry, "protocol").length === 0;
    const ofAliases = isOwnedAsOne ? ownersOf(data, pathOfEntry(entry)) : [];
    return ofAliases.length > 0 && ofAliases.every(isDeployers) ? "deployer" : undefined;
  };
}

/** Gives the owners of a field in a live object's list. Ask about "protocol" to get the owners of the entry itself. */
export function ownersIn(data: JsonMap, list: PortList): (entry: Entry, field: string) => Owner[] {
  const pathOfEntry = entryPaths(list);
  const numberField = isServiceList(list) ? "port" : "containerPort";
  // Nobody owns a protocol that the server defaulted, but whoever applied the entry owns its number.
  return (entry, field) => ownersOf(data, [...pathOfEntry(entry), field === "protocol" ? numberField : field]);
}

/** Gives the path of each of a list's entries, from the root of the object. */
export function entryPaths({ path, ports }: PortList): (entry: Entry) => Path {
  const indexes = onDemand(() => new Map(ports.map(({ entry, index }) => [entry, index])));
  return (entry) => [...path, indexes().get(entry) ?? -1];
}

/**
 * Guesses the entries of Helm's last manifest when the release cannot be read: the live list, without server defaults
 * and without what others set.
 */
function releasedEntries(live: Entry[], list: PortList, authorOf: Authorship): Entry[] {
  const isReleased = (entry: Entry, field: string): boolean => authorOf(entry, field) !== "other";
  return live
    .filter((entry) => isReleased(entry, "protocol"))
    .map((entry) => {
      const fields = Object.entries(entry);
      return Object.fromEntries(fields.filter(([field]) => isReleased(entry, field) && !isDefault(entry, field, list)));
    });
}
