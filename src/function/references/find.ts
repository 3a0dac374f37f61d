/**
 * Finds a resource's references, using the table in kubernetes/kinds.ts, and the pods or Services that each reference
 * points at.
 */

import {
  formatPath,
  get,
  groupBy,
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  type Path,
  textAt,
} from "../../base/data.ts";
import { onDemand } from "../../base/memo.ts";
import { pathsTo, stepsOf } from "../../base/pattern.ts";
import { kindOf, type ReferringField, type Via } from "../../kubernetes/kinds.ts";
import { isPlaceholder, statedNamespace } from "../../kubernetes/resource.ts";
import { ALL_NAMESPACES, requirementsOf, union } from "../../kubernetes/selectors.ts";
import { protocolOf, show, statesProtocol } from "../ports/entry.ts";
import { type PortList, parentPath, portLists } from "../ports/lists.ts";
import { endpointsIn, podsBehind } from "./endpoints.ts";
import { asPattern, isNumber, type Reference } from "./reference.ts";
import { type Backend, type Backends, backendOf, byName, exactly, listedWith, type Scope } from "./targets.ts";

/**
 * Finds the pods or Services that a reference points at. `at` is the path of the mapping that holds the reference's
 * field, and `port` is the field's value.
 */
type ScopeFinder = (data: JsonMap, index: Backends, at: Path, port: string) => Scope;

const SCOPES: Record<Via, ScopeFinder> = {
  "service name": serviceByName,
  "service host": serviceByHost,
  "called service": calledService,
  "service endpoints": serviceEndpoints,
  "service selector": podsBehind,
  podSelector: selectedBy("podSelector"),
  endpointSelector: ciliumEndpoints,
  selector: selectedBy("selector"),
  "egress peers": egressPeers,
  targetRef: targetWorkload,
  "monitored services": (data, index) => monitored(data, index, "services"),
  "monitored pods": (data, index) => monitored(data, index, "pods"),
  "pods of monitored services": podsOfMonitoredServices,
};

/** One occurrence in a resource of a field that the table of kinds lists. `holder` is the mapping at the path `at`. */
interface FieldUse {
  row: ReferringField;
  at: Path;
  holder: JsonMap;
  path: Path;
}

function fieldsOf(data: JsonMap): FieldUse[] {
  return (kindOf(data)?.references ?? []).flatMap((row) =>
    pathsTo(data, row.at).map((at) => {
      const path = row.sharedField ? stepsOf(row.sharedField) : [...at, ...stepsOf(row.field ?? "port")];
      return { row, at, holder: mapAt(data, ...at), path };
    }),
  );
}

/** The paths of the fields that look like references, but that the resource's controller ignores. */
export function unusedFields(data: JsonMap): Path[] {
  return fieldsOf(data).flatMap(({ row, holder, path }) => (row.isUnused?.(holder, data) ? [path] : []));
}

export function referencesOf(data: JsonMap, index: Backends): Reference[] {
  const inFields = fieldsOf(data).flatMap((field) => referenceAt(data, field, index));
  return [...inFields, ...inProbes(data, index)].filter(
    ({ name, protocol }) => name && !isPlaceholder(name) && !isPlaceholder(protocol),
  );
}

/** The value as text, or "" if the value is absent or is neither a name nor a number. */
function nameFrom(value: Json | undefined): string {
  return value && (typeof value === "string" || typeof value === "number") ? String(value) : "";
}

