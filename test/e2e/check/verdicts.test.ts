// check and merged aliases, against a real API server.
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startApiServer } from "../../support/apiserver.ts";
import { anyDamage } from "../../support/damage.ts";
import { dump, holderOf, load, notation, portsOf, resource, workload } from "../../support/manifests.ts";
import { object } from "../../support/references.ts";
import {
  BIN,
  count,
  exec,
  file,
  ROOT,
  resultsOf,
  SEED,
  succeeded,
  textAfter,
  tree,
  withPortmend,
} from "../../support/run.ts";
import { endpointsWith, ingressTo, policyWith, sliceWith, VERDICTS, withSecond } from "../../support/verdicts.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

const PLURALS = { Ingress: "ingresses", NetworkPolicy: "networkpolicies", Endpoints: "endpoints" };

function collectionOf({ apiVersion, kind }) {
  const namespace = /^(?:admission|api)/.test(apiVersion) ? "" : "namespaces/default/";
  const plural = PLURALS[kind] ?? `${kind.toLowerCase()}s`;
  return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}/${namespace}${plural}`;
}

test("restore never makes a list that the server accepts into one that it rejects", async () => {
  const create = (manifest) => cluster.send("POST", `${collectionOf(manifest)}?dryRun=All`, manifest);
  const property = fc.asyncProperty(anyDamage(["Service", "Deployment"]), async ({ original, damaged }) => {
    fc.pre((await create(damaged)).ok);
    const [restored] = load(await textAfter(damaged, "--originals", file(original)));
    expect(await create(restored)).toMatchObject({ ok: true });
  });
  await fc.assert(property, { seed: SEED, numRuns: count(300) });
});

test("the server gives a nodePort to one Service only, whatever the protocol", async () => {
  const [first, second] = ["TCP", "UDP"].map((protocol) =>
    resource("Service", `1/${protocol},nodePort:30999`, { name: protocol.toLowerCase(), spec: { type: "NodePort" } }),
  );
  const create = (manifest) => cluster.send("POST", collectionOf(manifest), manifest);
  expect([(await create(first)).ok, (await create(second)).body]).toEqual([
    true,
    expect.stringContaining("already allocated"),
  ]);
  expect(await resultsOf([first, second])).toMatchObject([{ severity: "error", tags: { rule: "repeated-node-port" } }]);
});

describe("check agrees with the server", () => {
  async function verdicts(manifest) {
    const path = collectionOf(manifest);
    const [object, query] = [`${path}/${manifest.metadata.name}`, "?fieldValidation=Strict&fieldManager=test"];
    const applied = await cluster.send(
      "PATCH",
      `${object}${query}&dryRun=All`,
      manifest,
      "application/apply-patch+yaml",
    );
    // A dry run allocates no nodePort, and so misses the faults in nodePorts.
    const isReal = manifest.kind === "Service";
    const created = await cluster.send("POST", path + query + (isReal ? "" : "&dryRun=All"), manifest);
    if (isReal && created.ok) await cluster.send("DELETE", object);
    const warnings = created.warnings.filter((warning) => warning.includes("ports["));
    const results = (await resultsOf(manifest)).filter(({ tags }) => tags.rule !== "fragile-twin");
    const has = (wanted) => results.some(({ severity }) => severity === wanted);
    const server = !created.ok ? "error" : warnings.length > 0 || !applied.ok ? "warning" : "fine";
    const context = dump(manifest, results) + (created.ok ? warnings + (applied.ok ? "" : applied.body) : created.body);
    expect(has("error") ? "error" : has("warning") ? "warning" : "fine", context).toBe(server);
    return server;
  }

  test.each(VERDICTS)("on %s", (_, manifest) => verdicts(manifest));

  const ODD_NUMBERS = [0, -1, 65535, 65536, 2 ** 31, 1.5, "80", "", null, true];
  const LONG_NAMES = [15, 16, 63, 64].map((length) => "a".repeat(length));
  const ODD_NAMES = ["", null, "A", "a_b", "a.b", "-a", "a-", "a--b", "12", "1-2", "1a", "é", 1, false, ...LONG_NAMES];

  const mostly = (usual, odd) =>
    fc.oneof({ weight: 24, arbitrary: fc.constantFrom(...usual) }, { weight: 1, arbitrary: fc.constantFrom(...odd) });

  const anyList = (fields) =>
    fc.array(
      fc.record({
        name: mostly([..."abcdefghij", undefined], ODD_NAMES),
        protocol: mostly([undefined, "TCP", "UDP", "SCTP"], ["", null, "tcp", "HTTP", "TCP,UDP", 6]),
        extra: mostly([undefined], [undefined, undefined, 1, null]),
        ...fields,
      }),
      { maxLength: 3 },
    );

  const anyService = fc
    .tuple(
      anyList({
        port: mostly([53, 80, 10250], [...ODD_NUMBERS, undefined]),
        targetPort: mostly([undefined, 80, "web"], [...ODD_NUMBERS, ...ODD_NAMES]),
        // Each cluster has its own range of nodePorts, so no nodePort is tried whose only fault is to lie outside that
        // range.
        nodePort: mostly([undefined, undefined, 30001, 30002], [0, -1, 65536, "30001", null]),
        appProtocol: mostly(
          [undefined, "http"],
          ["", null, "HTTP", "a/b", "A/b", "a/b/c", "/b", "a b", "a_b.c", "a-", 1],
        ),
      }),
      fc.constantFrom(
        {},
        { clusterIP: "None" },
        { type: "ClusterIP" },
        { type: "NodePort" },
        { type: "LoadBalancer" },
        { type: "LoadBalancer", externalTrafficPolicy: "Local", healthCheckNodePort: 30080 },
        { type: "ExternalName", externalName: "a.example" },
      ),
    )
    .map(([list, spec]) => resource("Service", list, { spec }));

  const containerPorts = anyList({
    containerPort: mostly([53, 80, 443], [...ODD_NUMBERS, undefined]),
    hostPort: mostly([undefined, undefined, 53, 80], ODD_NUMBERS),
    hostIP: mostly([...Array(6), "127.0.0.1", "127.0.0.2"], ["", null, "0.0.0.0", "x", 1]),
  });

  const anyWorkload = fc
    .tuple(
      containerPorts,
      containerPorts,
      fc.record({
        kind: fc.constantFrom("Pod", "Deployment"),
        field: fc.constantFrom("containers", "initContainers"),
        spec: fc.record({ hostNetwork: fc.boolean() }),
      }),
    )
    .map((parts) => withSecond(...parts));

  const endpointPorts = anyList({
    port: mostly([53, 80], [...ODD_NUMBERS, undefined]),
    appProtocol: mostly([undefined, "http"], ["", null, "a b"]),
  });

  const policyPorts = anyList({
    name: fc.constant(undefined),
    port: mostly([undefined, 53, 80, "web"], [...ODD_NUMBERS, ...ODD_NAMES]),
    endPort: mostly([undefined, undefined, 60], ODD_NUMBERS),
  });

  const backendPort = fc.record({
    name: fc.constantFrom(undefined, undefined, "web", ...ODD_NAMES),
    number: fc.constantFrom(undefined, undefined, 80, ...ODD_NUMBERS),
  });

  const anyOther = fc.oneof(
    endpointPorts.map(endpointsWith),
    endpointPorts.map(sliceWith),
    policyPorts.map((list) => policyWith(list)),
    backendPort.map(ingressTo),
  );

  test("on generated port lists", async () => {
    const seen = new Set();
    const agrees = async (manifest) => void seen.add(await verdicts(JSON.parse(JSON.stringify(manifest))));
    await fc.assert(fc.asyncProperty(fc.oneof(anyService, anyWorkload, anyOther), agrees), {
      seed: SEED,
      numRuns: count(1000),
    });
    expect([...seen].sort()).toEqual(["error", "fine", "warning"]);
  });
});

test("a kustomization gets the verdicts and the advice that its manifests get", () => {
  const folder = tree({
    "kustomization.yaml": { resources: ["pods.yaml", "others.yaml"], namePrefix: "x-" },
    "pods.yaml": workload("site=80 stats=80"),
    "others.yaml": [sliceWith("1/HTTP"), object("example.com/v1", "Scraper", { ports: ["site", "stats"] })],
  });
  const { stdout } = exec(BIN, ["check", folder]);
  expect(stdout).toContain("[protocol]");
  expect(stdout).toContain("needs the name stats");
});

describe("aliases", () => {
  const bundle = (name) =>
    dump(workload("site=80 stats=80", { name, container: { readinessProbe: { httpGet: { port: "stats" } } } }));

  test("fail server-side apply, and pass once merged", async () => {
    expect(cluster.kubectl("apply --server-side -f -", bundle("ssa")).stderr).toContain("duplicate entries");
    succeeded(cluster.kubectl("apply --server-side -f -", await textAfter(bundle("ssa"), "--aliases", "merge")));
    const container = holderOf(load(succeeded(cluster.kubectl("get deployment ssa -o yaml")))[0]);
    expect([notation(container.ports), container.readinessProbe.httpGet.port]).toEqual(["site=80/TCP", "site"]);
  });

  test("fail a Helm 4 install, and pass with the post-renderer", () => {
    const chart = tree({
      "Chart.yaml": { apiVersion: "v2", name: "c", version: "1.0.0" },
      "templates/a.yaml": bundle("helm"),
    });
    const helm = (...args) => exec("helm", args, { env: withPortmend(cluster.env) });
    succeeded(helm("plugin", "install", `${ROOT}/fn-config/helm/portmend`));
    expect(helm("install", "c", chart).stderr).toContain("duplicate entries");
    const postRenderer = ["--post-renderer", "portmend", "--post-renderer-args", "--aliases=merge"];
    succeeded(helm("upgrade", "--install", "c", chart, ...postRenderer));
    expect(portsOf(load(succeeded(cluster.kubectl("get deployment helm -o yaml")))[0])).toBe("site=80/TCP");
  });
});
