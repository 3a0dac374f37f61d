import { describe, expect, test } from "vitest";
import { config, dump, load, portsOf, resource, resourceList, workload } from "./support/manifests.ts";
import { docsAfter, file, portmend, resultsOf, succeeded } from "./support/run.ts";
import { withSecond } from "./support/verdicts.ts";

const WEB = { matchLabels: { app: "web" } };
const object = (apiVersion, kind, spec, namespace) => ({ apiVersion, kind, metadata: { name: "r", namespace }, spec });
const policy = (spec) => object("networking.k8s.io/v1", "NetworkPolicy", spec);
const monitor = (kind, spec, namespace) =>
  object("monitoring.coreos.com/v1", kind, { selector: WEB, ...spec }, namespace);
const service = (list, more) =>
  resource("Service", list, { name: "web", labels: { app: "web" }, spec: { selector: { app: "web" } }, ...more });
const egress = (to, port) => policy({ egress: [{ to, ports: [{ port }] }] });

/** Each kind of reference to a container port of the `web` pods, as the resources that make it. */
const TO_PODS = {
  "a Service": (name) => [service(`1,targetPort:${name}`)],
  "a NetworkPolicy's ingress": (port) => [policy({ podSelector: WEB, ingress: [{ ports: [{ port }] }] })],
  "a NetworkPolicy for all pods": (port) => [policy({ podSelector: {}, ingress: [{ ports: [{ port }] }] })],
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
    expect(await unresolved(pods, service("t=53,targetPort:dns u=53/UDP,targetPort:dns"))).toEqual([
      "Service spec.ports[0].targetPort",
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
    const ingress = object("networking.k8s.io/v1", "Ingress", {
      defaultBackend: backend("web", "x"),
      rules: [{ http: { paths } }],
    });
    expect(
      await unresolved(
        service("site=80"),
        ingress,
        monitor("ServiceMonitor", { endpoints: [{ port: "site" }, { port: "x" }] }),
      ),
    ).toEqual([
      "Ingress spec.defaultBackend.service.port.name",
      "Ingress spec.rules[0].http.paths[1].backend.service.port.name",
      "ServiceMonitor spec.endpoints[1].port",
    ]);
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

describe("aliases: merge", () => {
  const merge = (...docs) => portmend(docs, "--aliases", "merge");
  const sibling = (list) => workload(list, { name: "b", labels: { app: "web" } });

  test("rewrites probes, leaves other pods' references, and says what it did", async () => {
    const pods = workload("site=80 stats=80 dns=80/UDP", {
      container: { readinessProbe: { httpGet: { port: "stats" } } },
    });
    const other = service("1,targetPort:stats", { spec: { selector: { app: "other" } } });
    const [{ items, results }] = await docsAfter(resourceList([pods, other], config({ aliases: "merge" })));
    expect(items.map(portsOf)).toEqual(["site=80/TCP dns=80/UDP", "1/TCP,targetPort:stats"]);
    expect(items[0].spec.template.spec.containers[0].readinessProbe.httpGet.port).toBe("site");
    expect(results.map(({ tags }) => tags.rule)).toEqual(["merged-alias", "renamed-reference"]);
  });

  test("keeps the name that came first in the originals, so that a second run agrees", async () => {
    const flags = ["--aliases", "merge", "--originals", file(workload("a=80 b=80"))];
    expect(portsOf((await docsAfter(workload("b=80 a=80"), ...flags))[0])).toBe("a=80/TCP");
  });

  test("keeps a name or a host port that only a later alias has", async () => {
    expect(portsOf(load(succeeded(await merge(workload("80 b=80,hostPort:8"))))[0])).toBe("b=80/TCP,hostPort:8");
  });

  test("rewrites a Service whose pods all agree", async () => {
    const output = succeeded(
      await merge(workload("site=80 stats=80"), sibling("site=81 stats=81"), service("1,targetPort:stats")),
    );
    expect(portsOf(load(output)[2])).toBe("1/TCP,targetPort:site");
  });

  test.each([
    ["different host ports", [workload("a=80,hostPort:1 b=80,hostPort:2")]],
    [
      "other selected pods with that name",
      [workload("site=80 stats=80"), sibling("stats=81"), service("1,targetPort:stats")],
    ],
    [
      "other selected pods that would start to get traffic",
      [workload("site=80 stats=80"), sibling("site=81"), service("1,targetPort:stats")],
    ],
    ["an egress rule for any pod", [workload("site=80 stats=80"), egress(undefined, "stats")]],
    [
      "a reference that must not be edited",
      [workload("site=80 stats=80"), service("1,targetPort:stats", { annotations: { "portmend.dev/ignore": "true" } })],
    ],
  ])("refuses %s", async (_, docs) => {
    expect(await merge(...docs)).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("[unmergeable-alias]"),
    });
  });
});
