// `portmend apply` with real kubectl and a real API server: its flags, and what it does when things go wrong.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { startApiServer } from "../../support/apiserver.ts";
import { beforeKubectl, deployer, spelt, speltPorts } from "../../support/deployers.ts";
import { patchOf } from "../../support/kustomize.ts";
import { dump, holderOf, ports, resource, workload } from "../../support/manifests.ts";
import { withTools } from "../../support/packaging.ts";
import { BIN, exec, file, succeeded, tree, withPortmend } from "../../support/run.ts";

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
  const { stdout, stderr } = team.portmend("apply", [settings("2"), next]);
  expect(stdout).toBe("configmap/settings configured\ndeployment.apps/web configured\n");
  expect(stderr).toMatch(/^portmend: info: Deployment \w+\/web: kubectl would close 443\/TCP \(tls\).*\n$/);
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
  succeeded(team.portmend("apply", [balanced]));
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
  expect(team.portmend("apply --server-side", docs)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^The Service/),
  });
  expect(team.portmend("apply --server-side --force-conflicts --dry-run=server", docs).stderr).toContain("would put");
  expect(team.live(docs).map(speltPorts)).toEqual(["shop=7003/TCP,targetPort:7000 web=80/TCP"]);
  const reply = team.portmend("apply --server-side --force-conflicts", docs);
  expect(reply).toMatchObject({ code: 0, stderr: expect.stringContaining("The correction removes 7003/TCP (shop)") });
  team.deploy([service("web=80")], "server");
  expect(team.live(docs).map(speltPorts)).toEqual(["web=80/TCP"]);
});

test.each([
  ["a clashing entry", "shop=7000", { op: "replace", path: "/spec/ports/0/port", value: 7003 }, "shop=7000"],
  ["a shared nodePort", "a=53 b=53/UDP", { op: "add", path: "/metadata/labels", value: { a: "b" } }, "a=54 b=55"],
])(
  "a server-side apply that fails after %s was prepared for leaves the object as it was",
  async (_, first, edit, next) => {
    const team = deployer(cluster, "kubectl");
    const spec = { type: "NodePort" };
    team.deploy([service(first, { spec })], "server");
    await team.edit(service(first), [edit]);
    const stateOf = () =>
      team.live([service(first)], "--show-managed-fields").map((doc) => [doc.spec, doc.metadata.managedFields]);
    const before = stateOf();
    const invalid = service(next, { spec: { ...spec, sessionAffinity: "Always" } });
    const reply = team.portmend("apply --server-side --force-conflicts", [invalid]);
    expect([reply.code, reply.stderr]).toEqual([
      1,
      expect.stringMatching(/^The Service "a" is invalid: spec.sessionAffinity.*\n$/),
    ]);
    expect(stateOf()).toEqual(before);
  },
);

test("a server-side manifest with a resourceVersion does not conflict with portmend's own write", async () => {
  const team = deployer(cluster, "kubectl");
  team.deploy([service("shop=7000")], "server");
  await team.edit(service(ONE), [{ op: "replace", path: "/spec/ports/0/port", value: 7003 }]);
  const { resourceVersion } = team.live([service(ONE)])[0].metadata;
  succeeded(team.portmend("apply --server-side --force-conflicts", [service("shop=7000", { resourceVersion })]));
  expect(team.live([service(ONE)]).map(speltPorts)).toEqual(["shop=7000/TCP"]);
});

test("a port that no applied manifest had stays, and check --live does not send it to apply", () => {
  const team = deployer(cluster, "kubectl");
  succeeded(team.kubectl("create -f -", dump(service(`${ONE} admin=9000`))));
  succeeded(team.portmend("apply", [service(BOTH)]));
  expect(team.live([service(ONE)]).map(speltPorts)).toEqual([`admin=9000/TCP ${BOTH}`]);
  const [finding] = JSON.parse(team.portmend("check --live --quiet --format json", [service(BOTH)]).stdout);
  expect([finding.tags.rule, finding.message]).toEqual(["apply-damage", expect.not.stringContaining("portmend apply")]);
  expect(finding.message).toMatch(/leave 9000\/TCP \(admin\).*Remove or correct them/);
  team.patch(service(ONE), {
    op: "remove",
    path: `/spec/ports/${holderOf(team.live([service(ONE)])[0]).ports.findIndex(({ port }) => port === 9000)}`,
  });
  succeeded(team.portmend("check --live", [service(BOTH)]));
});

test("a manifest that adds one port leaves the ports of Helm and of another field manager", () => {
  const team = deployer(cluster, "helm");
  team.deploy([service(ONE)]);
  succeeded(team.portmend("apply", [service("quic=443/UDP")]));
  succeeded(team.portmend("apply --server-side --field-manager=mesh", [service("mesh=15000")]));
  expect(team.live([service(ONE)]).map(speltPorts)[0]).toMatch(/^mesh=15000\/TCP .*tls=443\/TCP$/);
});

