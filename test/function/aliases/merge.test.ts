import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { run } from "../../../src/cli/run.ts";
import { config, dump, holderOf, load, ports, portsOf, resourceList, workload } from "../../support/manifests.ts";
import { egress, monitor, object, policy, service } from "../../support/references.ts";
import { count, docsAfter, file, portmend, resultsOf, SEED, succeeded, tree } from "../../support/run.ts";
import { withSecond } from "../../support/verdicts.ts";

const MERGE = ["--aliases", "merge", "--no-explicit-protocols"];
const merge = (...docs) => portmend(docs, ...MERGE);
const web = (more) => workload("site=80 stats=80", more);
const sibling = (list) => workload(list, { name: "b", labels: { app: "web" } });
const selecting = (selector, name = "stats") => service(`1,targetPort:${name}`, { spec: { selector } });
const custom = (spec) => object("example.com/v1", "Scraper", spec);
const configMap = (text) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c" }, data: { config: text } });
const scraping = (endpoint) => monitor("PodMonitor", { podMetricsEndpoints: [endpoint] });
const PORT_NAME = "__meta_kubernetes_pod_container_port_name";
const relabel = (action, regex) => `rules:\n- action: ${action}\n  source_labels: [${PORT_NAME}]\n  regex: ${regex}\n`;

function annotated(annotations, doc = web()) {
  doc.spec.template.metadata.annotations = annotations;
  return doc;
}

function withSidecar(list) {
  const doc = withSecond("site=80 stats=80", list, { field: "initContainers" });
  doc.spec.template.spec.initContainers[0].restartPolicy = "Always";
  return doc;
}

/** Expects that the merge keeps `name`, that it changes nothing else, and that a second run changes nothing. */
async function expectKept(name, docs) {
  const output = succeeded(await merge(...docs));
  const [first, ...rest] = structuredClone(docs);
  holderOf(first).ports = ports(`${name}=80`, "Pod");
  expect(load(output)).toEqual(load(dump(first, ...rest)));
  expect(succeeded(await portmend(output, ...MERGE, "--originals", file(docs[0])))).toBe(output);
}

// biome-ignore format: a compact table of cases
const NEED_STATS = [
  ["a Service with no namespace", [web({ namespace: "shop" }), service("1,targetPort:stats")]],
  ["pods with no namespace", [web(), service("1,targetPort:stats", { namespace: "shop" })]],
  ["a selector on a label set at run time", [web(), selecting({ app: "web", role: "primary" })]],
  ["other selected pods with that name", [web(), sibling("stats=81"), service("1,targetPort:stats")]],
  ["other selected pods that would start to get traffic", [web(), sibling("site=81"), service("1,targetPort:stats")]],
  ["selected pods of an unknown kind",
    [web(), { ...sibling("stats=81"), apiVersion: "example.com/v1" }, service("1,targetPort:stats")]],
  ["a monitor that also scrapes a sidecar's port of that name", [withSidecar("stats=81"), scraping({ port: "stats" })]],
  ["a monitor's pattern", [web(), scraping({ port: "sta.*|admin" })]],
  ["a monitor's relabeling",
    [web(), scraping({ relabelings: [{ sourceLabels: [PORT_NAME], regex: "stats", action: "keep" }] })]],
  ["a monitor of a Service that is not in the input",
    [web(), monitor("ServiceMonitor", { endpoints: [{ targetPort: "stats" }] })]],
  ["an egress rule for any pod", [web(), egress(undefined, "stats")]],
  ["a policy for all the pods of a namespace",
    [web(), policy({ podSelector: {}, ingress: [{ ports: [{ port: "stats" }] }] })]],
  ["a resource that must not be edited",
    [web(), service("1,targetPort:stats", { annotations: { "portmend.dev/ignore": "true" } })]],
  ["an unknown kind's field", [web(), custom({ jobs: [{ metricsPortName: "stats" }] })]],
  ["an unknown kind's list", [web(), custom({ ports: ["admin", "stats"] })]],
  ["an unknown kind's port by name", [web(), custom({ port: { name: "stats" } })]],
  ["a key in lower case", [web(), custom({ metricsport: "stats" })]],
  ["a key of a map of ports", [web(), custom({ ports: { stats: { path: "/" } } })]],
  ["a field of a selector of ports", [web(), custom({ portSelector: { matchNames: ["stats"] } })]],
  ["an unknown kind's pattern", [web(), custom({ port: "[s]tat.{1}" })]],
  ["a pattern that ignores case", [web(), scraping({ port: "(?i)STATS" })]],
  ["a pod's annotation", [annotated({ "config.linkerd.io/opaque-ports": "25,stats" })]],
  ["a Service's annotation", [web(), service("1", { annotations: { "prometheus.io/port": "stats" } })]],
  ["a template in an annotation",
    [annotated({ "ad.datadoghq.com/app.checks": '{"url": "http://%%host%%:%%port_stats%%/"}' })]],
  ["a variable", [web({ container: { env: [{ name: "METRICS_PORT", value: "stats" }] } })]],
  ["an argument", [web({ container: { args: ["--port-name=stats"] } })]],
  ["an argument after its flag", [web({ container: { args: ["--port", "stats"] } })]],
  ["a command line", [web({ container: { args: ["scrape --port stats"] } })]],
  ["a field path", [web(), custom({ fieldPath: "spec.containers[0].ports[?(@.name=='stats')].containerPort" })]],
  ["YAML in a ConfigMap", [web(), configMap("scrape:\n  ports:\n  - admin\n  - stats\n")]],
  ["JSON in a ConfigMap", [web(), configMap('{"ports": ["admin", "stats"], "site": true}')]],
  ["a scrape config", [web(), configMap(relabel("keep", ".*ats"))]],
  ["a scrape config that drops the other name", [web(), configMap(relabel("drop", "site"))]],
  ["a scrape config in a Secret", [web(), { ...configMap(btoa(relabel("keep", "stats"))), kind: "Secret" }]],
];

