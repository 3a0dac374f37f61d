/** Gathers an input's resources, port lists and originals. Every command starts from this inventory. */

import { InputError } from "../../base/errors.ts";
import { holdsPorts } from "../../kubernetes/kinds.ts";
import { annotation, isLocalConfig } from "../../kubernetes/resource.ts";
import { placeOf, type Resource } from "../../yaml/read/resources.ts";
import { type PortList, portLists } from "../ports/lists.ts";
import type { Repair } from "../ports/port.ts";
import { type Annotations, isIgnored, PORTS, RECORDED, readAnnotations } from "./annotations.ts";
import { type Declarations, followRenames, indexDeclared, type RenamedResource, withRenamed } from "./declared.ts";
import type { Settings } from "./settings.ts";

/** A resource whose ports portmend works on. */
export interface PortResource {
  resource: Resource;
  lists: PortList[];
  annotations: Annotations;
}

export interface Inventory {
  /** Every parsed resource, whether or not it has ports. */
  resources: Resource[];
  portResources: PortResource[];
  settings: Settings;
  declared: Declarations;
  /** The resources that match their originals only by a name with an added prefix or suffix. */
  renamed: RenamedResource[];
}

/** Works out the intended entries of a port list, from the list's originals or from its patches. */
export type Restorer = (portResource: PortResource, list: PortList, declared: Declarations) => Repair;

/** Each port entry takes a few kilobytes of memory, with its findings and edits. docs/limits.md states this limit. */
const MOST_PORTS = 100_000;

export function takeInventory(resources: Resource[], settings: Settings): Inventory {
  const { podKinds, originals } = settings;
  let ports = 0;
  const portResources = resources
    .filter((resource) => holdsPorts(resource.data, podKinds) && !isLocalConfig(resource.data) && !isIgnored(resource))
    .map((resource) => {
      const lists = portLists(resource.data, podKinds);
      for (const list of lists) ports += list.ports.length;
      if (ports > MOST_PORTS) {
        const problem = `the input has more than ${MOST_PORTS} port entries; split the input over several runs`;
        throw new InputError(problem, placeOf(resource));
      }
      return { resource, lists, annotations: readAnnotations(resource, lists) };
    });
  const byName = indexDeclared(originals);
  const hasAnnotated = ({ data }: Resource): boolean => [PORTS, RECORDED].some((name) => annotation(data, name));
  const renamed = settings.followsRenames ? followRenames(originals, resources, byName, hasAnnotated) : [];
  return { resources, portResources, settings, declared: withRenamed(byName, renamed), renamed };
}
