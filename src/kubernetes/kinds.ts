/** The one table of the kinds that portmend knows, and what it knows of each. */

import { type JsonMap, listAt } from "../base/data.ts";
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
export type PortShape =
  "policy ports" | "backend" | "endpoints ports" | "slice ports" | "called service" | "collector ports";

/** How the Services or pods that a field refers to are found. */
export type Via =
  | "service name"
  | "service host"
  | "called service"
  | "service endpoints"
  | "service selector"
  | "podSelector"
  | "endpointSelector"
  | "selector"
  | "egress peers"
  | "targetRef"
  | "monitored services"
  | "monitored pods"
  | "pods of monitored services";

/** A field that refers to a port, by number or by name. */
export interface ReferringField {
  /** A path pattern for the mappings that hold the field. */
  at: string;
  /** Its path in such a mapping. The default is `port`. */
  field?: string;
  /** The field's path in the resource, where one field serves all those mappings. */
  sharedField?: string;
  via: Via;
  /** What it means when it is left out: a number, or the value of another field. */
  fallback?: number | string;
  /** Its traffic's protocol, which is TCP by default. Or a `protocol` stands beside it, and means this when left out. */
  protocol?: "UDP" | "stated or TCP" | "stated or any";
  /** A policy allows or denies ports and a monitor looks for them. Any other field sends traffic to its port. */
  role?: "policy" | "monitor";
  /** When even digits are a name. */
  isName?: "always" | "if quoted";
  /** Whether the program that reads the resource ignores the field. `holder` is the mapping at `at`. */
  isUnused?(holder: JsonMap, resource: JsonMap): boolean;
}

/** The rules or backends of a policy or a route. They lie in a list that a merge patch replaces whole. */
export interface PortHolders {
  /** A path pattern for the rules or backends. */
  at: string;
  /** The field of each that has the port, at some depth. */
  field: string;
  /** Without that field, a policy allows every port, and a route reaches none. */
  role: "policy" | "route";
  needsNoPort?(holder: JsonMap): boolean;
}

interface Kind {
  group: string;
  kind: string;
  podSpec?: Omit<PodKind, "group" | "kind">;
  /** Its ports cannot be changed once it exists. */
  immutable?: boolean;
  /** Other port fields, which only `check` validates. */
  validates?: { paths: string[]; shape: PortShape };
  /** The probes and hooks of a pod spec need no row. */
  references?: ReferringField[];
  /** Where a merge patch can drop a port by restating what is around the port. */
  holders?: PortHolders[];
  /** Whether its `spec` may name a container's port, which a merge of aliases must then follow. */
  refersAs?: boolean;
  /** An object of Flux, Argo CD or k3s that deploys files, or that says where the files come from. */
  gitOps?: "deploys" | "source";
}

const TEMPLATE = "spec.template.spec";
export const INGRESS_BACKENDS = ["spec.defaultBackend.service", "spec.rules.*.http.paths.*.backend.service"];

const FILTER_BACKENDS = ["requestMirror", "externalAuth"].map((filter) => `filters.*.${filter}.backendRef`);
const ROUTE_BACKENDS = [
  "spec.rules.*.backendRefs.*",
  ...FILTER_BACKENDS.flatMap((path) => [`spec.rules.*.${path}`, `spec.rules.*.backendRefs.*.${path}`]),
];
const DESTINATIONS = [
  "http.*.route.*.destination",
  "tcp.*.route.*.destination",
  "tls.*.route.*.destination",
  "http.*.mirror",
  "http.*.mirrors.*.destination",
].map((path) => `spec.${path}`);
const TRAEFIK = ["traefik.io", "traefik.containo.us"];
const TRAEFIK_PORT = { via: "service name", isName: "if quoted" } as const;
// Cilium's egress rules are left out, since their peers are selected in too many ways.
const CILIUM_PORTS = ["spec", "specs.*"].flatMap((rule) =>
  ["ingress", "ingressDeny"].map((list) => `${rule}.${list}.*.toPorts.*.ports.*`),
);
/** With these, a name is always that of a Service's port. */
const TO_ONE_SERVICE: Via[] = ["service name", "service host", "called service", "service endpoints"];