describe("aliases: merge", () => {
  test.each(NEED_STATS)("keeps the later name for %s", (_, docs) => expectKept("stats", docs));

  test.each(NEED_STATS)("refuses if the first name is needed too, while %s needs the later name", async (_, docs) => {
    const reply = await merge(...docs, custom({ targetPort: "site" }));
    expect(reply).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("[unmergeable-alias]") });
  });

  // biome-ignore format: a compact table of cases
  test.each([
    ["a container, volume or label",
      [web({ container: { name: "stats", args: ["stats"] }, labels: { stats: "stats" },
        spec: { volumes: [{ name: "stats" }] } })]],
    ["a path, URL or prose",
      [annotated({ "prometheus.io/path": "/stats", note: "the port stats are fine",
        "example.com/port": "stats://a/stats" })]],
    ["a key that only holds the letters",
      [web(), custom({ transport: "stats", report: "stats", portal: "stats", EXPORT: "stats" })]],
    ["a Service's own port",
      [web(),
        service("stats=1", { annotations: { "service.beta.kubernetes.io/aws-load-balancer-ssl-ports": "stats" } })]],
    ["a reference to a Service's port",
      [web(), monitor("ServiceMonitor", { endpoints: [{ port: "stats" }] }),
        object("route.openshift.io/v1", "Route", { port: { targetPort: "stats" } })]],
    ["another port's declaration",
      [web(), custom({ ports: [{ name: "stats", port: 1 }] }), custom({ ports: { stats: { port: 1 } } })]],
    ["other pods' annotation and probe",
      [web(),
        annotated({ "prometheus.io/port": "stats" },
          workload("stats=1", { name: "b", container: { livenessProbe: { tcpSocket: { port: "stats" } } } }))]],
    ["a Service of other pods", [web(), selecting({ app: "other" })]],
    ["a Service of another StatefulSet's pod", [web(), selecting({ "statefulset.kubernetes.io/pod-name": "db-0" })]],
    ["a Service in another namespace", [web({ namespace: "a" }), service("1,targetPort:stats", { namespace: "b" })]],
    ["a pattern that fits both names", [web(), scraping({ port: "s.*" })]],
    ["the last applied configuration",
      [web({ annotations: { "kubectl.kubernetes.io/last-applied-configuration": '{"port":"stats"}' } })]],
  ])("keeps the first name in spite of %s", (_, docs) => expectKept("site", docs));

  test("rewrites a probe, and says what it did", async () => {
    const pods = workload("site=80 stats=80 dns=80/UDP", {
      container: { readinessProbe: { httpGet: { port: "stats" } } },
    });
    const [{ items, results }] = await docsAfter(resourceList([pods], config({ aliases: "merge" })));
    expect([portsOf(items[0]), holderOf(items[0]).readinessProbe.httpGet.port]).toEqual([
      "site=80/TCP dns=80/UDP",
      "site",
    ]);
    expect(results.map(({ tags }) => tags.rule)).toEqual(["merged-alias", "renamed-reference"]);
  });

  // biome-ignore format: a compact table of cases
  test.each([
    ["pods that all agree",
      [web(), sibling("stats=81 site=81"), service("1,targetPort:stats")], ["site=80", "site=81", "1,targetPort:site"]],
    ["a sidecar, which a Service looks at last",
      [withSidecar("stats=81"), service("a=1,targetPort:stats b=2,targetPort:site")],
      ["site=80", "a=1,targetPort:site b=2,targetPort:site"]],
    ["the name that an annotation needs",
      [annotated({ "prometheus.io/port": "stats" }), service("1,targetPort:site")], ["stats=80", "1,targetPort:stats"]],
    ["a name or host port that only a later alias has", [workload("80 b=80,hostPort:8")], ["b=80,hostPort:8"]],
    ["a placeholder, which may be any name", [workload("site=80 ${NAME}=80")], ["${NAME}=80"]],
    ["UDP by number beside protocols that are spelt out",
      [workload("a=53/TCP b=53/TCP"), service("53/UDP")], ["a=53/TCP", "53/UDP"]],
    ["a split",
      [workload([{ name: "q", containerPort: 53, protocol: "UDP" },
        { name: "d", containerPort: 53, protocol: "TCP,UDP" }]), service("53/UDP,targetPort:d")],
      ["q=53/UDP d=53/TCP", "53/UDP,targetPort:q"]],
  ])("merges with %s", async (_, docs, wanted) => {
    expect((await docsAfter(docs, ...MERGE)).map(portsOf)).toEqual(wanted);
  });

  test("tells apart the pod specs of one resource", async () => {
    const replica = (app) => ({ template: web({ name: app }).spec.template });
    const job = object("kubeflow.org/v2beta1", "MPIJob", {
      mpiReplicaSpecs: { Launcher: replica("a"), Worker: replica("web") },
    });
    const [merged] = await docsAfter([job, scraping({ port: "stat." })], ...MERGE);
    const kept = Object.values(merged.spec.mpiReplicaSpecs).map(
      ({ template }) => template.spec.containers[0].ports[0].name,
    );
    expect(kept).toEqual(["site", "stats"]);
  });

  test("keeps the name that came first in the originals, so that a second run agrees", async () => {
    const [pods] = await docsAfter(workload("b=80 a=80"), ...MERGE, "--originals", file(workload("a=80 b=80")));
    expect(portsOf(pods)).toBe("a=80");
  });

  test("changes no Service's traffic, whatever pods it selects", async () => {
    const names = ["a", "b", "c"];
    const anyPods = fc
      .tuple(fc.shuffledSubarray(names), fc.array(fc.constantFrom(80, 80, 81), { minLength: 3, maxLength: 3 }))
      .map(([own, numbers]) => sibling(own.map((name, i) => `${name}=${numbers[i]}`).join(" ")));
    const routes = ([{ spec }, ...pods]) =>
      spec.ports.map(({ targetPort }) =>
        pods.map((doc) => holderOf(doc).ports.find(({ name }) => name === targetPort)?.containerPort),
      );
    const keepsRoutes = async (targets, pods) => {
      const docs = [service(targets.map((name, i) => `${name}=${i + 1},targetPort:${name}`).join(" ")), ...pods];
      const { code, stdout, stderr } = await merge(...docs);
      if (code === 0) expect(routes(load(stdout))).toEqual(routes(docs));
      // With a single targetPort the merge can always keep that name, so a refusal needs at least two.
      else expect([targets.length > 1, stderr]).toEqual([true, expect.stringContaining("[unmergeable-alias]")]);
    };
    const property = fc.asyncProperty(
      fc.subarray(names, { minLength: 1 }),
      fc.array(anyPods, { maxLength: 3 }),
      keepsRoutes,
    );
    await fc.assert(property, { seed: SEED, numRuns: count(200) });
  });
});

