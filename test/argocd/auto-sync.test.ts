// Changes to twins and aliases reach the cluster by auto-sync alone. Each has its own repository and Application.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { autoSynced, startArgoCd, withDefaults } from "../support/argocd.ts";
import { patchOf } from "../support/kustomize.ts";
import { dump, holderOf, load, notation, ports, resource, unordered, workload } from "../support/manifests.ts";
import { git } from "../support/packaging.ts";
import { BIN, commitAll, succeeded, tree } from "../support/run.ts";

// Each row is what happens, the ports before, and the ports after.
const TWIN_CHANGES = [
  ["a twin is added last", "https=443/TCP", "https=443/TCP quic=443/UDP"],
  ["a twin is added first", "https=443", "quic=443/UDP https=443/TCP"],
  ["the first twin is closed", "t=53/TCP u=53/UDP web=80/TCP", "u=53/UDP web=80/TCP"],
  ["the second twin is closed", "web=80/TCP t=53/TCP u=53/UDP", "web=80/TCP t=53/TCP"],
  ["a twin is renamed", "t=53/TCP u=53/UDP", "t=53/TCP dns=53/UDP"],
  ["a twin is renumbered", "t=53/TCP u=53/UDP", "t=53/TCP u=5353/UDP"],
  ["a protocol changes", "web=80/TCP log=514/TCP", "web=80/TCP log=514/UDP"],
  ["a port is added beside twins", "t=53/TCP u=53/UDP", "t=53/TCP u=53/UDP web=80/TCP"],
];
const moreTwinChanges = (field) => [
  ["twins swap places", "t=53/TCP u=53/UDP", "u=53/UDP t=53/TCP"],
  ["both twins are closed", "t=53/TCP u=53/UDP web=80/TCP", "web=80/TCP"],
  ["a twin is added apart", "t=53/TCP web=80/TCP", "t=53/TCP web=80/TCP u=53/UDP"],
  ["a twin gains a field", "t=53/TCP u=53/UDP", `t=53/TCP u=53/UDP,${field}:1053`],
  ["a twin loses a field", `t=53/TCP u=53/UDP,${field}:1053`, "t=53/TCP u=53/UDP"],
];
const NODE_PORT_CHANGES = [
  ["a twin joins a node port", "t=53/TCP,nodePort:30001", "t=53/TCP,nodePort:30001 u=53/UDP,nodePort:30001"],
  [
    "a twin moves to another node port",
    "t=53/TCP,nodePort:30002 u=53/UDP,nodePort:30002",
    "t=53/TCP,nodePort:30002 u=53/UDP,nodePort:30003",
  ],
];
const ALIAS_CHANGES = [
  ["an alias is added", "web=80/TCP", "web=80/TCP probe=80/TCP"],
  ["the first alias is closed", "web=80/TCP probe=80/TCP", "probe=80/TCP"],
  ["the second alias is closed", "web=80/TCP probe=80/TCP", "web=80/TCP"],
  ["an alias is renamed", "web=80/TCP probe=80/TCP", "web=80/TCP health=80/TCP"],
  ["a port is added beside aliases", "web=80/TCP probe=80/TCP", "web=80/TCP probe=80/TCP t=53/TCP"],
  ["a twin is added beside aliases", "web=80/TCP probe=80/TCP t=53/TCP", "web=80/TCP probe=80/TCP t=53/TCP u=53/UDP"],
];

const MANIFESTS = {
  Service: (list) => resource("Service", list, { name: "app" }),
  "NodePort Service": (list) => resource("Service", list, { name: "app", spec: { type: "NodePort" } }),
  Deployment: (list) => workload(list, { name: "app" }),
};

/** A patch makes kustomize drop an alias, so aliases get no patch. */
const LAYOUTS = ["directory", "overlay", "patched overlay"];
const changesTo = (sort, rows, layouts = LAYOUTS) =>
  rows.map(([title, before, after], i) => ({ sort, title, before, after, layout: layouts[i % layouts.length] }));
