// `portmend apply` with real kubectl and a real API server: its flags, and what it does when things go wrong.
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startApiServer } from "../support/apiserver.ts";
import { beforeKubectl, deployer, spelt, speltPorts } from "../support/deployers.ts";
import { dump, holderOf, ports, resource, workload } from "../support/manifests.ts";
import { withTools } from "../support/packaging.ts";
import { exec, file, succeeded, tree, withPortmend } from "../support/run.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

const [ONE, BOTH] = ["tls=443/TCP", "quic=443/UDP tls=443/TCP"];
const service = (list, more) => resource("Service", list, more);
const settings = (value, more) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "settings", ...more },
  data: { value },
});

function deployed(...docs) {
  const team = deployer(cluster, "kubectl");
  team.deploy(docs);
  return { ...team, ports: (...some) => team.live(some.length > 0 ? some : docs).map(speltPorts) };
}

function loggingKubectl() {
  const log = file("");
  const verbs = () => readFileSync(log, "utf8").trim().split("\n");
  return { env: beforeKubectl(`echo "$1" >> ${log}`), verbs };
}

test("with nothing to put right it reads once, writes nothing, and prints what kubectl prints", () => {
  const team = deployed(service(BOTH), settings("1"));
  const { env, verbs } = loggingKubectl();
  const reply = team.portmend("apply", [service(`${BOTH} web=80`), settings("1")], env);
  expect(reply).toEqual({ code: 0, stdout: "service/a configured\nconfigmap/settings unchanged\n", stderr: "" });
  expect(verbs()).toEqual(["create", "get", "apply"]);
});

test("a workload changes once, after the ConfigMap that comes before it", () => {
  const team = deployed(settings("1"), workload(ONE));
  const next = workload(BOTH, { container: { image: "app:2" }, annotations: { 10: "<a&b>", 9: "é" } });
  const { stdout, stderr } = team.portmend("apply -o name", [settings("2"), next]);
  expect(stdout).toBe("configmap/settings\ndeployment.apps/web\n");
  expect(stderr).toMatch(
    /configmap\/settings configured.*\n.*Deployment \w+\/web: kubectl would close 443\/TCP \(tls\)/,
  );
  const [map, pods] = team.live([settings("2"), next], "--show-managed-fields");
  expect([speltPorts(pods), holderOf(pods).image, pods.metadata.generation]).toEqual([BOTH, "app:2", 2]);
  expect(Number(map.metadata.resourceVersion)).toBeLessThan(Number(pods.metadata.resourceVersion));
  expect(pods.metadata.managedFields.map(({ manager }) => manager)).toEqual(["kubectl-client-side-apply"]);
});

test.each(["kube", "kubectl1.30"])("with the kubectl of %s, it puts each list of each kind right", (tools) => {
  function pods(list, kind) {
    const other = (name, shift) => ({ name, image: "app", ports: ports(list.replaceAll("443", shift), kind) });
    const spec = {
      hostNetwork: kind === "DaemonSet",
      initContainers: [{ ...other("sidecar", 53), restartPolicy: "Always" }],
    };
    return workload(list, { kind, spec });
  }
  const all = (list) => ["DaemonSet", "StatefulSet", "CronJob"].map((kind) => pods(list, kind));
  const team = deployed(...all(ONE));
  succeeded(team.portmend("apply", all(BOTH), { PATH: withTools([tools]).PATH }));
  for (const { spec, metadata } of team.live(all(BOTH))) {
    const { containers, initContainers } = (spec.jobTemplate?.spec ?? spec).template.spec;
    const lists = [...containers, ...initContainers].map((container) => spelt(container.ports));
    expect([lists, metadata.generation]).toEqual([[BOTH, BOTH.replaceAll("443", "53")], 2]);
  }
});

test("a Service changes its type and its twins at once, and the server chooses its addresses", () => {
  const team = deployed(service(ONE, { spec: { type: "ExternalName", externalName: "example.com" } }));
  const balanced = service(BOTH, { spec: { type: "LoadBalancer", externalTrafficPolicy: "Local" } });
  const env = beforeKubectl(
    `[ "$1" != patch ] || for arg; do case $arg in --patch-file=*) cat "\${arg#*=}" > $SENT; esac; done`,
  );
  const sent = file("");
  succeeded(team.portmend("apply", [balanced], { ...env, SENT: sent }));
  expect(readFileSync(sent, "utf8")).not.toMatch(/"(clusterIPs?|nodePort|healthCheckNodePort)":/);
  expect(team.live([balanced])[0].spec).toMatchObject({
    type: "LoadBalancer",
    healthCheckNodePort: expect.any(Number),
  });
  succeeded(team.portmend("apply", [service(ONE)]));
  expect(team.live([balanced])[0].spec.ports).toEqual([{ name: "tls", port: 443, protocol: "TCP", targetPort: 443 }]);
});

