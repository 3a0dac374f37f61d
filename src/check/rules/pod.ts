/** Rules for a pod spec as a whole. The paths of their findings start at the resource. */

import { get, groupBy, type JsonMap, listAt, type Path, repeats } from "../../base/data.ts";
import { shortened } from "../../base/text.ts";
import { hostBinding, known, knownKey } from "../../function/ports/conflicts.ts";
import { describe } from "../../function/ports/describe.ts";
import { type Entry, isUnset, nameOf, show } from "../../function/ports/entry.ts";
import { isInit, type PodSpec, type PortList } from "../../function/ports/lists.ts";
import { pathOf } from "../../function/ports/port.ts";
import { actionPaths } from "../../function/references/find.ts";
import { checking, manifestOf, podWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import type { PodKind } from "../../kubernetes/kinds.ts";
import { isPlaceholder } from "../../kubernetes/resource.ts";
import { misplaced, numberOrName, portNumber, type Syntax, under } from "./syntax.ts";

export const REPEATED_HOST_PORT: Rule = {
  id: "repeated-host-port",
  severity: { check: "error" },
  meaning: "A pod binds one host address, port and protocol twice",
  remedy: "Give each entry its own hostPort",
  explanation: "A node can forward one address, port and protocol to one container port only.",
  example: checking(podWith(["{containerPort: 80, hostPort: 80}", "{containerPort: 81, hostPort: 80}"])),
};

export const HOST_NETWORK: Rule = {
  id: "host-network",
  severity: { check: "error" },
  meaning: "On the host's network, a hostPort differs from its containerPort",
  remedy: "Remove the hostPort, or set it to the same number as the containerPort",
  explanation:
    "On the host's network the container listens on the node itself, so nothing forwards from another number.",
  example: checking(podWith(["{containerPort: 8080, hostPort: 80}"], { spec: "hostNetwork: true" })),
};

export const EPHEMERAL_PORTS: Rule = {
  id: "ephemeral-ports",
  severity: { check: "error" },
  meaning: "An ephemeral container has ports",
  remedy: "Remove the ephemeral container's `ports`",
  explanation: "An ephemeral container joins a running pod, whose ports cannot change.",
  example: checking(
    podWith(["{containerPort: 80}"], { spec: "ephemeralContainers: [{name: debug, ports: [{containerPort: 6060}]}]" }),
  ),
};

export const TOO_MANY_PORTS: Rule = {
  id: "too-many-ports",
  severity: { check: "error" },
  meaning: "A Knative Service has more than one port",
  remedy: "Keep only the port on which the container serves requests",
  explanation: "Knative sends all requests to one port, and rejects a Service that declares more.",
  example: checking(
    manifestOf("serving.knative.dev/v1", "Service", [
      "template: {spec: {containers: [{ports: [{containerPort: 80}, {containerPort: 81}]}]}}",
    ]),
  ),
};

export const PROBE_PORT: Rule = {
  id: "probe-port",
  severity: { check: "error" },
  meaning: "The port of a probe or hook is neither a valid number nor a valid name. A `grpc` probe takes only a number",
  remedy: "Give a number from 1 to 65535, or a port's name",
  explanation: "Kubernetes reads a string in a probe's `port` as a name, so a number in quotes is an invalid name.",
  example: checking(podWith(["{containerPort: 80}"], { container: "livenessProbe: {tcpSocket: {port: '80'}}" })),
};

export const HOST_IP_ALONE: Rule = {
  id: "host-ip-alone",
  severity: { check: "warning" },
  meaning: "An entry has a hostIP and no hostPort",
  remedy: "Add the hostPort, or remove the hostIP",
  explanation:
    "`hostIP` only says where `hostPort` is bound. Without a `hostPort` it does nothing, and does not limit the " +
    "addresses on which the container listens.",
  example: checking(podWith(["{containerPort: 80, hostIP: 127.0.0.1}"])),
};

export const OVERLAPPING_PORT: Rule = {
  id: "overlapping-port",
  severity: { check: "warning" },
  meaning: "Two containers of a pod declare the same number and protocol",
  remedy: "Declare the port only in the container that listens on it",
  explanation: "The containers of a pod share one network, so only one of them can listen on a port.",
  example: checking(
    podWith(["{containerPort: 80}"], { spec: "initContainers: [{name: proxy, ports: [{containerPort: 80}]}]" }),
  ),
};

export const SHARED_NAME: Rule = {
  id: "shared-name",
  severity: { check: "warning" },
  meaning: "Two containers of a pod use the same port name",
  remedy: "Rename one of the two ports",
  explanation: "A Service looks for a port name in all containers of the pod, and takes the first port with that name.",
  example: checking(
    podWith(["{name: web, containerPort: 80}"], {
      spec: "initContainers: [{name: proxy, ports: [{name: web, containerPort: 81}]}]",
    }),
  ),
};

/** A container's port, with the defaults that the API server fills in. */
interface PodPort {
  entry: Entry;
  list: PortList;
  path: Path;
  init: boolean;
}

interface Pod {
  data: JsonMap;
  kind: PodKind;
  spec: Path;
  hostNetwork: boolean;
  lists: PortList[];
  ports: PodPort[];
}

type PodRule = (pod: Pod) => Finding[];

export function podOf(data: JsonMap, { kind, name, path: spec }: PodSpec, resourceLists: PortList[]): Pod {
  const lists = resourceLists.filter(({ podSpec }) => podSpec?.name === name);
  const hostNetwork = get(data, ...spec, "hostNetwork") === true;
  // On the host's network, the API server defaults hostPort to containerPort in a Pod, but not in a pod template.
  const defaulted = (entry: Entry): Entry =>
    hostNetwork && kind.kind === "Pod" && !entry.hostPort ? { ...entry, hostPort: entry.containerPort ?? 0 } : entry;
  const ports = lists.flatMap((list) =>
    list.ports.map((port) => ({
      entry: defaulted(port.entry),
      list,
      path: [...list.path, ...pathOf(port)],
      init: isInit(list),
    })),
  );
  return { data, kind, spec, hostNetwork, lists, ports };
}

const where = ({ entry, list }: PodPort): string => `${describe(entry)} of container ${list.container}`;
const hostIpOf = ({ entry }: PodPort): string => show(entry.hostIP ?? "");

/** Init containers run one at a time, so an init container's host ports clash only with each other. */
const repeatedHostPort: PodRule = ({ ports }) => {
  const binding = ({ entry, init, list }: PodPort): string | undefined =>
    hostBinding(entry)?.concat(init ? list.path.join() : "");
  return repeats(ports, binding).map(([first, second = first]) => ({
    rule: REPEATED_HOST_PORT,
    message: `${where(first)} and ${where(second)} both bind host port ${show(first.entry.hostPort)}`,
    path: second.path,
  }));
};

function movesPort({ entry: { hostPort, containerPort } }: PodPort): boolean {
  if (typeof hostPort !== "number" || typeof containerPort !== "number") return false;
  return hostPort !== 0 && hostPort !== containerPort;
}

const hostNetwork: PodRule = (pod) =>
  pod.ports
    .filter((port) => pod.hostNetwork && !port.init && movesPort(port))
    .map((port) => ({
      rule: HOST_NETWORK,
      message: `${where(port)} is on the host's network, so its hostPort must equal its containerPort`,
      path: [...port.path, "hostPort"],
    }));

const ephemeralPorts: PodRule = ({ data, spec }) =>
  listAt(data, ...spec, "ephemeralContainers").flatMap((container, i): Finding[] => {
    const path = [...spec, "ephemeralContainers", i, "ports"];
    const message = "an ephemeral container cannot have ports";
    return listAt(container, "ports").length > 0 ? [{ rule: EPHEMERAL_PORTS, message, path }] : [];
  });

const portsOfNoContainer: PodRule = ({ data, kind, spec }) =>
  kind.builtIn ? under(spec, misplaced("the pod spec", get(data, ...spec), ["ports"], "a container")) : [];

const tooManyPorts: PodRule = ({ kind, ports: [, second] }) => {
  if (!kind.singlePort || !second) return [];
  return [
    {
      rule: TOO_MANY_PORTS,
      message: `${where(second)} is a second port, and Knative allows only one`,
      path: second.path,
    },
  ];
};

const probePort: PodRule = ({ data, kind, lists }) => {
  function faultAt(action: Path, syntax: Syntax): Finding[] {
    const port = get(data, ...action, "port") ?? 0;
    // Knative fills in the port of a probe that has none.
    const isFilledIn = isPlaceholder(get(data, ...action)) || isPlaceholder(port) || (kind.singlePort && !port);
    const fault = isFilledIn ? undefined : syntax(port);
    if (!fault) return [];
    const stated = port ? `port: ${shortened(JSON.stringify(port))}` : "no port";
    const message = `a probe or hook has ${stated}, which the API server rejects`;
    return [{ rule: PROBE_PORT, message, remedy: `The port must ${fault.must}`, path: [...action, "port"] }];
  }

  const actions = lists.flatMap((list) => actionPaths(data, list));
  return actions.flatMap((action) => faultAt(action, action.at(-1) === "grpc" ? portNumber : numberOrName));
};

const hostIpAlone: PodRule = ({ ports }) =>
  ports
    .filter(({ entry }) => !isUnset(entry.hostIP) && !entry.hostPort)
    .map((port) => ({
      rule: HOST_IP_ALONE,
      message: `${where(port)} has a hostIP but no hostPort`,
      path: [...port.path, "hostIP"],
    }));

/** Groups the ports by `keyOf`. Returns from each group the first two ports of different containers that `clash`. */
function acrossContainers(
  ports: PodPort[],
  keyOf: (entry: Entry) => string | undefined,
  clash: (a: PodPort, b: PodPort) => boolean = () => true,
): [PodPort, PodPort][] {
  return repeats(ports, ({ entry }) => keyOf(entry))
    .filter((group) => groupBy(group, ({ list }) => list).size > 1)
    .flatMap((group): [PodPort, PodPort][] => {
      for (const [i, port] of group.entries()) {
        const earlier = group.slice(0, i).find((other) => other.list !== port.list && clash(other, port));
        if (earlier) return [[earlier, port]];
      }
      return [];
    });
}

const overlappingPort: PodRule = ({ ports }) => {
  const overlap = (a: PodPort, b: PodPort): boolean => {
    if (!a.entry.hostPort || !b.entry.hostPort) return true;
    return a.entry.hostPort === b.entry.hostPort && (hostIpOf(a) === hostIpOf(b) || !hostIpOf(a) || !hostIpOf(b));
  };
  return acrossContainers(ports, knownKey, overlap).map(([first, second]) => ({
    rule: OVERLAPPING_PORT,
    message: `${where(first)} and ${where(second)} overlap, so the API server gives a warning`,
    path: second.path,
  }));
};

const sharedName: PodRule = ({ ports }) =>
  acrossContainers(ports, (entry) => known(nameOf(entry))).map(([first, second]) => ({
    rule: SHARED_NAME,
    message: `${where(first)} and ${where(second)} have the same name, so a Service reaches only one of them`,
    path: second.path,
  }));

export const POD_RULES: PodRule[] = [
  repeatedHostPort,
  hostNetwork,
  ephemeralPorts,
  portsOfNoContainer,
  tooManyPorts,
  probePort,
  hostIpAlone,
  overlappingPort,
  sharedName,
];
