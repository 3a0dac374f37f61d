/** An input's resources, lists and originals, gathered once for every command. */
import { isLocalConfig } from "../base/metadata.ts";
import { type Annotations, isIgnored, readAnnotations } from "../krm/annotations.ts";
import type { Settings } from "../krm/settings.ts";
import type { Resource } from "../manifests/resources.ts";
import { holdsPorts } from "../ports/kinds.ts";
import { type PortList, portLists } from "../ports/lists.ts";
import type { Repair } from "../ports/port.ts";
import { type Declarations, indexDeclared } from "./declared.ts";

/** A resource whose ports portmend works on. */
export interface Holder {
  resource: Resource;
  lists: PortList[];
  annotations: Annotations;
}

export interface Inventory {
  /** All that were parsed, with ports or without. */
  resources: Resource[];
  holders: Holder[];
  settings: Settings;
  declared: Declarations;
}

/** The list that is meant, from someone who has seen the patches. */
export type Restorer = (holder: Holder, list: PortList) => Repair;

export function takeInventory(resources: Resource[], settings: Settings): Inventory {
  const { podKinds, originals } = settings;
  const holders = resources
    .filter((resource) => holdsPorts(resource.data, podKinds) && !isLocalConfig(resource.data) && !isIgnored(resource))
    .map((resource) => {
      const lists = portLists(resource.data, podKinds);
      return { resource, lists, annotations: readAnnotations(resource, lists) };
    });
  return { resources, holders, settings, declared: indexDeclared(originals) };
}
