/** The kinds that hold ports. */
import type { JsonMap } from "../base/data.ts";
import { isKind } from "../base/metadata.ts";

export interface PodKind {
  group: string;
  kind: string;
  /** Dotted path of the pod spec. `*` is each item of a list or value of a mapping. */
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
  ...kinds("operators.coreos.com", ["ClusterServiceVersion"], { path: `spec.install.spec.deployments.*.${TEMPLATE}` }),
  ...kinds("kubeflow.org", ["MPIJob"], { path: "spec.mpiReplicaSpecs.*.template.spec" }),
  ...kinds("monitoring.coreos.com", ["Prometheus", "Alertmanager"], { path: "spec", partial: true }),
];

export function portKindNames(podKinds: PodKind[]): Set<string> {
  return new Set(["Service", ...podKinds.map(({ kind }) => kind)]);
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

const VERSIONS_WITH_SCHEMA = ["v1", "apps/v1", "batch/v1", "batch/v1beta1"];

/** kustomize merges the lists of the kinds that it has a schema for. Any other list it leaves whole, or replaces. */
export function isKnownToKustomize({ apiVersion }: JsonMap): boolean {
  return VERSIONS_WITH_SCHEMA.includes(String(apiVersion));
}