function referenceAt(data: JsonMap, { row, at, holder, path }: FieldUse, index: Backends): Reference[] {
  const { via, fallback, role, isName } = row;
  const value = get(data, ...path) || (typeof fallback === "string" ? holder[fallback] : fallback);
  const name = nameFrom(value);
  if (!name || isPlaceholder(holder.endPort) || row.isUnused?.(holder, data)) return [];
  return [
    {
      path,
      key: row.sharedField && formatPath(at),
      name,
      scope: SCOPES[via](data, index, at, name),
      ...protocolIn(holder, row),
      endPort: Number(holder.endPort) > Number(name) ? Number(holder.endPort) : undefined,
      role,
      isName: isName === "if quoted" && typeof value !== "string" ? undefined : isName,
      isTarget: via === "service endpoints" && isNumber(name),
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

/** The paths of each `httpGet`, `tcpSocket` and `grpc` in a container's probes and lifecycle hooks. */
export function actionPaths(data: JsonMap, list: PortList): Path[] {
  const handlers = HANDLERS.flatMap((handler) => pathsTo(data, handler, parentPath(list)));
  return handlers.flatMap((handler) =>
    ["httpGet", "tcpSocket", "grpc"].flatMap((action) => pathsTo(data, action, handler)),
  );
}

/**
 * The references in probes and lifecycle hooks. The kubelet looks up a name only in the probe's own container, while a
 * number reaches whichever container of the pod listens on it.
 */
function inProbes(data: JsonMap, { podKinds }: Backends): Reference[] {
  const byPod = groupBy(portLists(data, podKinds), ({ podSpec }) => podSpec?.name);
  const pods = Array.from(byPod.values(), (lists) => backendOf(data, lists));
  return pods.flatMap((pod) =>
    pod.lists.flatMap((list) =>
      actionPaths(data, list).flatMap((action): Reference[] => {
        const { port, host } = mapAt(data, ...action);
        const name = nameFrom(port);
        const isElsewhere = host && !["localhost", "127.0.0.1", "::1"].includes(show(host));
        if (isNumber(name) ? isElsewhere : action.at(-1) === "grpc") return [];
        const scope = exactly([isNumber(name) ? pod : backendOf(data, [list])]);
        const speaks = isElsewhere ? undefined : "TCP";
        return [{ path: [...action, "port"], name, scope, speaks, probe: { list, pod } }];
      }),
    ),
  );
}

/** The Service that a backend names. A route's backend may be in another namespace, or may not be a Service at all. */
function serviceByName(data: JsonMap, index: Backends, at: Path): Scope {
  const { group, kind, name, namespace } = mapAt(data, ...at);
  const isServiceKind = (!group || group === "core") && (!kind || kind === "Service");
  return isServiceKind && name
    ? index.serviceNamed(data, show(name), namespace ? show(namespace) : undefined)
    : exactly([]);
}

function calledService(data: JsonMap, index: Backends, at: Path): Scope {
  const { name, namespace } = mapAt(data, ...at);
  return name && namespace ? index.serviceCalled(data, show(name), show(namespace)) : serviceByName(data, index, at);
}

/** OpenShift's router compares a Route's port, as text, with the name and with the number of each endpoint. */
function serviceEndpoints(data: JsonMap, index: Backends, at: Path, port: string): Scope {
  const services = serviceByName(data, index, at);
  if (!isNumber(port)) return services;
  const isAlsoName = services.sure.some((service) => listedWith(service, "name", port).length > 0);
  return isAlsoName ? exactly([]) : endpointsIn(index)(services);
}

/** Istio looks up a host with no dots in the rule's own namespace, and treats any other host as fully qualified. */
function serviceByHost(data: JsonMap, index: Backends, at: Path): Scope {
  const host = textAt(data, ...at, "host") ?? "";
  const [, name, namespace = statedNamespace(data)] = /^([^.]+)(?:\.([^.]+)\.svc\.cluster\.local)?$/.exec(host) ?? [];
  return name ? index.services(byName("Service", name), namespace) : exactly([]);
}

function namespaceReached(data: JsonMap): string | undefined {
  return /Cluster/.test(String(data.kind)) ? ALL_NAMESPACES : statedNamespace(data);
}

/**
 * Finds the pods that the selector at `spec.<field>` selects. A resource that lacks the selector may apply to any pod,
 * or to something other than pods.
 */
function selectedBy(field: string): ScopeFinder {
  return (data, index) => {
    const selector = get(data, "spec", field);
    return selector ? index.pods(selector, namespaceReached(data)) : index.anyPod;
  };
}

/** Cilium gives each pod this label. */
const POD_NAMESPACE = "io.kubernetes.pod.namespace";

/**
 * The pods that a Cilium rule selects. A label key may start with its source, such as `k8s:`. A rule with no
 * `endpointSelector` applies to nodes.
 */
function ciliumEndpoints(data: JsonMap, index: Backends, at: Path): Scope {
  const selector = get(data, ...at.slice(0, at.indexOf("toPorts") - 2), "endpointSelector");
  if (!selector) return index.anyPod;
  const requirements = requirementsOf(selector).map((requirement) => ({
    ...requirement,
    key: requirement.key.replace(/^(?:k8s|any):/, ""),
  }));
  const ofNamespace = requirements.find(({ key, operator }) => key === POD_NAMESPACE && operator === "In");
  const matchExpressions = requirements.filter((requirement) => requirement !== ofNamespace);
  const reached = namespaceReached(data);
  const namespaces = reached === ALL_NAMESPACES && ofNamespace ? ofNamespace.values : [reached ?? null];
  return index.remembered(["endpoints", matchExpressions, namespaces], () =>
    union(namespaces.map((namespace) => index.pods({ matchExpressions }, namespace ?? undefined))),
  );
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

/** The label selector and the namespaces of a ServiceMonitor or PodMonitor. */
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

/** The pods behind a ServiceMonitor's Services. If the input has none of the Services, any pod may be behind them. */
function podsOfMonitoredServices(monitor: JsonMap, index: Backends): Scope {
  return index.remembered(["pods of services", selectionOf(monitor)], () => {
    const services = monitored(monitor, index, "services");
    const behind = (selected: Backend[]): Scope =>
      union([...new Set(selected.map(({ data }) => podsBehind(data, index)))]);
    const { sure, openEnded } = behind(services.sure);
    const unsure = onDemand(() => {
      const possible = [...services.sure, ...services.unsure()];
      const doubtful = behind(services.unsure());
      return possible.length > 0 ? [...doubtful.sure, ...behind(possible).unsure()] : index.anyPod.unsure();
    });
    return { sure, unsure, openEnded: openEnded || services.openEnded || services.sure.length === 0 };
  });
}
