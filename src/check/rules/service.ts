/** Rules for a Service as a whole. */

import { distinctBy, get, groupBy, type JsonMap, listAt, mapAt, type Path, repeats } from "../../base/data.ts";
import { hasNodePorts, isHeadless, needsPorts } from "../../cluster/model/api-server.ts";
import type { PortResource } from "../../function/krm/inventory.ts";
import { known, unnamedAmongSeveral } from "../../function/ports/conflicts.ts";
import { describe, describeAll } from "../../function/ports/describe.ts";
import { numberOf, protocolOf, show } from "../../function/ports/entry.ts";
import { isServiceList, type PortList } from "../../function/ports/lists.ts";
import { entriesOf, type Port, pathOf } from "../../function/ports/port.ts";
import { checking, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { isPlaceholder, resourceName, statedNamespace, title } from "../../kubernetes/resource.ts";
import { isUnplaced } from "../../kubernetes/selectors.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { anyBoolean, anyNumber, fieldFault, portNumber } from "./syntax.ts";

export const NO_PORTS: Rule = {
  id: "no-ports",
  severity: { check: "error" },
  meaning: "A Service has no ports, and is neither headless nor ExternalName",
  remedy: "Add a port, or make the Service headless with `clusterIP: None`",
  explanation: "A Service with a cluster IP needs a port to forward. A patch may have deleted the last one.",
  example: checking(serviceWith([])),
};

export const MISSING_NAME: Rule = {
  id: "missing-name",
  severity: { check: "error" },
  meaning:
    "A Service, Endpoints or EndpointSlice with several ports, or an OpenTelemetryCollector, has a port with no name",
  remedy: "Name every entry",
  explanation: "Kubernetes matches a Service's ports to its endpoints by name, so each of several ports needs a name.",
  example: checking(serviceWith(["{name: web, port: 80}", "{port: 443}"])),
};

export const NODE_PORT: Rule = {
  id: "node-port",
  severity: { check: "error" },
  meaning:
    "A Service asks for a node port that its type does not allow, is headless as a NodePort or LoadBalancer, or " +
    "has a node port outside 1 to 65535. The cluster's own range is not checked",
  remedy: "Remove the nodePort, or set `type: NodePort`",
  explanation:
    "Only NodePort and LoadBalancer Services have node ports. An overlay that changes the type must remove the " +
    "node ports too.",
  example: checking(serviceWith(["{port: 80, nodePort: 30080}"])),
};

export const REPEATED_NODE_PORT: Rule = {
  id: "repeated-node-port",
  severity: { check: "error" },
  meaning:
    "One nodePort is used twice: by two entries of a Service, by an entry and `healthCheckNodePort`, or by two " +
    "Services that are deployed together",
  remedy: "Change one of the two nodePorts. Entries can share a nodePort only if they have the same `port`",
  explanation:
    "The cluster gives each node port to one Service, whatever the protocol. Within that Service, entries may share " +
    "the node port only if they have the same `port` and different protocols, such as 53/TCP and 53/UDP.",
  example: checking(
    serviceWith(["{name: a, port: 80, nodePort: 30080}", "{name: b, port: 81, nodePort: 30080}"], "type: NodePort"),
  ),
};

/** The paths of a ServiceRule's findings start at the Service's spec. */
type ServiceRule = (spec: JsonMap, ports: Port[]) => Finding[];

const nodePortOf = ({ entry }: Port): number => (typeof entry.nodePort === "number" ? entry.nodePort : 0);
const typeOf = (spec: JsonMap): string => show(spec.type || "ClusterIP");
const mayBe = (value: string, wanted: string): boolean => value === wanted || isPlaceholder(value);

const noPorts: ServiceRule = (spec) => {
  const mayGoWithout = !needsPorts(spec) || [spec.clusterIP, spec.type].some(isPlaceholder);
  const isEmpty = Array.isArray(spec.ports ?? []) && listAt(spec.ports).length === 0;
  if (mayGoWithout || !isEmpty) return [];
  return [{ rule: NO_PORTS, message: "the Service has no ports", path: ["ports"] }];
};

const missingName: ServiceRule = (_, ports) =>
  unnamedAmongSeveral(ports).map((port) => ({
    rule: MISSING_NAME,
    message: `${describe(port.entry)} has no name, in a Service with several ports`,
    path: ["ports", ...pathOf(port)],
  }));

/** Checks only for 1 to 65535. The cluster's range for node ports is narrower, but the manifests do not show it. */
function nodePortRange(number: number, message: string, path: Finding["path"]): Finding[] {
  const fault = portNumber(number);
  return fault
    ? [{ rule: NODE_PORT, message, remedy: `The node port must ${fault.must}, and in the cluster's range`, path }]
    : [];
}

const nodePort: ServiceRule = (spec, ports) =>
  ports.filter(nodePortOf).flatMap((port): Finding[] => {
    const path = ["ports", ...pathOf(port, "nodePort")];
    const message = `${describe(port.entry)} has nodePort ${nodePortOf(port)}`;
    if (typeOf(spec) === "ClusterIP") return [{ rule: NODE_PORT, message: `${message} in a ClusterIP Service`, path }];
    return hasNodePorts(spec) ? nodePortRange(nodePortOf(port), message, path) : [];
  });

const repeatedNodePort: ServiceRule = (spec, ports) => {
  const asking = ports.filter(nodePortOf);
  const byNumber = groupBy(asking, ({ entry }) => numberOf(entry));

  // Entries with the same `port` share the first nodePort that one of them asks for. The API server allocates every
  // other nodePort separately.
  function isAllocation(port: Port): boolean {
    const first = byNumber.get(numberOf(port.entry))?.[0] ?? port;
    return !isPlaceholder(port.entry.port) && (port === first || nodePortOf(port) !== nodePortOf(first));
  }

  function clashes(group: Port[]): boolean {
    const repeatsProtocol = repeats(group, ({ entry }) => known(protocolOf(entry))).length > 0;
    return repeatsProtocol || (hasNodePorts(spec) && group.filter(isAllocation).length > 1);
  }

  return repeats(asking, (port) => String(nodePortOf(port)))
    .filter(clashes)
    .map((group) => ({
      rule: REPEATED_NODE_PORT,
      message: `${describeAll(entriesOf(group))} each ask for nodePort ${nodePortOf(group[0])}`,
      path: ["ports", ...pathOf(group[1] ?? group[0], "nodePort")],
    }));
};

const headlessWithNodePorts: ServiceRule = (spec) => {
  if (!isHeadless(spec) || !hasNodePorts(spec)) return [];
  const message = `a ${typeOf(spec)} Service is headless, which the API server rejects`;
  return [{ rule: NODE_PORT, message, remedy: "Remove `clusterIP: None`, or set `type: ClusterIP`", path: ["type"] }];
};

const healthCheckNodePort: ServiceRule = (spec, ports) => {
  const number = spec.healthCheckNodePort;
  if (typeof number !== "number" || number === 0)
    return fieldFault("the Service", spec, "healthCheckNodePort", anyNumber);
  const path = ["healthCheckNodePort"];
  const message = `the Service has healthCheckNodePort ${number}`;
  if (!mayBe(typeOf(spec), "LoadBalancer") || !mayBe(show(spec.externalTrafficPolicy), "Local")) {
    const remedy = "Remove healthCheckNodePort, or set `type: LoadBalancer` and `externalTrafficPolicy: Local`";
    return [
      { rule: NODE_PORT, message: `${message}, but is not a LoadBalancer with the traffic policy Local`, remedy, path },
    ];
  }
  const taker = ports.find((port) => nodePortOf(port) === number);
  if (!taker) return nodePortRange(number, message, path);
  return [{ rule: REPEATED_NODE_PORT, message: `${message}, which ${describe(taker.entry)} asks for too`, path }];
};

const loadBalancerNodePorts: ServiceRule = (spec) => {
  const field = "allocateLoadBalancerNodePorts";
  if (typeof spec[field] !== "boolean") return fieldFault("the Service", spec, field, anyBoolean);
  if (mayBe(typeOf(spec), "LoadBalancer")) return [];
  const remedy = `Remove ${field}, or set \`type: LoadBalancer\``;
  return [{ rule: NODE_PORT, message: `a ${typeOf(spec)} Service has ${field}`, remedy, path: [field] }];
};

export const SERVICE_RULES: ServiceRule[] = [
  noPorts,
  missingName,
  nodePort,
  repeatedNodePort,
  headlessWithNodePorts,
  healthCheckNodePort,
  loadBalancerNodePorts,
];

/**
 * A node port belongs to one Service in the cluster, whatever the protocol. Only the Services of one file or build are
 * compared, since separate files may be alternatives that are never deployed together.
 */
export function sharedNodePorts(portResources: PortResource[]): Finding[] {
  const requests = portResources.flatMap(({ resource, lists }) =>
    lists.filter(isServiceList).flatMap((list) => nodePortsOf(resource, list)),
  );
  return [...groupBy(requests, ({ resource }) => resource.document.source).values()]
    .flatMap((together) => repeats(together, ({ number }) => String(number)))
    .flatMap(([first, ...later]) =>
      later
        .filter(({ resource }) => !mayBeSameService(first.resource.data, resource.data))
        .map(({ resource, path, number }) => ({
          rule: REPEATED_NODE_PORT,
          message:
            `the Service asks for nodePort ${number}, as ${title(first.resource.data)} does, ` +
            "so the API server rejects one of them",
          remedy: "Give each Service its own nodePort, or put both ports into one Service",
          resource,
          path,
          key: "in another Service",
          related: { resource: first.resource, path: first.path, says: "the other Service asks for the nodePort at" },
        })),
    );
}

function nodePortsOf(
  resource: Resource,
  { path, ports }: PortList,
): { resource: Resource; path: Path; number: number }[] {
  const spec = mapAt(resource.data, "spec");
  const paths = [...ports.map((port) => [...path, ...pathOf(port, "nodePort")]), ["spec", "healthCheckNodePort"]];
  const requests = (hasNodePorts(spec) ? paths : []).flatMap((at) => {
    const number = get(resource.data, ...at);
    return typeof number === "number" && number > 0 ? [{ resource, path: at, number }] : [];
  });
  return distinctBy(requests, ({ number }) => number);
}

/** Two manifests of the same Service do not compete for a node port, since the later manifest updates the Service. */
function mayBeSameService(a: JsonMap, b: JsonMap): boolean {
  const mayEqual = (x = "", y = ""): boolean => x === y || [x, y].some(isPlaceholder);
  const namespaces = [a, b].map(statedNamespace);
  return mayEqual(resourceName(a), resourceName(b)) && (namespaces.some(isUnplaced) || namespaces[0] === namespaces[1]);
}
