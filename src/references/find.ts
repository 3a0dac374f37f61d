/** Every place where a port is referred to by name, and what the name is looked up in. */
import { get, isMap, type Json, type JsonMap, listAt, mapAt, type Path, textAt } from "../base/data.ts";
import { isKind, namespaceOf } from "../base/metadata.ts";
import { isPlaceholder, protocolOf } from "../ports/entry.ts";
import type { PodKind } from "../ports/kinds.ts";
import { isService } from "../ports/kinds.ts";
import type { PortList } from "../ports/lists.ts";
import { portLists } from "../ports/lists.ts";
import { type Target, type Targets, target } from "./targets.ts";

export interface Reference {
  path: Path;
  name: string;
  /** Set where the name resolves only within a protocol. */
  protocol: string | undefined;
  targets: Target[];
  /** The name may also be looked up in pods that the input does not show. */
  openEnded: boolean;
}

/** The kinds, beside those that hold ports, that references come from or depend on. */
export const REFERRING_KINDS = ["NetworkPolicy", "Ingress", "PodMonitor", "ServiceMonitor", "Namespace"];

const PROBES = ["livenessProbe", "readinessProbe", "startupProbe"];

const ACTIONS = [...PROBES.map((probe) => [probe]), ["lifecycle", "postStart"], ["lifecycle", "preStop"]].flatMap(
  (handler) => [
    [...handler, "httpGet"],
    [...handler, "tcpSocket"],
  ],
);

export function referencesOf(data: JsonMap, index: Targets, podKinds: PodKind[]): Reference[] {
  if (isService(data)) return serviceReferences(data, index);
  if (isKind(data, "networking.k8s.io", "NetworkPolicy")) return policyReferences(data, index);
  if (isKind(data, "networking.k8s.io", "Ingress")) return ingressReferences(data, index);
  if (isKind(data, "monitoring.coreos.com", "PodMonitor")) return podMonitorReferences(data, index);
  if (isKind(data, "monitoring.coreos.com", "ServiceMonitor")) return serviceMonitorReferences(data, index);
  return probePaths(data, portLists(data, podKinds)).flatMap(({ path, container }) =>
    named(data, path, () => [container]),
  );
}

type Mention = Pick<Reference, "path" | "name" | "protocol">;

function mentionAt(data: JsonMap, path: Path, protocol?: string): Mention[] {
  const name = textAt(data, ...path);
  if (!name || isPlaceholder(name) || isPlaceholder(protocol) || /^\d+$/.test(name)) return [];
  return [{ path, name, protocol }];
}

function named(data: JsonMap, path: Path, targets: () => Target[], protocol?: string): Reference[] {
  return mentionAt(data, path, protocol).map((mention) => ({ ...mention, targets: targets(), openEnded: false }));
}

/** The paths of a list's items. */
function each(data: JsonMap, ...path: Path): Path[] {
  return listAt(data, ...path).map((_, i) => [...path, i]);
}

/** The `port` of each probe and lifecycle hook. The kubelet looks a name up in that container alone. */
export function probePaths(data: JsonMap, lists: PortList[]): { path: Path; container: Target }[] {
  return lists.flatMap((list) =>
    ACTIONS.map((action) => [...list.path.slice(0, -1), ...action, "port"])
      .filter((path) => isMap(get(data, ...path.slice(0, -1))))
      .map((path) => ({ path, container: target(data, [list], [], list.podSpec?.kind.partial ?? false) })),
  );
}

function podsBehind(service: JsonMap, index: Targets): Target[] {
  const matchLabels = mapAt(service, "spec", "selector");
  const selects = Object.keys(matchLabels).length > 0 && get(service, "spec", "type") !== "ExternalName";
  return selects ? index.pods({ matchLabels }, namespaceOf(service)) : [];
}

