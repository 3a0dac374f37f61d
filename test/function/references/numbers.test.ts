import { describe, expect, test } from "vitest";
import { run } from "../../../src/cli/run.ts";
import { resource, workload } from "../../support/manifests.ts";
import {
  allowing,
  egress,
  ingress,
  istio,
  monitor,
  object,
  policy,
  probed,
  route,
  service,
  TO_POD_NUMBER,
  TO_SERVICE,
  traefik,
  WEB,
  webhook,
} from "../../support/references.ts";
import { resultsOf, tree } from "../../support/run.ts";
import { withSecond } from "../../support/verdicts.ts";

const ADVICE = ["implicit-protocol", "shared-number"];
const found = async (...docs) => (await resultsOf(docs)).filter(({ tags }) => !ADVICE.includes(tags.rule));
const rulesOf = async (...docs) => (await found(...docs)).map(({ tags }) => tags.rule);

test.each(Object.entries(TO_SERVICE))("%s needs its number in the Service", async (_, referring) => {
  expect(await rulesOf(service("80,targetPort:8080"), referring(80))).toEqual([]);
  expect(await found(service("80,targetPort:8080"), referring(8080))).toMatchObject([
    { severity: "warning", tags: { rule: "unresolved-port" }, message: expect.stringMatching(/Set `\w+: 80`/) },
  ]);
  expect(await rulesOf(service("80/UDP"), referring(80))).toEqual(["protocol-mismatch"]);
  expect(await rulesOf(referring(8080))).toEqual([]);
});

test.each(Object.entries(TO_POD_NUMBER))("%s may use a number that is not declared", async (_, referring) => {
  expect(await rulesOf(workload("web=80"), ...referring(80))).toEqual([]);
  expect(await found(workload("web=80"), ...referring(81))).toMatchObject([
    { severity: "info", tags: { rule: "undeclared-port" } },
  ]);
});

const probing = (action) => withSecond("80", "81 53/UDP", { container: { livenessProbe: action } });
const front = service("80,targetPort:8080");
const operated = (kind, containers) =>
  object("monitoring.coreos.com/v1", kind, { podMetadata: { labels: { app: "web" } }, containers });

// biome-ignore format: a compact table of cases
test.each([
  ["a webhook on the default 443", [service("8443"), webhook()], "unresolved-port"],
  ["a UDPRoute to a TCP port", [service("53"), route({ port: 53 }, "UDPRoute")], "protocol-mismatch"],
  ["an IngressRouteUDP to a TCP port", [service("53"), traefik({ port: 53 }, "IngressRouteUDP")], "protocol-mismatch"],
  ["an IngressRoute to a name that is not there", [front, traefik({ port: "site" })], "unresolved-name"],
  ["an Ingress to the name of a UDP port", [service("site=80/UDP"), ingress({ name: "site" })], "protocol-mismatch"],
  ["a target beside the pod's port of that name", [workload("site=8080"), service("site=80")], "unresolved-port"],
  ["a policy on the Service's number", [workload("8080"), front, allowing({ port: 80 })], "unresolved-port"],
  ["a policy on the Service's number, where the target is a name",
    [workload("site=8080"), service("80,targetPort:site"), allowing({ port: 80 })], "unresolved-port"],
  ["a policy on the Service's number, where the pod declares nothing",
    [workload(), front, allowing({ port: 80 })], "unresolved-port"],
  ["an egress rule on the Service's number",
    [workload("8080"), front, egress([{ podSelector: WEB }], 80)], "unresolved-port"],
  ["a policy that also allows the target",
    [workload("8080"), front, allowing({ port: 80 }, { port: 8000, endPort: 9000 })], "undeclared-port"],
  ["a policy on a number that another entry targets",
    [workload(), service("a=80,targetPort:8080 b=81,targetPort:80"), allowing({ port: 80 })]],
  ["a policy that forgot UDP", [workload("53/UDP"), allowing({ port: 53 })], "protocol-mismatch"],
  ["a policy that allows both protocols",
    [workload("53/UDP"), allowing({ port: 53 }, { port: 53, protocol: "UDP" })], "undeclared-port"],
  ["a policy's range", [workload("8080"), front, allowing({ port: 80, endPort: 90 })]],
  ["a policy for every pod",
    [workload("8080"), front, policy({ podSelector: {}, ingress: [{ ports: [{ port: 80 }] }] })]],
  ["an egress to anywhere", [workload("8080"), front, egress(undefined, 80)]],
  ["a probe of another container's number", [probing({ httpGet: { port: 81 } })]],
  ["a probe of another host", [probing({ tcpSocket: { port: 53, host: "example.com" } })]],
  ["a probe of a UDP port", [probing({ tcpSocket: { port: 53 } })], "protocol-mismatch"],
  ["a gRPC probe", [probing({ grpc: { port: 82 } })], "undeclared-port"],
  ["a probe of a name whose twin is TCP", [probed("dns=53/UDP dns-tcp=53/TCP", "dns")]],
  ["a pod that declares no port", [probed(undefined, 80), front]],
  ["a monitor's name that is all digits",
    [service("site=80"), monitor("ServiceMonitor", { endpoints: [{ port: "80" }] })], "unresolved-name"],
  ["one of several workloads that has the number",
    [workload("site=1"), workload("80", { name: "b", labels: { app: "web" } }), service("site=80")]],
  ["an ExternalName Service", [service("80", { spec: { type: "ExternalName" } }), ingress({ number: 443 })]],
  ["a placeholder for the Service's number", [service("${PORT}"), ingress({ number: 443 })]],
  ["a placeholder for its list", [service(undefined, { spec: { ports: "${PORTS}" } }), ingress({ number: 443 })]],
  ["a placeholder for the pod's protocol", [workload("53/${P}"), service("53/UDP")]],
  ["a Service in another namespace", [service("80", { namespace: "shop" }), route({ port: 1, namespace: "edge" })]],
  ["a namespace on one side only", [service("80", { namespace: "shop" }), ingress({ number: 1 })]],
  ["a Service of the same name that may be the backend",
    [service("80"), service("1", { namespace: "shop" }), ingress({ number: 1 })]],
  ["a backend of another kind",
    [front, route({ port: 1, group: "multicluster.x-k8s.io", kind: "ServiceImport" }),
      traefik({ port: 1, kind: "TraefikService" })]],
  ["a host outside the cluster", [front, istio("web.example.com", 1), istio("web.default", 1)]],
  ["an ignored resource",
    [front, { ...ingress({ number: 1 }), metadata: { name: "r", annotations: { "portmend.dev/ignore": "true" } } }]],
  ["a PrometheusAgent, whose operator adds ports",
    [operated("PrometheusAgent", [{ name: "a", ports: [{ name: "site", containerPort: 1 }] }]), service("site=80")]],
  ["a ThanosRuler's own ports",
    [operated("ThanosRuler", [{ name: "a", ports: [{ containerPort: 0 }] }])], "port-number"],
])("%s", async (_, docs, rule = undefined) => {
  expect(await rulesOf(...docs)).toEqual(rule ? [rule] : []);
});

