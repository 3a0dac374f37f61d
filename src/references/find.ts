/** Finds a resource's references, by its rows in the table of kinds, and the pods or Services that each is about. */

import { get, groupBy, type Json, type JsonMap, listAt, mapAt, type Path, textAt } from "../base/data.ts";
import { onDemand } from "../base/memo.ts";
import { pathsTo, stepsOf } from "../base/pattern.ts";
import { kindOf, type ReferringField, type Via } from "../kubernetes/kinds.ts";
import { isPlaceholder, statedNamespace } from "../kubernetes/resource.ts";
import { ALL_NAMESPACES, union } from "../kubernetes/selectors.ts";
import { protocolOf, show, statesProtocol } from "../ports/entry.ts";
import { type PortList, parentPath, portLists } from "../ports/lists.ts";
import { asPattern, isNumber, type Reference } from "./reference.ts";
import { type Backend, type Backends, backendOf, byName, exactly, type Scope } from "./targets.ts";

/** `at` is the path of the mapping that holds the field. */
type ScopeFinder = (data: JsonMap, index: Backends, at: Path) => Scope;

const SCOPES: Record<Via, ScopeFinder> = {
  "service name": serviceByName,
  "service host": serviceByHost,
  "service selector": podsBehind,
  podSelector: selectedBy("podSelector"),
  endpointSelector: selectedBy("endpointSelector"),
  selector: selectedBy("selector"),
  "egress peers": egressPeers,
  targetRef: targetWorkload,
  "monitored services": (data, index) => monitored(data, index, "services"),
  "monitored pods": (data, index) => monitored(data, index, "pods"),
  "pods of monitored services": podsOfMonitoredServices,
};

export function referencesOf(data: JsonMap, index: Backends): Reference[] {
  const inFields = (kindOf(data)?.references ?? []).flatMap((row) =>
    pathsTo(data, row.at).flatMap((at) => referenceAt(data, at, row, index)),
  );
  return [...inFields, ...inProbes(data, index)].filter(
    ({ name, protocol }) => name && !isPlaceholder(name) && !isPlaceholder(protocol),
  );
}

/** "" where the value is left out, or is neither a name nor a number. */
function nameFrom(value: Json | undefined): string {
  return value && (typeof value === "string" || typeof value === "number") ? String(value) : "";
}

function referenceAt(data: JsonMap, at: Path, row: ReferringField, index: Backends): Reference[] {
  const { field = "port", via, fallback, role, isName } = row;
  const holder = mapAt(data, ...at);
  const name = nameFrom(get(holder, ...stepsOf(field)) || (typeof fallback === "string" ? holder[fallback] : fallback));
  if (!name || isPlaceholder(holder.endPort)) return [];
  return [
    {
      path: [...at, ...stepsOf(field)],
      name,
      scope: SCOPES[via](data, index, at),
      ...protocolIn(holder, row),
      endPort: Number(holder.endPort) > Number(name) ? Number(holder.endPort) : undefined,
      role,
      isName,
      // A monitor's port is a regular expression.
      pattern: role === "monitor" && /[^\w-]/.test(name) ? asPattern(name) : undefined,
      firstOnly: via === "service selector",
    },
  ];
}

function protocolIn(holder: JsonMap, { protocol }: ReferringField): Pick<Reference, "protocol" | "speaks"> {
  if (protocol === undefined || protocol === "UDP") return { speaks: protocol ?? "TCP" };
  const isAny = protocol === "stated or any" && (!statesProtocol(holder) || holder.protocol === "ANY");
  return isAny ? {} : { protocol: protocolOf(holder) };
}

const HANDLERS = ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"];

/** The `httpGet`, `tcpSocket` and `grpc` of a container's probes and lifecycle hooks. */
export function actionPaths(data: JsonMap, list: PortList): Path[] {
  const handlers = HANDLERS.flatMap((handler) => pathsTo(data, handler, parentPath(list)));
  return handlers.flatMap((handler) =>
    ["httpGet", "tcpSocket", "grpc"].flatMap((action) => pathsTo(data, action, handler)),
  );
}

/** The kubelet looks a name up in that container alone. A number reaches whichever container of the pod listens. */
function inProbes(data: JsonMap, { podKinds }: Backends): Reference[] {
  const byPod = groupBy(portLists(data, podKinds), ({ podSpec }) => podSpec?.name);
  return [...byPod.values()].flatMap((pod) =>
    pod.flatMap((list) =>
      actionPaths(data, list).flatMap((action): Reference[] => {
        const { port, host } = mapAt(data, ...action);
        const name = nameFrom(port);
        const isElsewhere = host && !["localhost", "127.0.0.1", "::1"].includes(show(host));
        if (isNumber(name) ? isElsewhere : action.at(-1) === "grpc") return [];
        const scope = exactly([backendOf(data, isNumber(name) ? pod : [list])]);
        return [{ path: [...action, "port"], name, scope, speaks: isElsewhere ? undefined : "TCP" }];
      }),
    ),
  );
}

