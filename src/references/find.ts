/** The fields that are known to refer to a port, and what each looks the port up in. */

import { get, type Json, type JsonMap, listAt, mapAt, type Path, textAt } from "../base/data.ts";
import { onDemand } from "../base/memo.ts";
import { pathsTo } from "../base/pattern.ts";
import { INGRESS_BACKENDS, kindOf, type Referrer } from "../kubernetes/kinds.ts";
import { isPlaceholder, statedNamespace } from "../kubernetes/resource.ts";
import { ALL_NAMESPACES, type Lookup, union } from "../kubernetes/selectors.ts";
import { isUnset, protocolOf, show } from "../ports/entry.ts";
import { type PortList, parentPath, portLists } from "../ports/lists.ts";
import { asPattern, type Reference } from "./reference.ts";
import { type Backend, type Backends, byName, exactly, type Scope } from "./targets.ts";

type Finder = (data: JsonMap, index: Backends) => Reference[];

export const PROBES = ["livenessProbe", "readinessProbe", "startupProbe"];

const HANDLERS = [...PROBES, "lifecycle.postStart", "lifecycle.preStop"];

const FINDERS: Record<Referrer, Finder> = {
  service: inService,
  "network policy": inNetworkPolicy,
  ingress: inIngress,
  "pod monitor": inPodMonitor,
  "service monitor": inServiceMonitor,
  "pod monitoring": inPodMonitoring,
  "cilium policy": inCiliumPolicy,
  "linkerd server": inLinkerdServer,
  canary: inCanary,
};

export function referencesOf(data: JsonMap, index: Backends): Reference[] {
  const { refersAs } = kindOf(data) ?? {};
  const find = refersAs ? FINDERS[refersAs] : inProbes;
  return find(data, index).filter(({ name, protocol }) => name && !isPlaceholder(name) && !isPlaceholder(protocol));
}

/** The names at each path that fits the pattern. */
function namesAt(data: JsonMap, pattern: string, scope: () => Scope, above: Path = []): Reference[] {
  return pathsTo(data, pattern, above).flatMap((path) => {
    const name = textAt(data, ...path);
    return name === undefined ? [] : [{ path, name, scope: scope() }];
  });
}

/** The protocol stands beside the name. */
function overProtocol(data: JsonMap, reference: Reference): Reference {
  return { ...reference, protocol: protocolOf(mapAt(data, ...reference.path.slice(0, -1))) };
}

/** A monitor's port is a regular expression. */
function mayBePattern(reference: Reference): Reference {
  return /^[\w-]*$/.test(reference.name) ? reference : { ...reference, pattern: asPattern(reference.name) };
}

/** The `httpGet` and `tcpSocket` of a container's probes and lifecycle hooks. */
export function actionPaths(data: JsonMap, list: PortList): Path[] {
  const handlers = HANDLERS.flatMap((handler) => pathsTo(data, handler, parentPath(list)));
  return handlers.flatMap((handler) => ["httpGet", "tcpSocket"].flatMap((action) => pathsTo(data, action, handler)));
}

/** The kubelet looks a name up in that container alone. */
function inProbes(data: JsonMap, { podKinds }: Backends): Reference[] {
  return portLists(data, podKinds).flatMap((list) => {
    const container = (): Scope => exactly([{ data, lists: [list], partial: list.podSpec?.kind.partial ?? false }]);
    return actionPaths(data, list).flatMap((action) => namesAt(data, "port", container, action));
  });
}

export function podsBehind(service: JsonMap, index: Backends): Scope {
  const matchLabels = mapAt(service, "spec", "selector");
  const selects = Object.keys(matchLabels).length > 0 && get(service, "spec", "type") !== "ExternalName";
  return selects ? index.pods({ matchLabels }, statedNamespace(service)) : exactly([]);
}

/** One that goes by number counts too, since its protocol tells what the container listens on. */
function inService(data: JsonMap, index: Backends): Reference[] {
  const scope = podsBehind(data, index);
  return pathsTo(data, "spec.ports.*").map((path) => {
    const entry = mapAt(data, ...path);
    const name = show(entry.targetPort || entry.port || "");
    return { path: [...path, "targetPort"], name, scope, protocol: protocolOf(entry), firstOnly: true };
  });
}

function selectedBy(field: string, data: JsonMap, index: Backends): () => Scope {
  const namespace = /Cluster/.test(String(data.kind)) ? ALL_NAMESPACES : statedNamespace(data);
  return () => index.pods(get(data, "spec", field), namespace);
}

