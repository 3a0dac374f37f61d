// heal, against kubectl, Helm and a real API server.
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startApiServer } from "../../support/apiserver.ts";
import { forHistories } from "../../support/changes.ts";
import { deployer, nameOf, speltPorts, TOOLS } from "../../support/deployers.ts";
import { dump, holderOf, resource, workload } from "../../support/manifests.ts";
import { BIN, count, exec, file, succeeded, textAfter } from "../../support/run.ts";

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

describe.each(["kubectl", "helm", "argo"])("what %s applies server-side", (tool) => {
  const [AT, MOVED, CLOSED] = ["web=80/TCP admin=7001/TCP", "web=80/TCP admin=7005/TCP", "web=80/TCP"];
  const objects = (list) => [service(list, { type: "NodePort", selector: { app: "a" } }), workload(list)];
  const portsPath = (doc) => (doc.kind === "Service" ? "ports" : "template/spec/containers/0/ports");
  const numberField = (doc) => (doc.kind === "Service" ? "port" : "containerPort");

  test.each([
    ["a moved port", (doc) => set(`${portsPath(doc)}/1/${numberField(doc)}`, 7002)],
    ["a flipped protocol", (doc) => set(`${portsPath(doc)}/1/protocol`, "UDP")],
    ["a closed port", (doc) => ({ op: "remove", path: `/spec/${portsPath(doc)}/1` })],
  ])("%s is reported, and once it is healed the next apply can move or close it", async (_, editOf) => {
    const team = deployer(cluster, tool);
    const docs = objects(AT);
    const flags = ["--originals", file(docs)];
    for (const next of [MOVED, CLOSED]) {
      team.deploy(docs, "server");
      for (const doc of docs) expect(await team.edit(doc, [editOf(doc)])).toBe(true);
      const report = await textAfter(team.live(docs, MANAGED), "heal", ...flags);
      expect([report.match(/^# \w/gm).length, report.match(/^kubectl/m)]).toEqual([2, null]);
      expect((await healed(team, docs, MANAGED, "--reopen", ...flags)).map(speltPorts)).toEqual(docs.map(speltPorts));
      team.deploy(objects(next), "server");
      expect(team.live(docs).map(speltPorts)).toEqual(objects(next).map(speltPorts));
    }
  });
});

test("another manager keeps its entry, and neither patch runs on an object that has changed", async () => {
  const team = deployer(cluster, "kubectl");
  const doc = service("web=80/TCP admin=7001/TCP", {});
  const mesh = (one) => succeeded(team.kubectl("apply --server-side --field-manager=mesh -f -", dump(one)));
  team.deploy([doc], "server");
  mesh(service("mesh=15000/TCP", {}));
  const index = team.live([doc])[0].spec.ports.findIndex(({ name }) => name === "admin");
  await team.edit(doc, [set(`ports/${index}/port`, 7002)]);
  const flags = ["--reopen", "--originals", file(doc)];
  const stale = (await textAfter(team.live([doc], MANAGED), "heal", ...flags)).match(/^kubectl .*/gm);
  await team.edit(doc, [set(`ports/${index}/port`, 7003)]);
  expect(stale.map((command) => team.shell(command).code)).toEqual([1, 1]);

  expect(speltPorts((await healed(team, [doc], MANAGED, ...flags))[0])).toBe(
    "admin=7001/TCP mesh=15000/TCP web=80/TCP",
  );
  team.deploy([service("web=80/TCP", {})], "server");
  expect(team.live([doc]).map(speltPorts)).toEqual(["mesh=15000/TCP web=80/TCP"]);
  mesh({ ...doc, spec: {} });
  expect(team.live([doc]).map(speltPorts)).toEqual(["web=80/TCP"]);
});

describe("--live", () => {
  const [ONE, BOTH] = ["tls=443/TCP", "tls=443/TCP quic=443/UDP"];
  const audit = (args, env) => exec(BIN, ["heal", "--live", ...args.split(" ")], { env: { ...cluster.env, ...env } });

  function damagedBy(tool, label = "other") {
    const team = deployer(cluster, tool);
    const labelled = (doc) => ({ ...doc, metadata: { ...doc.metadata, labels: { label } } });
    const docs = (list) => [service(list, {}), workload(list, { kind: "ReplicaSet" })].map(labelled);
    team.deploy(docs(ONE));
    team.deploy(docs(BOTH));
    return { ...team, docs: docs(BOTH), ports: () => team.live(docs(BOTH)).map(speltPorts) };
  }

  test("one run heals what kubectl and both Helms damaged, and leaves Argo CD's objects to check", () => {
    const teams = ["kubectl", "helm", "helm3", "argo"].map((tool) => damagedBy(tool, "audited"));
    const other = damagedBy("kubectl");
    const damaged = other.ports();
    const { stdout, stderr } = audit("-A -l label=audited --context test", { HELM_KUBECONTEXT: "elsewhere" });
    expect(stderr).toMatch(
      /skipped 2 objects that Argo CD deploys.*check --live.*\n.*examined 6 objects, and reported 6/,
    );
    expect(stdout.match(/^kubectl patch .* --context=test /gm)).toHaveLength(6);
    expect(teams[0].ports(), "it only prints").toEqual(damaged);
    succeeded(other.shell(stdout));
    const whole = other.docs.map(speltPorts);
    expect([...teams, other].map((team) => team.ports())).toEqual([whole, whole, whole, damaged, damaged]);
    expect(audit("-A -l label=audited -q")).toEqual({ code: 0, stdout: "", stderr: "" });
  });

  test("counts an object that nothing applies, and stops at a cluster that it cannot reach", () => {
    expect(audit("-n default")).toEqual({ code: 0, stdout: "", stderr: expect.stringContaining("skipped 1 object ") });
    for (const args of ["--context gone", "live.yaml"]) expect(audit(args)).toMatchObject({ code: 2, stdout: "" });
  });

  test("counts what the user may not read, heals the rest, and prints no token", () => {
    const team = damagedBy("helm");
    const [one, both] = [ONE, BOTH].map((list) => resource("Service", list, { name: "plain" }));
    for (const doc of [one, both]) succeeded(team.kubectl("apply -f -", dump(doc)));
    const [, token] = /"token":"([^"]*)"/.exec(readFileSync(cluster.env.KUBECONFIG, "utf8"));
    const args = `-n ${team.namespace} --as dev --token ${token}`;
    expect(audit(args)).toMatchObject({ code: 2, stdout: "" });
    succeeded(team.kubectl("create role read --verb=list --resource=services"));
    succeeded(team.kubectl("create rolebinding read --role=read --user=dev"));
    const { code, stdout, stderr } = audit(args);
    expect([code, stdout.match(/^kubectl patch \S+ \S+/gm)]).toEqual([0, ["kubectl patch service plain"]]);
    expect(stderr).toMatch(/skipped 6 kinds.*\n.*skipped 1 object of 1 unread Helm release/);
    expect(stdout + stderr).not.toContain(token);
  });

  test("--originals wins over a release", () => {
    const team = damagedBy("helm");
    const originals = file(service("tls=443/TCP h3=443/UDP", {}));
    succeeded(team.shell(audit(`-n ${team.namespace} --originals ${originals}`).stdout));
    expect(team.ports()).toEqual(["h3=443/UDP tls=443/TCP", "quic=443/UDP tls=443/TCP"]);
  });

  test("what a failed upgrade did get through is no damage", () => {
    const team = deployer(cluster, "helm");
    const invalid = resource("Service", ONE, { name: "invalid", spec: { type: "None" } });
    team.deploy([service("log=514/TCP")]);
    expect(team.attempt([service("log=514/UDP"), invalid]).code).toBe(1);
    expect(team.live([service(ONE)]).map(speltPorts)).toEqual(["log=514/UDP"]);
    expect(audit(`-n ${team.namespace}`)).toMatchObject({ stdout: "", stderr: expect.stringContaining("examined 1") });
  });
});