const isOtherKind = ({ kind = "Service" }: JsonMap): boolean => kind !== "Service";
const INGRESS_HOLDERS: PortHolders[] = [
  { at: "spec.rules.*", field: "http", role: "route" },
  { at: "spec.rules.*.http.paths.*", field: "backend", role: "route" },
  { at: "spec.rules.*.http.paths.*.backend.service", field: "port", role: "route" },
];
const ROUTE_HOLDERS: PortHolders[] = [
  // A filter may answer the request itself, as a redirect does.
  { at: "spec.rules.*", field: "backendRefs", role: "route", needsNoPort: (rule) => "filters" in rule },
  ...ROUTE_BACKENDS.map((at): PortHolders => ({ at, field: "port", role: "route", needsNoPort: isOtherKind })),
];
const TRAEFIK_HOLDERS: PortHolders[] = [
  { at: "spec.routes.*", field: "services", role: "route" },
  { at: "spec.routes.*.services.*", field: "port", role: "route", needsNoPort: isOtherKind },
];

function policyRules(field: string): PortHolders[] {
  return ["spec.ingress.*", "spec.egress.*"].map((at) => ({ at, field, role: "policy" }));
}

function rows(groups: string | string[], names: string[], traits: Omit<Kind, "group" | "kind">): Kind[] {
  const refersAs = traits.references?.some(({ via }) => !TO_ONE_SERVICE.includes(via));
  return [groups].flat().flatMap((group) => names.map((kind) => ({ group, kind, refersAs, ...traits })));
}

/** The same field in several places. */
function atEach(patterns: string[], field: Omit<ReferringField, "at">): ReferringField[] {
  return patterns.map((at) => ({ at, ...field }));
}

/** A monitor's endpoint has several fields for its port, and Prometheus uses only the first that is set. */
function beside(...fields: string[]): (endpoint: JsonMap) => boolean {
  return (endpoint) => fields.some((field) => endpoint[field]);
}

/** A NetworkPolicy that lists its `policyTypes` enforces the rules of those types only. */
function withoutPolicyType(type: string): (port: JsonMap, policy: JsonMap) => boolean {
  return (_, policy) => {
    const types = listAt(policy, "spec", "policyTypes");
    return types.length > 0 && !types.includes(type);
  };
}

/** A kind that has the API server call a Service. */
function calls(at: string): Pick<Kind, "validates" | "references"> {
  return {
    validates: { paths: [at], shape: "called service" },
    references: [{ at, via: "called service", fallback: 443 }],
  };
}

