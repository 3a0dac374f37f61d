// Manifests with the errors and warnings that `check` gives them. The end-to-end tests put each to a real API server.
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

// biome-ignore format: one case a line
export const VERDICTS = [
  ["twins", service("t=53 u=53/UDP"), []],
  ["defaults asked for by 0, null and nothing", service([{ port: 1, name: "", protocol: "", targetPort: 0, nodePort: null }]), []],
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
  ["one number twice in a Pod on the host's network", withSecond("1", "1", { kind: "Pod", ...onHost }), ["repeated-host-port", "overlapping-port"]],
  ["one number in two containers", withSecond("1", "1"), ["overlapping-port"]],
  ["one name in two containers", withSecond("a=1", "a=2", { field: "initContainers" }), ["shared-name"]],
  ["a hostIP alone", workload("1,hostIP:127.0.0.1"), ["host-ip-alone"]],
  ["an ephemeral container", withSecond("1", "2", { kind: "Pod", field: "ephemeralContainers" }), ["ephemeral-ports"]],
  ["a probe by name", probing("web"), []],
  ["a probe's quoted number", probing("80"), ["probe-port"]],
  ["a probe with no port", probing(undefined), ["probe-port"]],
];
