// heal, against a real API server.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { keyOf } from "../../src/ports/entry.ts";
import { startApiServer } from "../support/apiserver.ts";
import { dump, holderOf, load, notation, resource, workload } from "../support/manifests.ts";
import { holds } from "../support/property.ts";
import { exec, file, succeeded, textAfter } from "../support/run.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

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