/** An ingress rule names a port of the policy's own pods, and an egress rule one of its peers. */
function inNetworkPolicy(data: JsonMap, index: Backends): Reference[] {
  const ingress = namesAt(data, "spec.ingress.*.ports.*.port", selectedBy("podSelector", data, index));
  const egress = pathsTo(data, "spec.egress.*").flatMap((rule) => {
    const peers = (): Scope => peersOf(listAt(data, ...rule, "to"), statedNamespace(data), index);
    return namesAt(data, "ports.*.port", peers, rule);
  });
  return [...ingress, ...egress].map((reference) => overProtocol(data, reference));
}

function peersOf(peers: Json[], namespace: string | undefined, index: Backends): Scope {
  const anyPod = index.pods({}, ALL_NAMESPACES);
  if (peers.length === 0) return anyPod;

  function podsOfPeer(peer: Json): Scope {
    if (get(peer, "ipBlock")) return anyPod;
    const namespaces = get(peer, "namespaceSelector");
    const selector = get(peer, "podSelector");
    return namespaces ? index.podsAcross(namespaces, selector) : index.pods(selector, namespace);
  }

  return index.remembered(["peers", peers, namespace ?? null], () => union(peers.map(podsOfPeer)));
}

/** Only its ingress rules: its peers are selected in too many ways. No protocol means any. */
function inCiliumPolicy(data: JsonMap, index: Backends): Reference[] {
  const pods = selectedBy("endpointSelector", data, index);
  return ["ingress", "ingressDeny"]
    .flatMap((rules) => namesAt(data, `spec.${rules}.*.toPorts.*.ports.*.port`, pods))
    .map((reference) => {
      const protocol = get(data, ...reference.path.slice(0, -1), "protocol");
      return isUnset(protocol) || protocol === "ANY" ? reference : overProtocol(data, reference);
    });
}

function inLinkerdServer(data: JsonMap, index: Backends): Reference[] {
  return namesAt(data, "spec.port", selectedBy("podSelector", data, index));
}

function inPodMonitoring(data: JsonMap, index: Backends): Reference[] {
  return namesAt(data, "spec.endpoints.*.port", selectedBy("selector", data, index)).map(mayBePattern);
}

function inCanary(data: JsonMap, index: Backends): Reference[] {
  const { kind, name } = mapAt(data, "spec", "targetRef");
  return namesAt(data, "spec.service.targetPort", () => index.pods(byName(kind, name), statedNamespace(data)));
}

function inIngress(data: JsonMap, index: Backends): Reference[] {
  return INGRESS_BACKENDS.flatMap((pattern) => pathsTo(data, pattern)).flatMap((backend) => {
    const selector = byName("Service", get(data, ...backend, "name"));
    return namesAt(data, "port.name", () => index.services(selector, statedNamespace(data)), backend);
  });
}

function monitored(monitor: JsonMap, lookup: Lookup<Backend>): Scope {
  const selector = get(monitor, "spec", "selector");
  if (get(monitor, "spec", "namespaceSelector", "any") === true) return lookup(selector, ALL_NAMESPACES);
  const listed = listAt(monitor, "spec", "namespaceSelector", "matchNames");
  if (listed.length <= 1) return lookup(selector, listed[0]?.toString() ?? statedNamespace(monitor));
  return union(listed.map((namespace) => lookup(selector, String(namespace))));
}

function inPodMonitor(data: JsonMap, index: Backends): Reference[] {
  const pods = onDemand(() => monitored(data, index.pods));
  return ["port", "targetPort"]
    .flatMap((field) => namesAt(data, `spec.podMetricsEndpoints.*.${field}`, pods))
    .map(mayBePattern);
}

function inServiceMonitor(data: JsonMap, index: Backends): Reference[] {
  const services = onDemand(() => monitored(data, index.services));
  const pods = onDemand(() => podsBehindAll(services(), index));
  const references = [
    ...namesAt(data, "spec.endpoints.*.port", services),
    ...namesAt(data, "spec.endpoints.*.targetPort", pods),
  ];
  return references.map(mayBePattern);
}

/** Where none of the Services is in the input, they may stand before any pod. */
function podsBehindAll(services: Scope, index: Backends): Scope {
  const all = [...services.sure, ...services.unsure()];
  if (all.length === 0) return index.pods({}, ALL_NAMESPACES);
  const pods = union(all.map(({ data }) => podsBehind(data, index)));
  return services.sure.length > 0 && !services.openEnded ? pods : { ...pods, openEnded: true };
}
