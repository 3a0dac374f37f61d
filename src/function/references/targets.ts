/** Indexes the pods and Services of an input, so that a reference can find its targets. */

import { get, groupBy, type Json, type JsonMap, mapAt } from "../../base/data.ts";
import { type Memo, memo, onDemand, perObject } from "../../base/memo.ts";
import { isService, type PodKind } from "../../kubernetes/kinds.ts";
import { annotationText, isKind, isPlaceholder, resourceName, statedNamespace } from "../../kubernetes/resource.ts";
import {
  ALL_NAMESPACES,
  indexByLabel,
  isUnplaced,
  type Labelled,
  type Lookup,
  mayMeet,
  meets,
  requirementsOf,
  type Selected,
  UNPLACED,
  union,
} from "../../kubernetes/selectors.ts";
import { type Entry, nameOf, numberOf, show } from "../ports/entry.ts";
import { isInit, type PodSpec, type PortList, parentPath, podSpecsOf, portLists } from "../ports/lists.ts";
import { entriesOf } from "../ports/port.ts";

/**
 * A target of references: a Service, a pod or one container, with the port lists in which a reference looks for its
 * port.
 */
export interface Backend {
  data: JsonMap;
  lists: PortList[];
  /** Whether the target may have ports that it does not declare. */
  partial: boolean;
}

/** The targets in which a reference looks for its port. */
export type Scope = Selected<Backend>;

export interface Backends {
  podKinds: PodKind[];
  pods: Lookup<Backend>;
  services: Lookup<Backend>;
  /** Finds a Service by name. Without `namespace`, it looks in the referrer's namespace. */
  serviceNamed(referrer: JsonMap, name: string, namespace: string | undefined): Scope;
  /**
   * Finds the Service that a webhook calls. A webhook must state a namespace, even if the Service's manifest states
   * none.
   */
  serviceCalled(referrer: JsonMap, name: string, namespace: string): Scope;
  /**
   * All pods of the input. This serves a reference with no selector, which may be about any of these pods or about
   * none.
   */
  anyPod: Scope;
  podsAcross(namespaceSelector: Json, podSelector: Json | undefined): Scope;
  remembered: Memo<Scope>;
}

/**
 * Each target gets its kind and name as an extra label, so that a selector can find it by name. No real label can have
 * this key.
 */
const RESOURCE = "resource name";

export function byName(kind: Json | undefined, name: Json | undefined): Json {
  return { matchLabels: { [RESOURCE]: `${String(kind)}/${String(name)}` } };
}

export function exactly(targets: Backend[]): Scope {
  return { sure: targets, unsure: () => [], openEnded: false };
}

const NAMESPACE_NAME = "kubernetes.io/metadata.name";

/**
 * Indexes the pods and Services among the resources. `home` is the namespace of the resources that state none, where
 * that namespace is known.
 */
export function indexBackends(resources: JsonMap[], podKinds: PodKind[], home?: string): Backends {
  function lookupOf(items: (Backend & Labelled)[]): Lookup<Backend & Labelled> {
    const lookUp = indexByLabel(home ? items.map((item) => ({ ...item, namespace: item.namespace ?? home })) : items);
    return (selector, namespace) => lookUp(selector, namespace ?? home);
  }

  const services = lookupOf(
    resources.filter(isService).map((data) => {
      const service = labelled(backendOf(data, portLists(data, podKinds)), mapAt(data, "metadata"));
      return { ...service, labels: { ...service.labels, ...formerNameLabels(data) } };
    }),
  );
  const isMidBuild = resources.some((data) => notesOf(data, "previousNames").length > 0);
  const allPods = resources.flatMap((data) => podsOf(data, podKinds));
  const pods = lookupOf(allPods);
  const remembered = memo<Scope>();
  const namespaces = groupBy(
    resources.filter((data) => isKind(data, "", "Namespace")),
    resourceName,
  );

  function podsAcross(namespaceSelector: Json, podSelector: Json | undefined): Scope {
    const requirements = requirementsOf(namespaceSelector);

    function fit({ namespace }: Labelled): "sure" | "unsure" | "none" {
      const name = namespace ?? "default";
      const declared = namespaces.get(name)?.[0];
      const labels = { ...mapAt(declared, "metadata", "labels"), [NAMESPACE_NAME]: name };
      const labelledNamespace = { name, namespace: undefined, labels };
      if (requirements.every((requirement) => meets(labelledNamespace, requirement))) return "sure";
      const mayFit =
        isUnplaced(namespace) ||
        (!declared && requirements.every((requirement) => mayMeet(labelledNamespace, requirement)));
      return mayFit ? "unsure" : "none";
    }

    const anywhere = pods(podSelector, ALL_NAMESPACES);
    // Most namespace selectors list namespaces by name, and then the pods in other namespaces can be skipped.
    const names = requirements.find(({ key, operator }) => key === NAMESPACE_NAME && operator === "In")?.values;
    const near = names && !names.some(isPlaceholder) ? [...names, UNPLACED] : [ALL_NAMESPACES];
    const byFit = groupBy(union(near.map((name) => pods(podSelector, name))).sure, fit);
    return {
      sure: byFit.get("sure") ?? [],
      unsure: onDemand(() => [...(byFit.get("unsure") ?? []), ...anywhere.unsure()]),
      openEnded: anywhere.openEnded || byFit.has("unsure"),
    };
  }

  /**
   * kustomize renames a Service before transformers run, but rewrites the references to the Service only afterwards. So
   * during a build, a reference may still use a former name.
   */
  function serviceNamed(referrer: JsonMap, name: string, namespace: string | undefined): Scope {
    const current = services(byName("Service", name), namespace ?? statedNamespace(referrer));
    if (!isMidBuild) return current;
    const formerly = (affixes: string): Scope =>
      services(
        { matchLabels: { [formerName(name, namespace, affixes)]: "" } },
        namespace ? ALL_NAMESPACES : statedNamespace(referrer),
      );
    // If a base is included several times, a reference means the Service that got the same prefixes and suffixes as the
    // referrer.
    return [formerly(affixesOf(referrer)), current, formerly("*")].find(({ sure }) => sure.length === 1) ?? current;
  }

  /**
   * A Service that states no namespace may be applied in any namespace, so it matches the webhook. A Service of the
   * same name that states the webhook's namespace takes precedence.
   */
  function serviceCalled(referrer: JsonMap, name: string, namespace: string): Scope {
    const named = serviceNamed(referrer, name, namespace);
    if (home) return named;
    const isPlaced = ({ data }: Backend): boolean => statedNamespace(data) !== undefined;
    const unplaced = services(byName("Service", name), undefined).sure.filter((service) => !isPlaced(service));
    const sure = [named.sure.filter(isPlaced), named.sure].find(({ length }) => length > 0) ?? unplaced;
    return { sure, unsure: onDemand(() => named.unsure().filter(isPlaced)), openEnded: false };
  }

  return {
    podKinds,
    pods,
    services,
    serviceNamed,
    serviceCalled: (referrer, name, namespace) =>
      remembered(["called", name, namespace, affixesOf(referrer)], () => serviceCalled(referrer, name, namespace)),
    anyPod: { sure: [], unsure: () => allPods, openEnded: true },
    podsAcross: (across, podSelector) =>
      remembered(["across", across, podSelector ?? null], () => podsAcross(across, podSelector)),
    remembered,
  };
}

