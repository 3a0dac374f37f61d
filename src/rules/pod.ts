/** Rules for a pod spec as a whole. Their paths start at the resource. */
import { get, groupBy, type JsonMap, listAt, type Path, repeats } from "../base/data.ts";
import type { Note } from "../findings/catalogue.ts";
import { hostBinding, settled, settledKey } from "../ports/conflicts.ts";
import { describe, type Entry, isPlaceholder, isUnset, nameOf, pathOf, show } from "../ports/entry.ts";
import { isInit, type PodKind, type PortList } from "../ports/locate.ts";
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
  ports: PodPort[];
}

type PodRule = (pod: Pod) => Note[];

export function podOf(data: JsonMap, kind: PodKind, lists: PortList[]): Pod {
  const spec = kind.path.split(".");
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
  return { data, kind, spec, hostNetwork, ports };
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
    remedy: "Give each its own hostPort",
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
      remedy: "Remove the hostPort, or make it the containerPort",
      path: [...port.path, "hostPort"],
    }));

const ephemeralPorts: PodRule = ({ data, spec }) =>
  listAt(data, ...spec, "ephemeralContainers").flatMap((container, i): Note[] => {
    const path = [...spec, "ephemeralContainers", i, "ports"];
    const message = "an ephemeral container cannot have ports";
    return listAt(container, "ports").length > 0
      ? [{ rule: "ephemeral-ports", message, remedy: "Remove them", path }]
      : [];
  });

const tooManyPorts: PodRule = ({ kind, ports: [, second] }) =>
  kind.singlePort && second
    ? [
        {
          rule: "too-many-ports",
          message: `${where(second)} is a second port`,
          remedy: "Knative serves one; keep that",
          path: second.path,
        },
      ]
    : [];

const probePort: PodRule = ({ data, kind }) =>
  probePaths(data, [kind]).flatMap(({ path }): Note[] => {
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
      remedy: "Add the hostPort, or remove the hostIP",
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
  return acrossContainers(ports, settledKey, overlap).map(([first, second]) => ({
    rule: "overlapping-port",
    message: `${where(first)} and ${where(second)} overlap, and the API server warns of it`,
    remedy: "A pod's containers share their ports; declare it in the one that listens",
    path: second.path,
  }));
};

const sharedName: PodRule = ({ ports }) =>
  acrossContainers(
    ports,
    (entry) => settled(nameOf(entry)),
    () => true,
  ).map(([first, second]) => ({
    rule: "shared-name",
    message: `${where(first)} and ${where(second)} have one name, and a Service reaches only one of them`,
    remedy: "Rename one",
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
