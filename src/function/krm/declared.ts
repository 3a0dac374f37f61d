/**
 * Matches originals to the input's resources and port lists. Originals are port lists as they were before the patches,
 * here from the config or from `--originals`.
 */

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

/** Takes the originals from manifests that show the resources before the patches. */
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

/** One resource's originals, and the resource that has the same name with an added prefix or suffix. */
export interface RenamedResource {
  originals: [Declared, ...Declared[]];
  resource: Resource;
}

/**
 * For originals that match no resource by name, finds the resource whose name has gained a prefix or suffix. Exactly
 * one resource must fit, among the resources that have no other originals. Longer names are matched first, so that
 * `prod-dns-metrics` is not mistaken for a renamed `dns`.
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
    originals.filter((original) => !matched.has(original)),
    ({ kind, namespace, name }) => `${kind} ${namespace} ${name}`,
  );
  const free = new Set(
    resources.filter(
      (resource) =>
        !isLocalConfig(resource.data) && declared(resource.data).length === 0 && !hasAnnotatedOriginals(resource),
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

/**
 * The entries of the first originals that belong to `list`. `lists` are all the lists of the same resource. Originals
 * whose container name fits several lists belong to none.
 */
export function entriesFor(
  list: PortList,
  lists: PortList[],
  originals: Pick<Declared, "container" | "entries">[],
): Entry[] | undefined {
  return originals.find(({ container }) => listNamed(lists, container) === list)?.entries;
}
