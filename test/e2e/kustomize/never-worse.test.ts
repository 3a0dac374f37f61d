// Defaults that must do no harm, with real kustomize as the judge.
import { chmodSync, linkSync, lstatSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { byName, kustomize, patchOf } from "../../support/kustomize.ts";
import { config, dump, resource, workload } from "../../support/manifests.ts";
import { listOf } from "../../support/overlays.ts";
import { application, fluxKustomization, source } from "../../support/repository.ts";
import { BIN, commitAll, exec, ROOT, succeeded, tree } from "../../support/run.ts";
import { DNS, EDITED, MENDED, TREES, top, where } from "../../support/trees.ts";

const service = (list) => resource("Service", list);
const overlay = (...patches) => ({
  resources: ["../base"],
  patches: patches.map((patch) => patchOf("Service", "a", patch)),
});
const base = (list, fields = {}) => ({
  "base/a.yaml": service(list),
  "base/kustomization.yaml": { resources: ["a.yaml"], ...fields },
});
const portmend = (cwd, args, options = {}) => exec(BIN, args.split(" "), { cwd, ...options });
const read = (root, name) => readFileSync(`${root}/${name}`, "utf8");
const portsIn = (reply) => listOf(byName(reply).a);

describe("--fix leaves a base alone", () => {
  const files = { ...base("u=53/UDP t=53 w=80"), "stage/kustomization.yaml": overlay("label") };
  const closing = overlay("label", "53,$patch:delete");
  const set = (path) => ({
    ...application({
      generators: [{ plugin: {} }],
      template: { spec: { source: source(path, { kustomize: { patches: closing.patches, images: ["{{image}}"] } }) } },
    }),
    kind: "ApplicationSet",
  });

  test.each([
    ["that an ApplicationSet patches, which cannot be followed", { "set.yaml": set("base") }, () => {}],
    ["that an ApplicationSet may patch", { "set.yaml": set("b{{name}}") }, () => {}],
    ["whose user git ignores", { "prod/kustomization.yaml": closing, ".gitignore": "prod" }, () => {}],
    [
      "whose user is not checked out",
      { "prod/kustomization.yaml": closing },
      (cwd) => succeeded(exec("git", ["sparse-checkout", "set", "base", "stage"], { cwd })),
    ],
    ["whose user does not build", { "prod/kustomization.yaml": { resources: ["../base", "gone.yaml"] } }, () => {}],
    ["that is read-only", {}, (root) => chmodSync(`${root}/base/a.yaml`, 0o444)],
    ["that has another hard link", {}, (root) => linkSync(`${root}/base/a.yaml`, `${tree()}/a.yaml`)],
  ])("%s, and patches the overlay", (_, more, prepare) => {
    const root = tree({ ...files, ...more });
    commitAll(root);
    prepare(root);
    const before = read(root, "base/a.yaml");
    portmend(root, "check --fix .");
    expect([read(root, "base/a.yaml"), portsIn(kustomize(`${root}/stage`))]).toEqual([
      before,
      "t=53/TCP u=53/UDP w=80/TCP",
    ]);
  });

  test("or makes Flux's patchesStrategicMerge agree with it", () => {
    const patchesStrategicMerge = closing.patches.map(({ patch }) => JSON.parse(patch));
    const root = tree({ ...files, "sync.yaml": fluxKustomization({ path: "./base", patchesStrategicMerge }) });
    portmend(root, "check --fix .");
    const patches = byName({ code: 0, stdout: read(root, "sync.yaml") }).apps.spec.patchesStrategicMerge.map(
      (patch) => ({ patch: dump(patch) }),
    );
    const built = tree({
      "a.yaml": read(root, "base/a.yaml"),
      "kustomization.yaml": { resources: ["a.yaml"], patches },
    });
    expect(portsIn(kustomize(built))).toBe("w=80/TCP");
  });
});

describe("a patch that --fix adds", () => {
  const labelled = { resources: ["../base"], patches: [patchOf("StatefulSet", "a", "label")] };
  const pods = (list) => workload(list, { kind: "StatefulSet", name: "a" });

  test.each(["w=80", "w=80 p=6060"])("fails the build once the base has only %s", (left) => {
    const root = tree({
      ...base("80"),
      "base/a.yaml": pods("w=80 d=6060,hostPort:6060 p=6060"),
      "prod/kustomization.yaml": labelled,
    });
    portmend(root, "check --fix .");
    expect(portsIn(kustomize(`${root}/prod`))).toContain("hostPort:6060");
    writeFileSync(`${root}/base/a.yaml`, dump(pods(left)));
    expect(kustomize(`${root}/prod`)).toMatchObject({ code: 1, stdout: "" });
  });

  test("passes over a namesake of another group", () => {
    const kruise = { ...pods("x=1"), apiVersion: "apps.kruise.io/v1beta1" };
    const root = tree({
      ...base("80"),
      "base/a.yaml": [pods("a=80 b=80"), kruise],
      "prod/kustomization.yaml": labelled,
    });
    expect(portmend(root, "check --fix .").code).toBe(0);
    expect(
      succeeded(kustomize(`${root}/prod`))
        .match(/containerPort: \d+/g)
        .sort()
        .join(),
    ).toBe("containerPort: 1,containerPort: 80,containerPort: 80");
  });
});

describe("writing", () => {
  const mounted = (cwd, mount, command) =>
    exec("unshare", ["-rm", "sh", "-c", `${mount} && ${BIN} ${command}`], { cwd });
  const files = {
    ...base("u=53/UDP t=53"),
    "prod/p.yaml": service("53,targetPort:5"),
    "prod/kustomization.yaml": { resources: ["../base"], patches: [{ path: "p.yaml" }] },
  };

  test("--fix edits a file that is a mount point", () => {
    const root = tree(files);
    expect(mounted(root, "mount --bind prod/p.yaml prod/p.yaml", "check --fix .").code).toBe(0);
    expect(portsIn(kustomize(`${root}/prod`))).toBe("t=53/TCP,targetPort:5 u=53/UDP");
  });

  test("build -o writes to a mount point, through a dangling link, and to each hard link", () => {
    const root = tree({ ...top(EDITED), "mounted.txt": "", "one.txt": "" });
    symlinkSync("real.txt", `${root}/link.txt`);
    linkSync(`${root}/one.txt`, `${root}/two.txt`);
    succeeded(mounted(root, "mount --bind mounted.txt mounted.txt", "build -o mounted.txt"));
    for (const name of ["link.txt", "one.txt"]) succeeded(portmend(root, `build -o ${name}`));
    const wanted = succeeded(portmend(root, "build"));
    expect(["mounted.txt", "real.txt", "two.txt"].map((name) => read(root, name))).toEqual([wanted, wanted, wanted]);
    expect(lstatSync(`${root}/link.txt`).isSymbolicLink()).toBe(true);
  });

  test("a comment does not make a file encrypted", () => {
    const root = tree({ "a.yaml": `# sops: not used, and no ENC[ either\n${dump(service("w=80/tcp"))}` });
    expect([portmend(root, "check --fix .").code, read(root, "a.yaml")]).toEqual([0, expect.stringContaining("TCP")]);
  });
});

describe("build", () => {
  const wanted = listOf(service(MENDED));

  test("reads the podSpecs of .portmend.yaml", () => {
    const widget = (container) => ({
      apiVersion: "example.com/v1",
      kind: "Widget",
      metadata: { name: "w" },
      spec: { containers: [{ name: "app", ...container }] },
    });
    const root = tree({
      ...top(EDITED, { "dns.yaml": widget({ ports: [{ containerPort: 80 }] }), "edit.yaml": widget({ image: "b" }) }),
      ".portmend.yaml": config({ podSpecs: [{ group: "example.com", kind: "Widget", path: "spec" }] }),
    });
    expect(succeeded(portmend(root, "build"))).toContain("containerPort: 80");
  });

  test.each([
    ["--enable-helm=1", 1],
    ["--enable-helm --enable-helm=F", 0],
  ])("and check read %s as Go does", (flags, charts) => {
    const [, files] = TREES.find(([name]) => name === "a Helm chart");
    const root = tree(files);
    expect([
      kustomize(root, ...flags.split(" ")).code,
      portmend(root, `check ${flags} .`).stdout.includes("lost-port"),
    ]).toEqual([1 - charts, charts === 1]);
  });

  test("works with the oldest kustomize, that of kubectl 1.30", () => {
    const maps = ["x", "y"].map((name) => ({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name },
      data: { a: "b" },
    }));
    const root = tree(
      top(
        { resources: ["dns.yaml", "maps.yaml"], patchesStrategicMerge: ["maps.yaml", "edit.yaml"] },
        { "maps.yaml": maps },
      ),
    );
    const env = { PATH: `${ROOT}/.tools/kubectl1.30/bin` };
    expect(portsIn(exec(process.execPath, [BIN, "build", root], { env }))).toBe(wanted);
  });

  // json-patch v4 copies null from a missing path, where v5 and the standard fail.
  test("takes snapshots with valid JSON Patch", () => {
    const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "s" } };
    const template = {
      apiVersion: "v1",
      kind: "PodTemplate",
      metadata: { name: "t" },
      template: { spec: { containers: [] } },
    };
    const bare = { apiVersion: "v1", kind: "Service", metadata: { name: "bare" } };
    const label = { ...patchOf("Service", "a", "label"), target: { kind: "Serv.*|Pod.*" } };
    const root = tree(top({ patches: [label] }, { "dns.yaml": [DNS, account, template, bare] }));
    const bin = tree({ "k.sh": `#!/bin/sh\n${where("kustomize")} "$@" | tee -a $ROOT/log\n` });
    symlinkSync("k.sh", `${bin}/kustomize`);
    succeeded(portmend(root, "build", { env: { ...process.env, PATH: `${bin}:${process.env.PATH}` } }));
    expect([read(bin, "log").match(/^portmend-1:/gm).length, read(bin, "log").includes("null")]).toEqual([3, false]);
  });

  test("does not merge aliases whose names tell of two protocols", () => {
    const root = tree({ "a.yaml": workload("res-udp=5353 res-tcp=5353") });
    expect(portmend(root, "--aliases merge a.yaml")).toMatchObject({ code: 1, stdout: "" });
  });
});
