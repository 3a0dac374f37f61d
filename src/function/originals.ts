/**
 * Finds each port list's originals, which are its entries before the patches, and restores the list from them. The
 * sources are tried in order: the config, `--originals`, `portmend.dev/ports`, and `portmend.dev/recorded`.
 */

import { type Declarations, entriesFor } from "./krm/declared.ts";
import type { Inventory, PortResource, Restorer } from "./krm/inventory.ts";
import type { RecordLayer } from "./krm/record.ts";
import type { Entry } from "./ports/entry.ts";
import type { PortList } from "./ports/lists.ts";
import { andThen, type Repair } from "./ports/port.ts";
import { restore } from "./ports/restore.ts";

/** The originals that the user gave in the config, with `--originals` or in `portmend.dev/ports`. */
function givenOriginals(portResource: PortResource, list: PortList, declared: Declarations): Entry[] | undefined {
  const { resource, lists, annotations } = portResource;
  return entriesFor(list, lists, declared(resource.data)) ?? entriesFor(list, lists, annotations.written);
}

/** The list's originals, newest first. There are several lists only if `record` ran several times. */
export function originalsOf(portResource: PortResource, list: PortList, declared: Declarations): Entry[][] {
  const given = givenOriginals(portResource, list, declared);
  return given ? [given] : recordedLists(portResource.annotations.recorded, list);
}

export function restoreFrom(sources: Entry[][], { annotations }: PortResource, list: PortList): Repair {
  let repair: Repair = { ports: list.ports, findings: [] };
  for (const originals of sources) {
    const inKustomize = annotations.recorded.filter((layer) => layer.inKustomize);
    const removals = { removed: annotations.removed, recorded: recordedLists(inKustomize, list) };
    repair = andThen(repair, (ports) => restore({ ...list, ports }, originals, removals));
  }
  return repair;
}

function recordedLists(layers: RecordLayer[], { id }: PortList): Entry[][] {
  const lists = layers.map((layer) => layer.lists.get(id) ?? []);
  return lists.filter((entries) => entries.length > 0).reverse();
}

/** Whether the input has ports, and no source has originals for any of its lists. */
export function lacksOriginals({ portResources, declared }: Inventory): boolean {
  const hasPorts = portResources.some(({ lists }) => lists.some(({ ports }) => ports.length > 0));
  return hasPorts && !hasOriginals(portResources, declared);
}

export function hasOriginals(portResources: PortResource[], declared: Declarations): boolean {
  return portResources.some((portResource) =>
    portResource.lists.some((list) => originalsOf(portResource, list, declared).length > 0),
  );
}

/** The Restorer to use when portmend cannot see the patches. */
export const fromOriginals: Restorer = (portResource, list, declared) =>
  restoreFrom(originalsOf(portResource, list, declared), portResource, list);