test("an empty value that clears a twin's field is left out, with a warning", () => {
  const team = deployed(service("t=53,targetPort:1"));
  const next = service("t=53,targetPort:1 u=53/UDP");
  next.spec.ports[1].targetPort = null;
  expect(team.portmend("apply", [next]).stderr).toContain("a plain kubectl apply would undo the correction");
  expect(team.ports()).toEqual(["t=53/TCP,targetPort:1 u=53/UDP"]);
});

test.each([
  ["a folder", "-R -f manifests"],
  ["a kustomization", "-k manifests/below"],
  ["a pipe with a name", "<(cat manifests/below/a.yaml)"],
  ["a named pipe", "-f $(mkfifo fifo; cp manifests/below/a.yaml fifo >/dev/null 2>&1 & echo fifo)"],
  ["stdin by its path", "-f /dev/stdin < manifests/below/a.yaml"],
  ["a kubeconfig from a pipe", "--kubeconfig <(cat $KUBECONFIG) manifests/below/a.yaml"],
  ["a file that lists the object twice", "twice.yaml"],
  ["a kustomization that loses a twin", "-k lossy"],
])("it reads %s", (_, args) => {
  const team = deployed(service(ONE));
  const cwd = tree({
    "manifests/below/a.yaml": `\uFEFF${dump(service(BOTH)).replaceAll("\n", "\r\n")}`,
    "manifests/below/Kustomization": "resources: [a.yaml]",
    "twice.yaml": [service(`${ONE} web=80`), service(BOTH)],
    "lossy/a.yaml": service("quic=443/UDP tls=443"),
    "lossy/kustomization.yaml": { resources: ["a.yaml"], patches: [patchOf("Service", "a", "label")] },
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
  expect(stdout).toBe("service/a configured\nconfigmap/settings pruned\n");
  expect(team.ports(service(ONE), service(ONE, theirs))).toEqual([BOTH, ONE]);
});

test.each([
  ["--dry-run=server", 0, "so portmend would put its ports right"],
  ["--dry-run=client", 0, "so portmend would put its ports right"],
  ["--prune", 1, "all resources selected for prune"],
  ["--subresource=status", 1, "--subresource can only be specified for --server-side"],
  ["--overwrite=false", 2, "--overwrite=false would refuse"],
  ["-v=7", 2, "would log the secret"],
  ["--newer-flag=1", 2, "does not know the flag --newer-flag"],
])("under %s it writes nothing", (flag, code, message) => {
  const team = deployed(service("quic=443/UDP tls=443/TCP"));
  const before = team.live([service(ONE)]);
  const reply = team.portmend(`apply ${flag}`, [service("quic=443/UDP")]);
  expect(reply).toMatchObject({ code, stderr: expect.stringContaining(message) });
  expect(team.live([service(ONE)])).toEqual(before);
});

function withKuberc(command, ...flags) {
  const options = flags.map((flag) => ({ name: flag.split("=")[0], default: flag.split("=")[1] }));
  const kuberc = { apiVersion: "kubectl.config.k8s.io/v1beta1", kind: "Preference", defaults: [{ command, options }] };
  return { HOME: tree({ ".kube/kuberc": kuberc }) };
}

test("a kuberc's defaults count as flags", async () => {
  const team = deployed(service("shop=7000"));
  await team.edit(service(ONE), [{ op: "replace", path: "/spec/ports/0/port", value: 7003 }]);
  const reply = team.portmend(
    "apply",
    [service("shop=7000")],
    withKuberc("apply", "server-side=true", "force-conflicts=true"),
  );
  expect([succeeded(reply), team.ports()]).toEqual(["service/a serverside-applied\n", ["shop=7000/TCP"]]);
});

test.each(["apply", "proxy"])(
  "a kuberc that names the connection of %s stops only an apply that is at risk",
  (command) => {
    const team = deployed(service(ONE));
    const env = withKuberc(command, "context=test");
    expect(team.portmend("apply", [service(BOTH)], env)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("kuberc"),
    });
    expect(succeeded(team.portmend("apply", [service(ONE)], env))).toBe("service/a unchanged\n");
  },
);

test("manifests that the server rejects do no damage, and as in kubectl the rest is applied but not pruned", () => {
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
    stderr: expect.stringContaining("pod updates may not change fields"),
  });
  expect(team.ports()).toEqual([ONE]);
  succeeded(team.portmend("apply --force", [pod(BOTH)]));
  expect(team.ports()).toEqual([BOTH]);
});

test("under --force, an object that cannot be created anew is put back with its ports", () => {
  const team = deployed(workload(ONE));
  const next = workload(BOTH, { labels: { app: "other" }, container: { imagePullPolicy: "Sometimes" } });
  expect(team.portmend("apply --force", [next]).code).toBe(1);
  expect(team.ports()).toEqual([ONE]);
});

