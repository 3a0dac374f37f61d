// References that have rules of their own: Routes, Cilium policies, Traefik, webhooks, probes and unused fields.
import { describe, expect, test } from "vitest";
import { load, portsOf, workload } from "../../support/manifests.ts";
import { ingress, monitor, object, policy, probed, service, traefik, WEB, webhook } from "../../support/references.ts";
import { file, portmend, resultsOf } from "../../support/run.ts";
import { withSecond } from "../../support/verdicts.ts";

const found = async (...docs) => (await resultsOf(docs)).filter(({ severity }) => severity !== "info");
const rulesOf = async (...docs) => (await found(...docs)).map(({ tags }) => tags.rule).join(" ");
const messagesOf = async (...docs) => (await found(...docs)).map(({ message }) => message).join("\n");
const restore = (originals, ...docs) => portmend(docs, "--originals", file(originals));
async function stale(...args) {
  const { stderr } = await restore(...args);
  return Array.from(stderr.matchAll(/^portmend: (\w+):.*\[stale-reference\]$/gm), ([, severity]) => severity).join(" ");
}

const route = (targetPort, more) =>
  object("route.openshift.io/v1", "Route", { to: { kind: "Service", name: "web" }, port: { targetPort }, ...more });

describe("an OpenShift Route", () => {
  const front = service("site=80,targetPort:8080 admin=9000");
  const byName = service("site=80,targetPort:http");
  const other = (name) => service("other=81", { name });
  const alternates = (weight, ...names) => ({ alternateBackends: names.map((name) => ({ name, weight })) });

  // biome-ignore format: one case a line
  test.each([
    ["a target", [front, route(8080)], ""],
    ["a quoted target", [front, route("8080")], ""],
    ["a default target", [front, route(9000)], ""],
    ["a name of the Service's", [front, route("site")], ""],
    ["a name of digits", [service("80=80,targetPort:8080"), route("80")], ""],
    ["no port", [front, route(undefined)], ""],
    ["the Service's own number", [front, route(80)], "unresolved-port"],
    ["a name of the pod's", [workload("http=8080"), byName, route("http")], "unresolved-name"],
    ["the number of a named target", [workload("http=8080"), byName, route(8080)], ""],
    ["a port that no entry targets", [workload("http=8080 b=80"), byName, route(80)], "unresolved-port"],
    ["a named target of unknown pods", [byName, route(80)], ""],
    ["a target that is a placeholder", [service("site=80,targetPort:${PORT}"), route(80)], ""],
    ["a Service with no selector", [service("site=80,targetPort:8080", { spec: {} }), route(80)], ""],
    ["a UDP target", [service("53/UDP"), route(53)], "protocol-mismatch"],
    ["two alternates that lack the port", [front, other("b"), other("c"), route(8080, alternates(1, "b", "c"))],
      "unresolved-port unresolved-port"],
    ["an alternate that gets no traffic", [front, other("b"), route(8080, alternates(0, "b"))], ""],
    ["a Route of Knative's", [front, { ...route(80), apiVersion: "serving.knative.dev/v1" }], ""],
  ])("with %s", async (_, docs, wanted) => {
    expect(await rulesOf(...docs)).toBe(wanted);
  });

  test("is told which entry it most likely means", async () => {
    expect(await messagesOf(front, route(80))).toMatch(/no target of Service web.*`targetPort: site`/);
    expect(await messagesOf(service("80,targetPort:8080"), route(80))).toContain("`targetPort: 8080`");
  });

  // biome-ignore format: one case a line
  test.each([
    ["a new target", [front], [service("site=80,targetPort:8081 admin=9000"), route(8080)], "warning"],
    ["a new port before the same target", [front], [service("site=81,targetPort:8080"), route(8080)], ""],
    ["a renumbered default target", [service("a=9000")], [service("a=9001 a=9000"), route(9000)], "error"],
    ["a target that became a name", [front], [workload("http=8080"), byName, route(8080)], ""],
    ["a renumbered named target", [workload("http=80")], [workload("http=81 http=80"), byName, route(80)], "error"],
    ["a new name", [front], [service("www=80,targetPort:8080 admin=9000"), route("site")], "warning"],
  ])("after a patch with %s", async (_, originals, docs, wanted) => {
    expect(await stale(originals, ...docs)).toBe(wanted);
  });
});

describe("a Cilium policy", () => {
  const pods = workload("http=80", { namespace: "shop" });
  const rule = (endpointSelector) => ({ endpointSelector, ingress: [{ toPorts: [{ ports: [{ port: "site" }] }] }] });
  const cilium = (matchLabels) => object("cilium.io/v2", "CiliumNetworkPolicy", rule({ matchLabels }), "shop");
  const clusterwide = (namespace) => ({
    ...cilium({ app: "web", "k8s:io.kubernetes.pod.namespace": namespace }),
    kind: "CiliumClusterwideNetworkPolicy",
  });
  const specs = [rule({ matchLabels: { app: "other" } }), rule(WEB)];

  test.each([
    ["k8s:", cilium({ "k8s:app": "web" }), "unresolved-name"],
    ["any:", cilium({ "any:app": "web" }), "unresolved-name"],
    ["another source", cilium({ "reserved:app": "web" }), ""],
    ["the pods' namespace", clusterwide("shop"), "unresolved-name"],
    ["another namespace", clusterwide("bank"), ""],
    ["a selector in each of its specs", { ...cilium({}), spec: undefined, specs }, "unresolved-name"],
  ])("with %s", async (_, doc, wanted) => {
    expect(await rulesOf(pods, doc)).toBe(wanted);
  });
});

