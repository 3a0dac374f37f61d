/** The table of the kinds that portmend knows: where each kind declares ports, and where it refers to ports. */

import { type JsonMap, listAt } from "../base/data.ts";
import { onDemand } from "../base/memo.ts";
import { isKind } from "./resource.ts";

/** A kind that contains a pod spec. */
export interface PodKind {
  group: string;
  kind: string;
  /** The path pattern of the pod spec. */
  path: string;
  /** The kind is built into Kubernetes, so the API server validates its ports and kustomize knows its merge keys. */
  builtIn?: boolean;
  /** An operator adds containers and ports at run time, so a port that the manifest lacks may still exist. */
  partial?: boolean;
  /** The pod serves at most one port, and the port's number may be left out. */
  singlePort?: boolean;
}

/** The schema of a port field, in a kind that is neither a Service nor a workload. */
export type PortShape =
  "policy ports" | "backend" | "endpoints ports" | "slice ports" | "called service" | "collector ports";

/** How to find the Services or pods whose port a field refers to. */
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
  /** The field's path inside each mapping at `at`. The default is `port`. */
  field?: string;
  /** In place of `field`: the path, from the top of the resource, of one field that serves all the mappings at `at`. */
  sharedField?: string;
  via: Via;
  /** The default when the field is left out: a port number, or the name of a sibling field whose value is used. */
  fallback?: number | string;
  /**
   * The protocol of the traffic, TCP by default. "stated or TCP" and "stated or any" read a sibling `protocol` field,
   * and say what an omitted `protocol` means.
   */
  protocol?: "UDP" | "stated or TCP" | "stated or any";
  /**
   * A policy allows or denies the port, and a monitor scrapes the port. A field with no role sends traffic to the port.
   */
  role?: "policy" | "monitor";
  /** When a value made of digits is a port's name and not its number. */
  isName?: "always" | "if quoted";
  /** Whether the controller that reads the resource ignores the field. `holder` is the mapping at `at`. */
  isUnused?(holder: JsonMap, resource: JsonMap): boolean;
}

/** The rules or backends of a policy or a route. A merge patch replaces their list whole, and so can drop a port. */
export interface PortHolders {
  /** A path pattern for the rules or backends. */
  at: string;
  /** The field of each rule or backend that contains the port, at any depth. */
  field: string;
  /** Decides what a missing `field` means: a policy then allows every port, and a route reaches no port. */
  role: "policy" | "route";
  needsNoPort?(holder: JsonMap): boolean;
}

