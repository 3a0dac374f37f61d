// `check --live` with real kubectl and Helm, on a real API server.
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startApiServer } from "../../support/apiserver.ts";
import { beforeKubectl, deployer } from "../../support/deployers.ts";
import { dump, resource } from "../../support/manifests.ts";
import { BIN, commitAll, exec, file, succeeded, tree } from "../../support/run.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

const [ONE, BOTH] = ["web=80/TCP tls=443/TCP", "web=80/TCP tls=443/TCP quic=443/UDP"];
const service = (list, more) => resource("Service", list, more);

function check(team, docs, flags = "", env = {}) {
  const reply = team.portmend(`check --live --format json ${flags}`.trim(), docs, env);
  const damage = JSON.parse(reply.stdout).filter(({ tags }) => tags.rule === "apply-damage");
  return { ...reply, damage: damage.map(({ message }) => message) };
}

test("--live reads the objects of the cluster and namespace that the flags choose, and passes over the others", () => {
  const [team, other] = [deployer(cluster, "kubectl"), deployer(cluster, "kubectl")];
  team.deploy([service(BOTH)]);
  other.deploy([service(BOTH, { name: "b" })]);
  const docs = [
    service(ONE),
    service(ONE, { name: "b", namespace: other.namespace }),
    service(ONE, { name: "new" }),
    service(ONE, { name: "${NAME}/--help" }),
    resource("Rollout", ONE),
  ];
  const elsewhere = {
    KUBECONFIG: file(readFileSync(cluster.env.KUBECONFIG, "utf8").replace(/"token":"/, "$&wrong")),
  };
  const { code, damage } = check(team, docs, `--kubeconfig ${cluster.env.KUBECONFIG} --context=test`, elsewhere);
  expect([code, damage.length]).toEqual([1, 2]);
  expect(damage.join()).toMatch(/would close 443\/TCP.*`portmend apply`/);
});

test.each(["helm", "helm3"])("--live starts from the last revision that %s deployed, not from a failed one", (tool) => {
  const team = deployer(cluster, tool);
  team.deploy([service(BOTH)]);
  expect(check(team, [service(BOTH)])).toMatchObject({ code: 0, stderr: "" });
  expect(team.attempt([service(ONE, { spec: { type: "None" } })]).code).toBe(1);
  const { damage, stderr } = check(team, [service(ONE)], "--context test");
  expect([damage, stderr]).toEqual([[expect.stringMatching(/would close 443\/TCP.*helm upgrade/)], ""]);
});

test("a release that Helm applies server-side is judged so", async () => {
  const team = deployer(cluster, "helm");
  team.deploy([service(BOTH)], "server");
  expect(check(team, [service(ONE)]).damage).toEqual([]);
  await team.edit(service(ONE), [{ op: "replace", path: "/spec/ports/0/port", value: 81 }]);
  expect(check(team, [service(ONE)]).damage).toEqual([expect.stringContaining("server-side apply would be rejected")]);
});

test.each(["shop=7001", "shop=7000/UDP"])(
  "it agrees with Helm on a switch to server-side that comes with %s",
  (list) => {
    const team = deployer(cluster, "helm");
    team.deploy([service("shop=7000")]);
    const { damage } = check(team, [service(list)], "--apply-with server");
    expect(damage.length).toBe(team.attempt([service(list)], "server").code);
  },
);

test("a release that the user may not read is guessed with a warning, and an object that is denied is an error", () => {
  const team = deployer(cluster, "helm");
  team.deploy([service(BOTH)]);
  const denied = team.portmend("check --live --as dev", [service(ONE)]);
  expect(denied).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("Forbidden") });
  succeeded(team.kubectl("create role read --verb=get --resource=services"));
  succeeded(team.kubectl("create rolebinding read --role=read --user=dev"));
  const { damage, stderr } = check(team, [service(ONE)], "--as dev");
  expect([damage.length, stderr]).toEqual([1, expect.stringContaining("cannot read Helm release")]);
});

test("without --live, kubectl's flags are refused and kubectl does not run", () => {
  const reply = deployer(cluster, "kubectl").portmend("check", [service(ONE)], beforeKubectl("echo ran >&2; exit 1"));
  expect(reply).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(/^portmend: error: -n needs --live/) });
});

const run = (args, input, env, cwd) =>
  exec(BIN, ["check", "--live", ...args.split(" ")], { input, cwd, env: { ...cluster.env, ...env } });
const asChart = (doc) => `---\n# Source: c/templates/all.yaml\n${dump(doc)}`;
const findingsOf = ({ stdout }) => JSON.parse(stdout).map(({ tags, severity }) => `${tags.rule} ${severity}`);

/** A kubeconfig whose context `far` has that namespace. */
function withFarContext(namespace) {
  const config = JSON.parse(readFileSync(cluster.env.KUBECONFIG, "utf8"));
  config.contexts.push({ name: "far", context: { cluster: "test", user: "test", namespace } });
  return { KUBECONFIG: file(JSON.stringify(config)) };
}

test("--live says how many objects it found and where, under --fix too", () => {
  const team = deployer(cluster, "kubectl");
  const docs = ["a", "b", "c"].map((name) => service(ONE, { name }));
  team.deploy(docs.slice(1));
  const root = tree({ "all.yaml": docs });
  commitAll(root);
  for (const args of [".", "--fix ."]) {
    expect(succeeded(run(`--strict -n ${team.namespace} ${args}`, "", {}, root))).toContain(
      `Found 2 of 3 objects live in namespace ${team.namespace} of context test.`,
    );
    expect(run(args, "", {}, root)).toMatchObject({ code: 1, stdout: expect.stringContaining("[nothing-live]") });
  }
});

test("Helm's variables choose the namespace and context only for a chart's output, and a flag wins", () => {
  const team = deployer(cluster, "helm");
  team.deploy([service(BOTH)]);
  const far = { ...withFarContext(team.namespace), HELM_KUBECONTEXT: "far" };
  for (const env of [{ HELM_NAMESPACE: team.namespace }, far]) {
    expect(findingsOf(run("--format json", asChart(service(ONE)), env))).toEqual(["apply-damage error"]);
    expect(findingsOf(run("--format json -n new", asChart(service(ONE)), env))).toEqual(["nothing-live warning"]);
    expect(findingsOf(run("--format json", dump(service(ONE)), env))).toEqual(["nothing-live error"]);
  }
});

test("finding nothing is only a warning where a manifest, a variable or the context states the namespace", () => {
  const replies = [
    run("--format json", dump(service(ONE, { namespace: "new" }))),
    run("--format json", asChart(service(ONE)), { HELM_NAMESPACE: "new" }),
    run("--format json --context far", dump(service(ONE)), withFarContext("new")),
  ];
  for (const reply of replies) expect([reply.code, findingsOf(reply)]).toEqual([0, ["nothing-live warning"]]);
  expect(findingsOf(run("--format json", dump(resource("Rollout", ONE))))).toEqual([]);
});