function serviceReferences(data: JsonMap, index: Targets): Reference[] {
  return each(data, "spec", "ports").flatMap((port) =>
    named(data, [...port, "targetPort"], () => podsBehind(data, index), protocolOf(mapAt(data, ...port))),
  );
}

/** An ingress rule names a port of the policy's own pods, and an egress rule one of its peers. */
function policyReferences(data: JsonMap, index: Targets): Reference[] {
  const namespace = namespaceOf(data);
  const ports = (rule: Path): Mention[] =>
    each(data, ...rule, "ports").flatMap((port) =>
      mentionAt(data, [...port, "port"], protocolOf(mapAt(data, ...port))),
    );
  const ingress = each(data, "spec", "ingress")
    .flatMap(ports)
    .map((mention) => ({
      ...mention,
      targets: index.pods(get(data, "spec", "podSelector"), namespace),
      openEnded: false,
    }));
  const egress = each(data, "spec", "egress").flatMap((rule) =>
    ports(rule).map((mention) => ({ ...mention, ...peersOf(listAt(data, ...rule, "to"), namespace, index) })),
  );
  return [...ingress, ...egress];
}

function peersOf(listed: Json[], namespace: string, index: Targets): Pick<Reference, "targets" | "openEnded"> {
  const peers = listed.length > 0 ? listed.filter((peer) => !get(peer, "ipBlock")) : [{ namespaceSelector: {} }];
  const found = peers.map((peer) => {
    const [namespaces, selector] = [get(peer, "namespaceSelector"), get(peer, "podSelector")];
    if (!namespaces) return { parts: [index.pods(selector, namespace)], scope: namespace, open: false };
    const { sure, unsure } = index.podsAcross(namespaces, selector);
    return { parts: [sure, unsure], scope: null, open: !selector || unsure.length > 0 };
  });
  return {
    targets: index.remembered([peers, found.map(({ scope }) => scope)], () =>
      found.flatMap(({ parts }) => parts).flat(),
    ),
    openEnded: found.some(({ open }) => open),
  };
}

function ingressReferences(data: JsonMap, index: Targets): Reference[] {
  const routes = each(data, "spec", "rules").flatMap((rule) => each(data, ...rule, "http", "paths"));
  return [["spec", "defaultBackend"], ...routes.map((route) => [...route, "backend"])].flatMap((backend) => {
    const service = textAt(data, ...backend, "service", "name") ?? "";
    return named(data, [...backend, "service", "port", "name"], () => index.serviceNamed(service, namespaceOf(data)));
  });
}

function monitored(data: JsonMap, index: Targets, what: "pods" | "services" | "pods behind services"): Target[] {
  const selector = get(data, "spec", "selector");
  const listed = listAt(data, "spec", "namespaceSelector", "matchNames").map(String);
  const own = listed.length > 0 ? listed : [namespaceOf(data)];
  const namespaces = get(data, "spec", "namespaceSelector", "any") === true ? null : own;
  return index.remembered([what, selector ?? null, namespaces], () => {
    const lookup = what === "pods" ? index.pods : index.services;
    const found = namespaces?.flatMap((namespace) => lookup(selector, namespace)) ?? lookup(selector, undefined);
    return what === "pods behind services" ? found.flatMap((service) => podsBehind(service.data, index)) : found;
  });
}

function podMonitorReferences(data: JsonMap, index: Targets): Reference[] {
  return each(data, "spec", "podMetricsEndpoints").flatMap((endpoint) =>
    ["port", "targetPort"].flatMap((field) => named(data, [...endpoint, field], () => monitored(data, index, "pods"))),
  );
}

function serviceMonitorReferences(data: JsonMap, index: Targets): Reference[] {
  return each(data, "spec", "endpoints").flatMap((endpoint) => [
    ...named(data, [...endpoint, "port"], () => monitored(data, index, "services")),
    ...named(data, [...endpoint, "targetPort"], () => monitored(data, index, "pods behind services")),
  ]);
}
