// The function in a lower layer, with real kustomize as the judge of what its overlays then build.
import { symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { fromPs } from "../../../src/kustomize/above/parent.ts";
import {
  byName,
  containerConfig,
  functionConfig,
  kustomize,
  PLUGINS,
  patchOf,
  withStandInDocker,
} from "../../support/kustomize.ts";
import { holderOf, portsOf, resource, unordered } from "../../support/manifests.ts";
import { forOverlays, LAYERS, listOf } from "../../support/overlays.ts";
import { BIN, commitAll, exec, succeeded, tree } from "../../support/run.ts";
import { builtin, component, where } from "../../support/trees.ts";

const DELETE = "6060,$patch:delete";
const onService = (patch, name = "a") => (patch.patch ? patch : patchOf("Service", name, patch));
const overlay = (patches, fields = {}) => ({
  resources: ["../base"],
  patches: patches.map((patch) => onService(patch)),
  ...fields,
});
const base = (list, config = functionConfig({}), fields = {}) => ({
  "base/a.yaml": resource("Service", list, { labels: { app: "web" } }),
  "base/f.yaml": config,
  "base/kustomization.yaml": { resources: ["a.yaml"], transformers: ["f.yaml"], ...fields },
});
const written = (reply, name = "a") => {
  expect(reply.stdout).not.toContain('protocol: ""');
  return unordered(portsOf(byName(reply)[name]));
};
const rulesIn = ({ stderr }) => Array.from(stderr.matchAll(/\[([\w-]+)\]$/gm), ([, rule]) => rule);
const check = (cwd) => exec(BIN, ["check", "."], { cwd });

describe("where the function's parent process shows what is built", () => {
  const built = (files) => kustomize(...PLUGINS, `${tree(files)}/prod`);

  test.each([
    ["a delete", "w=80 d=6060", [DELETE], "w=80/TCP", []],
    ["an edit, and then a delete", "w=80 d=6060", ["6060,targetPort:1", DELETE], "w=80/TCP", []],
    ["an edit beside twins", "u=53/UDP t=53 w=80", ["80,targetPort:8"], "t=53/TCP u=53/UDP w=80,targetPort:8", []],
    ["an edit of a twin", "u=53/UDP t=53", ["53,targetPort:5"], "t=53/TCP u=53/UDP", ["ignored-patch"]],
    [
      "the delete of a twin's number",
      "u=53/UDP t=53 w=80",
      ["label", "53,$patch:delete"],
      "w=80/TCP",
      ["left-implicit"],
    ],
    [
      "a delete of a twin's number that kustomize ignores anyway",
      "t=53 u=53/UDP w=80",
      ["53,$patch:delete"],
      "t=53 u=53/UDP w=80/TCP",
      ["left-implicit"],
    ],
    ["the delete of a number that a patch added", "w=80", ["d=6060", DELETE], "w=80", ["left-implicit"]],
    ["a delete that no spelling would let work", "w=80 d=6060/TCP", [DELETE], "d=6060/TCP w=80/TCP", ["ignored-patch"]],
  ])("under %s", (_, list, patches, wanted, rules) => {
    const reply = built({ ...base(list), "prod/kustomization.yaml": overlay(patches) });
    expect([written(reply), rulesIn(reply)]).toEqual([wanted, rules]);
    if (rules.length > 0) expect(reply.stderr).toMatch(/warning.*prod.kustomization.yaml.*top kustomization/);
  });

  test("the function names the overlay's patch that will drop an alias", () => {
    const reply = built({
      ...base("80"),
      "base/a.yaml": resource("Deployment", "x=80 y=80"),
      "prod/kustomization.yaml": overlay([patchOf("Deployment", "a", "label")]),
    });
    expect(reply.stderr).toMatch(/prod.kustomization.yaml.*will drop 80\/TCP \(x\).*top kustomization/);
  });

  test("a restored twin does not keep open the number that an overlay closes", () => {
    const files = base("u=53/UDP t=53 w=80", functionConfig({}), { patches: [onService("label")] });
    expect(written(built({ ...files, "prod/kustomization.yaml": overlay(["53,$patch:delete"]) }))).toBe("w=80/TCP");
  });

  const targeted = (target) => ({ ...onService(DELETE), target });
  const middle = (fields, files = {}) => ({ "mid/kustomization.yaml": overlay([], fields), ...files });

  test.each([
    ["a name with a prefix from between", onService(DELETE, "p-a"), middle({ namePrefix: "p-" }), "p-a", "w=80/TCP"],
    ["a label that it has", targeted({ labelSelector: "app in (web, x),!tier" }), middle({}), "a", "w=80/TCP"],
    ["a label that it lacks", targeted({ labelSelector: "app=db" }), middle({}), "a", "d=6060/TCP w=80/TCP"],
    [
      "a label that a middle layer adds",
      targeted({ labelSelector: "tier=x" }),
      middle({ labels: [{ pairs: { tier: "x" } }] }),
      "a",
      "w=80",
    ],
    [
      "a label to which a middle layer gives another value",
      targeted({ labelSelector: "tier=y" }),
      middle({ labels: [{ pairs: { tier: "x" } }] }),
      "a",
      "d=6060 w=80",
    ],
    ["a namespace from between", targeted({ namespace: "n" }), middle({ namespace: "n" }), "a", "w=80/TCP"],
    ["another namespace", targeted({ namespace: "m" }), middle({ namespace: "n" }), "a", "d=6060/TCP w=80/TCP"],
    ["a pattern for other names", targeted({ name: "b.*" }), middle({}), "a", "d=6060/TCP w=80/TCP"],
    [
      "a name that only starts with the Service's name",
      onService(DELETE, "a-b"),
      middle(
        { resources: ["../base", "b.yaml"] },
        { "mid/b.yaml": resource("Service", "d=6060 w=80", { name: "a-b" }) },
      ),
      "a",
      "d=6060/TCP w=80/TCP",
    ],
    [
      "a name from a transformer",
      onService(DELETE, "p-a"),
      middle(
        { transformers: ["t.yaml"] },
        { "mid/t.yaml": builtin("PrefixTransformer", { prefix: "p-", fieldSpecs: [{ path: "metadata/name" }] }) },
      ),
      "p-a",
      "w=80",
    ],
  ])("a delete that goes by %s", (_, patch, between, name, wanted) => {
    const top = overlay([patch], { resources: ["../mid"] });
    expect(written(built({ ...base("w=80 d=6060"), ...between, "prod/kustomization.yaml": top }), name)).toBe(wanted);
  });

  test("a base that is included twice keeps the port in one use, and closes it in the other", () => {
    const reply = built({
      ...base("w=80 d=6060"),
      "x/kustomization.yaml": overlay([DELETE], { nameSuffix: "-x" }),
      "prod/kustomization.yaml": { resources: ["../x", "../base"] },
    });
    expect([written(reply, "a-x"), written(reply)]).toEqual(["w=80", "d=6060 w=80"]);
  });

  test("in a Component and behind a wrapper, the function keeps the kustomization's patches working", () => {
    const root = tree({
      ...base("w=80 d=6060", "", { transformers: [] }),
      "ports/kustomization.yaml": component({ transformers: ["f.yaml"] }),
      "ports/f.yaml": functionConfig({}, "./wrapper.sh"),
      "ports/wrapper.sh": `#!/bin/sh\n${BIN}\nexit $?\n`,
      "my prod/kustomization.yaml": overlay([DELETE], { components: ["../ports"] }),
    });
    expect(written(exec("kustomize", ["build", "my prod", ...PLUGINS], { cwd: root }))).toBe("w=80/TCP");
  });

  test("kustomize may have any name, and the base may be remote", () => {
    const remote = tree(base("w=80 d=6060"));
    commitAll(remote);
    const top = overlay([DELETE], { resources: [`file://${remote}//base?ref=main`] });
    const root = tree({ "kustomization.yaml": top });
    symlinkSync(where("kustomize"), `${root}/kz`);
    expect(written(exec("./kz", ["build", ...PLUGINS], { cwd: root }))).toBe("w=80/TCP");
  });

  test("the function can find its parent with ps and lsof, as on macOS", () => {
    const { parent, cwd, args } = fromPs(process.pid);
    expect([parent, cwd(), args[0]]).toEqual([process.ppid, process.cwd(), expect.stringContaining("node")]);
  });
});

describe("under a parent process that the function cannot read", () => {
  const APART = `#!/bin/sh\nexec unshare -rpf --mount-proc ${BIN}\n`;
  const files = {
    ...base("u=53/UDP t=53 w=80 d=6060", functionConfig({ strict: true }, "./apart.sh")),
    "base/apart.sh": APART,
  };
  const EDIT = ["6060,targetPort:7"];
  const ONLY_TWINS = ["d=6060,targetPort:7 t=53/TCP u=53/UDP w=80", ["left-implicit"]];
  const GAVE_WAY = ["d=6060,targetPort:7 t=53/TCP u=53/UDP w=80/TCP", []];
  const resultIn = (folder) => {
    const reply = kustomize(...PLUGINS, folder);
    return [written(reply), rulesIn(reply)];
  };

  test("the function searches its repository for overlays, ignored ones too, or else states TCP only on twins", () => {
    const root = tree({ ...files, ".gitignore": ".prod", ".prod/kustomization.yaml": overlay(EDIT) });
    expect(resultIn(`${root}/.prod`)).toEqual(ONLY_TWINS);
    commitAll(root);
    expect(resultIn(`${root}/.prod`)).toEqual(GAVE_WAY);
  });

  test("the repository of a submodule is the one around it", () => {
    const root = tree({
      ...files,
      "base/.git": "gitdir: ../.git/modules/base\n",
      ".git/HEAD": "",
      "prod/kustomization.yaml": overlay(EDIT),
    });
    expect(resultIn(`${root}/prod`)).toEqual(GAVE_WAY);
  });

  test("the clone of a remote base is no repository to search", () => {
    const remote = tree(files);
    commitAll(remote);
    const top = overlay(EDIT, { resources: [`file://${remote}//base?ref=main`] });
    expect(resultIn(tree({ "kustomization.yaml": top }))).toEqual(ONLY_TWINS);
  });
});

const docker = withStandInDocker();
const mounted = (root, folder, source = root) =>
  exec("kustomize", ["build", "--enable-alpha-plugins", "--mount", `type=bind,src=${source},dst=/srv`, folder], {
    cwd: root,
    env: docker,
  });
const IN_BASE = containerConfig({ kustomization: "/srv/base" });

describe("in a container", () => {
  const listsItToo = (folder, patches) => ({
    [`${folder}/kustomization.yaml`]: overlay(patches, { transformers: ["f.yaml"] }),
    [`${folder}/f.yaml`]: containerConfig({ kustomization: `/srv/${folder}` }),
  });
  const prod = (...patches) => ({ "prod/kustomization.yaml": overlay(patches) });
  const stage = (...patches) => ({ "stage/kustomization.yaml": overlay(patches) });
  const CLOSE_53 = ["label", "53,$patch:delete"];

  test.each([
    ["one deletes a number", "w=80 d=6060", { ...stage(DELETE), ...prod("label") }, "w=80", "d=6060 w=80"],
    [
      "one edits a number",
      "w=80 d=6060",
      { ...stage("6060,targetPort:7"), ...prod("label") },
      "d=6060,targetPort:7 w=80/TCP",
      "d=6060 w=80/TCP",
    ],
    [
      "one deletes through a Component",
      "w=80 d=6060",
      {
        "c/kustomization.yaml": component({ patches: [onService(DELETE)] }),
        "stage/kustomization.yaml": overlay([], { components: ["../c"] }),
        ...prod(),
      },
      "w=80",
      "d=6060 w=80",
    ],
    [
      "the one that deletes lists the function too",
      "w=80 d=6060",
      { ...listsItToo("stage", [DELETE]), ...prod("label") },
      "w=80/TCP",
      "d=6060/TCP w=80/TCP",
    ],
    [
      "one deletes twins, and the other has no patch",
      "u=53/UDP t=53 w=80",
      { ...stage(...CLOSE_53), ...prod() },
      "w=80",
      "t=53 u=53/UDP w=80",
    ],
    [
      "one deletes twins, and the other lists the function too",
      "u=53/UDP t=53 w=80",
      { ...stage(...CLOSE_53), ...listsItToo("prod", ["label"]) },
      "w=80",
      "t=53/TCP u=53/UDP w=80/TCP",
    ],
    [
      "one deletes twins, and the other patches other resources",
      "u=53/UDP t=53 w=80",
      { ...stage(...CLOSE_53), ...prod({ ...onService("label"), target: { labelSelector: "app=db" } }) },
      "w=80",
      "t=53 u=53/UDP w=80",
    ],
    [
      "a third is broken",
      "w=80 d=6060",
      {
        ...stage("label"),
        ...prod(),
        "x/kustomization.yaml": overlay([DELETE], { transformers: ["gone.yaml"] }),
        "y/kustomization.yaml": "[",
      },
      "d=6060/TCP w=80/TCP",
      "d=6060/TCP w=80/TCP",
    ],
    [
      "a third has a remote Component",
      "w=80 d=6060",
      {
        ...stage("label"),
        ...prod(),
        "x/kustomization.yaml": overlay([], { components: ["file:///nowhere//c?ref=main"] }),
      },
      "d=6060 w=80",
      "d=6060 w=80",
    ],
  ])("the function serves two overlays where %s, and check agrees", (_, list, overlays, inStage, inProd) => {
    const root = tree({ ...base(list, IN_BASE), ...overlays });
    const replies = ["stage", "prod"].map((folder) => mounted(root, folder));
    expect(replies.map((reply) => written(reply))).toEqual([inStage, inProd]);
    expect(replies.flatMap(rulesIn)).not.toContain("unsure-list");
    succeeded(exec(BIN, ["check", "stage", "prod"], { cwd: root }));
  });

  test.each([
    ["would lose a twin", base("u=53/UDP t=53", IN_BASE), stage(...CLOSE_53), prod("label")],
    [
      "would lose a twin on another number",
      base("u=53/UDP t=53 d=6060", IN_BASE),
      stage("label", DELETE),
      prod("label"),
    ],
    [
      "would keep a port that it deletes by key",
      base("w=80 d=6060", IN_BASE),
      stage(DELETE),
      prod("6060/TCP,$patch:delete"),
    ],
    [
      "would keep a port beside a restored twin",
      base("u=53/UDP t=53 d=6060", IN_BASE, { patches: [onService("label")] }),
      listsItToo("stage", []),
      prod(DELETE),
    ],
  ])("the function fails, as check does, where an overlay %s", (_, ...parts) => {
    const root = tree(Object.assign({}, ...parts));
    const stderr = expect.stringMatching(/error: prod.kustomization.yaml.*Move the function to the top/);
    expect(mounted(root, "stage")).toEqual({ code: 1, stdout: "", stderr });
    const { code, stdout } = check(root);
    expect([code, stdout]).toEqual([1, expect.stringContaining("error[conflicting-overlays]")]);
  });

  test("with explicitProtocols: false the function has no choice to make, and only warns", () => {
    const config = containerConfig({ ...IN_BASE.spec, explicitProtocols: false });
    const reply = mounted(
      tree({ ...base("u=53/UDP t=53 w=80", config), ...stage(...CLOSE_53), ...prod("label") }),
      "stage",
    );
    expect([written(reply), rulesIn(reply)]).toEqual(["w=80", ["lost-port"]]);
  });

  test.each([
    ["with no spec.kustomization", {}],
    ["whose mount is the base alone", { kustomization: "/srv" }],
  ])("%s the function sees no overlay, and check reports the delete that it switches off", (_, spec) => {
    const root = tree({ ...base("w=80 d=6060", containerConfig(spec)), ...prod(DELETE) });
    expect(written(mounted(root, "prod", `${root}/base`))).toBe("d=6060/TCP w=80/TCP");
    expect(check(root).stdout).toContain("error[ignored-patch]");
  });

  test("the function names the overlay whose copied config makes it follow the wrong patches", () => {
    const files = { ...base("80", "", { transformers: [] }), ...listsItToo("prod", []), ...listsItToo("stage", []) };
    const { stderr } = mounted(tree({ ...files, "stage/f.yaml": files["prod/f.yaml"] }), "stage");
    expect(stderr).toMatch(/^portmend: warning: stage.kustomization.yaml.*\/srv\/stage.*\[wrong-kustomization\]\n$/);
  });
});

describe("random overlays", () => {
  const numbersIn = (doc) => holderOf(doc).ports.map(({ port, containerPort }) => port ?? containerPort);

  /** Each patch is in a layer of its own, above a base that lists `config`. */
  function treeOf(overlays, config) {
    const layer = (i) => ({
      resources: [i === 0 ? "../base" : `../${i - 1}`],
      patches: overlays.flatMap(({ kind, name, patches }) => (patches[i] ? [patchOf(kind, name, patches[i])] : [])),
    });
    return tree({
      ...base("80", config ?? "", { transformers: config ? ["f.yaml"] : [] }),
      "base/a.yaml": overlays.map(({ kind, name, base }) => resource(kind, base, { name })),
      ...Object.fromEntries(Array.from({ length: LAYERS }, (_, i) => [`${i}/kustomization.yaml`, layer(i)])),
    });
  }

  function expectNoHarm(overlays, build) {
    const [reply, plain] = [build(overlays), byName(kustomize(`${treeOf(overlays)}/${LAYERS - 1}`))];
    const listed = byName(reply);
    const worse = overlays.filter(({ name, meant }) => listOf(plain[name]) === meant && listOf(listed[name]) !== meant);
    const reopened = worse.filter(({ name }) =>
      numbersIn(listed[name]).some((number) => !numbersIn(plain[name]).includes(number)),
    );
    const isWarned = ({ name }) => new RegExp(` ${name}[ :]`).test(reply.stderr);
    const blank = overlays.filter(({ name }) => holderOf(listed[name]).ports.some(({ protocol }) => protocol === ""));
    const harmed = [...reopened, ...worse.filter((one) => !isWarned(one)), ...blank];
    expect(harmed.map((one) => JSON.stringify([one, holderOf(listed[one.name]).ports]))).toEqual([]);
  }

  test("under exec, no overlay is made worse in silence or deploys a blank protocol", () =>
    forOverlays(150, 75, (overlays) =>
      expectNoHarm(overlays, (some) => kustomize(...PLUGINS, `${treeOf(some, functionConfig({}))}/${LAYERS - 1}`)),
    ));

  test("in a container no overlay is made worse in silence, and few are refused", async () => {
    const counts = { all: 0, refused: 0 };
    await forOverlays(150, 75, (overlays) => {
      const build = (some) => mounted(treeOf(some, IN_BASE), String(LAYERS - 1));
      const { stderr } = build(overlays);
      const served = overlays.filter(
        ({ name }) => !new RegExp(`error: .* ${name}:.*conflicting-overlays`).test(stderr),
      );
      if (served.length > 0) expectNoHarm(served, build);
      counts.all += overlays.length;
      counts.refused += overlays.length - served.length;
    });
    expect(counts.refused).toBeLessThan(counts.all / 10);
  });
});