test.each(["IngressRoute", "IngressRouteTCP"])("a quoted number in an %s is a name", async (kind) => {
  expect(await messagesOf(service("site=80"), traefik({ port: "80" }, kind))).toContain("`port: 80` without quotes");
  expect(await rulesOf(service("80=8080"), traefik({ port: "80" }, kind))).toBe("");
});

test("the backend of an externalAuth filter is a reference", async () => {
  const filters = [{ externalAuth: { backendRef: { name: "web", port: 81 } } }];
  const rules = [{ filters }, { backendRefs: [{ name: "web", port: 80, filters }] }];
  expect(await rulesOf(service("80"), object("gateway.networking.k8s.io/v1", "HTTPRoute", { rules }))).toBe(
    "unresolved-port unresolved-port",
  );
});

describe("a field that its owner ignores", () => {
  const ofPods = (endpoint) => monitor("PodMonitor", { podMetricsEndpoints: [endpoint] });
  const ofServices = (endpoint) => monitor("ServiceMonitor", { endpoints: [endpoint] });
  const typed = (policyTypes) => policy({ podSelector: WEB, policyTypes, ingress: [{ ports: [{ port: 7000 }] }] });

  test.each([
    ["targetPort beside port", ofServices({ port: "m", targetPort: 7000 }), ""],
    ["targetPort beside an empty port", ofServices({ port: "", targetPort: 7000 }), "error"],
    ["portNumber beside port", ofPods({ port: "m", portNumber: 7000 }), ""],
    ["targetPort beside portNumber", ofPods({ portNumber: 7100, targetPort: 7000 }), ""],
    ["portNumber beside targetPort", ofPods({ portNumber: 7000, targetPort: 7100 }), "error"],
    ["ingress in a policy for egress", typed(["Egress"]), ""],
    ["ingress in a policy for both", typed(["Ingress", "Egress"]), "error"],
  ])("stops no renumbering: %s", async (_, doc, wanted) => {
    const docs = [workload("m=7100 m=7000"), service("m=80,targetPort:m"), doc];
    expect(await stale(workload("m=7000"), ...docs)).toBe(wanted);
  });

  test("keeps no alias", async () => {
    const docs = [workload("a=80 b=80"), ofPods({ portNumber: 80, targetPort: "b" })];
    const { stdout } = await portmend(docs, "--aliases", "merge");
    expect(portsOf(load(stdout)[0])).toBe("a=80/TCP");
  });
});

describe("a webhook", () => {
  const hook = {
    ...webhook(),
    webhooks: [{ name: "a", clientConfig: { service: { name: "web", namespace: "ops" } } }],
  };
  const placed = (list, namespace) => service(list, { namespace });

  test.each([
    ["a Service with no namespace", [service("8443")], "unresolved-port"],
    ["not that Service, if a namesake states the namespace", [service("8443"), placed("443", "ops")], ""],
    ["only that namesake", [service("443"), placed("8443", "ops")], "unresolved-port"],
    ["no Service of another namespace", [placed("8443", "dev")], ""],
    ["perhaps a Service whose namespace is a placeholder", [service("8443"), placed("443", "${NS}")], ""],
  ])("calls %s", async (_, services, wanted) => {
    expect(await rulesOf(...services, hook)).toBe(wanted);
  });
});

describe("a name that a patch took away", () => {
  const front = service("80,targetPort:web");
  const second = workload("web=80", { name: "b", labels: { app: "web" } });
  const both = policy({ podSelector: WEB, ingress: [{ ports: [{ port: "web" }, { port: "site" }] }] });

  test.each([
    ["from under a Service", [workload("b=81"), front], "warning"],
    ["from under a probe", [probed("site=80", "web")], "warning"],
    ["from one of a Service's workloads", [workload("b=81"), second, front], ""],
    ["from under a policy that has the new name too", [workload("site=80"), both], ""],
    ["and gave to another number", [workload("web=81"), front], ""],
    ["and gave to another protocol", [workload("web=80/UDP"), front], "warning"],
    ["and gave to another container", [withSecond("b=81", "web=80"), front], ""],
  ])("%s", async (_, docs, wanted) => {
    expect(await stale(workload("web=80"), ...docs)).toBe(wanted);
  });

  test("is one finding in check, which gives the new name", async () => {
    const results = await resultsOf(
      [service("b=80/TCP"), ingress({ name: "a" })],
      "--originals",
      file(service("a=80")),
    );
    expect(results).toMatchObject([
      { tags: { rule: "stale-reference" }, message: expect.stringMatching(/renames 80\/TCP \(a\).* to b.*`name: b`/) },
    ]);
  });

  test("is not the name of an alias that was merged", async () => {
    const reply = await portmend([workload("a=80 web=80"), front], "--aliases", "merge", "--originals", file(second));
    expect([reply.code, reply.stderr.includes("stale-reference")]).toEqual([0, false]);
  });
});

test("a probe's finding names its container, and the container that has the port", async () => {
  const container = { livenessProbe: { httpGet: { port: "stats" } } };
  const pods = withSecond("web=80", "stats=81", { container });
  const [own, sibling] = pods.spec.template.spec.containers.map(({ name }) => `container ${name}`);
  expect(await messagesOf(pods)).toMatch(new RegExp(`no port of ${own} is named stats.*${sibling}.*\`port: 81\``));
});

test("entries with no number do not share one", async () => {
  const ports = [{ name: "a", protocol: "UDP" }, { name: "b" }];
  const results = await resultsOf([object("v1", "Service", { ports })]);
  expect([...new Set(results.map(({ tags }) => tags.rule))].sort()).toEqual(["implicit-protocol", "port-number"]);
});