/** What portmend knows about a kind. */
interface Kind {
  podSpec?: Omit<PodKind, "group" | "kind">;
  /** The API server refuses to change the ports of an existing object. */
  immutable?: boolean;
  /** Port fields outside Services and pod specs. Only `check` validates these fields. */
  validates?: { paths: string[]; shape: PortShape };
  /** The fields that refer to a port. The probes and lifecycle hooks of a pod spec need not be listed. */
  references?: ReferringField[];
  /** The rules or backends that lose their port when a merge patch restates them without the port. */
  holders?: PortHolders[];
  /** Whether the kind's `spec` can refer to a container's port by name. Merging aliases must then update that name. */
  refersAs?: boolean;
  /** For a kind of Flux, Argo CD or k3s: whether the object deploys files, or says where the files come from. */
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
const BUILT_IN_WORKLOAD = { podSpec: { path: TEMPLATE, builtIn: true } };
const WEBHOOK_KINDS = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
const FLUX_SOURCES = ["GitRepository", "OCIRepository", "Bucket", "HelmRepository", "HelmChart"];
const POLICY_PORT = { protocol: "stated or TCP", role: "policy" } as const;
const POD_MONITOR_PORT = { at: "spec.podMetricsEndpoints.*", via: "monitored pods", role: "monitor" } as const;
const TRAEFIK = ["traefik.io", "traefik.containo.us"];
const TRAEFIK_PORT = { via: "service name", isName: "if quoted" } as const;
// Cilium's egress rules are left out, since their peers are selected in too many ways.
const CILIUM_PORTS = ["spec", "specs.*"].flatMap((rule) =>
  ["ingress", "ingressDeny"].map((list) => `${rule}.${list}.*.toPorts.*.ports.*`),
);
/** A field that is resolved in one of these ways always names a Service's port, never a container's port. */
const TO_ONE_SERVICE: Via[] = ["service name", "service host", "called service", "service endpoints"];

const isOtherKind = ({ kind = "Service" }: JsonMap): boolean => kind !== "Service";
const INGRESS_HOLDERS: PortHolders[] = [
  { at: "spec.rules.*", field: "http", role: "route" },
  { at: "spec.rules.*.http.paths.*", field: "backend", role: "route" },
  { at: "spec.rules.*.http.paths.*.backend.service", field: "port", role: "route" },
];
const ROUTE_HOLDERS: PortHolders[] = [
  // A rule with a filter needs no backend, since the filter may answer the request itself, as a redirect does.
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

/** A row of the table: kinds that have the same traits, in each of some API groups. */
interface KindRow {
  groups: string[];
  names: string[];
  traits: Kind;
}

function row(groups: string | string[], names: string[], traits: Kind): KindRow {
  const refersAs = traits.references?.some(({ via }) => !TO_ONE_SERVICE.includes(via));
  return { groups: [groups].flat(), names, traits: refersAs ? { refersAs, ...traits } : traits };
}

/** The same referring field at each of several path patterns. */
function atEach(patterns: string[], field: Omit<ReferringField, "at">): ReferringField[] {
  return patterns.map((at) => ({ at, ...field }));
}

/**
 * Tests whether a monitor's endpoint sets any of these fields. An endpoint has several fields for its port, and
 * Prometheus uses only the first field that is set.
 */
function setsAnyOf(...fields: string[]): (endpoint: JsonMap) => boolean {
  return (endpoint) => fields.some((field) => endpoint[field]);
}

/**
 * Returns a test of whether a NetworkPolicy ignores its rules of `type`, Ingress or Egress. A policy that lists its
 * `policyTypes` enforces only the rules of the listed types.
 */
function withoutPolicyType(type: string): (port: JsonMap, policy: JsonMap) => boolean {
  return (_, policy) => {
    const types = listAt(policy, "spec", "policyTypes");
    return types.length > 0 && !types.includes(type);
  };
}

/**
 * The traits of a kind that makes the API server call a Service, as a webhook does. `at` locates the Service reference.
 */
function calls(at: string): Pick<Kind, "validates" | "references"> {
  return {
    validates: { paths: [at], shape: "called service" },
    references: [{ at, via: "called service", fallback: 443 }],
  };
}

const KINDS: KindRow[] = [
  // Services and workloads
  row("", ["Service"], {
    references: [
      { at: "spec.ports.*", field: "targetPort", via: "service selector", fallback: "port", protocol: "stated or TCP" },
    ],
  }),
  row("", ["Pod"], { podSpec: { path: "spec", builtIn: true }, immutable: true }),
  row("", ["PodTemplate"], { podSpec: { path: "template.spec", builtIn: true } }),
  row("", ["ReplicationController"], BUILT_IN_WORKLOAD),
  row("apps", ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"], BUILT_IN_WORKLOAD),
  row("extensions", ["Deployment", "ReplicaSet", "DaemonSet"], BUILT_IN_WORKLOAD),
  row("batch", ["Job"], { ...BUILT_IN_WORKLOAD, immutable: true }),
  row("batch", ["CronJob"], { podSpec: { path: `spec.jobTemplate.${TEMPLATE}`, builtIn: true } }),
  row("argoproj.io", ["Rollout"], { podSpec: { path: TEMPLATE } }),
  row("apps.openshift.io", ["DeploymentConfig"], { podSpec: { path: TEMPLATE } }),
  row("apps.kruise.io", ["CloneSet", "StatefulSet", "DaemonSet"], { podSpec: { path: TEMPLATE } }),
  row("keda.sh", ["ScaledJob"], { podSpec: { path: "spec.jobTargetRef.template.spec" } }),
  row("serving.knative.dev", ["Service"], { podSpec: { path: TEMPLATE, partial: true, singlePort: true } }),
  row("operators.coreos.com", ["ClusterServiceVersion"], {
    podSpec: { path: `spec.install.spec.deployments.*.${TEMPLATE}` },
  }),
  row("kubeflow.org", ["MPIJob"], { podSpec: { path: "spec.mpiReplicaSpecs.*.template.spec" } }),
  row("monitoring.coreos.com", ["Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"], {
    podSpec: { path: "spec", partial: true },
  }),

  // Other kinds that declare ports
  row("", ["Endpoints"], { validates: { paths: ["subsets.*.ports"], shape: "endpoints ports" } }),
  row("discovery.k8s.io", ["EndpointSlice"], { validates: { paths: ["ports"], shape: "slice ports" } }),
  row("opentelemetry.io", ["OpenTelemetryCollector"], {
    validates: { paths: ["spec.ports"], shape: "collector ports" },
  }),

  // Kinds that send traffic to a Service
  row("networking.k8s.io", ["Ingress"], {
    holders: INGRESS_HOLDERS,
    validates: { paths: INGRESS_BACKENDS, shape: "backend" },
    references: [
      ...atEach(INGRESS_BACKENDS, { field: "port.name", via: "service name" }),
      ...atEach(INGRESS_BACKENDS, { field: "port.number", via: "service name" }),
    ],
  }),
  row("admissionregistration.k8s.io", WEBHOOK_KINDS, calls("webhooks.*.clientConfig.service")),
  row("apiregistration.k8s.io", ["APIService"], calls("spec.service")),
  row("apiextensions.k8s.io", ["CustomResourceDefinition"], calls("spec.conversion.webhook.clientConfig.service")),
  row("gateway.networking.k8s.io", ["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute"], {
    holders: ROUTE_HOLDERS,
    references: atEach(ROUTE_BACKENDS, { via: "service name" }),
  }),
  row("gateway.networking.k8s.io", ["UDPRoute"], {
    holders: ROUTE_HOLDERS,
    references: [{ at: "spec.rules.*.backendRefs.*", via: "service name", protocol: "UDP" }],
  }),
  row(TRAEFIK, ["IngressRoute", "IngressRouteTCP"], {
    holders: TRAEFIK_HOLDERS,
    references: [{ at: "spec.routes.*.services.*", ...TRAEFIK_PORT }],
  }),
  row(TRAEFIK, ["IngressRouteUDP"], {
    holders: TRAEFIK_HOLDERS,
    references: [{ at: "spec.routes.*.services.*", ...TRAEFIK_PORT, protocol: "UDP" }],
  }),
  row(TRAEFIK, ["TraefikService"], {
    references: atEach(["spec.weighted.services.*", "spec.mirroring", "spec.mirroring.mirrors.*"], TRAEFIK_PORT),
  }),
  row(["route.openshift.io", ""], ["Route"], {
    references: atEach(["spec.to", "spec.alternateBackends.*"], {
      sharedField: "spec.port.targetPort",
      via: "service endpoints",
      isUnused: ({ weight }) => weight === 0,
    }),
  }),
  row("networking.istio.io", ["VirtualService"], {
    references: atEach(DESTINATIONS, { field: "port.number", via: "service host" }),
  }),

  // Policies, monitors and other kinds that select pods or Services
  row("networking.k8s.io", ["NetworkPolicy"], {
    holders: policyRules("ports"),
    validates: { paths: ["spec.ingress.*.ports", "spec.egress.*.ports"], shape: "policy ports" },
    references: [
      { at: "spec.ingress.*.ports.*", via: "podSelector", ...POLICY_PORT, isUnused: withoutPolicyType("Ingress") },
      { at: "spec.egress.*.ports.*", via: "egress peers", ...POLICY_PORT, isUnused: withoutPolicyType("Egress") },
    ],
  }),
  row("cilium.io", ["CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy"], {
    holders: policyRules("toPorts"),
    references: atEach(CILIUM_PORTS, { via: "endpointSelector", protocol: "stated or any", role: "policy" }),
  }),
  row("policy.linkerd.io", ["Server"], { references: [{ at: "spec", via: "podSelector", role: "policy" }] }),
  row("monitoring.coreos.com", ["PodMonitor"], {
    references: [
      { ...POD_MONITOR_PORT, isName: "always" },
      { ...POD_MONITOR_PORT, field: "portNumber", isUnused: setsAnyOf("port") },
      { ...POD_MONITOR_PORT, field: "targetPort", isUnused: setsAnyOf("port", "portNumber") },
    ],
  }),
  row("monitoring.coreos.com", ["ServiceMonitor"], {
    references: [
      { at: "spec.endpoints.*", via: "monitored services", role: "monitor", isName: "always" },
      {
        at: "spec.endpoints.*",
        field: "targetPort",
        via: "pods of monitored services",
        role: "monitor",
        isUnused: setsAnyOf("port"),
      },
    ],
  }),
  row("monitoring.googleapis.com", ["PodMonitoring", "ClusterPodMonitoring"], {
    references: [{ at: "spec.endpoints.*", via: "selector", role: "monitor" }],
  }),
  row("flagger.app", ["Canary"], {
    references: [{ at: "spec.service", field: "targetPort", via: "targetRef", fallback: "port" }],
  }),

  // GitOps objects
  row("kustomize.toolkit.fluxcd.io", ["Kustomization"], { gitOps: "deploys" }),
  row("helm.toolkit.fluxcd.io", ["HelmRelease"], { gitOps: "deploys" }),
  row("fluxcd.controlplane.io", ["ResourceSet", "FluxInstance"], { gitOps: "deploys" }),
  row("helm.cattle.io", ["HelmChart"], { gitOps: "deploys" }),
  row("argoproj.io", ["Application", "ApplicationSet"], { gitOps: "deploys" }),
  row("source.toolkit.fluxcd.io", FLUX_SOURCES, { gitOps: "source" }),
  row("source.extensions.fluxcd.io", ["ArtifactGenerator"], { gitOps: "source" }),
];

export const POD_KINDS: PodKind[] = KINDS.flatMap(({ groups, names, traits: { podSpec } }) =>
  podSpec ? groups.flatMap((group) => names.map((kind) => ({ group, kind, ...podSpec }))) : [],
);

export function kindOf(data: JsonMap): Kind | undefined {
  const isInRow = ({ groups, names }: KindRow): boolean =>
    names.some((name) => groups.some((group) => isKind(data, group, name)));
  return KINDS.find(isInRow)?.traits;
}

/**
 * The names of the kinds that pass `test`. Groups are left out, since only `kind` is known before a document is parsed.
 */
export function kindNames(test: (kind: Kind) => unknown): string[] {
  return KINDS.filter(({ traits }) => test(traits)).flatMap(({ names }) => names);
}

/** Matches the domain of each group of GitOps objects, such as `fluxcd.io`. */
const gitOpsDomain = onDemand(() => {
  const groups = KINDS.filter(({ traits }) => traits.gitOps).flatMap((found) => found.groups);
  return new RegExp([...new Set(groups.map((group) => group.split(".").slice(-2).join("\\.")))].join("|"));
});

/** A quick test before parsing. False proves that the text has no Flux, Argo CD or k3s object. */
export function namesGitOpsGroup(text: string): boolean {
  return gitOpsDomain().test(text);
}

/** Looks the kind up by name alone, since the `target` of a patch often has no group. */
export function holdersOfKind(name: string): PortHolders[] {
  return KINDS.find(({ names, traits }) => traits.holders && names.includes(name))?.traits.holders ?? [];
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

/**
 * Whether kustomize has a schema for the resource, and so merges its lists by key. In any other resource, kustomize
 * either leaves a list alone or replaces the whole list.
 */
export function isKnownToKustomize({ apiVersion }: JsonMap): boolean {
  return VERSIONS_WITH_SCHEMA.includes(String(apiVersion));
}
