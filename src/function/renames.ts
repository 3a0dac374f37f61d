/** Rewrites references by name when a port gets another name, through a split of `TCP,UDP` or a merge of aliases. */

import { groupBy, type JsonMap } from "../base/data.ts";
import { perObject } from "../base/memo.ts";
import { checking, podWith } from "../kubernetes/findings/examples.ts";
import type { Finding } from "../kubernetes/findings/finding.ts";
import type { Rule } from "../kubernetes/findings/rule.ts";
import { isLocalConfig } from "../kubernetes/resource.ts";
import type { Edit } from "../yaml/edit/splices.ts";
import { editedData } from "../yaml/edit/write.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { isIgnored } from "./krm/annotations.ts";
import type { Inventory } from "./krm/inventory.ts";
import { listEdit } from "./outcome.ts";
import { protocolsOf } from "./ports/entry.ts";
import { isServiceList, type PortList } from "./ports/lists.ts";
import type { Port, Repair } from "./ports/port.ts";
import { referencesOf } from "./references/find.ts";
import { answeredOnce, nameAfterSplit } from "./references/reference.ts";
import { type Backend, indexBackends } from "./references/targets.ts";

export const RENAMED_REFERENCE: Rule = {
  id: "renamed-reference",
  severity: { restore: "info" },
  meaning: "portmend rewrote a reference because its port got another name",
  remedy: "Write the new name in the source file",
  explanation:
    "Merging aliases or splitting `TCP,UDP` changed a port's name, so portmend changed this reference to the new name.",
  example: checking(
    podWith(["{name: http, containerPort: 80}", "{name: metrics, containerPort: 80}"], {
      container: "livenessProbe: {tcpSocket: {port: metrics}}",
    }),
    "portmend --aliases merge",
  ),
};

export interface RepairedList extends Repair {
  resource: Resource;
  list: PortList;
  /** The ports after they were restored, and before they were normalized. */
  before: Port[];
  /**
   * The names that still stand on two entries, because renumbering the port would leave a reference on the old number.
   */
  unrenumbered?: Set<string>;
}

export interface Renamed extends Edit {
  value: string;
  formerName: string;
}

export function editsOf(lists: RepairedList[], renames: Renamed[]): Edit[] {
  return [...lists.flatMap(({ resource, list, ports }) => listEdit(resource, list, ports)), ...renames];
}

export function renameFinding({ resource, path, value, formerName }: Renamed): Finding {
  const message = `the port that ${formerName} refers to is now named ${value}`;
  return { rule: RENAMED_REFERENCE, message, repair: "rewrote the reference", resource, path };
}

/**
 * Maps each resource's data, with the edits applied, to the resource. Local config is left out, since it is never
 * deployed.
 */
export function afterEdits(resources: Resource[], edits: Edit[]): Map<JsonMap, Resource> {
  const byResource = groupBy(edits, ({ resource }) => resource);
  const edited = new Map<JsonMap, Resource>();
  for (const resource of resources.filter(({ data }) => !isLocalConfig(data))) {
    edited.set(editedData(resource.data, byResource.get(resource) ?? []), resource);
  }
  return edited;
}

export function followSplits({ resources, settings }: Inventory, lists: RepairedList[]): Renamed[] {
  const wasSplit = ({ list, before }: RepairedList): boolean =>
    !isServiceList(list) && before.some(({ entry }) => protocolsOf(entry).length > 1);
  const split = groupBy(lists.filter(wasSplit), ({ resource }) => resource);
  if (split.size === 0) return [];

  const current = afterEdits(resources, editsOf(lists, []));
  const index = indexBackends([...current.keys()], settings.podKinds);

  const formerly = perObject((target: Backend): Backend => {
    const resource = current.get(target.data);
    const splitLists = (resource && split.get(resource)) ?? [];
    const unsplit = ({ id, ports }: PortList): Port[] => splitLists.find(({ list }) => list.id === id)?.before ?? ports;
    return { ...target, lists: target.lists.map((list) => ({ ...list, ports: unsplit(list) })) };
  });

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