/** Reads one of the annotations that kustomize appends to each time it renames a resource. */
function notesOf(data: JsonMap, what: string): string[] {
  return annotationText(data, `internal.config.kubernetes.io/${what}`)?.split(",") ?? [];
}

function affixesOf(data: JsonMap): string {
  return `${notesOf(data, "prefixes")} ${notesOf(data, "suffixes")}`;
}

/** A label key that indexes a Service by a former name. As with RESOURCE, no real label can have this key. */
function formerName(name: string, namespace: string | undefined, affixes: string): string {
  return `formerly ${namespace ?? ""}/${name} ${affixes}`;
}

function formerNameLabels(data: JsonMap): JsonMap {
  const namespaces = [undefined, statedNamespace(data), ...notesOf(data, "previousNamespaces")];
  const keys = notesOf(data, "previousNames").flatMap((name) =>
    namespaces.flatMap((namespace) => [affixesOf(data), "*"].map((affixes) => formerName(name, namespace, affixes))),
  );
  return Object.fromEntries(keys.map((key) => [key, ""]));
}

export function backendOf(data: JsonMap, lists: PortList[]): Backend {
  function isPartial({ path, podSpec }: PortList): boolean {
    const written = [get(data, ...path)].flat();
    const type = podSpec ? undefined : get(data, "spec", "type");
    // An ExternalName Service is only a DNS name, so a client can use any port.
    return podSpec?.kind.partial || type === "ExternalName" || [type, ...written].some(isPlaceholder);
  }
  return { data, lists, partial: lists.some(isPartial) };
}

function labelled(target: Backend, metadata: JsonMap): Backend & Labelled {
  const { data } = target;
  const name = resourceName(data);
  const labels = { ...mapAt(metadata, "labels"), [RESOURCE]: `${String(data.kind)}/${name}` };
  return { ...target, name, namespace: statedNamespace(data), labels };
}

export function podsOf(data: JsonMap, podKinds: PodKind[]): (Backend & Labelled)[] {
  // An init container serves no traffic, unless it is a sidecar.
  function serves(list: PortList): boolean {
    const restartPolicy = get(data, ...parentPath(list), "restartPolicy");
    return !isInit(list) || restartPolicy === "Always" || isPlaceholder(restartPolicy);
  }

  const byPod = groupBy(portLists(data, podKinds).filter(serves), ({ podSpec }) => podSpec?.name);
  return podSpecsOf(data, podKinds).map((podSpec) => {
    const target = backendOf(data, byPod.get(podSpec.name) ?? []);
    return labelled({ ...target, partial: podSpec.kind.partial || target.partial }, podMetadata(data, podSpec));
  });
}

/**
 * The metadata of a pod spec's pods. In an operator's resource, such as a Prometheus, `spec` is the pod spec and the
 * pods' labels are in `spec.podMetadata`.
 */
function podMetadata(data: JsonMap, { kind, path }: PodSpec): JsonMap {
  if (kind.path === "spec" && !kind.builtIn) return mapAt(data, "spec", "podMetadata");
  return mapAt(data, ...path.slice(0, -1), "metadata");
}

export const entriesIn = perObject(({ lists }: Backend): Entry[] => lists.flatMap((list) => entriesOf(list.ports)));

export interface ListedEntry {
  list: PortList;
  entry: Entry;
}

export function listedIn({ lists }: Backend): ListedEntry[] {
  return lists.flatMap((list) => list.ports.map(({ entry }) => ({ list, entry })));
}

const lookupsOf = perObject((target: Backend) => {
  const by = (read: (entry: Entry) => string | undefined): (() => Map<string | undefined, ListedEntry[]>) =>
    onDemand(() => groupBy(listedIn(target), ({ entry }) => read(entry)));
  return { name: by(nameOf), number: by(numberOf), targetPort: by(({ targetPort }) => show(targetPort)) };
});

/** A target's entries in which `field` has this value, in list order. The lookup takes constant time. */
export function listedWith(target: Backend, field: "name" | "number" | "targetPort", value: string): ListedEntry[] {
  return lookupsOf(target)[field]().get(value) ?? [];
}