describe("a protocol that differs", () => {
  // biome-ignore format: a compact table of cases
  test.each([
    ["53/UDP", ["53"], "Set `protocol: UDP` here."],
    ["dns=5300", ["53/UDP,targetPort:dns"], "Set `protocol: UDP` on port 5300 of Deployment web."],
    ["53/TCP", ["53/UDP"], "Set `protocol: TCP` here, or `protocol: UDP` on port 53 of Deployment web."],
    ["53", ["t=53/TCP u=53/UDP"], "declare 53/UDP in Deployment web."],
    ["53/UDP", ["53", "53/UDP"], "declare 53/TCP in Deployment web."],
  ])("with the pod on %s and Services on %s has the remedy: %s", async (pod, lists, remedy) => {
    const services = lists.map((list, i) => service(list, { name: `s${i}` }));
    const results = (await resultsOf([workload(pod), ...services])).filter(({ tags }) => tags.rule !== "shared-number");
    // Neither side is also advised to make TCP explicit.
    expect(results).toMatchObject([{ tags: { rule: "protocol-mismatch" }, message: expect.stringContaining(remedy) }]);
  });
});

describe("one nodePort in two Services", () => {
  const exposed = (name, list, { spec, ...more } = {}) =>
    resource("Service", list, { name, spec: { type: "NodePort", ...spec }, ...more });
  const first = exposed("a", "1,nodePort:30001");

  // biome-ignore format: a compact table of cases
  test.each([
    ["on another protocol", exposed("b", "t=1/TCP,nodePort:30001 u=1/UDP,nodePort:30001"), 1],
    ["in another namespace", exposed("b", "2,nodePort:30001", { namespace: "shop" }), 1],
    ["as a health check",
      exposed("b", "2", { spec: { type: "LoadBalancer", externalTrafficPolicy: "Local", healthCheckNodePort: 30001 } }),
      1],
    ["but not twice for one Service", first, 0],
    ["nor for what may be one Service", exposed("a", "1,nodePort:30001", { namespace: "shop" }), 0],
  ])("%s", async (_, second, count) => {
    expect(await rulesOf(first, second)).toEqual(Array(count).fill("repeated-node-port"));
  });

  test("is no fault in two files, which may be alternatives", async () => {
    const { code } = await run(["check", tree({ "a.yaml": first, "b.yaml": exposed("b", "1,nodePort:30001") })]);
    expect(code).toBe(0);
  });
});

test.each([
  ["otlp=4317,hostPort:4317,appProtocol:grpc statsd=8125/UDP", []],
  ["prometheus-remote-write=9090", ["name-syntax"]],
  ["9090", ["missing-name"]],
  ["a=1 a=2", ["repeated-name"]],
  ["a=1 b=1/TCP", ["repeated-key"]],
  ["a=1/udp", ["protocol"]],
  ["a=0", ["port-number"]],
])("an OpenTelemetryCollector with %s", async (list, rules) => {
  const { spec } = resource("Service", list);
  expect(await rulesOf(object("opentelemetry.io/v1beta1", "OpenTelemetryCollector", spec))).toEqual(rules);
});
