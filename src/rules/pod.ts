/** Rules for a pod spec as a whole. Their paths start at the resource. */
import { equal, get, groupBy, type JsonMap, listAt, type Path, repeats } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import { hostBinding, known, knownKey } from "../ports/conflicts.ts";
import { describe } from "../ports/describe.ts";
import { type Entry, isPlaceholder, isUnset, nameOf, show } from "../ports/entry.ts";
import type { PodKind } from "../ports/kinds.ts";
import type { PodSpec } from "../ports/lists.ts";
import { isInit, type PortList } from "../ports/lists.ts";
import { pathOf } from "../ports/port.ts";
import { probePaths } from "../references/find.ts";
import { numberOrNameFault } from "./entry.ts";

/** A container's port as the API server sees it, after its defaults. */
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

export function podOf(data: JsonMap, { kind, path: spec }: PodSpec, all: PortList[]): Pod {
  const lists = all.filter(({ podSpec }) => equal([...(podSpec?.path ?? [])], [...spec]));
  const hostNetwork = get(data, ...spec, "hostNetwork") === true;
  // Only a Pod itself gets this default; a template does not.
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

/** Init containers run one at a time, so each has the host's ports to itself. */
const repeatedHostPort: PodRule = ({ ports }) => {
  const binding = ({ entry, init, list }: PodPort): string | undefined =>
    hostBinding(entry)?.concat(init ? list.path.join() : "");
  return repeats(ports, binding).map(([first, second = first]) => ({
    rule: "repeated-host-port",
    message: `${where(first)} and ${where(second)} both bind host port ${show(first.entry.hostPort)}`,
    path: second.path,
  }));
};

const hostNetwork: PodRule = (pod) =>
  pod.ports
    .filter(({ init, entry: { hostPort, containerPort } }) => {
      const differ = typeof hostPort === "number" && typeof containerPort === "number" && hostPort !== containerPort;
      return pod.hostNetwork && !init && hostPort && differ;
    })
    .map((port) => ({
      rule: "host-network",
      message: `${where(port)} has hostPort ${show(port.entry.hostPort)} on the host's network`,
      path: [...port.path, "hostPort"],
    }));

const ephemeralPorts: PodRule = ({ data, spec }) =>
  listAt(data, ...spec, "ephemeralContainers").flatMap((container, i): Finding[] => {
    const path = [...spec, "ephemeralContainers", i, "ports"];
    const message = "an ephemeral container cannot have ports";
    return listAt(container, "ports").length > 0 ? [{ rule: "ephemeral-ports", message, path }] : [];
  });

const tooManyPorts: PodRule = ({ kind, ports: [, second] }) =>
  kind.singlePort && second
    ? [
        {
          rule: "too-many-ports",
          message: `${where(second)} is a second port`,
          path: second.path,
        },
      ]
    : [];

const probePort: PodRule = ({ data, kind, lists }) =>
  probePaths(data, lists).flatMap(({ path }): Finding[] => {
    const value = get(data, ...path);
    const fault = isPlaceholder(value) || (kind.singlePort && !value) ? undefined : numberOrNameFault(value);
    const message = `a probe or hook has port: ${JSON.stringify(value ?? null)}, which the API server rejects`;
    return fault ? [{ rule: "probe-port", message, remedy: `It must ${fault}`, path }] : [];
  });

const hostIpAlone: PodRule = ({ ports }) =>
  ports
    .filter(({ entry }) => !isUnset(entry.hostIP) && !entry.hostPort)
    .map((port) => ({
      rule: "host-ip-alone",
      message: `${where(port)} has a hostIP but no hostPort`,
      path: [...port.path, "hostIP"],
    }));

/** For each group with one key, the first two ports of different containers that `clash`. */
function acrossContainers(
  ports: PodPort[],
  keyOf: (entry: Entry) => string | undefined,
  clash: (a: PodPort, b: PodPort) => boolean,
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
    rule: "overlapping-port",
    message: `${where(first)} and ${where(second)} overlap, and the API server warns of it`,
    path: second.path,
  }));
};

const sharedName: PodRule = ({ ports }) =>
  acrossContainers(
    ports,
    (entry) => known(nameOf(entry)),
    () => true,
  ).map(([first, second]) => ({
    rule: "shared-name",
    message: `${where(first)} and ${where(second)} have one name, and a Service reaches only one of them`,
    path: second.path,
  }));

export const POD_RULES: PodRule[] = [
  repeatedHostPort,
  hostNetwork,
  ephemeralPorts,
  tooManyPorts,
  probePort,
  hostIpAlone,
  overlappingPort,
  sharedName,
];
