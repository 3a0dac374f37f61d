// check, merged aliases and heal, against a real API server.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { keyOf } from "../../src/ports/entry.ts";
import { startApiServer } from "../support/apiserver.ts";
import { dump, holderOf, load, notation, portsOf, resource, workload } from "../support/manifests.ts";
import { holds } from "../support/property.ts";
import { exec, file, ROOT, resultsOf, succeeded, textAfter, tree, withPortmend } from "../support/run.ts";
import { VERDICTS, withSecond } from "../support/verdicts.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

describe("check agrees with the server", () => {
  async function verdicts(manifest) {
    const path = `${manifest.apiVersion === "v1" ? "/api" : "/apis"}/${manifest.apiVersion}/namespaces/default/${manifest.kind.toLowerCase()}s`;
    const [object, query] = [`${path}/${manifest.metadata.name}`, "?fieldValidation=Strict&fieldManager=test"];
    const applied = await cluster.send(
      "PATCH",
      `${object}${query}&dryRun=All`,
      manifest,
      "application/apply-patch+yaml",
    );
    // A dry run allocates no nodePort, and so misses the faults in those.
    const created = await cluster.send("POST", path + query, manifest);
    if (created.ok) await cluster.send("DELETE", object);
    const warnings = created.warnings.filter((warning) => warning.includes("ports["));
    const results = await resultsOf(manifest);
    const has = (wanted) => results.some(({ severity }) => severity === wanted);
    const server = !created.ok ? "error" : warnings.length > 0 || !applied.ok ? "warning" : "fine";
    const context = dump(manifest, results) + (created.ok ? warnings + (applied.ok ? "" : applied.body) : created.body);
    expect(has("error") ? "error" : has("warning") ? "warning" : "fine", context).toBe(server);
    return server;
  }

  test.each(VERDICTS)("on %s", (_, manifest) => verdicts(manifest));

  function anyManifest(d) {
    const oddly = d.pick([0, 0, 0.04, 0.1]);
    const field = (name, usual, odd) => ({ [name]: d.pick(d.chance(oddly) ? odd : usual) });
    const ODD_NUMBERS = [0, -1, 65535, 65536, 2 ** 31, 1.5, "80", "", null, true];
    const ODD_NAMES = [
      "",
      null,
      "A",
      "a_b",
      "a.b",
      "-a",
      "a-",
      "a--b",
      "12",
      "1-2",
      "1a",
      "é",
      "a".repeat(15),
      "a".repeat(16),
      "a".repeat(63),
      "a".repeat(64),
      1,
      false,
    ];
    const list = (more) =>
      Array.from({ length: d.pick([0, 1, 1, 2, 2, 3]) }, () => ({
        ...field("name", [..."abcdefghij", undefined], ODD_NAMES),
        ...field("protocol", [undefined, "TCP", "UDP", "SCTP"], ["", null, "tcp", "HTTP", "TCP,UDP", 6]),
        ...field("extra", [undefined], [undefined, undefined, 1, null]),
        ...more(),
      }));
    if (d.chance(0.5)) {
      const type = d.pick([undefined, "ClusterIP", "NodePort", "NodePort", "LoadBalancer", "ExternalName"]);
      const entries = list(() => ({
        ...field("port", [53, 80, 10250], [...ODD_NUMBERS, undefined]),
        ...field("targetPort", [undefined, 80, "web"], [...ODD_NUMBERS, ...ODD_NAMES]),
        // The range of nodePorts is the cluster's own, so none is tried that only that range rules out.
        ...field("nodePort", type && type !== "ClusterIP" ? [undefined, 30001, 30002] : [undefined], [
          0,
          -1,
          30001,
          65536,
          "30001",
          null,
        ]),
        ...field(
          "appProtocol",
          [undefined, "http"],
          ["", null, "HTTP", "a/b", "A/b", "a/b/c", "/b", "a b", "a_b.c", "a-", 1],
        ),
      }));
      const headless = !type && d.chance(0.3) ? { clusterIP: "None" } : {};
      return resource("Service", entries, {
        spec: { type, ...headless, ...(type === "ExternalName" && { externalName: "a.example" }) },
      });
    }
    const entries = () =>
      list(() => ({
        ...field("containerPort", [53, 80, 443], [...ODD_NUMBERS, undefined]),
        ...field("hostPort", [undefined, undefined, 53, 80], ODD_NUMBERS),
        ...field("hostIP", [...Array(6), "127.0.0.1", "127.0.0.2"], ["", null, "0.0.0.0", "x", 1]),
      }));
    const options = {
      kind: d.pick(["Pod", "Deployment"]),
      field: d.pick(["containers", "initContainers"]),
      spec: { hostNetwork: d.chance(0.3) },
    };
    return withSecond(entries(), entries(), options);
  }

  test("on generated port lists", async () => {
    const seen = new Set();
    await holds(async (d) => seen.add(await verdicts(JSON.parse(JSON.stringify(anyManifest(d))))), 1000);
    expect([...seen].sort()).toEqual(["error", "fine", "warning"]);
  });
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

describe("heal", () => {
  const apply = (...docs) => succeeded(cluster.kubectl("apply -f -", dump(...docs)));
  const read = (...docs) => succeeded(cluster.kubectl("get -o yaml -f -", dump(...docs)));
  const itemsOf = (text) => load(text)[0].items;
  const shell = (script) => exec("sh", ["-e"], { input: script, env: cluster.env });
  const asWritten = (doc) =>
    notation(
      holderOf(doc).ports.map(({ nodePort: _, targetPort, ...entry }) => ({
        ...entry,
        protocol: entry.protocol ?? "TCP",
        ...(targetPort && targetPort !== entry.port && { targetPort }),
      })),
    );
  const nodePorts = (doc) => holderOf(doc).ports.flatMap(({ nodePort }) => nodePort ?? []);
  const service = (name) => (list) =>
    resource("Service", list, { name, namespace: "team", spec: { type: "NodePort" } });
  const pods = (kind) => (list) => workload(list, { kind, name: "twins", namespace: "team" });

  beforeAll(() => void succeeded(cluster.kubectl("create namespace team")));

  // biome-ignore format: one case a line
  test.each([
    ["both targetPorts of twins changed", service("dns"), "u=53/UDP t=53/TCP", "u=53/UDP,targetPort:5678 t=53/TCP,targetPort:1234"],
    ["QUIC added beside an unspelled https", service("web"), "https=443", "https=443 quic=443/UDP"],
    ...["Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "CronJob"].map((kind) => [`twin ports of a ${kind} named`, pods(kind), "53/TCP 53/UDP", "t=53/TCP u=53/UDP"]),
  ])("%s", async (_, make, first, second) => {
    const wanted = make(second);
    apply(make(first));
    apply(wanted);
    const damaged = read(wanted);
    expect(asWritten(itemsOf(damaged)[0])).not.toBe(asWritten(wanted));

    const script = await textAfter(damaged, "heal");
    succeeded(shell(script));
    const healed = read(wanted);
    expect(asWritten(itemsOf(healed)[0])).toBe(asWritten(wanted));
    expect(nodePorts(itemsOf(healed)[0])).toEqual(expect.arrayContaining(nodePorts(itemsOf(damaged)[0])));
    expect(await textAfter(healed, "heal")).toBe("");
    expect(cluster.kubectl("diff -f -", dump(wanted))).toMatchObject({ code: 0, stdout: "" });
    expect(apply(wanted)).toContain("unchanged");
    expect(shell(script).code, "a patch from a stale read is refused").not.toBe(0);
  });

  test("an object with no last-applied annotation, from --originals", async () => {
    succeeded(cluster.kubectl("create -f -", dump(service("made")("tls=443/UDP"))));
    const wanted = service("made")("tls=443 quic=443/UDP");
    succeeded(shell(await textAfter(read(wanted), "heal", "--originals", file(wanted))));
    expect(asWritten(itemsOf(read(wanted))[0])).toBe(asWritten(wanted));
  });

  test("random pairs of applies", async () => {
    const keysOf = (doc) => holderOf(doc).ports.map(keyOf);
    let serial = 0;
    await holds(async (d) => {
      const batch = Array.from({ length: 25 }, () => {
        const name = `r${serial++}`;
        const [make, extra] = d.pick([
          [service(name), "targetPort"],
          [(list) => workload(list, { name }), "hostPort"],
        ]);
        const entries = () =>
          ["a=53", "b=53/UDP", "c=53/SCTP", "w=80"].filter(() => d.chance(0.7)).sort(() => d.pick([-1, 1]));
        const varied = (entry, i) =>
          (d.chance(0.2) ? "x" : "") +
          entry +
          (entry === "a=53" ? d.pick(["", "/TCP"]) : "") +
          (d.chance(0.3) ? `,${extra}:${100 + i + 10 * d.below(2)}` : "");
        return [make(["z=1", ...entries().map(varied)].join(" ")), make(["z=1", ...entries().map(varied)].join(" "))];
      });
      apply(...batch.map(([first]) => first));
      // Some second applies are refused outright, and leave nothing to heal.
      const { stdout } = cluster.kubectl("apply -f -", dump(...batch.map(([, second]) => second)));
      const wanted = batch.map(([, second]) => second).filter(({ metadata }) => stdout.includes(`/${metadata.name} `));
      succeeded(shell(await textAfter(read(...wanted), "heal", "--reopen")));
      const healed = read(...wanted);
      for (const [i, doc] of itemsOf(healed).entries()) {
        const [first, second] = batch.find(([, one]) => one === wanted[i]);
        // A twin that the second apply failed to remove looks like another controller's, and stays.
        const stale = keysOf(first).filter((key) => !keysOf(second).includes(key));
        const own = asWritten(doc)
          .split(" ")
          .filter((_, at) => !stale.includes(keysOf(doc)[at]));
        expect(own.sort(), dump(first, second, doc)).toEqual(asWritten(second).split(" ").sort());
      }
      expect(await textAfter(healed, "heal", "--reopen")).toBe("");
    }, 4);
  });
});
