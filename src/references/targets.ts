/** The pods and Services of an input, as things that a port name can refer to. */
import { get, groupBy, type Json, type JsonMap, mapAt, type Path } from "../base/data.ts";
import { isKind, namespaceOf, resourceName } from "../base/metadata.ts";
import type { Entry } from "../ports/entry.ts";
import type { PodKind } from "../ports/kinds.ts";
import { isService } from "../ports/kinds.ts";
import { holderPath, isInit, type PortList, podSpecsOf, portLists } from "../ports/lists.ts";
import { entriesOf } from "../ports/port.ts";
import {
  indexByLabel,
  type Labelled,
  type Lookup,
  type Memory,
  memory,
  type Requirement,
  requirementsOf,
} from "./selectors.ts";

/** Some of a resource's port lists: those in which a name is looked up. */
export interface Target extends Labelled {
  data: JsonMap;
  lists: PortList[];
  /** More ports may exist than are declared. */
  partial: boolean;
}

export interface Targets {
  pods: Lookup<Target>;
  services: Lookup<Target>;
  serviceNamed(name: string, namespace: string): Target[];
  /** `unsure` are in namespaces that the input does not hold, and whose labels the selector asks for. */
  podsAcross(namespaceSelector: Json, podSelector: Json | undefined): { sure: Target[]; unsure: Target[] };
  remembered: Memory<Target>;
}

/** A pod is indexed by its namespace's labels too, under keys that no real label can have. */
const ofNamespace = (key: string): string => `namespace ${key}`;
const NAME_LABEL = ofNamespace("kubernetes.io/metadata.name");
const IN_INPUT = "namespace in input?";

export function indexTargets(resources: JsonMap[], podKinds: PodKind[]): Targets {
  const services = resources.filter(isService).map((data) => target(data, portLists(data, podKinds), [], false));
  const named = groupBy(services, ({ data, namespace }) => `${namespace}/${resourceName(data)}`);
  const namespaces = groupBy(
    resources.filter((data) => isKind(data, "", "Namespace")),
    resourceName,
  );
  const withNamespace = (own: Target): Target => {
    const declared = namespaces.get(own.namespace)?.[0];
    const labels: JsonMap = { ...own.labels, [IN_INPUT]: declared !== undefined };
    for (const [key, value] of Object.entries(mapAt(declared, "metadata", "labels"))) labels[ofNamespace(key)] = value;
    return { ...own, labels: { ...labels, [NAME_LABEL]: own.namespace } };
  };
  const pods = indexByLabel(resources.flatMap((data) => podsOf(data, podKinds)).map(withNamespace));
  return {
    pods,
    services: indexByLabel(services),
    serviceNamed: (name, namespace) => named.get(`${namespace}/${name}`) ?? [],
    podsAcross(namespaceSelector, podSelector) {
      const all = requirementsOf(namespaceSelector).map((one) => ({ ...one, key: ofNamespace(one.key) }));
      const byName = all.filter(({ key }) => key === NAME_LABEL);
      const find = (more: Requirement[], matchLabels: JsonMap): Target[] =>
        pods({ matchLabels, matchExpressions: [...requirementsOf(podSelector), ...more] }, undefined);
      if (byName.length === all.length) return { sure: find(all, {}), unsure: [] };
      return { sure: find(all, { [IN_INPUT]: true }), unsure: find(byName, { [IN_INPUT]: false }) };
    },
    remembered: memory(),
  };
}

function podsOf(data: JsonMap, podKinds: PodKind[]): Target[] {
  // An init container serves no traffic, unless it is a sidecar.
  const serves = (list: PortList): boolean =>
    !isInit(list) || get(data, ...holderPath(list), "restartPolicy") === "Always";
  const lists = portLists(data, podKinds).filter(serves);
  return podSpecsOf(data, podKinds).map(({ kind, path, name }) => {
    const own = lists.filter(({ podSpec }) => podSpec?.name === name);
    const pods = target(data, own, path.slice(0, -1), kind.partial ?? false);
    return kind.path === "spec" && !kind.builtIn
      ? { ...pods, labels: mapAt(data, "spec", "podMetadata", "labels") }
      : pods;
  });
}

export function target(data: JsonMap, lists: PortList[], template: Path, partial: boolean): Target {
  return { data, lists, partial, namespace: namespaceOf(data), labels: mapAt(data, ...template, "metadata", "labels") };
}

export function entriesIn({ lists }: Target): Entry[] {
  return lists.flatMap((list) => entriesOf(list.ports));
}