describe("advice on aliases", () => {
  const adviceOn = async (docs) => (await resultsOf(docs)).find(({ tags }) => tags.rule === "alias").message;
  const onAddresses = ["0.0.0.0", "::"].map((hostIP) => ({ containerPort: 53, hostPort: 53, hostIP }));

  test("is to merge where that succeeds", async () => {
    expect(await adviceOn([web(), custom({ port: "stats" })])).toContain("`aliases: merge`");
  });

  // biome-ignore format: a compact table of cases
  test.each([
    ["both names are needed",
      [web(), custom({ ports: ["site", "stats"] })],
      /Scraper r spec.ports\[0\] needs the name site.*needs the name stats/],
    ["a list in an annotation has both",
      [annotated({ "example.com/ports": '["site", "stats"]' })], /needs the name site.*needs the name stats/],
    ["other aliases fail the run", [web(), workload("a=1,hostPort:1 b=1,hostPort:2", { name: "b" })], /keep one/],
    ["a UDP Service names one",
      [workload("a=53 b=53"), service("53/UDP,targetPort:b")], /suggests a forgotten protocol/],
    ["a UDP Service has their number", [workload("53 53"), service("53/UDP")], /suggests a forgotten protocol/],
  ])("is not to merge where %s", async (_, docs, wanted) => {
    const advice = await adviceOn(docs);
    expect(advice).toMatch(wanted);
    expect(advice).not.toContain("merge");
    expect((await merge(...docs)).code).toBe(1);
  });

  test("heeds a mention in another file", async () => {
    const folder = tree({ "pods.yaml": web(), "scraper.yaml": custom({ ports: ["site", "stats"] }) });
    expect((await run(["check", folder])).stdout).toContain("needs the name stats");
  });

  test.each(["dns=53 dns-udp=53", "dns=53 dns-tcp=53"])("is to state a protocol in %s", async (list) => {
    expect(await adviceOn([workload(list)])).toContain("suggests a forgotten protocol");
    expect((await portmend(workload(list))).stderr).toContain("suggests a forgotten protocol");
  });

  test.each([
    [onAddresses, "53/TCP (on 0.0.0.0:53), 53/TCP (on [::]:53)"],
    ["80,hostPort:1 80,hostPort:2", "80/TCP (on host port 1), 80/TCP (on host port 2)"],
  ])("never is to drop a binding on the host: %j", async (list, shown) => {
    const pods = workload(list);
    const [kept, refused] = [await portmend(pods), await merge(pods)];
    expect([kept.code, refused.code]).toEqual([0, 1]);
    for (const message of [await adviceOn([pods]), kept.stderr, refused.stderr]) {
      expect(message).toContain(shown);
      expect(message).not.toMatch(/keep one|aliases: merge/i);
    }
  });
});

describe("advice to keep one of two aliases", () => {
  const asks = ({ stdout, stderr }) => /meant as UDP\?.*keep one/s.test((stdout + stderr).replace(/\s+/g, " "));

  test.each([
    ["a=53 b=53", true],
    ["a=53/TCP b=53/TCP", false],
    ["a=53/UDP b=53/UDP", false],
  ])("on %s first asks whether one was meant as UDP: %s", async (list, isAsked) => {
    const commands = [[], ["check"], ["check", "--apply-with", "server", "--format", "json"]];
    for (const args of commands) expect(asks(await portmend(workload(list), ...args))).toBe(isAsked);
    const lost = [workload(list.split(" ")[1]), "check", "--apply-with=server", "--originals", file(workload(list))];
    expect(asks(await portmend(...lost))).toBe(isAsked);
  });
});