test.each(["apply", "apply --server-side"])("%s moves twins apart that share a nodePort", (command) => {
  const team = deployer(cluster, "kubectl");
  const [together, apart] = ["a=53 b=53/UDP", "a=54 b=55"].map((list) => [
    service(list, { spec: { type: "NodePort" } }),
  ]);
  succeeded(team.portmend(command, together));
  const { nodePort } = team.live(together)[0].spec.ports[0];
  succeeded(team.portmend(command, apart));
  expect(team.live(apart)[0].spec.ports).toMatchObject([{ port: 54, nodePort }, { port: 55 }]);
});

test("a port that got past a hand edit server-side can be closed by plain kubectl later", async () => {
  const team = deployer(cluster, "kubectl");
  const docs = [service("shop=7000 web=80")];
  team.deploy(docs, "server");
  await team.edit(docs[0], [{ op: "replace", path: "/spec/ports/0/port", value: 7003 }]);
  const reply = team.portmend("apply --server-side", docs);
  expect(reply).toMatchObject({ code: 0, stderr: expect.stringContaining("That removes 7003/TCP (shop)") });
  team.deploy([service("web=80")], "server");
  expect(team.live(docs).map(speltPorts)).toEqual(["web=80/TCP"]);
});

test("a manifest that adds one port leaves the ports of Helm and of another field manager", () => {
  const team = deployer(cluster, "helm");
  team.deploy([service(ONE)]);
  succeeded(team.portmend("apply", [service("quic=443/UDP")]));
  succeeded(team.portmend("apply --server-side --field-manager=mesh", [service("mesh=15000")]));
  expect(team.live([service(ONE)]).map(speltPorts)[0]).toMatch(/^mesh=15000\/TCP .*tls=443\/TCP$/);
});

test("an empty value that would clear a twin's field is left out, with a warning", () => {
  const team = deployed(service("t=53,targetPort:1"));
  const next = service("t=53,targetPort:1 u=53/UDP");
  next.spec.ports[1].targetPort = null;
  expect(team.portmend("apply", [next]).stderr).toContain("a plain kubectl apply would undo that");
  expect(team.ports()).toEqual(["t=53/TCP,targetPort:1 u=53/UDP"]);
});

test.each([
  ["a folder", "-R -f manifests"],
  ["a kustomization", "-k manifests/below"],
  ["a pipe with a name", "<(cat manifests/below/a.yaml)"],
  ["a file that lists the object twice", "twice.yaml"],
])("it reads %s", (_, args) => {
  const team = deployed(service(ONE));
  const cwd = tree({
    "manifests/below/a.yaml": `\uFEFF${dump(service(BOTH)).replaceAll("\n", "\r\n")}`,
    "manifests/below/Kustomization": "resources: [a.yaml]",
    "twice.yaml": [service("quic=443/UDP"), service(BOTH)],
  });
  succeeded(
    exec("bash", ["-c", `portmend apply -n=${team.namespace} ${args}`], { cwd, env: withPortmend(cluster.env) }),
  );
  expect(team.ports()).toEqual([BOTH]);
});

test("--selector and --prune keep their meaning", () => {
  const [mine, theirs] = [{ labels: { team: "a" } }, { name: "theirs" }];
  const team = deployed(service(ONE, mine), service(ONE, theirs), settings("1", mine));
  const prune = "apply -l team=a --prune --prune-allowlist=core/v1/ConfigMap --prune-allowlist=core/v1/Service";
  const stdout = succeeded(team.portmend(prune, [service(BOTH, mine), service(BOTH, theirs)]));
  expect(stdout).toBe("service/a unchanged\nconfigmap/settings pruned\n");
  expect(team.ports(service(ONE), service(ONE, theirs))).toEqual([BOTH, ONE]);
});

test.each([
  ["--dry-run=server", 0, "so portmend would apply it"],
  ["--dry-run=client", 0, "so portmend would apply it"],
  ["--prune", 1, "all resources selected for prune"],
  ["--subresource=status", 2, "cannot honour --subresource"],
])("under %s it writes nothing", (flag, code, message) => {
  const team = deployed(service("quic=443/UDP tls=443/TCP"));
  const before = team.live([service(ONE)]);
  const reply = team.portmend(`apply ${flag}`, [service("quic=443/UDP")]);
  expect(reply).toMatchObject({ code, stderr: expect.stringContaining(message) });
  expect(team.live([service(ONE)])).toEqual(before);
});

test("a kuberc's defaults count as flags", async () => {
  const team = deployed(service("shop=7000"));
  await team.edit(service(ONE), [{ op: "replace", path: "/spec/ports/0/port", value: 7003 }]);
  const defaults = [{ command: "apply", options: [{ name: "server-side", default: "true" }] }];
  const KUBERC = file({ apiVersion: "kubectl.config.k8s.io/v1beta1", kind: "Preference", defaults });
  const reply = team.portmend("apply", [service("shop=7000")], { KUBERC });
  expect(reply).toMatchObject({
    code: 0,
    stdout: "service/a serverside-applied\n",
    stderr: expect.stringContaining("took over"),
  });
  expect(team.ports()).toEqual(["shop=7000/TCP"]);
});