const CHANGES = [
  ...changesTo("Service", [...TWIN_CHANGES, ...moreTwinChanges("targetPort")]),
  ...changesTo(
    "NodePort Service",
    [...TWIN_CHANGES, ...NODE_PORT_CHANGES],
    ["overlay", "patched overlay", "directory"],
  ),
  ...changesTo("Deployment", [...TWIN_CHANGES, ...moreTwinChanges("hostPort")], LAYOUTS.toReversed()),
  ...changesTo("Deployment", ALIAS_CHANGES, ["directory", "overlay"]),
].map((change, i) => ({ ...change, name: `change-${i}` }));

const SYNC_OPTIONS = "argocd.argoproj.io/sync-options";
/** The sentence that names the annotation, and the annotation's value. */
const REMEDY = /([A-Z][^.]*)argocd\.argoproj\.io\/sync-options: ([\w=,]+)/;
const SCALED_TO = 3;

let argo: Awaited<ReturnType<typeof startArgoCd>>;
beforeAll(async () => {
  argo = await startArgoCd();
});
afterAll(() => argo?.stop());

/** A repository with one manifest, which its Application deploys. */
class Repository {
  constructor(name, manifest, layout) {
    const additions =
      layout === "overlay" ? { namePrefix: "prod-" } : { patches: [patchOf(manifest.kind, "app", "label")] };
    const kustomizations = {
      "app/kustomization.yaml": { resources: ["app.yaml"] },
      "prod/kustomization.yaml": { resources: ["../app"], ...additions },
    };
    this.name = name;
    this.root = tree({ "app/app.yaml": manifest, ...(layout !== "directory" && kustomizations) });
    this.application = autoSynced(name, this.root, { path: layout === "directory" ? "app" : "prod" });
    writeFileSync(`${this.root}/application.yaml`, dump(this.application));
    commitAll(this.root);
  }

  git(...args) {
    return succeeded(git(this.root, args)).trim();
  }

  get manifest() {
    return load(readFileSync(`${this.root}/app/app.yaml`, "utf8"))[0];
  }

  edit(change) {
    const { manifest } = this;
    change(manifest);
    writeFileSync(`${this.root}/app/app.yaml`, dump(manifest));
  }

  setPorts(entries) {
    this.edit((manifest) => Object.assign(holderOf(manifest), { ports: entries }));
  }

  get isReplaced() {
    return this.manifest.metadata.annotations?.[SYNC_OPTIONS]?.includes("Replace=true");
  }

  annotate(key, value) {
    this.edit(({ metadata }) => {
      metadata.annotations = { ...metadata.annotations, [key]: value };
    });
  }

  /** The messages of the errors that `check --since HEAD` finds. */
  async check(...flags) {
    const child = spawn(BIN, ["check", ...flags, "--since", "HEAD", "--format", "json", "."], { cwd: this.root });
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
    expect([0, 1], stderr).toContain(code);
    const errors = JSON.parse(stdout).filter(({ severity }) => severity === "error");
    expect(code, stdout).toBe(errors.length > 0 ? 1 : 0);
    return errors.map(({ message }) => message);
  }

  async live() {
    const [object] = await argo.objectsIn(this.name);
    return object;
  }

  /** Commits, and requires that Argo CD gives the object these ports and resets nothing that it should keep. */
  async commit(message, wanted) {
    const earlier = await this.live();
    this.git("add", ".");
    this.git("commit", "-qm", message);
    await argo.synced(this.application);
    const live = await this.live();
    const statesNodePorts = (name) => wanted.some((entry) => entry.name === name && entry.nodePort);
    const stated = holderOf(live).ports.map(({ nodePort, ...entry }) =>
      statesNodePorts(entry.name) ? { ...entry, nodePort } : entry,
    );
    expect(unordered(notation(stated)), message).toBe(unordered(notation(withDefaults(wanted))));
    expect(live.metadata.uid, message).toBe(earlier.metadata.uid);
    if (!this.isReplaced) expect(live.spec.replicas, message).toBe(earlier.spec.replicas);
  }

