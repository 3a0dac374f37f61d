// A throwaway etcd and kube-apiserver on loopback. Objects are validated and stored, and nothing runs.
import { spawn } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { openSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

async function freePorts(howMany) {
  const servers = Array.from({ length: howMany }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** Starts both servers, for the benchmark or an end-to-end test. `root` is an empty folder for the servers' files. */
export async function serveApi(root) {
  const [client, peer, port] = await freePorts(3);
  const [etcd, peers, server] = [`http://127.0.0.1:${client}`, `http://127.0.0.1:${peer}`, `https://127.0.0.1:${port}`];
  const token = randomUUID();
  const files = {
    "tokens.csv": `${token},admin,admin,system:masters\n`,
    "key.pem": generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs1", format: "pem" }),
    kubeconfig: JSON.stringify({
      "current-context": "test",
      clusters: [{ name: "test", cluster: { server, "certificate-authority": `${root}/apiserver.crt` } }],
      users: [{ name: "test", user: { token } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    }),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(`${root}/${name}`, content);
  const log = openSync(`${root}/log`, "a");
  const start = async (program, flags) => {
    const child = spawn(
      program,
      Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
      { stdio: ["ignore", log, log] },
    );
    await once(child, "spawn");
    return child;
  };
  const children = [];
  const stop = () => Promise.all(children.filter((child) => child.kill("SIGKILL")).map((child) => once(child, "exit")));

  async function send(method, path, body, type = "application/json") {
    const options = {
      method,
      ca: readFileSync(`${root}/apiserver.crt`),
      headers: { authorization: `Bearer ${token}`, "content-type": type },
    };
    const [response] = await once(request(server + path, options).end(body && JSON.stringify(body)), "response");
    return {
      ok: response.statusCode < 300,
      warnings: response.headersDistinct.warning ?? [],
      body: await text(response),
    };
  }

  try {
    children.push(
      await start("etcd", {
        "data-dir": `${root}/etcd`,
        "unsafe-no-fsync": true,
        "listen-client-urls": etcd,
        "advertise-client-urls": etcd,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": `default=${peers}`,
      }),
    );
    children.push(
      await start("kube-apiserver", {
        "etcd-servers": etcd,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "cert-dir": root,
        "token-auth-file": `${root}/tokens.csv`,
        "anonymous-auth": false,
        "authorization-mode": "RBAC",
        "service-account-issuer": server,
        "service-account-key-file": `${root}/key.pem`,
        "service-account-signing-key-file": `${root}/key.pem`,
        "service-cluster-ip-range": "10.96.0.0/16",
        // With the last two plugins disabled, a namespace can be used without being created first.
        "disable-admission-plugins": "ServiceAccount,NamespaceLifecycle,PodSecurity",
      }),
    );
    const answers = (path) =>
      send("GET", path).then(
        ({ ok }) => ok,
        () => false,
      );
    const deadline = Date.now() + 120_000;
    while (!(await answers("/readyz")) || !(await answers("/api/v1/namespaces/default/services/kubernetes"))) {
      if (Date.now() > deadline) throw new Error("kube-apiserver was not ready after two minutes");
      await setTimeout(250);
    }
  } catch (error) {
    await stop();
    throw new Error(
      `the API server did not start: ${error.message}\n${readFileSync(`${root}/log`, "utf8").slice(-2000)}`,
    );
  }

  const env = {
    ...process.env,
    KUBECONFIG: `${root}/kubeconfig`,
    KUBECACHEDIR: `${root}/cache`,
    HELM_DATA_HOME: `${root}/helm`,
    HELM_CACHE_HOME: `${root}/helm`,
  };
  return { env, send, stop, pid: children.at(-1).pid };
}
