/** Keeps references by name working where a split or a merge of aliases changed which name a port has. */
import { groupBy, type JsonMap, mapAt, withValue } from "../../base/data.ts";
import { isLocalConfig } from "../../base/metadata.ts";
import type { Finding } from "../../findings/finding.ts";
import type { Inventory } from "../../inventory/inventory.ts";
import { isIgnored } from "../../krm/annotations.ts";
import type { Change, Resource } from "../../manifests/resources.ts";
import { type Entry, protocolsOf } from "../../ports/entry.ts";
import { isServiceList, type PortList } from "../../ports/lists.ts";
import { entriesOf, type Port, type Repair } from "../../ports/port.ts";
import { referencesOf } from "../../references/find.ts";
import { nameAfterSplit } from "../../references/follow.ts";
import { answeredOnce } from "../../references/reference.ts";
import { indexTargets, type Target } from "../../references/targets.ts";
import { listChange } from "../outcome.ts";

export interface RepairedList extends Repair {
  resource: Resource;
  list: PortList;
  /** Restored, but not yet normalized. */
  before: Port[];
}

export interface Renamed extends Change {
  value: string;
  formerName: string;
}

export function changesOf(lists: RepairedList[], renames: Renamed[]): Change[] {
  return [...lists.flatMap(({ resource, list, ports }) => listChange(resource, list, ports)), ...renames];
}

export function renameFinding({ resource, path, value, formerName }: Renamed): Finding {
  const message = `the port that ${formerName} refers to is now named ${value}`;
  return { rule: "renamed-reference", message, repair: "rewrote the reference", resource, path };
}

/** Each resource that is deployed, by its data as it is after the changes. */
export function afterChanges(resources: Resource[], changes: Change[]): Map<JsonMap, Resource> {
  const byResource = groupBy(changes, (change) => change.resource);
  const edited = new Map<JsonMap, Resource>();
  for (const resource of resources.filter(({ data }) => !isLocalConfig(data))) {
    let { data } = resource;
    for (const { path, value } of byResource.get(resource) ?? []) data = mapAt(withValue(data, path, value));
    edited.set(data, resource);
  }
  return edited;
}

export function followSplits({ resources, settings }: Inventory, lists: RepairedList[]): Renamed[] {
  const wasSplit = ({ list, before }: RepairedList): boolean =>
    !isServiceList(list) && before.some(({ entry }) => protocolsOf(entry).length > 1);
  const split = groupBy(lists.filter(wasSplit), ({ resource }) => resource);
  if (split.size === 0) return [];

  const current = afterChanges(resources, changesOf(lists, []));
  const index = indexTargets([...current.keys()], settings.podKinds);

  function formerly(target: Target): Entry[] {
    const resource = current.get(target.data);
    const own = (resource && split.get(resource)) ?? [];
    return target.lists.flatMap(({ id, ports }) => entriesOf(own.find(({ list }) => list.id === id)?.before ?? ports));
  }

  const follow = answeredOnce((reference) => nameAfterSplit(reference, formerly));
  return [...current].flatMap(([data, resource]) =>
    referencesOf(data, index).flatMap((reference) => {
      const value = follow(reference);
      return value && !isIgnored(resource)
        ? [{ resource, path: reference.path, value, formerName: reference.name }]
        : [];
    }),
  );
}
