import { describe, expect, test } from "vitest";
import { dump, portsOf, workload } from "../../support/manifests.ts";
import { egress, ingress, monitor, object, policy, service, WEB } from "../../support/references.ts";
import { docsAfter, resultsOf } from "../../support/run.ts";
import { withSecond } from "../../support/verdicts.ts";

/** Each kind of reference to a container port of the `web` pods, as the resources that make it. */
const TO_PODS = {
  "a Service": (name) => [service(`1,targetPort:${name}`)],
  "a NetworkPolicy's ingress": (port) => [policy({ podSelector: WEB, ingress: [{ ports: [{ port }] }] })],
  "a NetworkPolicy's egress": (port) => [
    egress([{ podSelector: { matchExpressions: [{ key: "app", operator: "In", values: ["web", "x"] }] } }], port),
  ],
  "an egress to a namespace by name": (port) => [
    egress(
      [{ podSelector: WEB, namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "default" } } }],
      port,
    ),
  ],
  "a PodMonitor": (port) => [monitor("PodMonitor", { podMetricsEndpoints: [{ port }] })],
  "a PodMonitor in another namespace": (port) => [
    monitor("PodMonitor", { namespaceSelector: { matchNames: ["default"] }, podMetricsEndpoints: [{ port }] }, "ops"),
  ],
  "a Service for one pod of a StatefulSet": (name) => [
    service(`1,targetPort:${name}`, { spec: { selector: { "statefulset.kubernetes.io/pod-name": "web-0" } } }),
  ],
  "a Service for one revision": (name) => [
    service(`1,targetPort:${name}`, { spec: { selector: { app: "web", "pod-template-hash": "abc" } } }),
  ],
  "a Cilium policy": (port) => [
    object("cilium.io/v2", "CiliumNetworkPolicy", {
      endpointSelector: WEB,
      ingress: [{ toPorts: [{ ports: [{ port }] }] }],
    }),
  ],
  "a Linkerd Server": (port) => [object("policy.linkerd.io/v1beta3", "Server", { podSelector: WEB, port })],
  "a Flagger Canary": (targetPort) => [
    object("flagger.app/v1beta1", "Canary", {
      targetRef: { kind: "Deployment", name: "web" },
      service: { targetPort },
    }),
  ],
  "a ClusterPodMonitoring": (port) => [
    object("monitoring.googleapis.com/v1", "ClusterPodMonitoring", { selector: WEB, endpoints: [{ port }] }),
  ],
  "a ServiceMonitor": (targetPort) => [
    service("1"),
    monitor("ServiceMonitor", { namespaceSelector: { any: true }, endpoints: [{ targetPort }] }, "ops"),
  ],
};

const unresolved = async (...docs) =>
  (await resultsOf(docs))
    .filter(({ tags }) => tags.rule === "unresolved-name")
    .map(({ resourceRef, field }) => `${resourceRef.kind} ${field.path}`);

describe.each(Object.entries(TO_PODS))("%s", (_, referring) => {
  test("is reported only when its pods are in the input and lack the name", async () => {
    expect(await unresolved(workload("site=80"), ...referring("stats"))).toHaveLength(1);
    expect(await unresolved(workload("stats=80"), ...referring("stats"))).toEqual([]);
    expect(await unresolved(...referring("stats"))).toEqual([]);
  });

  test("follows merged aliases", async () => {
    const [pods, ...rest] = await docsAfter(
      [workload("site=80 stats=80"), ...referring("stats")],
      "--aliases",
      "merge",
      "--no-explicit-protocols",
    );
    expect([portsOf(pods), dump(...rest)]).toEqual(["site=80", dump(...referring("site"))]);
  });
});

