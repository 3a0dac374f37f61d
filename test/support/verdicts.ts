// Manifests, with the errors and warnings that `check` reports. The end-to-end tests send each to a real API server.
import { ports, resource, workload } from "./manifests.ts";

const service = (list, spec) => resource("Service", list, { spec });
const nodePorts = (list) => service(list, { type: "NodePort" });

/** A workload with a second container, which is an init container under `initContainers`. */
export function withSecond(first, second, { field = "containers", ...options } = {}) {
  const doc = workload(first, options);
  const spec = doc.kind === "Pod" ? doc.spec : doc.spec.template.spec;
  spec[field] = [...(spec[field] ?? []), { name: "second", image: "app", ports: ports(second, "Pod") }];
  return doc;
}

const onHost = { spec: { hostNetwork: true } };
const probing = (port) => workload("web=80", { container: { livenessProbe: { httpGet: { port } } } });
const grpc = (port) => workload("web=80", { container: { startupProbe: { grpc: { port } } } });
const balanced = (spec, list = "1") => service(list, { type: "LoadBalancer", externalTrafficPolicy: "Local", ...spec });
const object = (apiVersion, kind, body, name = "a") => ({ apiVersion, kind, metadata: { name }, ...body });

export const policyWith = (list, direction = "ingress") =>
  object("networking.k8s.io/v1", "NetworkPolicy", { spec: { podSelector: {}, [direction]: [{ ports: list }] } });
export const ingressTo = (port) => {
  const paths = [{ path: "/", pathType: "Prefix", backend: { service: { name: "s", port } } }];
  return object("networking.k8s.io/v1", "Ingress", { spec: { rules: [{ http: { paths } }] } });
};
export const endpointsWith = (list) =>
  object("v1", "Endpoints", { subsets: [{ addresses: [{ ip: "192.0.2.1" }], ports: ports(list) }] });
export const sliceWith = (list) =>
  object("discovery.k8s.io/v1", "EndpointSlice", { addressType: "IPv4", endpoints: [], ports: ports(list) });

/** Each kind that makes the API server call a Service. No request triggers the call, and the Service does not exist. */
function callers(port) {
  const service = { namespace: "default", name: "absent", port };
  const webhooks = [
    { name: "a.example.com", sideEffects: "None", admissionReviewVersions: ["v1"], clientConfig: { service } },
  ];
  const api = { group: "example.com", version: "v1", groupPriorityMinimum: 1, versionPriority: 1, service };
  const definition = {
    group: "example.org",
    scope: "Cluster",
    names: { kind: "Thing", plural: "things" },
    versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
    conversion: { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig: { service } } },
  };
  return [
    object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", { webhooks }),
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", { webhooks }),
    object("apiregistration.k8s.io/v1", "APIService", { spec: api }, "v1.example.com"),
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", { spec: definition }, "things.example.org"),
  ];
}

