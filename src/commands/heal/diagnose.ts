/** Decides for each live object what is wrong with it, and whether a patch can put it right. */
import { get, groupBy, isMap, type Json, type JsonMap, listAt, textAt } from "../../base/data.ts";
import { annotationText, isKind, resourceName, statedNamespace } from "../../base/metadata.ts";
import type { Declarations } from "../../inventory/declared.ts";
import { entriesFor } from "../../inventory/declared.ts";
import type { Holder, Inventory } from "../../inventory/inventory.ts";
import type { Declared } from "../../krm/settings.ts";
import { isRejected } from "../../ports/conflicts.ts";
import { type Healing, heal } from "../../ports/heal.ts";
import type { PodKind } from "../../ports/kinds.ts";
import { type PortList, portLists } from "../../ports/lists.ts";
import { entriesOf } from "../../ports/port.ts";

export interface Damage extends Healing {
  list: PortList;
}

/** Why an object gets an explanation instead of a command. */
export type Obstacle = "no source" | "ambiguous source" | "owned" | "pod" | "job" | "rejected" | "not live";

export interface Diagnosis {
  data: JsonMap;
  damages: Damage[];
  obstacle: Obstacle | undefined;
}

type Intended = Pick<Declared, "container" | "entries">[];

export function diagnose({ holders, declared, settings: { podKinds } }: Inventory, reopen: boolean): Diagnosis[] {
  const users = groupBy(
    holders.flatMap(({ resource }) => declared(resource.data)),
    (original) => original,
  );
  // A manifest with no namespace says nothing of which namesake it made.
  const unambiguous: Declarations = (data) => declared(data).filter((original) => users.get(original)?.length === 1);

  return holders.flatMap((holder): Diagnosis[] => {
    const { data } = holder.resource;
    const given = unambiguous(data);
    const intended = given.length > 0 ? given : lastApplied(data, podKinds);
    if (!intended) {
      const obstacle = declared(data).length > 0 ? "ambiguous source" : "no source";
      return isOwned(data) || holder.lists.every(({ ports }) => ports.length === 0)
        ? []
        : [{ data, damages: [], obstacle }];
    }
    const damages = damagesOf(holder, intended, reopen);
    return damages.length > 0 ? [{ data, damages, obstacle: obstacleTo(data, damages) }] : [];
  });
}

function lastApplied(data: JsonMap, podKinds: PodKind[]): Intended | undefined {
  let applied: Json;
  try {
    applied = JSON.parse(annotationText(data, "kubectl.kubernetes.io/last-applied-configuration") ?? "");
  } catch {
    return undefined;
  }
  // Operators copy their own resource's annotations onto what they make.
  if (!isMap(applied) || applied.kind !== data.kind || resourceName(applied) !== resourceName(data)) return undefined;
  return portLists(applied, podKinds).map(({ id, ports }) => ({ container: id, entries: entriesOf(ports) }));
}

function damagesOf({ lists, annotations }: Holder, intended: Intended, reopen: boolean): Damage[] {
  return lists
    .map((list) => ({
      list,
      ...heal(list, entriesFor(list, lists, intended) ?? [], annotations.removed, reopen),
    }))
    .filter(({ ports, closed }) => ports || closed.length > 0);
}

function isOwned(data: JsonMap): boolean {
  return listAt(data, "metadata", "ownerReferences").some((owner) => get(owner, "controller") === true);
}

function obstacleTo(data: JsonMap, damages: Damage[]): Obstacle | undefined {
  if (isOwned(data)) return "owned";
  if (isKind(data, "", "Pod")) return "pod";
  if (isKind(data, "batch", "Job")) return "job";
  if (damages.some(({ list, ports }) => ports && isRejected(ports, list))) return "rejected";
  const guards = ["uid", "resourceVersion"].every((field) => textAt(data, "metadata", field));
  // No server gives a name that kubectl would read as a flag, or that spans lines.
  const named = /^[^-]/.test(resourceName(data)) && !/\p{Cc}/u.test(resourceName(data) + (statedNamespace(data) ?? ""));
  return guards && named ? undefined : "not live";
}
