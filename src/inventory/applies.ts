/** Gathers what client-side apply works from for each list of an object: the earlier manifest, and the live list. */
import { get, type JsonMap, mapAt } from "../base/data.ts";
import { onDemand } from "../base/memory.ts";
import { isKind } from "../base/metadata.ts";
import { type Deployer, deployerOf, isHelm, managersOf } from "../krm/live.ts";
import { created, isDefault } from "../merges/api-server.ts";
import type { Apply } from "../merges/apply.ts";
import { type Authorship, hasValueOf } from "../merges/authorship.ts";
import type { Entry } from "../ports/entry.ts";
import { isService, POD_KINDS, podKindOf } from "../ports/kinds.ts";
import { isInit, isServiceList, type PortList, portLists } from "../ports/lists.ts";
import { respell } from "../ports/normalize.ts";
import { entriesOf, namesOf } from "../ports/port.ts";
import type { DeployedObject } from "./deployed.ts";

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
  const isImmutable = isKind(data, "", "Pod") || isKind(data, "batch", "Job");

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
  return lists.map((list) => ({ ...list, ports: respell(list.ports, isServiceList(list), taken).ports }));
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
