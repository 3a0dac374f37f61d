/** What is deployed now, and from that what an apply works from for each list. */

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

/** One object in a cluster. At least one of the two is known. */
export interface DeployedObject {
  earlier: JsonMap | undefined;
  live: JsonMap | undefined;
  /** How the deployable as a whole was applied then, where git shows that. */
  earlierMethod?: ApplyMethod | undefined;
  /** Whether its Application has Argo CD move the ownership of fields ahead of a first server-side sync, and had so then. */
  migratesFirst?: boolean | undefined;
}

/** The objects that a manifest would be applied to. One with no namespace goes wherever it is applied. */
export type Deployed = (manifest: JsonMap) => DeployedObject[];

export function indexDeployed(resources: Resource[]): Deployed {
  if (resources.length === 0) return () => [];
  const objects = resources.map(({ data }) => data).filter((data) => !isLocalConfig(data));
  const namesakes = groupBy(objects, (data) => resourceId(data, ""));
  const inNamespace = groupBy(objects, (data) => resourceId(data));

  /** An earlier manifest with no namespace may have been applied to this one. */
  function objectIn(namespace: string | undefined, manifest: JsonMap): DeployedObject[] {
    const found = [undefined, namespace].flatMap((one) => inNamespace.get(resourceId(manifest, one ?? "")) ?? []);
    if (found.length === 0) return [];
    return [{ earlier: found.findLast((data) => !isLive(data)), live: found.findLast(isLive) }];
  }

  return (manifest) => {
    const stated = statedNamespace(manifest);
    if (stated) return objectIn(stated, manifest);
    const all: JsonMap[] = namesakes.get(resourceId(manifest, "")) ?? [];
    const liveNamespaces = new Set(all.filter(isLive).map(statedNamespace));
    if (liveNamespaces.size > 0) return [...liveNamespaces].flatMap((namespace) => objectIn(namespace, manifest));
    const unplaced = objectIn(undefined, manifest);
    return unplaced.length > 0 ? unplaced : all.map((earlier) => ({ earlier, live: undefined }));
  };
}

/** An apply replaces the lists of a custom kind whole. */
export function isMergedByNumber(data: JsonMap): boolean {
  return isService(data) || podKindOf(data, POD_KINDS)?.builtIn === true;
}

/** What an apply works from: one for each of `lists`, or none where nothing is merged. */
export function appliesOf(
  data: JsonMap,
  lists: PortList[],
  { live, earlier: given }: DeployedObject,
  deployer = deployerOf(live ?? {}),
): Apply[] {
  if (!isMergedByNumber(data)) return [];
  const earlier = deployer.lastApplied ?? given;
  // kubectl removes nothing from an object that has no last-applied annotation, such as one that it created.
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

/** The list of another version of the object that an apply merges `list` with. An init container is another container. */
export function mergedWith(list: PortList, others: PortList[]): PortList | undefined {
  return others.find((other) => other.id === list.id && isInit(other) === isInit(list));
}

/** A type that was set by hand stays, unless a manifest states one. */
function specAfter(manifest: JsonMap, earlier: JsonMap | undefined, live: JsonMap | undefined): JsonMap {
  const keptType = get(earlier, "spec", "type") ? undefined : get(live, "spec", "type");
  return { type: keptType ?? null, ...mapAt(manifest, "spec") };
}

export function deployedLists(data: JsonMap | undefined): PortList[] {
  return data ? portLists(data, POD_KINDS) : [];
}

/** The server takes no `TCP,UDP`, so a manifest that has one was deployed by way of portmend, which split it. */
function asDeployed(lists: PortList[]): PortList[] {
  const taken = onDemand(() => namesOf(lists.flatMap(({ ports }) => ports)));
  return lists.map((list) => ({ ...list, ports: normalizeEntries(list.ports, isServiceList(list), taken).ports }));
}

/** Who set each field of a live object's list, by its managedFields. */
export function authorsIn(data: JsonMap, list: PortList, { managers }: Deployer): Authorship {
  const [ownersOfField, pathOfEntry] = [ownersIn(data, list), entryPaths(list)];
  const isDeployers = ({ manager }: Owner): boolean => managers.includes(manager);
  return (entry, field) => {
    const owners = ownersOfField(entry, field);
    if (owners.length > 0) return owners.some(isDeployers) ? "deployer" : "other";
    // Aliases are owned as one, by whoever last changed any of them. That says something only if it is the deployer.
    const isOwnedAsOne = field in entry && ownersOfField(entry, "protocol").length === 0;
    const ofAliases = isOwnedAsOne ? ownersOf(data, pathOfEntry(entry)) : [];
    return ofAliases.length > 0 && ofAliases.every(isDeployers) ? "deployer" : undefined;
  };
}

/** The owners of each field of a live object's list. Those of an entry's protocol are those of the entry. */
export function ownersIn(data: JsonMap, list: PortList): (entry: Entry, field: string) => Owner[] {
  const pathOfEntry = entryPaths(list);
  const numberField = isServiceList(list) ? "port" : "containerPort";
  // An apply that leaves the protocol out owns the number, and no one owns the default.
  return (entry, field) => ownersOf(data, [...pathOfEntry(entry), field === "protocol" ? numberField : field]);
}

/** Where in its object each entry of a list is. */
export function entryPaths({ path, ports }: PortList): (entry: Entry) => Path {
  const indexes = onDemand(() => new Map(ports.map(({ entry, index }) => [entry, index])));
  return (entry) => [...path, indexes().get(entry) ?? -1];
}

/** Helm keeps its last manifest in the release. Without it, the best guess is the live list less its defaults. */
function releasedEntries(live: Entry[], list: PortList, authorOf: Authorship): Entry[] {
  const isReleased = (entry: Entry, field: string): boolean => authorOf(entry, field) !== "other";
  return live
    .filter((entry) => isReleased(entry, "protocol"))
    .map((entry) => {
      const fields = Object.entries(entry);
      return Object.fromEntries(fields.filter(([field]) => isReleased(entry, field) && !isDefault(entry, field, list)));
    });
}
