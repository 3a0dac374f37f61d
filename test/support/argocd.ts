// A throwaway Argo CD: redis, the repo server and the application controller, beside an API server of their own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { delimiter, join } from "node:path";
import { expect, vi } from "vitest";
import { startApiServer } from "./apiserver.ts";
import { dump, load } from "./manifests.ts";
import { git } from "./packaging.ts";
import { exec, ROOT, succeeded, tree } from "./run.ts";

// Nothing else listens in the network namespace, so the ports can be fixed.
const [REDIS, REPO_SERVER, CONTROLLER_METRICS] = [6379, 8081, 8082];
const APPLICATIONS = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications";
const REFRESH = "argocd.argoproj.io/refresh";
const CLUSTER = "test";
const PATIENCE = { timeout: 180_000, interval: 250 };

/** An Application that syncs `source` from the branch main of the repository at `root`, to the namespace `name`. */
export const autoSynced = (name, root, source) => ({
  apiVersion: "argoproj.io/v1alpha1",
  kind: "Application",
  metadata: { name, namespace: "argocd" },
  spec: {
    project: "default",
    source: { repoURL: `file://${root}`, targetRevision: "main", ...source },
    destination: { name: CLUSTER, namespace: name },
    syncPolicy: { automated: {} },
  },
});

/** The controller serves its metrics on every interface, and no flag changes that. */
function requireOnlyLoopback() {
  const links = JSON.parse(succeeded(exec("ip", ["-json", "link", "show", "up"])));
  const others = links.map(({ ifname }) => ifname).filter((name) => name && name !== "lo");
  if (others.length > 0)
    throw new Error(`Argo CD would listen on ${others.join(", ")}. Run these tests with npm run test:argocd`);
  succeeded(exec("ip", ["link", "set", "lo", "up"]));
}