/** A route may name a backend of another kind, or in another namespace. */
function serviceByName(data: JsonMap, index: Backends, at: Path): Scope {
  const { group, kind, name, namespace } = mapAt(data, ...at);
  const isServiceKind = (!group || group === "core") && (!kind || kind === "Service");
  return isServiceKind && name
    ? index.serviceNamed(data, show(name), namespace ? show(namespace) : undefined)
    : exactly([]);
}

/** Istio looks for a name with no dots in the rule's own namespace, and takes any other for a full one. */
function serviceByHost(data: JsonMap, index: Backends, at: Path): Scope {
  const host = textAt(data, ...at, "host") ?? "";
  const [, name, namespace = statedNamespace(data)] = /^([^.]+)(?:\.([^.]+)\.svc\.cluster\.local)?$/.exec(host) ?? [];
  return name ? index.services(byName("Service", name), namespace) : exactly([]);
}

export function podsBehind(service: JsonMap, index: Backends): Scope {
  const matchLabels = mapAt(service, "spec", "selector");
  const selects = Object.keys(matchLabels).length > 0 && get(service, "spec", "type") !== "ExternalName";
  return selects ? index.pods({ matchLabels }, statedNamespace(service)) : exactly([]);
}

/** With no such selector, it may be about something else, as a Cilium policy for nodes is. */
function selectedBy(field: string): ScopeFinder {
  return (data, index) => {
    const selector = get(data, "spec", field);
    const namespace = /Cluster/.test(String(data.kind)) ? ALL_NAMESPACES : statedNamespace(data);
    return selector ? index.pods(selector, namespace) : index.anyPod;
  };
}

function egressPeers(data: JsonMap, index: Backends, at: Path): Scope {
  const peers = listAt(data, ...at.slice(0, -2), "to");
  const namespace = statedNamespace(data);
  if (peers.length === 0) return index.anyPod;

  function podsOfPeer(peer: Json): Scope {
    if (get(peer, "ipBlock")) return index.anyPod;
    const namespaces = get(peer, "namespaceSelector");
    const selector = get(peer, "podSelector");
    return namespaces ? index.podsAcross(namespaces, selector) : index.pods(selector, namespace);
  }

  return index.remembered(["peers", peers, namespace ?? null], () => union(peers.map(podsOfPeer)));
}

function targetWorkload(data: JsonMap, index: Backends): Scope {
  const { kind, name } = mapAt(data, "spec", "targetRef");
  return index.pods(byName(kind, name), statedNamespace(data));
}

/** What decides a monitor's selection. */
function selectionOf(monitor: JsonMap): { selector: Json; namespaces: (string | null)[] } {
  const { selector = null, namespaceSelector } = mapAt(monitor, "spec");
  if (get(namespaceSelector, "any") === true) return { selector, namespaces: [ALL_NAMESPACES] };
  const listed = listAt(namespaceSelector, "matchNames").map(String);
  return { selector, namespaces: listed.length > 0 ? listed : [statedNamespace(monitor) ?? null] };
}

function monitored(monitor: JsonMap, index: Backends, what: "pods" | "services"): Scope {
  const { selector, namespaces } = selectionOf(monitor);
  return index.remembered([what, selector, namespaces], () =>
    union(namespaces.map((namespace) => index[what](selector, namespace ?? undefined))),
  );
}

/** Where none of the Services is in the input, they may select any pod. */
function podsOfMonitoredServices(monitor: JsonMap, index: Backends): Scope {
  return index.remembered(["pods of services", selectionOf(monitor)], () => {
    const services = monitored(monitor, index, "services");
    const behind = (some: Backend[]): Scope => union([...new Set(some.map(({ data }) => podsBehind(data, index)))]);
    const { sure, openEnded } = behind(services.sure);
    const unsure = onDemand(() => {
      const all = [...services.sure, ...services.unsure()];
      const doubtful = behind(services.unsure());
      return all.length > 0 ? [...doubtful.sure, ...behind(all).unsure()] : index.anyPod.unsure();
    });
    return { sure, unsure, openEnded: openEnded || services.openEnded || services.sure.length === 0 };
  });
}