export const VERDICTS = [
  ["twins", service("t=53 u=53/UDP"), []],
  [
    "defaults asked for by 0, null and nothing",
    service([{ port: 1, name: "", protocol: "", targetPort: 0, nodePort: null }]),
    [],
  ],
  ["an entry's field beside a Service's list", service("80", { targetPort: 1 }), ["unknown-field"]],
  ["an entry's field beside a container's list", workload("80", { container: { hostPort: 1 } }), ["unknown-field"]],
  ["ports beside the containers", workload("80", { spec: { ports: [] } }), ["unknown-field"]],
  ["a misspelt field", service("80,tragetPort:1"), ["unknown-field"]],
  ["a Service's field in a container", workload("80,targetPort:1"), ["unknown-field"]],
  ["a quoted number", service([{ port: "80" }]), ["field-type"]],
  ["a fraction", workload([{ containerPort: 1.5 }]), ["field-type"]],
  ["a numeric name", service([{ port: 1, name: 1 }]), ["field-type"]],
  ["a null entry", workload([null]), ["field-type"]],
  ["a mapping for a list", service({ port: 80 }), ["field-type"]],
  ["no number", workload([{ name: "a" }]), ["port-number"]],
  ["65536", service("65536"), ["port-number"]],
  ["a negative targetPort", service([{ port: 1, targetPort: -1 }]), ["port-number"]],
  ["a hostPort out of range", workload("1,hostPort:65536"), ["port-number"]],
  ["lower case", workload("1/udp"), ["protocol"]],
  ["HTTP", service("1/HTTP"), ["protocol"]],
  ["a Service's long, numeric or double-dashed names", service(`${"a".repeat(63)}=1 123=2 a--b=3`), []],
  ["a Service's name in upper case", service("Web=1"), ["name-syntax"]],
  ["a container's name of 16", workload(`${"a".repeat(16)}=1`), ["name-syntax"]],
  ["a container's name with two dashes", workload("a--b=1"), ["name-syntax"]],
  ["a quoted targetPort", service([{ port: 1, targetPort: "8080" }]), ["name-syntax"]],
  ["a qualified appProtocol", service("1,appProtocol:kubernetes.io/h2c"), []],
  ["an appProtocol with a space", service([{ port: 1, appProtocol: "h2 c" }]), ["app-protocol"]],
  ["no ports", service([]), ["no-ports"]],
  ["no ports, headless", service(undefined, { clusterIP: "None" }), []],
  ["no ports, and None only in clusterIPs", service(undefined, { clusterIPs: ["None"] }), ["no-ports"]],
  ["no ports, ExternalName", service(undefined, { type: "ExternalName", externalName: "a.example" }), []],
  ["one of two unnamed", service("a=1 2"), ["missing-name"]],
  ["a repeated name", workload("a=1 a=2"), ["repeated-name"]],
  ["a repeated key", service("a=1 b=1/TCP"), ["repeated-key"]],
  ["aliases", workload("a=1 b=1"), ["alias"]],
  ["a nodePort on ClusterIP", service("1,nodePort:30001"), ["node-port"]],
  ["a nodePort of 65536", nodePorts("1,nodePort:65536"), ["node-port"]],
  ["twins on one nodePort", nodePorts("t=1,nodePort:30001 u=1/UDP,nodePort:30001"), []],
  ["two numbers on one nodePort", nodePorts("t=1,nodePort:30001 u=2/UDP,nodePort:30001"), ["repeated-node-port"]],
  ["one hostPort twice", withSecond("1,hostPort:9", "2,hostPort:9"), ["repeated-host-port"]],
  ["one hostPort on two addresses", withSecond("1,hostPort:9,hostIP:127.0.0.1", "1,hostPort:9,hostIP:127.0.0.2"), []],
  ["an init container's hostPort", withSecond("1,hostPort:9", "2,hostPort:9", { field: "initContainers" }), []],
  ["another hostPort on the host's network", workload("1,hostPort:2", onHost), ["host-network"]],
  [
    "one number twice in a Pod on the host's network",
    withSecond("1", "1", { kind: "Pod", ...onHost }),
    ["repeated-host-port", "overlapping-port"],
  ],
  ["one number in two containers", withSecond("1", "1"), ["overlapping-port"]],
  ["one name in two containers", withSecond("a=1", "a=2", { field: "initContainers" }), ["shared-name"]],
  ["a hostIP alone", workload("1,hostIP:127.0.0.1"), ["host-ip-alone"]],
  ["an ephemeral container", withSecond("1", "2", { kind: "Pod", field: "ephemeralContainers" }), ["ephemeral-ports"]],
  ["a probe by name", probing("web"), []],
  ["a probe's quoted number", probing("80"), ["probe-port"]],
  ["a probe with no port", probing(undefined), ["probe-port"]],
  ["a gRPC probe", grpc(80), []],
  ...[0, 65536, "web", undefined].map((port) => [`a gRPC probe of ${port}`, grpc(port), ["probe-port"]]),
  ["a headless NodePort", service("1", { type: "NodePort", clusterIP: "None" }), ["node-port"]],
  ["a headless LoadBalancer", balanced({ clusterIP: "None" }), ["node-port"]],
  ["a health check", balanced({ healthCheckNodePort: 30001 }), []],
  ["a health check of 0 on ClusterIP", service("1", { healthCheckNodePort: 0 }), []],
  ["a health check on ClusterIP", service("1", { healthCheckNodePort: 30001 }), ["node-port"]],
  ["a health check on NodePort", balanced({ type: "NodePort", healthCheckNodePort: 30001 }), ["node-port"]],
  [
    "a health check under the Cluster policy",
    balanced({ externalTrafficPolicy: undefined, healthCheckNodePort: 30001 }),
    ["node-port"],
  ],
  ["a health check on 65536", balanced({ healthCheckNodePort: 65536 }), ["node-port"]],
  ["a quoted health check", balanced({ healthCheckNodePort: "30001" }), ["field-type"]],
  [
    "a health check on an entry's nodePort",
    balanced({ healthCheckNodePort: 30001 }, "1/UDP,nodePort:30001"),
    ["repeated-node-port"],
  ],
  ["a LoadBalancer without node ports", balanced({ allocateLoadBalancerNodePorts: false }), []],
  ["a quoted allocateLoadBalancerNodePorts", balanced({ allocateLoadBalancerNodePorts: "false" }), ["field-type"]],
  [
    "a NodePort without node ports",
    service("1", { type: "NodePort", allocateLoadBalancerNodePorts: false }),
    ["node-port"],
  ],
  [
    "a policy's number, name, range and any port",
    policyWith([{ port: 1 }, { port: "web" }, { port: 1, endPort: 1 }, { protocol: "UDP" }, null]),
    [],
  ],
  ["a policy's lower case", policyWith([{ port: 1, protocol: "udp" }], "egress"), ["protocol"]],
  ["a policy's empty protocol", policyWith([{ port: 1, protocol: "" }]), ["protocol"]],
  ["a policy's port 0", policyWith([{ port: 0 }]), ["port-number"]],
  ["a policy's quoted number", policyWith([{ port: "80" }]), ["name-syntax"]],
  ["a policy's bare number", policyWith([80]), ["field-type"]],
  ["a policy's named entry", policyWith([{ name: "web", port: 80 }]), ["unknown-field"]],
  ["a range that runs backwards", policyWith([{ port: 2, endPort: 1 }]), ["port-range"]],
  ["a range from a name", policyWith([{ port: "web", endPort: 1 }]), ["port-range"]],
  ["a range with no start", policyWith([{ endPort: 1 }]), ["port-range"]],
  ["a range to 65536", policyWith([{ port: 1, endPort: 65536 }]), ["port-number"]],
  ["a backend by name", ingressTo({ name: "web", number: 0 }), []],
  ["a backend's name of 16", ingressTo({ name: "a".repeat(16) }), ["name-syntax"]],
  ["a backend's number of 65536", ingressTo({ number: 65536 }), ["port-number"]],
  ["a backend by name and number", ingressTo({ name: "web", number: 1 }), ["port-number"]],
  ["a backend with no port", ingressTo(undefined), ["port-number"]],
  [
    "a backend's servicePort",
    { ...ingressTo(), spec: { defaultBackend: { serviceName: "s", servicePort: 80 } } },
    ["unknown-field"],
  ],
  ["a backend's bare number", ingressTo(80), ["field-type"]],
  ["endpoints that repeat a name", endpointsWith("a=1 a=1"), []],
  ["one of two endpoints unnamed", endpointsWith("a=1 2"), ["missing-name"]],
  ["an endpoint on 0", endpointsWith("0"), ["port-number"]],
  ["a slice with any number, and one unnamed", sliceWith("a=65536 0"), []],
  ["a slice that repeats a name", sliceWith("a=1 a=2"), ["repeated-name"]],
  ["a slice with two unnamed", sliceWith("1 2"), ["missing-name"]],
  ["a slice's HTTP", sliceWith("1/HTTP"), ["protocol"]],
  ...[
    [undefined, []],
    [8443, []],
    [0, ["port-number"]],
    [65536, ["port-number"]],
    ["https", ["field-type"]],
  ].flatMap(([port, rules]) => callers(port).map((doc) => [`a ${doc.kind} that calls port ${port}`, doc, rules])),
];
