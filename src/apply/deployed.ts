/** What is deployed now, and from that what client-side apply works from for each list. */

import { get, groupBy, type JsonMap, mapAt } from "../base/data.ts";
import { onDemand } from "../base/memo.ts";
import { isService, kindOf, POD_KINDS, podKindOf } from "../kubernetes/kinds.ts";
import { type Deployer, deployerOf, isHelm, isLive, managersOf } from "../kubernetes/managed-fields.ts";
import { isLocalConfig, resourceId, statedNamespace } from "../kubernetes/resource.ts";
import type { Entry } from "../ports/entry.ts";
import { isInit, isServiceList, type PortList, portLists } from "../ports/lists.ts";
import { normalizeEntries } from "../ports/normalize.ts";
import { entriesOf, namesOf } from "../ports/port.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { created, isDefault } from "./api-server.ts";
import { type Apply, type Authorship, hasValueOf } from "./apply.ts";

/** What is deployed now, from `--against`: earlier manifests, live objects or both. */

/** One object in a cluster. At least one of the two is known. */
export interface DeployedObject {
  earlier: JsonMap | undefined;
  live: JsonMap | undefined;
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

/** Gathers what client-side apply works from for each list of an object: the earlier manifest, and the live list. */

/** An apply replaces the lists of a custom kind whole. */
export function isMergedByNumber(data: JsonMap): boolean {
  return isService(data) || podKindOf(data, POD_KINDS)?.builtIn === true;
}

/** One for each of `lists`, or none where nothing is merged. */
export function appliesOf(data: JsonMap, lists: PortList[], { live, earlier: given }: DeployedObject): Apply[] {
  if (!isMergedByNumber(data)) return [];
  const deployer = deployerOf(live ?? {});
  const earlier = deployer.lastApplied ?? given;
  // kubectl removes nothing from an object that has no last-applied annotation, such as one that it created.
  const isUnrecorded = live && !deployer.lastApplied && !isHelm(deployer) && !deployer.isServerSide;
  const lacksRelease = !earlier && isHelm(deployer);
  const [earlierLists, liveLists] = [asDeployed(listsOf(earlier)), listsOf(live)];
  const spec = specAfter(data, earlier, live);
  const isImmutable = kindOf(data)?.immutable === true;

  return lists.map((list) => {
    const isSame = (other: PortList): boolean => other.id === list.id && isInit(other) === isInit(list);
    const liveList = liveLists.find(isSame);
    const applied = entriesOf(earlierLists.find(isSame)?.ports ?? []);
    const stored = live ? entriesOf(liveList?.ports ?? []) : created(applied, mapAt(earlier, "spec"));
    const managerOf: Authorship = live && liveList ? authorsIn(live, liveList, deployer) : () => "deployer";
    const authorOf: Authorship = (entry, field) =>
      managerOf(entry, field) ?? (isUnrecorded && hasValueOf(applied, entry, field) ? "deployer" : undefined);
    const recorded = isUnrecorded ? [] : applied;
    const before = lacksRelease ? releasedEntries(stored, list, authorOf) : recorded;
    return { list, spec, isImmutable, authorOf, earlier: before, live: stored, manifest: entriesOf(list.ports) };
  });
}

/** A type that was set by hand stays, unless a manifest states one. */
function specAfter(manifest: JsonMap, earlier: JsonMap | undefined, live: JsonMap | undefined): JsonMap {
  const keptType = get(earlier, "spec", "type") ? undefined : get(live, "spec", "type");
  return { type: keptType ?? null, ...mapAt(manifest, "spec") };
}

function listsOf(data: JsonMap | undefined): PortList[] {
  return data ? portLists(data, POD_KINDS) : [];
}

/** The server takes no `TCP,UDP`, so a manifest that has one was deployed by way of portmend, which split it. */
function asDeployed(lists: PortList[]): PortList[] {
  const taken = onDemand(() => namesOf(lists.flatMap(({ ports }) => ports)));
  return lists.map((list) => ({ ...list, ports: normalizeEntries(list.ports, isServiceList(list), taken).ports }));
}

/** Who set each field of a live object's list, by its managedFields. */
export function authorsIn(data: JsonMap, list: PortList, { managers }: Deployer): Authorship {
  return (entry, field) => {
    const index = list.ports.find((port) => port.entry === entry)?.index;
    const owners = index === undefined ? [] : managersOf(data, [...list.path, index, field]);
    if (owners.length === 0) return undefined;
    return owners.some((owner) => managers.includes(owner)) ? "deployer" : "other";
  };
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
