/** Where ports are. */
import { get, isMap, type Json, type JsonMap, listAt, type Path } from "../base/data.ts";
import type { Port } from "./entry.ts";

export interface PodKind {
  group: string;
  kind: string;
  /** Dotted path of the pod spec. */
  path: string;
  /** Kubernetes itself serves the kind, so its validation applies and kustomize knows its merge keys. */
  builtIn?: boolean;
  /** An operator adds containers and ports, so a name that is not declared proves nothing. */
  partial?: boolean;
  /** The pod serves one port at most, and its number may be left out. */
  singlePort?: boolean;
}

const TEMPLATE = "spec.template.spec";

function kinds(group: string, names: string[], rest: Omit<PodKind, "group" | "kind">): PodKind[] {
  return names.map((kind) => ({ group, kind, ...rest }));
}

export const POD_KINDS: PodKind[] = [
  ...kinds("", ["Pod"], { path: "spec", builtIn: true }),
  ...kinds("", ["PodTemplate"], { path: "template.spec", builtIn: true }),
  ...kinds("", ["ReplicationController"], { path: TEMPLATE, builtIn: true }),
  ...kinds("apps", ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"], { path: TEMPLATE, builtIn: true }),
  ...kinds("extensions", ["Deployment", "ReplicaSet", "DaemonSet"], { path: TEMPLATE, builtIn: true }),
  ...kinds("batch", ["Job"], { path: TEMPLATE, builtIn: true }),
  ...kinds("batch", ["CronJob"], { path: `spec.jobTemplate.${TEMPLATE}`, builtIn: true }),
  ...kinds("argoproj.io", ["Rollout"], { path: TEMPLATE }),
  ...kinds("apps.openshift.io", ["DeploymentConfig"], { path: TEMPLATE }),
  ...kinds("apps.kruise.io", ["CloneSet", "StatefulSet", "DaemonSet"], { path: TEMPLATE }),
  ...kinds("keda.sh", ["ScaledJob"], { path: "spec.jobTargetRef.template.spec" }),
  ...kinds("serving.knative.dev", ["Service"], { path: TEMPLATE, partial: true, singlePort: true }),
  ...kinds("monitoring.coreos.com", ["Prometheus", "Alertmanager"], { path: "spec", partial: true }),
];

export function portKindNames(podKinds: PodKind[]): Set<string> {
  return new Set(["Service", ...podKinds.map(({ kind }) => kind)]);
}

export function groupOf(data: JsonMap): string | undefined {
  const { apiVersion } = data;
  return typeof apiVersion === "string" ? apiVersion.slice(0, Math.max(apiVersion.indexOf("/"), 0)) : undefined;
}

export function isKind(data: JsonMap, group: string, kind: string): boolean {
  return data.kind === kind && groupOf(data) === group;
}

export function isService(data: JsonMap): boolean {
  return isKind(data, "", "Service");
}

export function podKindOf(data: JsonMap, podKinds: PodKind[]): PodKind | undefined {
  return podKinds.find(({ group, kind }) => isKind(data, group, kind));
}

export function holdsPorts(data: JsonMap, podKinds: PodKind[]): boolean {
  return isService(data) || podKindOf(data, podKinds) !== undefined;
}

/** The ports of a Service or of one container. It may be empty or absent. */
export interface PortList {
  path: Path;
  /** Undefined in a Service. */
  container: string | undefined;
  hostNetwork: boolean;
  /** The entries that are mappings. Any others are left where they are. */
  ports: Port[];
}

export function isInit({ path }: PortList): boolean {
  return path.at(-3) === "initContainers";
}

export function portLists(data: JsonMap, podKinds: PodKind[]): PortList[] {
  if (isService(data)) return [listIn(data.spec, ["spec"], undefined, false)];
  const lists: PortList[] = [];
  const specs = podKinds.filter(({ group, kind }) => isKind(data, group, kind)).map(({ path }) => path);
  for (const spec of new Set(specs)) {
    const hostNetwork = get(data, ...spec.split("."), "hostNetwork") === true;
    for (const field of ["initContainers", "containers"]) {
      const path = [...spec.split("."), field];
      listAt(data, ...path).forEach((container, i) => {
        lists.push(listIn(container, [...path, i], String(get(container, "name") ?? ""), hostNetwork));
      });
    }
  }
  return lists;
}

function listIn(holder: Json | undefined, path: Path, container: string | undefined, hostNetwork: boolean): PortList {
  const ports: Port[] = [];
  listAt(holder, "ports").forEach((entry, at) => {
    if (isMap(entry)) ports.push({ entry, at });
  });
  return { path: [...path, "ports"], container, hostNetwork, ports };
}

/** A list's new items, with the index that each had before. */
export function listValue(
  data: JsonMap,
  list: PortList,
  ports: Port[],
): { value: Json[]; from: (number | undefined)[] } {
  const items: { entry: Json; at: number | undefined }[] = [...ports];
  for (const [at, entry] of listAt(data, ...list.path).entries()) {
    if (isMap(entry)) continue;
    const next = items.findIndex((item) => (item.at ?? -1) > at);
    items.splice(next < 0 ? items.length : next, 0, { entry, at });
  }
  return { value: items.map((item) => item.entry), from: items.map((item) => item.at) };
}
