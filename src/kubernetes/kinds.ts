/** The one table of the kinds that portmend knows, and what it knows of each. */

import type { JsonMap } from "../base/data.ts";
import { isKind } from "./resource.ts";

/** Where a kind has a pod spec. */
export interface PodKind {
  group: string;
  kind: string;
  /** A path pattern. */
  path: string;
  /** Kubernetes itself serves the kind, so its validation applies and kustomize knows its merge keys. */
  builtIn?: boolean;
  /** An operator adds containers and ports, so a name that is not declared proves nothing. */
  partial?: boolean;
  /** The pod serves one port at most, and its number may be left out. */
  singlePort?: boolean;
}

/** The shape of a port field of a kind that is neither a Service nor a workload. */
export type PortShape = "policy ports" | "backend" | "endpoints ports" | "slice ports" | "called service";

/** The way in which a kind refers to the ports of others. */
export type Referrer =
  | "service"
  | "network policy"
  | "ingress"
  | "pod monitor"
  | "service monitor"
  | "pod monitoring"
  | "cilium policy"
  | "linkerd server"
  | "canary";

export interface Kind {
  group: string;
  kind: string;
  podSpec?: Omit<PodKind, "group" | "kind">;
  /** Its ports cannot be changed once it exists. */
  immutable?: boolean;
  /** Other port fields, which only `check` validates. */
  validates?: { paths: string[]; shape: PortShape };
  refersAs?: Referrer;
  /** A Flux or Argo CD object that deploys files, or that says where those come from. */
  gitOps?: "deploys" | "source";
}

const TEMPLATE = "spec.template.spec";
export const INGRESS_BACKENDS = ["spec.defaultBackend.service", "spec.rules.*.http.paths.*.backend.service"];

function rows(group: string, names: string[], traits: Omit<Kind, "group" | "kind">): Kind[] {
  return names.map((kind) => ({ group, kind, ...traits }));
}

// biome-ignore format: one row a line
export const KINDS: Kind[] = [
  ...rows("", ["Service"], { refersAs: "service" }),
  ...rows("", ["Pod"], { podSpec: { path: "spec", builtIn: true }, immutable: true }),
  ...rows("", ["PodTemplate"], { podSpec: { path: "template.spec", builtIn: true } }),
  ...rows("", ["ReplicationController"], { podSpec: { path: TEMPLATE, builtIn: true } }),
  ...rows("apps", ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"], { podSpec: { path: TEMPLATE, builtIn: true } }),
  ...rows("extensions", ["Deployment", "ReplicaSet", "DaemonSet"], { podSpec: { path: TEMPLATE, builtIn: true } }),
  ...rows("batch", ["Job"], { podSpec: { path: TEMPLATE, builtIn: true }, immutable: true }),
  ...rows("batch", ["CronJob"], { podSpec: { path: `spec.jobTemplate.${TEMPLATE}`, builtIn: true } }),
  ...rows("argoproj.io", ["Rollout"], { podSpec: { path: TEMPLATE } }),
  ...rows("apps.openshift.io", ["DeploymentConfig"], { podSpec: { path: TEMPLATE } }),
  ...rows("apps.kruise.io", ["CloneSet", "StatefulSet", "DaemonSet"], { podSpec: { path: TEMPLATE } }),
  ...rows("keda.sh", ["ScaledJob"], { podSpec: { path: "spec.jobTargetRef.template.spec" } }),
  ...rows("serving.knative.dev", ["Service"], { podSpec: { path: TEMPLATE, partial: true, singlePort: true } }),
  ...rows("operators.coreos.com", ["ClusterServiceVersion"], { podSpec: { path: `spec.install.spec.deployments.*.${TEMPLATE}` } }),
  ...rows("kubeflow.org", ["MPIJob"], { podSpec: { path: "spec.mpiReplicaSpecs.*.template.spec" } }),
  ...rows("monitoring.coreos.com", ["Prometheus", "Alertmanager"], { podSpec: { path: "spec", partial: true } }),

  ...rows("networking.k8s.io", ["NetworkPolicy"], { validates: { paths: ["spec.ingress.*.ports", "spec.egress.*.ports"], shape: "policy ports" }, refersAs: "network policy" }),
  ...rows("networking.k8s.io", ["Ingress"], { validates: { paths: INGRESS_BACKENDS, shape: "backend" }, refersAs: "ingress" }),
  ...rows("", ["Endpoints"], { validates: { paths: ["subsets.*.ports"], shape: "endpoints ports" } }),
  ...rows("discovery.k8s.io", ["EndpointSlice"], { validates: { paths: ["ports"], shape: "slice ports" } }),
  ...rows("admissionregistration.k8s.io", ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"], { validates: { paths: ["webhooks.*.clientConfig.service"], shape: "called service" } }),
  ...rows("apiregistration.k8s.io", ["APIService"], { validates: { paths: ["spec.service"], shape: "called service" } }),
  ...rows("apiextensions.k8s.io", ["CustomResourceDefinition"], { validates: { paths: ["spec.conversion.webhook.clientConfig.service"], shape: "called service" } }),
  ...rows("monitoring.coreos.com", ["PodMonitor"], { refersAs: "pod monitor" }),
  ...rows("monitoring.coreos.com", ["ServiceMonitor"], { refersAs: "service monitor" }),
  ...rows("monitoring.googleapis.com", ["PodMonitoring", "ClusterPodMonitoring"], { refersAs: "pod monitoring" }),
  ...rows("cilium.io", ["CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy"], { refersAs: "cilium policy" }),
  ...rows("policy.linkerd.io", ["Server"], { refersAs: "linkerd server" }),
  ...rows("flagger.app", ["Canary"], { refersAs: "canary" }),

  ...rows("kustomize.toolkit.fluxcd.io", ["Kustomization"], { gitOps: "deploys" }),
  ...rows("helm.toolkit.fluxcd.io", ["HelmRelease"], { gitOps: "deploys" }),
  ...rows("argoproj.io", ["Application", "ApplicationSet"], { gitOps: "deploys" }),
  ...rows("source.toolkit.fluxcd.io", ["GitRepository", "OCIRepository", "Bucket", "HelmRepository", "HelmChart"], { gitOps: "source" }),
  ...rows("source.extensions.fluxcd.io", ["ArtifactGenerator"], { gitOps: "source" }),
];

export const POD_KINDS: PodKind[] = KINDS.flatMap(({ group, kind, podSpec }) =>
  podSpec ? [{ group, kind, ...podSpec }] : [],
);

export function kindOf(data: JsonMap): Kind | undefined {
  return KINDS.find(({ group, kind }) => isKind(data, group, kind));
}

/** Without their groups, since a document's `kind` line is all that is read before it is parsed. */
export function kindNames(test: (kind: Kind) => unknown): string[] {
  return KINDS.filter(test).map(({ kind }) => kind);
}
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