/** A CustomResourceDefinition with no schema, since the conda package has none of Argo CD's manifests. */
function definitionOf(kind) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.argoproj.io` },
    spec: {
      group: "argoproj.io",
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: "v1alpha1", served: true, storage: true, schema }],
    },
  };
}

/** Gives Argo CD its kinds, its settings, a project, and the API server as its only cluster. */
function install({ kubectl }) {
  const create = (...objects) => succeeded(kubectl("create -f -", dump(...objects)));
  create(...["Application", "ApplicationSet", "AppProject"].map(definitionOf));
  succeeded(kubectl("wait --for=condition=Established --timeout=120s crd --all"));

  const [{ clusters, users }] = load(succeeded(kubectl("config view --raw --flatten")));
  const { server, "certificate-authority-data": caData } = clusters[0].cluster;
  const config = JSON.stringify({ bearerToken: users[0].user.token, tlsClientConfig: { caData } });
  const object = (kind, name, fields, labels = { "app.kubernetes.io/part-of": "argocd" }) => ({
    apiVersion: kind === "AppProject" ? "argoproj.io/v1alpha1" : "v1",
    kind,
    metadata: { name, namespace: "argocd", labels },
    ...fields,
  });
  const asCluster = { "argocd.argoproj.io/secret-type": "cluster" };
  create(
    object("ConfigMap", "argocd-cm", { data: { "cluster.inClusterEnabled": "false" } }),
    object("Secret", "argocd-secret", { stringData: { "server.secretkey": "unused" } }),
    object("Secret", CLUSTER, { stringData: { name: CLUSTER, server, config } }, asCluster),
    object("AppProject", "default", { spec: { sourceRepos: ["*"], destinations: [{ server, namespace: "*" }] } }),
  );
}

async function reach(port) {
  const socket = connect(port, "127.0.0.1");
  await once(socket, "connect");
  socket.destroy();
}

/** Starts the three programs, and returns the function that stops them. */
async function startPrograms(server) {
  install(server);
  const kubeconfig = server.env.KUBECONFIG;
  const home = tree();
  const log = openSync(`${home}/log`, "a");
  // The programs inherit none of the user's environment, such as a proxy or the address of another cluster.
  const env = {
    PATH: [join(ROOT, ".tools/argocd/bin"), join(ROOT, ".tools/helm3/bin"), process.env.PATH].join(delimiter),
    HOME: home,
    TMPDIR: home,
    KUBECONFIG: kubeconfig,
    ARGOCD_GPG_ENABLED: "false",
    ARGOCD_ASK_PASS_SOCK: `${home}/ask-pass.sock`,
    ARGOCD_APPLICATION_CONTROLLER_COMMIT_SERVER: "127.0.0.1:8086",
  };
  const children = [];
  const stop = () => Promise.all(children.filter((child) => child.kill("SIGKILL")).map((child) => once(child, "exit")));
  async function start(program, args, binaryName = "") {
    const options = { cwd: home, env: { ...env, ARGOCD_BINARY_NAME: binaryName }, stdio: ["ignore", log, log] };
    const child = spawn(program, args, options);
    await once(child, "spawn");
    children.push(child);
  }
  const startComponent = (name, flags) => {
    const all = Object.entries({ redis: `127.0.0.1:${REDIS}`, loglevel: "warn", ...flags });
    return start(
      "argocd",
      all.map(([flag, value]) => `--${flag}=${value}`),
      `argocd-${name}`,
    );
  };

  try {
    await start("redis-server", ["--bind", "127.0.0.1", "--port", String(REDIS), "--save", ""]);
    await startComponent("repo-server", {
      address: "127.0.0.1",
      port: REPO_SERVER,
      "metrics-address": "127.0.0.1",
      "disable-tls": true,
    });
    await startComponent("application-controller", {
      kubeconfig,
      namespace: "argocd",
      "repo-server": `127.0.0.1:${REPO_SERVER}`,
      "repo-server-plaintext": true,
      "metrics-port": CONTROLLER_METRICS,
      // Argo CD does not poll git, so it never sees a repository that a test is still writing.
      "app-resync": 0,
    });
    await vi.waitFor(() => Promise.all([REDIS, REPO_SERVER, CONTROLLER_METRICS].map(reach)), PATIENCE);
  } catch (error) {
    await stop();
    const logged = readFileSync(`${home}/log`, "utf8").slice(-2000);
    throw new Error(`Argo CD did not start: ${error.message}; see docs/development.md\n${logged}`);
  }
  return stop;
}

/** Fails unless this process is in a network namespace that has only loopback. */
export async function startArgoCd() {
  requireOnlyLoopback();
  const server = await startApiServer();
  const stopPrograms = await startPrograms(server).catch(async (error) => {
    await server.stop();
    throw error;
  });

  async function request(method, path, body) {
    const reply = await server.send(
      method,
      path,
      body,
      method === "PATCH" ? "application/merge-patch+json" : undefined,
    );
    expect(reply.ok, reply.body).toBe(true);
    return JSON.parse(reply.body);
  }

  /** Tells Argo CD to look at git, as a webhook does, and waits for the end of the sync that this starts, if any. */
  async function refresh(name, commit) {
    const path = `${APPLICATIONS}/${name}`;
    await request("PATCH", path, { metadata: { annotations: { [REFRESH]: "normal" } } });
    return vi.waitFor(async () => {
      const { metadata, operation, status } = await request("GET", path);
      // A sync that fails is retried for minutes, so its first failure is taken as its end.
      const isSyncing = operation && !status?.operationState?.retryCount;
      if (metadata.annotations?.[REFRESH] || isSyncing)
        throw new Error(`Argo CD is not done with ${commit} of ${name}: ${JSON.stringify(status)}`);
      return status;
    }, PATIENCE);
  }

  return {
    request,
    create: (application) => request("POST", APPLICATIONS, application),

    /** Lets auto-sync deploy the last commit. Fails unless Argo CD then reports that commit as synced. */
    async synced({ metadata: { name }, spec }) {
      const commit = succeeded(git(new URL(spec.source.repoURL), ["rev-parse", "main"])).trim();
      const wanted = { sync: { status: "Synced", revision: commit }, operationState: { phase: "Succeeded" } };
      const isCurrent = ({ sync }) => sync.status === "Synced" && sync.revision === commit;
      // The status lags behind a sync until the controller has seen the new objects.
      let status = await refresh(name, commit);
      for (let tries = 0; tries < 5 && !isCurrent(status); tries++) status = await refresh(name, commit);
      const messages = [status.operationState, ...(status.conditions ?? [])].map((part) => part?.message);
      expect(status, messages.join("\n")).toMatchObject(wanted);
    },

    /** The Services and Deployments of a namespace, or of the whole cluster. */
    async objectsIn(namespace) {
      const scope = namespace ? `namespaces/${namespace}/` : "";
      const lists = await Promise.all(
        [`/api/v1/${scope}services`, `/apis/apps/v1/${scope}deployments`].map((path) => request("GET", path)),
      );
      return lists.flatMap(({ kind, items }) => items.map((item) => ({ kind: kind.replace(/List$/, ""), ...item })));
    },

    async stop() {
      await stopPrograms();
      await server.stop();
    },
  };
}

/** A port list with the protocols and target ports that the API server fills in. */
export const withDefaults = (entries) =>
  entries.map((entry) => ({ protocol: "TCP", ...(entry.port && { targetPort: entry.port }), ...entry }));
