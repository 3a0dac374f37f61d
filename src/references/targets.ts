/** The pods and Services of an input, as things that a port name can refer to. */
import { get, groupBy, type Json, type JsonMap, mapAt, type Path } from "../data.ts";
import { namespaceOf, resourceName } from "../metadata.ts";
import { type Entry, entriesOf } from "../ports/entry.ts";
import { isKind, isService, type PodKind, type PortList, podKindOf, portLists } from "../ports/locate.ts";
import { indexByLabel, type Labelled, type Lookup, meets, requirementsOf } from "./selectors.ts";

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
  /** Undefined when the selector asks for labels of a namespace that is not in the input. */
  selectsNamespace(selector: Json, namespace: string): boolean | undefined;
}

const NAME_LABEL = "kubernetes.io/metadata.name";

export function indexTargets(resources: JsonMap[], podKinds: PodKind[]): Targets {
  const services = resources.filter(isService).map((data) => target(data, portLists(data, podKinds), [], false));
  const named = groupBy(services, ({ data, namespace }) => `${namespace}/${resourceName(data)}`);
  const namespaces = groupBy(
    resources.filter((data) => isKind(data, "", "Namespace")),
    resourceName,
  );
  return {
    pods: indexByLabel(resources.flatMap((data) => podsOf(data, podKinds))),
    services: indexByLabel(services),
    serviceNamed: (name, namespace) => named.get(`${namespace}/${name}`) ?? [],
    selectsNamespace(selector, namespace) {
      const declared = namespaces.get(namespace)?.[0];
      const labels = { ...mapAt(declared, "metadata", "labels"), [NAME_LABEL]: namespace };
      const all = requirementsOf(selector);
      const decidable = all.filter(({ key }) => declared || key === NAME_LABEL);
      return decidable.every((one) => meets(labels, one)) && (decidable.length === all.length || undefined);
    },
  };
}

function podsOf(data: JsonMap, podKinds: PodKind[]): Target[] {
  const kind = podKindOf(data, podKinds);
  if (!kind) return [];
  // An init container serves no traffic, unless it is a sidecar.
  const serves = ({ path }: PortList): boolean =>
    path.at(-3) === "containers" || get(data, ...path.slice(0, -1), "restartPolicy") === "Always";
  const pods = target(
    data,
    portLists(data, podKinds).filter(serves),
    kind.path.split(".").slice(0, -1),
    kind.partial ?? false,
  );
  return [
    kind.path === "spec" && !kind.builtIn ? { ...pods, labels: mapAt(data, "spec", "podMetadata", "labels") } : pods,
  ];
}

export function target(data: JsonMap, lists: PortList[], template: Path, partial: boolean): Target {
  return { data, lists, partial, namespace: namespaceOf(data), labels: mapAt(data, ...template, "metadata", "labels") };
}

export function entriesIn({ lists }: Target): Entry[] {
  return lists.flatMap((list) => entriesOf(list.ports));
}