// biome-ignore format: one row a line
const KINDS: Kind[] = [
  ...rows("", ["Service"], { references: [{ at: "spec.ports.*", field: "targetPort", via: "service selector", fallback: "port", protocol: "stated or TCP" }] }),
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
  ...rows("monitoring.coreos.com", ["Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"], { podSpec: { path: "spec", partial: true } }),

  ...rows("", ["Endpoints"], { validates: { paths: ["subsets.*.ports"], shape: "endpoints ports" } }),
  ...rows("discovery.k8s.io", ["EndpointSlice"], { validates: { paths: ["ports"], shape: "slice ports" } }),
  ...rows("opentelemetry.io", ["OpenTelemetryCollector"], { validates: { paths: ["spec.ports"], shape: "collector ports" } }),

  ...rows("networking.k8s.io", ["Ingress"], { holders: INGRESS_HOLDERS, validates: { paths: INGRESS_BACKENDS, shape: "backend" }, references: [
    ...atEach(INGRESS_BACKENDS, { field: "port.name", via: "service name" }),
    ...atEach(INGRESS_BACKENDS, { field: "port.number", via: "service name" }),
  ] }),
  ...rows("admissionregistration.k8s.io", ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"], calls("webhooks.*.clientConfig.service")),
  ...rows("apiregistration.k8s.io", ["APIService"], calls("spec.service")),
  ...rows("apiextensions.k8s.io", ["CustomResourceDefinition"], calls("spec.conversion.webhook.clientConfig.service")),
  ...rows("gateway.networking.k8s.io", ["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute"], { holders: ROUTE_HOLDERS, references: atEach(ROUTE_BACKENDS, { via: "service name" }) }),
  ...rows("gateway.networking.k8s.io", ["UDPRoute"], { holders: ROUTE_HOLDERS, references: [{ at: "spec.rules.*.backendRefs.*", via: "service name", protocol: "UDP" }] }),
  ...rows(TRAEFIK, ["IngressRoute", "IngressRouteTCP"], { holders: TRAEFIK_HOLDERS, references: [{ at: "spec.routes.*.services.*", ...TRAEFIK_PORT }] }),
  ...rows(TRAEFIK, ["IngressRouteUDP"], { holders: TRAEFIK_HOLDERS, references: [{ at: "spec.routes.*.services.*", ...TRAEFIK_PORT, protocol: "UDP" }] }),
  ...rows(TRAEFIK, ["TraefikService"], { references: atEach(["spec.weighted.services.*", "spec.mirroring", "spec.mirroring.mirrors.*"], TRAEFIK_PORT) }),
  ...rows(["route.openshift.io", ""], ["Route"], { references: atEach(["spec.to", "spec.alternateBackends.*"], {
    sharedField: "spec.port.targetPort", via: "service endpoints", isUnused: ({ weight }) => weight === 0,
  }) }),
  ...rows("networking.istio.io", ["VirtualService"], { references: atEach(DESTINATIONS, { field: "port.number", via: "service host" }) }),

  ...rows("networking.k8s.io", ["NetworkPolicy"], { holders: policyRules("ports"), validates: { paths: ["spec.ingress.*.ports", "spec.egress.*.ports"], shape: "policy ports" }, references: [
    { at: "spec.ingress.*.ports.*", via: "podSelector", protocol: "stated or TCP", role: "policy", isUnused: withoutPolicyType("Ingress") },
    { at: "spec.egress.*.ports.*", via: "egress peers", protocol: "stated or TCP", role: "policy", isUnused: withoutPolicyType("Egress") },
  ] }),
  ...rows("cilium.io", ["CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy"], { holders: policyRules("toPorts"), references: atEach(CILIUM_PORTS, { via: "endpointSelector", protocol: "stated or any", role: "policy" }) }),
  ...rows("policy.linkerd.io", ["Server"], { references: [{ at: "spec", via: "podSelector", role: "policy" }] }),
  ...rows("monitoring.coreos.com", ["PodMonitor"], { references: [
    { at: "spec.podMetricsEndpoints.*", via: "monitored pods", role: "monitor", isName: "always" },
    { at: "spec.podMetricsEndpoints.*", field: "portNumber", via: "monitored pods", role: "monitor", isUnused: beside("port") },
    { at: "spec.podMetricsEndpoints.*", field: "targetPort", via: "monitored pods", role: "monitor", isUnused: beside("port", "portNumber") },
  ] }),
  ...rows("monitoring.coreos.com", ["ServiceMonitor"], { references: [
    { at: "spec.endpoints.*", via: "monitored services", role: "monitor", isName: "always" },
    { at: "spec.endpoints.*", field: "targetPort", via: "pods of monitored services", role: "monitor", isUnused: beside("port") },
  ] }),
  ...rows("monitoring.googleapis.com", ["PodMonitoring", "ClusterPodMonitoring"], { references: [{ at: "spec.endpoints.*", via: "selector", role: "monitor" }] }),
  ...rows("flagger.app", ["Canary"], { references: [{ at: "spec.service", field: "targetPort", via: "targetRef", fallback: "port" }] }),

  ...rows("kustomize.toolkit.fluxcd.io", ["Kustomization"], { gitOps: "deploys" }),
  ...rows("helm.toolkit.fluxcd.io", ["HelmRelease"], { gitOps: "deploys" }),
  ...rows("fluxcd.controlplane.io", ["ResourceSet", "FluxInstance"], { gitOps: "deploys" }),
  ...rows("helm.cattle.io", ["HelmChart"], { gitOps: "deploys" }),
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

const GITOPS_GROUPS = [...new Set(KINDS.filter(({ gitOps }) => gitOps).map(({ group }) => group))];

/** False proves that a text has no object of Flux, Argo CD or k3s. */
export function namesGitOpsGroup(text: string): boolean {
  return GITOPS_GROUPS.some((group) => text.includes(group));
}

/** By the kind's name alone, since the `target` of a patch often has no group. */
export function holdersOfKind(name: string): PortHolders[] {
  return KINDS.find(({ kind, holders }) => kind === name && holders)?.holders ?? [];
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
