/** Originals that are given beside the input, in config or with `--originals`, and which list each is meant for. */

import { groupBy, type JsonMap } from "../base/data.ts";
import type { PodKind } from "../kubernetes/kinds.ts";
import { groupOf, isLocalConfig, namespaceOf, resourceName, statedNamespace } from "../kubernetes/resource.ts";
import type { Entry } from "../ports/entry.ts";
import { listNamed, type PortList, portLists } from "../ports/lists.ts";
import { entriesOf } from "../ports/port.ts";
import { placeOf, type Resource } from "../yaml/read/resources.ts";
import { formerly } from "./hosts.ts";
import type { Declared } from "./settings.ts";

/** The lists of manifests from before the patches. */
export function declaredBy(manifests: Resource[], podKinds: PodKind[]): Declared[] {
  return manifests
    .filter(({ data }) => !isLocalConfig(data))
    .flatMap((resource) =>
      portLists(resource.data, podKinds).map(({ id, ports }) => ({
        group: groupOf(resource.data),
        kind: String(resource.data.kind),
        name: resourceName(resource.data),
        namespace: statedNamespace(resource.data),
        container: id,
        entries: entriesOf(ports),
        place: () => placeOf(resource),
      })),
    );
}

/** The declared originals that are meant for a resource, the closest match first. */
export type Declarations = (data: JsonMap) => Declared[];

export function indexDeclared(originals: Declared[]): Declarations {
  if (originals.length === 0) return () => [];
  const index = groupBy(originals, ({ kind, name, namespace }) => `${kind} ${namespace ?? "*"} ${name}`);
  return (data) => {
    const names = new Set([resourceName(data), ...formerly(data, "Names").reverse()]);
    const namespaces = [...new Set([namespaceOf(data), ...formerly(data, "Namespaces").reverse(), "*"])];
    return [...names]
      .flatMap((name) =>
        namespaces.flatMap((namespace) => index.get(`${String(data.kind)} ${namespace} ${name}`) ?? []),
      )
      .filter(({ group }) => group === undefined || group === groupOf(data))
      .sort((a, b) => Number(a.group !== undefined) - Number(b.group !== undefined));
  };
}

/** The first of the originals that is meant for this one of `lists`. A name that fits several serves none. */
export function entriesFor(
  list: PortList,
  lists: PortList[],
  originals: Pick<Declared, "container" | "entries">[],
): Entry[] | undefined {
  return originals.find(({ container }) => listNamed(lists, container) === list)?.entries;
}