test("the relay refuses a request without its secret, and nothing outlives a killed portmend", async () => {
  const team = deployed(service(ONE));
  const notes = tree();
  const shim = beforeKubectl(`echo $$ >> ${notes}/pids; echo "$@" >> ${notes}/args
    [ "$1" != apply ] || { stat -c %a "$KUBECONFIG" > ${notes}/mode; cp "$KUBECONFIG" ${notes}/config
      exec sleep 60; }`);
  const env = { ...cluster.env, ...shim, TMPDIR: tree() };
  const child = spawn(BIN, ["apply", "-n", team.namespace, file(service(BOTH))], { env, stdio: "ignore" });
  await vi.waitFor(() => JSON.parse(readFileSync(`${notes}/config`, "utf8")), { timeout: 30_000 });
  const { clusters, users } = JSON.parse(readFileSync(`${notes}/config`, "utf8"));
  const password = users[0].user.as;
  const statusWith = async (secret) =>
    (await fetch(`${clusters[0].cluster.server}/api`, { headers: secret ? { "impersonate-user": secret } : {} }))
      .status;
  const wrong = password.replace(/./g, "0");
  expect([await statusWith(), await statusWith(wrong), await statusWith(password)]).toEqual([401, 401, 200]);
  expect([readFileSync(`${notes}/mode`, "utf8"), readFileSync(`${notes}/args`, "utf8").includes(password)]).toEqual([
    "600\n",
    false,
  ]);

  child.kill("SIGKILL");
  const pids = readFileSync(`${notes}/pids`, "utf8").trim().replaceAll("\n", ",");
  // A process that no one has reaped yet is listed with the state Z.
  await vi.waitFor(() => expect(exec("ps", ["-o", "stat=", "-p", pids]).stdout).not.toMatch(/^[^Z\n]/m), {
    timeout: 10_000,
  });
  await expect(statusWith(password)).rejects.toThrow();
});

test("kubectl reaches the relay directly, and the cluster through the user's proxy-url", async () => {
  const team = deployed(service(ONE));
  const config = JSON.parse(readFileSync(cluster.env.KUBECONFIG, "utf8"));
  const api = new URL(config.clusters[0].cluster.server);
  const asked = new Set();
  const proxy = createServer((request, response) => {
    asked.add(request.url);
    response.writeHead(403).end();
  });
  proxy.on("connect", ({ url }, socket) => {
    asked.add(url);
    const upstream = connect(api.port, api.hostname, () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    pipeline(socket, upstream, socket, () => {});
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const url = `http://127.0.0.1:${proxy.address().port}`;
  config.clusters[0].cluster["proxy-url"] = url;
  const variables = Object.fromEntries(["HTTP_PROXY", "http_proxy", "HTTPS_PROXY"].map((name) => [name, url]));
  const env = { ...cluster.env, ...variables, NO_PROXY: "", no_proxy: "", KUBECONFIG: file(JSON.stringify(config)) };
  await promisify(execFile)(BIN, ["apply", "-n", team.namespace, file(service(BOTH))], { env });
  expect([team.ports(), [...asked]]).toEqual([[BOTH], [api.host]]);
});

test("the namespace of the context holds through the relay", () => {
  const team = deployed(service(ONE));
  const config = JSON.parse(readFileSync(cluster.env.KUBECONFIG, "utf8"));
  config.contexts.push({ name: "team", context: { ...config.contexts[0].context, namespace: team.namespace } });
  const args = ["apply", "--kubeconfig", file(JSON.stringify(config)), "--context=team", file(service(BOTH))];
  succeeded(exec(BIN, args, { env: cluster.env }));
  expect(team.ports()).toEqual([BOTH]);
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
  const { env, verbs } = loggingKubectl();
  const { code, stdout, stderr } = team.portmend("apply --as dev", all(BOTH), env);
  expect([code, stdout, verbs()]).toEqual([
    1,
    "service/open configured\n",
    ["create", "get", "config", "proxy", "apply"],
  ]);
  expect(stderr).toMatch(/"readable" is forbidden.*"hidden" is forbidden/s);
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

// This test ends the server, so it comes last.
test("when the server goes away, kubectl says so in its own words, and is not left to apply the object", () => {
  const team = deployed(service(ONE));
  const log = file("");
  const env = beforeKubectl(`echo "$1 $2" >> ${log}; [ "$1" != proxy ] || kill -KILL ${cluster.pid}`);
  const reply = team.portmend("apply", [service(BOTH)], env);
  expect(reply).toEqual(team.kubectl("apply -f -", dump(service(BOTH))));
  expect(readFileSync(log, "utf8").match(/^apply .*/gm)).toEqual(["apply --dry-run=client"]);
  expect(team.portmend("check --live", [service(BOTH)])).toMatchObject({ code: 2, stdout: "" });
});
