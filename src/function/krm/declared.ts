/** Originals that are given beside the input, in config or with `--originals`, and which list each belongs to. */

import { groupBy, type JsonMap, repeats } from "../../base/data.ts";
import type { PodKind } from "../../kubernetes/kinds.ts";
import {
  groupOf,
  isLocalConfig,
  namespaceOf,
  resourceId,
  resourceName,
  statedNamespace,
} from "../../kubernetes/resource.ts";
import { placeOf, type Resource } from "../../yaml/read/resources.ts";
import type { Entry } from "../ports/entry.ts";
import { listNamed, type PortList, portLists } from "../ports/lists.ts";
import { entriesOf } from "../ports/port.ts";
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

/** The declared originals that belong to a resource, the closest match first. */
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

/** The originals of one resource, and the resource that has their name with a prefix or suffix. */
export interface RenamedResource {
  originals: [Declared, ...Declared[]];
  resource: Resource;
}

/**
 * Finds the resource for originals that match none by name. It must be the only one that fits, among those with no
 * originals of their own. Longer names go first, so that `prod-dns-metrics` is not taken for a renamed `dns`.
 */
export function followRenames(
  originals: Declared[],
  resources: Resource[],
  declared: Declarations,
  hasAnnotatedOriginals: (resource: Resource) => boolean,
): RenamedResource[] {
  if (originals.length === 0) return [];
  const matched = new Set(resources.flatMap(({ data }) => declared(data)));
  const unmatched = groupBy(
    originals.filter((one) => !matched.has(one)),
    ({ kind, namespace, name }) => `${kind} ${namespace} ${name}`,
  );
  const free = new Set(
    resources.filter(
      (one) => !isLocalConfig(one.data) && declared(one.data).length === 0 && !hasAnnotatedOriginals(one),
    ),
  );
  const byLength = [...groupBy(unmatched.values(), ([{ name }]) => name.length)].sort(([a], [b]) => b - a);
  return byLength.flatMap(([, groups]) => {
    const claims = groups.flatMap((group): RenamedResource[] => {
      const [resource, another] = [...free].filter(({ data }) => mayBeRenamed(group[0], data));
      return resource && !another ? [{ originals: group, resource }] : [];
    });
    for (const { resource } of claims) free.delete(resource);
    const contested = new Set(repeats(claims, ({ resource }) => resourceId(resource.data)).flat());
    return claims.filter((claim) => !contested.has(claim));
  });
}

function mayBeRenamed({ group, kind, name, namespace }: Declared, data: JsonMap): boolean {
  if (data.kind !== kind || name === "" || !resourceName(data).includes(name)) return false;
  const namespaces = [namespaceOf(data), ...formerly(data, "Namespaces")];
  return (group === undefined || group === groupOf(data)) && (!namespace || namespaces.includes(namespace));
}

export function withRenamed(declared: Declarations, renamed: RenamedResource[]): Declarations {
  if (renamed.length === 0) return declared;
  const byId = new Map(renamed.map(({ resource, originals }) => [resourceId(resource.data), originals]));
  return (data) => byId.get(resourceId(data)) ?? declared(data);
}

/** The first of the originals that belongs to this one of `lists`. A name that fits several serves none. */
export function entriesFor(
  list: PortList,
  lists: PortList[],
  originals: Pick<Declared, "container" | "entries">[],
): Entry[] | undefined {
  return originals.find(({ container }) => listNamed(lists, container) === list)?.entries;
}
