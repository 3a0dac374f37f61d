// heal, against kubectl, Helm and a real API server.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startApiServer } from "../support/apiserver.ts";
import { forHistories } from "../support/changes.ts";
import { deployer, nameOf, speltPorts, TOOLS } from "../support/deployers.ts";
import { dump, holderOf, resource, workload } from "../support/manifests.ts";
import { count, file, succeeded, textAfter } from "../support/run.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

const service = (list, spec = { type: "NodePort" }) => resource("Service", list, { spec });
const nodePorts = (doc) => holderOf(doc).ports.flatMap(({ nodePort }) => nodePort ?? []);
const set = (path, value) => ({ op: "add", path: `/spec/${path}`, value });
const MANAGED = "--show-managed-fields";
const BOTH_VIEWS = [MANAGED, ""];

/** Runs heal's script, and returns the objects as they are then. */
async function healed(team, docs, view, ...flags) {
  succeeded(team.shell(await textAfter(team.live(docs, view), "heal", ...flags)));
  return team.live(docs, view);
}

test("damaged objects of each kind are healed, and the next apply has nothing to do", async () => {
  const pods = (kind) => ["53/TCP 53/UDP", "t=53/TCP u=53/UDP"].map((list) => workload(list, { kind }));
  const pairs = [
    ["https=443", "https=443 quic=443/UDP"].map((list) => service(list)),
    ...["Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "CronJob"].map(pods),
  ];
  const team = deployer(cluster, "kubectl");
  const [first, docs] = [0, 1].map((n) => pairs.map((pair) => pair[n]));
  team.deploy(first);
  team.deploy(docs);
  const damaged = team.live(docs);
  for (const [i, doc] of docs.entries()) expect(speltPorts(damaged[i])).not.toBe(speltPorts(doc));

  const after = await healed(team, docs, "");
  expect(after.map(speltPorts)).toEqual(docs.map(speltPorts));
  expect(nodePorts(after[0])).toEqual(expect.arrayContaining(nodePorts(damaged[0])));
  expect(await textAfter(after, "heal")).toBe("");
  expect(team.kubectl("diff -f -", dump(...docs))).toMatchObject({ code: 0, stdout: "" });
  expect(team.shell(await textAfter(damaged, "heal")).code, "a patch from a stale read is refused").not.toBe(0);
});

describe.each(TOOLS)("after %s", (tool) => {
  test("--against repairs random changes, rejected ones too, with no --reopen", async () => {
    let wasDamaged = false;
    await forHistories(count(30), async ([earlier, docs]) => {
      const team = deployer(cluster, tool);
      team.deploy(earlier);
      team.attempt(docs);
      const flags = ["--against", file(earlier), "--originals", file(docs)];
      const views = BOTH_VIEWS.map((view) => team.live(docs, view));
      wasDamaged ||= String(views[0].map(speltPorts)) !== String(docs.map(speltPorts));
      const scripts = await Promise.all(views.map((live) => textAfter(live, "heal", ...flags)));
      const [withManagers, without] = scripts.map((script) => script.match(/^kubectl .*/gm));
      expect(without, "managedFields make no difference").toEqual(withManagers);

      succeeded(team.shell(scripts[0]));
      for (const after of BOTH_VIEWS.map((view) => team.live(docs, view))) {
        expect(after.map(speltPorts)).toEqual(docs.map(speltPorts));
        expect(await textAfter(after, "heal", ...flags)).toBe("");
      }
    });
    expect(wasDamaged).toBe(true);
  });

  test("server-side apply can close a port that was healed with managedFields, or without", async () => {
    const team = deployer(cluster, tool);
    const forEachView = (list) => BOTH_VIEWS.map((_, i) => ({ ...service(list), metadata: { name: `view-${i}` } }));
    const [one, both] = [forEachView("tls=443/TCP"), forEachView("tls=443/TCP quic=443/UDP")];
    team.deploy(one);
    team.deploy(both);
    for (const [i, view] of BOTH_VIEWS.entries()) {
      const [after] = await healed(team, [both[i]], view, "--originals", file(both[i]));
      expect(speltPorts(after)).toBe(speltPorts(both[i]));
    }
    team.deploy(both, "server");
    team.deploy(one, "server");
    expect(team.live(one).map(speltPorts)).toEqual(one.map(speltPorts));
  });
});

test("managedFields and --reopen repair random changes with no earlier manifest", () =>
  forHistories(count(30), async ([earlier, all]) => {
    const team = deployer(cluster, "kubectl");
    team.deploy(earlier);
    const rejected = team.rejected(all);
    const docs = all.filter((doc) => doc.kind === "Service" && !rejected.includes(nameOf(doc)));
    if (docs.length === 0) return;
    expect((await healed(team, docs, MANAGED, "--reopen")).map(speltPorts)).toEqual(docs.map(speltPorts));
  }));

describe.each(BOTH_VIEWS)("what others did stays %s", (view) => {
  test("a release that took over from kubectl", async () => {
    const team = deployer(cluster, "kubectl");
    const helm = deployer(cluster, "helm", team.namespace);
    const [tcp, udp] = ["log=514/TCP", "log=514/UDP"].map((list) => [service(list)]);
    team.deploy(tcp);
    helm.deploy(tcp);
    helm.deploy(udp);
    expect(await textAfter(team.live(udp, view), "heal")).toContain("Nothing to heal from");
  });

  test("hand edits on twins, beside a repair", async () => {
    const team = deployer(cluster, "kubectl");
    const [first, doc] = ["tls=443", "tls=443 quic=443/UDP"].map((tls) => service(`t=53/TCP u=53/UDP ${tls}`));
    team.deploy([first]);
    team.deploy([doc]);
    team.patch(doc, set("ports/0/targetPort", 5353), set("ports/1/appProtocol", "dns"));
    expect(speltPorts((await healed(team, [doc], view))[0])).toBe(
      "quic=443/UDP t=53/TCP,targetPort:5353 tls=443/TCP u=53/UDP,appProtocol:dns",
    );
  });

  test("a change of type", async () => {
    const team = deployer(cluster, "kubectl");
    const nodePort = view ? 30003 : 30004;
    const doc = service(`t=53/TCP,nodePort:${nodePort} u=53/UDP,nodePort:${nodePort}`);
    team.deploy([service(`t=53/TCP,nodePort:${nodePort}`)]);
    team.deploy([doc]);
    team.patch(doc, set("type", "ClusterIP"));
    const [after] = await healed(team, [doc], view);
    expect([speltPorts(after), nodePorts(after)]).toEqual(["t=53/TCP u=53/UDP", []]);
  });

  test("a name on another number, until --reopen", async () => {
    const team = deployer(cluster, "kubectl");
    const doc = service("front=4500/TCP");
    team.deploy([doc]);
    team.patch(doc, set("ports/0/port", 4503));
    const [before] = await healed(team, [doc], view);
    expect(team.attempt([doc]).stderr).toContain("Duplicate value");
    expect(await textAfter(before, "heal")).toMatch(/moved: +front=4503/);
    const [after] = await healed(team, [doc], view, "--reopen");
    expect([speltPorts(after), nodePorts(after)]).toEqual(["front=4500/TCP", nodePorts(before)]);
    team.deploy([doc]);
  });
});

test("managedFields show a takeover by server-side apply, and a hand edit to a stated field", async () => {
  const team = deployer(cluster, "kubectl");
  const doc = service("t=53/TCP u=53/UDP,targetPort:1", { selector: { app: "a" } });
  team.deploy([doc]);
  team.patch(doc, set("ports/1/targetPort", 2));
  expect(await textAfter(team.live([doc], MANAGED), "heal")).toBe("");
  succeeded(team.kubectl("apply --server-side --force-conflicts --field-manager=ci -f -", dump(doc)));
  expect(await textAfter(team.live([doc], MANAGED), "heal")).toContain("Nothing to heal from");
});

test.each(TOOLS)("a twin that is gone from what %s applies server-side was closed by hand", async (tool) => {
  const team = deployer(cluster, tool);
  const doc = service("t=53/TCP u=53/UDP", { selector: { app: "a" } });
  team.deploy([doc], "server");
  team.patch(doc, { op: "remove", path: "/spec/ports/1" });
  expect((await healed(team, [doc], MANAGED, "--originals", file(doc))).map(speltPorts)).toEqual(["t=53/TCP"]);
});

test("an object that kubectl created, from --originals", async () => {
  const team = deployer(cluster, "kubectl");
  const doc = service("tls=443 quic=443/UDP");
  succeeded(team.kubectl("create -f -", dump(service("tls=443/UDP"))));
  expect((await healed(team, [doc], MANAGED, "--originals", file(doc))).map(speltPorts)).toEqual([speltPorts(doc)]);
});