  /**
   * Makes a change as a user does: runs --fix, then the gate, and follows the remedy if the gate fails.
   * Returns whether --fix was enough.
   */
  async deliver(message, makeChange) {
    const current = holderOf(this.manifest).ports;
    makeChange();
    const wanted = holderOf(this.manifest).ports;
    await this.check("--fix");
    const [refusal] = await this.check();
    if (refusal?.includes("an annotation of your own")) this.annotate("example.com/change", message);
    else if (refusal) {
      const [, steps, options] = REMEDY.exec(refusal) ?? [];
      expect(options, `${message}: the remedy names no annotation: ${refusal}`).toBeDefined();
      if (steps.startsWith("First")) {
        this.git("reset", "--hard");
        this.annotate(SYNC_OPTIONS, options);
        expect(await this.check(), `${message}: the gate on the first step of: ${refusal}`).toEqual([]);
        await this.commit(`Prepare for: ${message}`, current);
        makeChange();
        await this.check("--fix");
      } else this.annotate(SYNC_OPTIONS, options);
    }
    if (refusal) expect(await this.check(), `${message}: the gate on the last step of: ${refusal}`).toEqual([]);
    await this.commit(message, wanted);
    return !refusal;
  }
}

const neededOnlyFix = [];

describe.concurrent("a change arrives, and so do the commits after it", () => {
  test.each(CHANGES)("$sort, $layout: $title", async ({ name, sort, layout, title, before, after }) => {
    const manifest = MANIFESTS[sort](`admin=9000/TCP ${before}`);
    const repository = new Repository(name, manifest, layout);
    const listOf = (list) => ports(list, manifest.kind);
    await argo.create(repository.application);
    await argo.synced(repository.application);
    if (sort === "Deployment") {
      const path = `/apis/apps/v1/namespaces/${name}/deployments/${(await repository.live()).metadata.name}/scale`;
      await argo.request("PATCH", path, { spec: { replicas: SCALED_TO } });
    }

    if (await repository.deliver(title, () => repository.setPorts(listOf(`admin=9000/TCP ${after}`))))
      neededOnlyFix.push(name);
    await repository.deliver("another port is closed", () => repository.setPorts(listOf(after)));
    // Only twins may share a node port, so a stated node port moves too.
    const renumbered = after.replace(/=\d+(\S*)$/, "=7000$1").replace(/:3000(\d)$/, ":3001$1");
    await repository.deliver("the last port is renumbered", () => repository.setPorts(listOf(renumbered)));
    const commit = repository.git("rev-parse", "HEAD");
    await repository.deliver("the renumbering is reverted", () => repository.git("revert", "--no-commit", commit));
  });
});

test("--fix alone gets at least 34 of the 42 changes through", () => {
  expect(CHANGES).toHaveLength(42);
  expect(neededOnlyFix.length).toBeGreaterThanOrEqual(34);
});

test("under Replace=true, a commit that only closes a port starts no sync, as check foresees", async () => {
  const repository = new Repository("replaced", MANIFESTS.Deployment("admin=9000/TCP web=80/TCP"), "directory");
  await argo.create(repository.application);
  await argo.synced(repository.application);
  const [open, closed] = ["admin=9000/TCP web=80/TCP probe=80/TCP", "web=80/TCP probe=80/TCP"].map((list) =>
    ports(list, "Deployment"),
  );
  await repository.deliver("an alias is added", () => repository.setPorts(open));
  expect(repository.isReplaced).toBe(true);

  // A replace leaves no last-applied annotation, so Argo CD takes the closed port for another manager's.
  repository.setPorts(closed);
  expect(await repository.check()).toEqual([expect.stringContaining("starts no sync")]);
  await repository.commit("a port is closed, and stays open", open);
  repository.annotate("example.com/change", "sync");
  await repository.commit("an annotation changes", closed);
});
