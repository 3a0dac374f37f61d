/** Finds each list's originals in the first source that has them, and restores the list from those. */
import { groupBy, type JsonMap } from "../base/data.ts";
import { isLocalConfig, namespaceOf, resourceName, statedNamespace } from "../base/metadata.ts";
import { type Finding, finding } from "../findings/finding.ts";
import { PORTS } from "../krm/annotations.ts";
import { formerly } from "../krm/hosts.ts";
import type { Declared } from "../krm/settings.ts";
import { placeOf, type Resource } from "../manifests/resources.ts";
import { describe, type Entry, entriesOf, type Port } from "../ports/entry.ts";
import { groupOf, type PodKind, type PortList, portLists } from "../ports/locate.ts";
import { restore } from "../ports/restore.ts";
import { inTurn, type Mended } from "../ports/settle.ts";
import type { Subject } from "./inventory.ts";

/** The lists of manifests from before the patches. */
export function declaredBy(manifests: Resource[], podKinds: PodKind[]): Declared[] {
  return manifests
    .filter(({ data }) => !isLocalConfig(data))
    .flatMap((resource) =>
      portLists(resource.data, podKinds).map(({ container, ports }) => ({
        group: groupOf(resource.data),
        kind: String(resource.data.kind),
        name: resourceName(resource.data),
        namespace: statedNamespace(resource.data),
        container,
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

/** The list's originals, newest first: only records come in several layers. */
export function originalsOf(
  { resource, annotations }: Subject,
  { container }: PortList,
  declared: Declarations,
): Entry[][] {
  const given =
    declared(resource.data).find((one) => one.container === container)?.entries ?? annotations.written.get(container);
  return given
    ? [given]
    : annotations.layers
        .map((layer) => layer.lists.get(container) ?? [])
        .filter((list) => list.length > 0)
        .reverse();
}

/** `watched` are entries known not to have been lost to a merge, as `build` knows. */
export function restoreList(subject: Subject, list: PortList, declared: Declarations, watched?: Entry[]): Mended {
  const sources = originalsOf(subject, list, declared);
  if (sources.length === 0) return { ports: list.ports, notes: [] };
  const { marks, layers } = subject.annotations;
  const recorded = layers
    .filter((layer) => layer.inKustomize)
    .map((layer) => layer.lists.get(list.container) ?? [])
    .reverse();
  const known = new Set(watched?.map(describe));
  const present = new Set(entriesOf(list.ports).map(describe));
  const isOpen = (entry: Entry): boolean => present.has(describe(entry)) || !known.has(describe(entry));
  return inTurn(
    list.ports,
    sources.map((originals) => (ports: Port[]) => restore(ports, originals.filter(isOpen), { list, marks, recorded })),
  );
}

/** Originals that serve no list: most likely a name is misspelt. */
export function unmatchedOriginals(
  resources: Resource[],
  subjects: Subject[],
  originals: Declared[],
  podKinds: PodKind[],
): Finding[] {
  const declared = indexDeclared(originals);
  const used = new Set(
    (originals.length > 0 ? resources : []).flatMap(({ data }) => {
      const containers = portLists(data, podKinds).map((list) => list.container);
      // A manifest's container may have been removed since; in config it was named by hand.
      return declared(data).filter(({ group, container }) => group !== undefined || containers.includes(container));
    }),
  );
  const unused = originals.filter((one) => !used.has(one) && one.entries.length > 0);
  const titleOf = ({ group, kind, name, namespace, container }: Declared): string =>
    `${kind} ${namespace ? `${namespace}/` : ""}${name}${group === undefined && container ? `, container ${container},` : ""}`;
  const remedy = "Check the kind, name, namespace and container";
  return [
    ...Array.from(groupBy(unused, titleOf), ([title, [first]]) => ({
      ...finding({ rule: "unmatched-originals", message: `the originals of ${title} match no resource`, remedy }),
      place: first.place(),
    })),
    ...subjects
      .filter(({ annotations }) => annotations.written.size > 0)
      .flatMap(({ resource, lists, annotations }) =>
        [...annotations.written.keys()]
          .filter((container) => !lists.some((list) => list.container === container))
          .map((container) =>
            finding(
              { rule: "unmatched-originals", message: `${PORTS} names no container here: ${container}` },
              resource,
            ),
          ),
      ),
  ];
}