describe("check", () => {
  test("respects namespaces, selectors and protocols", async () => {
    const pods = workload("site=80 dns=53/UDP");
    expect(
      await unresolved(
        pods,
        service("1,targetPort:x", { namespace: "other" }),
        service("1,targetPort:x", { spec: { selector: { app: "web", tier: "a" } } }),
      ),
    ).toEqual([]);
    const results = await resultsOf([pods, service("t=53/TCP,targetPort:dns u=53/UDP,targetPort:dns")]);
    expect(results.filter(({ severity }) => severity === "warning")).toMatchObject([
      { tags: { rule: "protocol-mismatch" }, field: { path: "spec.ports[0].targetPort" } },
    ]);
  });

  test("is content with one of several selected workloads, and with a sidecar", async () => {
    const sidecar = withSecond("site=80", "stats=81", { field: "initContainers" });
    expect(await unresolved(sidecar, service("1,targetPort:stats"))).toHaveLength(1);
    expect(
      await unresolved(
        sidecar,
        workload("stats=1", { name: "b", labels: { app: "web" } }),
        service("1,targetPort:stats"),
      ),
    ).toEqual([]);
    sidecar.spec.template.spec.initContainers[0].restartPolicy = "Always";
    expect(await unresolved(sidecar, service("1,targetPort:stats"))).toEqual([]);
  });

  test("looks a probe's or hook's name up in its own container", async () => {
    const container = {
      startupProbe: { tcpSocket: { port: "stats" } },
      lifecycle: { preStop: { httpGet: { port: "site" } } },
    };
    expect(await unresolved(withSecond("site=80", "stats=81", { container }))).toEqual([
      "Deployment spec.template.spec.containers[0].startupProbe.tcpSocket.port",
    ]);
  });

  test("selects namespaces by the labels that the input gives them", async () => {
    const namespace = (name, team) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name, labels: { team } } });
    const docs = [
      ...[namespace("a", "red"), workload("site=80", { namespace: "a" })],
      ...[namespace("b", "blue"), workload("stats=80", { namespace: "b" })],
    ];
    const to = (operator) =>
      egress(
        [{ podSelector: WEB, namespaceSelector: { matchExpressions: [{ key: "team", operator, values: ["red"] }] } }],
        "stats",
      );
    expect(await unresolved(...docs, to("In"))).toHaveLength(1);
    expect(await unresolved(...docs, to("NotIn"))).toEqual([]);
    expect(await unresolved(...docs, workload("site=80", { namespace: "unseen" }), to("In"))).toEqual([]);
  });

  test("follows names of Service ports", async () => {
    const backend = (name, port) => ({ service: { name, port: { name: port } } });
    const paths = [backend("web", "site"), backend("web", "x"), backend("absent", "x")].map((one) => ({
      backend: one,
    }));
    const routing = object("networking.k8s.io/v1", "Ingress", {
      defaultBackend: backend("web", "x"),
      rules: [{ http: { paths } }],
    });
    expect(
      await unresolved(
        service("site=80"),
        routing,
        monitor("ServiceMonitor", { endpoints: [{ port: "site" }, { port: "x" }] }),
      ),
    ).toEqual([
      "Ingress spec.defaultBackend.service.port.name",
      "Ingress spec.rules[0].http.paths[1].backend.service.port.name",
      "ServiceMonitor spec.endpoints[1].port",
    ]);
  });

  // biome-ignore format: one case a line
  test.each([
    ["a monitor's pattern", [monitor("PodMonitor", { podMetricsEndpoints: [{ port: "site|admin" }] })]],
    ["an injected sidecar's port", [monitor("PodMonitor", { podMetricsEndpoints: [{ port: "http-envoy-prom" }] })]],
    ["a policy for all the pods of a namespace", [policy({ podSelector: {}, ingress: [{ ports: [{ port: "x" }] }] })]],
    ["a Service that may go to another namespace", [service("1,targetPort:x"), workload("x=1", { namespace: "shop" })]],
    ["an action of AWS's load balancer", [service("1"), ingress({ name: "use-annotation" })]],
    ["a number", [service("1,targetPort:2")]],
  ])("raises no alarm over %s", async (_, docs) => {
    expect(await unresolved(workload("site=80"), ...docs)).toEqual([]);
  });

  test("proves nothing from partial containers, or from pods that it cannot see", async () => {
    const containers = [{ name: "prometheus", livenessProbe: { httpGet: { port: "web" } } }];
    const prometheus = object("monitoring.coreos.com/v1", "Prometheus", {
      podMetadata: { labels: { app: "web" } },
      containers,
    });
    expect(await unresolved(prometheus, service("1,targetPort:web"))).toEqual([]);
    expect(
      await unresolved(
        workload("site=80"),
        egress(undefined, "dns"),
        egress([{ podSelector: WEB, namespaceSelector: { matchLabels: { team: "a" } } }], "dns"),
      ),
    ).toEqual([]);
  });
});

test("a policy that allows UDP to anywhere does not keep aliases from merging", async () => {
  const anywhere = policy({ egress: [{ ports: [{ port: 53, protocol: "UDP" }] }] });
  const [pods] = await docsAfter([workload("a=53 b=53"), anywhere], "--aliases", "merge");
  expect(portsOf(pods)).toBe("a=53/TCP");
});