test("manifests that the server rejects do no damage, and the rest is applied but not pruned", () => {
  const lists = { unnamed: "443/TCP 443/UDP", misspelt: `${ONE} quic=443/UDP,target:1`, lower: "tls=443 quic=443/udp" };
  const names = Object.keys(lists);
  const team = deployed(...names.map((name) => service(ONE, { name })), service(ONE, { name: "badtype" }));
  const docs = [
    ...names.map((name) => service(lists[name], { name })),
    service(BOTH, { name: "badtype", spec: { type: "X" } }),
  ];
  const reply = team.portmend("apply --prune --all", [...docs, settings("1")]);
  expect(reply).toMatchObject({ code: 1, stdout: "configmap/settings created\n" });
  expect(team.ports()).toEqual([ONE, ONE, ONE, ONE]);
});

test("a Pod's ports are not changed, unless --force creates it anew", () => {
  const pod = (list) => workload(list, { kind: "Pod" });
  const team = deployed(pod(ONE));
  const reply = team.portmend("apply", [pod(BOTH)]);
  expect(reply).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("the ports of a Pod or a Job cannot be changed"),
  });
  expect(team.ports()).toEqual([ONE]);
  succeeded(team.portmend("apply --force", [pod(BOTH)]));
  expect(team.ports()).toEqual([BOTH]);
});

/** Someone adds a port just before each of portmend's first writes. */
function interfering(team, times) {
  const log = file("");
  const patch = `[{\\"op\\":\\"add\\",\\"path\\":\\"/spec/ports/-\\",\\"value\\":{\\"name\\":\\"x$n\\",\\"port\\":900$n}}]`;
  return beforeKubectl(`n=$(wc -l < ${log})
    if [ "$1" = patch ] && [ $n -lt ${times} ]; then
      echo >> ${log}; "$REAL" -n ${team.namespace} patch service a --type=json -p "${patch}" > /dev/null
    fi`);
}

test("after a conflict it reads again, and keeps the other change", () => {
  const team = deployed(service(ONE));
  succeeded(team.portmend("apply", [service(BOTH)], interfering(team, 1)));
  expect(team.ports()).toEqual([`${BOTH} x0=9000/TCP`]);
});

test("it gives up on an object that keeps changing", () => {
  const team = deployed(service(ONE));
  const reply = team.portmend("apply", [service(BOTH)], interfering(team, 9));
  expect(reply).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("each of 5 attempts") });
  expect(team.ports()[0]).toMatch(/^tls=443\/TCP x0.* x4=9004\/TCP$/);
});

test("an object that the user may not read or write is left out, and the rest is applied", () => {
  const all = (list) => ["open", "readable", "hidden"].map((name) => service(list, { name }));
  const team = deployed(...all(ONE));
  succeeded(
    team.kubectl("create role read --verb=get --resource=services --resource-name=open --resource-name=readable"),
  );
  succeeded(
    team.kubectl("create role write --verb=patch --resource=services --resource-name=open --resource-name=hidden"),
  );
  for (const role of ["read", "write"]) succeeded(team.kubectl(`create rolebinding ${role} --role=${role} --user=dev`));
  const { code, stdout, stderr } = team.portmend("apply --as dev", all(BOTH));
  expect([code, stdout]).toEqual([1, "service/open unchanged\n"]);
  expect(stderr).toMatch(/Forbidden.*hidden: not applied, since it cannot be read.*readable: not applied/s);
  expect(team.ports()).toEqual([BOTH, ONE, ONE]);
});

test("no message and no debug line shows a token", () => {
  const team = deployed(service(ONE));
  for (const args of ["apply --token hunter2", "check --live --token=hunter2", "apply --tokn=hunter2"]) {
    const reply = team.portmend(args, [service(BOTH)], { PORTMEND_DEBUG: "1" });
    expect(reply.code).not.toBe(0);
    expect(reply.stdout + reply.stderr).toMatch(/--token=\*\*\*|--tokn/);
    expect(reply.stdout + reply.stderr).not.toContain("hunter2");
  }
});

// This one ends the server, so it comes last.
test("when the server goes away before the write, kubectl is not left to apply the object", () => {
  const team = deployed(service(ONE));
  const log = file("");
  const env = beforeKubectl(`echo "$1" >> ${log}; [ "$1" != patch ] || kill -KILL ${cluster.pid}`);
  const reply = team.portmend("apply", [service(BOTH)], env);
  expect(reply).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("not applied") });
  expect(readFileSync(log, "utf8")).toMatch(/patch\n$/);

  expect(team.portmend("apply", [service(BOTH)])).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("refused"),
  });
  expect(team.portmend("check --live", [service(BOTH)])).toMatchObject({ code: 2, stdout: "" });
});
