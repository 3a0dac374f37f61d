// `check --fix`, with plain kustomize as the judge of the files that it leaves.
import { chmodSync, chownSync, cpSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { byName, functionConfig, kustomize, patchOf, portmendBuild, withoutPorts } from "../../support/kustomize.ts";
import { dump, holderOf, load, portsOf, resource, workload } from "../../support/manifests.ts";
import { forOverlays, LAYERS, listOf } from "../../support/overlays.ts";
import { BIN, commitAll, exec, succeeded, tree } from "../../support/run.ts";
import { overlays as repository } from "../../support/small-trees.ts";
import { builtin, component, where } from "../../support/trees.ts";

const fix = (cwd, ...args) => exec(BIN, ["check", "--fix", ...(args.length > 0 ? args : ["."])], { cwd });
const filesOf = (root) =>
  Object.fromEntries(
    readdirSync(root, { recursive: true })
      .filter((name) => !name.startsWith(".git") && statSync(`${root}/${name}`).isFile())
      .map((name) => [name, readFileSync(`${root}/${name}`, "utf8")]),
  );
const changedIn = (root, before) =>
  Object.entries(filesOf(root))
    .flatMap(([name, text]) => (text === before[name] ? [] : [name]))
    .sort();
const builtPorts = (root, folder, ...flags) => listOf(byName(kustomize(`${root}/${folder}`, ...flags)).a);

const excluding = (...exclude) => functionConfig({ exclude });

const DNS = repository("Service", "u=53/UDP t=53 w=80", { prod: ["label"] });

// name, kind, base, overlays, the files that change
const CURES = [
  ["a lost twin", "Service", "u=53/UDP t=53 w=80", { prod: ["label"], stage: ["80,targetPort:8"] }, ["base/a.yaml"]],
  [
    "a sibling's patch, which must agree",
    "Service",
    "u=53/UDP t=53",
    { prod: ["label"], stage: ["53,targetPort:5"] },
    ["base/a.yaml", "stage/0.yaml"],
  ],
  ["a twin that no patch has met yet", "Service", "u=53/UDP t=53", { prod: [] }, ["base/a.yaml"]],
  [
    "a patch with no protocol, for a base that states it",
    "Service",
    "w=80/TCP",
    { prod: ["80,targetPort:8"] },
    ["prod/0.yaml"],
  ],
  [
    "a patch with a protocol, for a shared base that states none",
    "Service",
    "w=80 d=5",
    { prod: ["5/TCP,targetPort:8"] },
    ["prod/0.yaml"],
  ],
  [
    "a patch with no protocol, for a UDP entry",
    "DaemonSet",
    "log=514/UDP",
    { prod: ["514,hostPort:5"] },
    ["prod/0.yaml"],
  ],
  ["an added twin", "Service", "tls=443", { prod: ["quic=443/UDP"] }, ["base/a.yaml"]],
  ["an ignored delete", "Service", "d=5/TCP w=80/TCP", { prod: ["5,$patch:delete"] }, ["prod/0.yaml"]],
  [
    "a sibling's delete that closes the number",
    "Service",
    "u=53/UDP t=53 w=80",
    { prod: ["label"], stage: ["label", "53,$patch:delete"] },
    ["base/a.yaml", "stage/1.yaml"],
  ],
  ["a renumbering", "Service", "w=80,targetPort:8", { prod: ["w=81"], stage: ["label"] }, ["prod/0.yaml"]],
  [
    "a renumbering in two patches",
    "Service",
    "log=514/UDP,targetPort:8",
    { prod: ["log=515", "log=516/UDP"] },
    ["prod/0.yaml", "prod/1.yaml"],
  ],
  [
    "a renumbering in a list with some protocols",
    "Service",
    "u=53/UDP t=53 w=80",
    { prod: ["w=81"] },
    ["base/a.yaml", "prod/0.yaml", "prod/kustomization.yaml"],
  ],
  ["a renumbered twin", "Service", "t=53 u=53/UDP", { prod: ["u=54/UDP"] }, ["base/a.yaml", "prod/0.yaml"]],
  ["a renumbered alias", "Deployment", "a=80/TCP b=80/TCP", { prod: ["a=81/TCP"] }, []],
  [
    "a renumbered alias that kustomize keeps",
    "Deployment",
    "a=80/TCP b=80/TCP",
    { prod: ["b=81/TCP"] },
    ["prod/kustomization.yaml"],
  ],
  ["a lost alias", "Deployment", "a=80 b=80", { prod: ["label"], stage: [] }, ["prod/kustomization.yaml"]],
  [
    "a twin that a JSON patch adds",
    "Service",
    "u=53/UDP",
    { prod: [{ op: "add", path: "/-", value: { name: "t", port: 53 } }, "label"] },
    ["prod/0.yaml"],
  ],
  [
    "a lost alias, which gets the protocol that the surviving entry gains",
    "Deployment",
    "a=80 b=80 u=53/UDP t=53",
    { prod: ["80/TCP,hostPort:1"] },
    ["base/a.yaml", "prod/0.yaml", "prod/kustomization.yaml"],
  ],
  ["a restated entry", "Rollout", "log=514/UDP", { prod: ["514"] }, ["prod/0.yaml"]],
  [
    "entries that the API server rejects",
    "Service",
    [{ name: "d", port: "53", protocol: "tcp,udp" }],
    { prod: ["label"] },
    ["base/a.yaml"],
  ],
  ["a healthy tree", "Service", "w=80 t=53 u=53/UDP", { prod: ["label"] }, []],
];

test.each(CURES)("%s", (_, kind, list, overlays, changed) => {
  const root = tree(repository(kind, list, overlays));
  const before = filesOf(root);
  const meant = Object.keys(overlays).map((name) => portmendBuild(`${root}/${name}`));
  const reply = fix(root);
  expect([reply.code, changedIn(root, before)], reply.stdout + reply.stderr).toEqual([0, changed]);
  expect(reply.stdout).not.toMatch(/fragile-twin|unproved-edit/);
  for (const [i, name] of Object.keys(overlays).entries()) {
    const built = kustomize(`${root}/${name}`);
    expect([listOf(byName(built).a), withoutPorts(built)]).toEqual([
      listOf(byName(meant[i]).a),
      withoutPorts(meant[i]),
    ]);
  }
});

test("random overlays then build right and still follow their base, and a second run changes nothing", async () => {
  await forOverlays(100, 25, (overlays) => {
    const layer = (i) => ({
      resources: [i === 0 ? "base.yaml" : `../${i - 1}`],
      patches: overlays.flatMap(({ kind, name, patches }) => (patches[i] ? [patchOf(kind, name, patches[i])] : [])),
    });
    const root = tree({
      "0/base.yaml": overlays.map(({ kind, name, base }) => resource(kind, base, { name })),
      ...Object.fromEntries(Array.from({ length: LAYERS }, (_, i) => [`${i}/kustomization.yaml`, layer(i)])),
    });
    const reply = fix(root);
    const built = byName(kustomize(`${root}/${LAYERS - 1}`));
    const results = overlays.map((overlay) => ({ ...overlay, got: listOf(built[overlay.name]) }));
    expect([results.filter(({ got, meant }) => got !== meant), reply.code], reply.stdout).toEqual([[], 0]);
    const fixed = filesOf(root);
    fix(root);
    expect(changedIn(root, fixed)).toEqual([]);

    const grown = load(fixed["0/base.yaml"]);
    for (const doc of grown)
      holderOf(doc).ports.push({
        name: "later",
        [doc.kind === "Service" ? "port" : "containerPort"]: 9,
        protocol: "TCP",
      });
    const followed = byName(kustomize(`${tree({ ...fixed, "0/base.yaml": grown })}/${LAYERS - 1}`));
    const following = overlays.filter(({ patches }) => !JSON.stringify(patches).includes('"replace"'));
    expect(following.filter(({ name }) => !listOf(followed[name]).includes("later"))).toEqual([]);
  });
});

describe("in other shapes of tree", () => {
  const labelled = (resources) => ({
    resources,
    patches: [{ ...patchOf("Deployment", "a", "label"), target: { kind: "Deployment" } }],
  });
  const aliased = workload("a=80 b=80", { name: "a" });
  const sidecar = { name: "dns", image: "dns", ports: holderOf(workload("u=53/UDP t=53")).ports };
  const addsSidecar = JSON.stringify([{ op: "add", path: "/spec/template/spec/containers/-", value: sidecar }]);
  const renumbers = component({ patches: [patchOf("Service", "a", "w=81")] });
  const site = (list) => repository("Service", list, {})["base/a.yaml"];

  // name, files, the files that change
  test.each([
    [
      "a base that is used under its own name and another",
      {
        ...repository("Deployment", "a=80 b=80", {}),
        "x/kustomization.yaml": { resources: ["../base"], nameSuffix: "-x" },
        "prod/kustomization.yaml": labelled(["../base", "../x"]),
      },
      ["prod/kustomization.yaml"],
    ],
    [
      "namesakes, of which one has no namespace",
      {
        "prod/a.yaml": [aliased, { ...workload("c=80 d=80"), metadata: { name: "a", namespace: "n" } }],
        "prod/kustomization.yaml": labelled(["a.yaml"]),
      },
      ["prod/kustomization.yaml"],
    ],
    [
      "a container that a JSON patch appends",
      {
        ...repository("Deployment", "w=80", {}),
        "mid/s.json": addsSidecar,
        "mid/kustomization.yaml": {
          resources: ["../base"],
          patches: [{ target: { kind: "Deployment" }, path: "s.json" }],
        },
        "prod/kustomization.yaml": labelled(["../mid"]),
      },
      ["mid/s.json"],
    ],
    [
      "a component that renumbers entries with different fields",
      {
        "c/kustomization.yaml": renumbers,
        "prod/a.yaml": site("w=80,targetPort:8"),
        "stage/a.yaml": site("w=80,targetPort:9"),
        "prod/kustomization.yaml": { resources: ["a.yaml"], components: ["../c"] },
        "stage/kustomization.yaml": { resources: ["a.yaml"], components: ["../c"] },
      },
      ["prod/kustomization.yaml", "stage/kustomization.yaml"],
    ],
  ])("%s", (_, files, changed) => {
    const root = tree(files);
    const before = filesOf(root);
    const listsIn = ({ stdout }) =>
      load(stdout).map((doc) =>
        (doc.spec.template?.spec.containers ?? [doc.spec]).map(({ ports }) => ports.map(({ name }) => name).sort()),
      );
    const meant = listsIn(portmendBuild(`${root}/prod`));
    const { code, stdout } = fix(root);
    expect([code, changedIn(root, before), listsIn(kustomize(`${root}/prod`))], stdout).toEqual([0, changed, meant]);
    expect(stdout).not.toContain("unproved-edit");
  });

  test("a shared layer that cannot be cured does not keep the overlay above it from a patch", () => {
    const root = tree({
      ...repository("Service", "u=53/UDP t=53", { mid: ["label"] }),
      "prod/kustomization.yaml": { resources: ["../mid"] },
      "stage/kustomization.yaml": {
        resources: ["../mid"],
        patches: [patchOf("Service", "a", { op: "add", path: "/0/targetPort", value: 5 })],
      },
    });
    fix(root);
    expect([builtPorts(root, "prod"), builtPorts(root, "stage")]).toEqual([
      "t=53/TCP u=53/UDP",
      "t=53/TCP,targetPort:5",
    ]);
  });
});

describe("where the source is not the user's to edit", () => {
  const PATCHED = { namePrefix: "p-", patches: [{ path: "edit.yaml" }] };
  const EDIT = resource("Service", "80/TCP,targetPort:8");
  const WANTED = "t=53/TCP u=53/UDP w=80/TCP,targetPort:8";

  test("a chart's ports are cured in the overlay, though it renders a random password", () => {
    const root = tree({
      "charts/c/Chart.yaml": { apiVersion: "v2", name: "c", version: "1.0.0" },
      "charts/c/values.yaml": "{}",
      "charts/c/templates/a.yaml": DNS["base/a.yaml"],
      "charts/c/templates/s.yaml":
        "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  p: p{{ randAlpha 20 }}\n",
      "edit.yaml": EDIT,
      "kustomization.yaml": { helmCharts: [{ name: "c", releaseName: "c" }], ...PATCHED },
    });
    const before = filesOf(root);
    expect([fix(root, "--enable-helm", ".").code, changedIn(root, before)]).toEqual([
      0,
      ["edit.yaml", "kustomization.yaml"],
    ]);
    expect(listOf(byName(kustomize(root, "--enable-helm"))["p-a"])).toBe(WANTED);
    expect(filesOf(root)["kustomization.yaml"]).toMatch(/# kustomize's merge loses 53\/UDP \(u\)/);
  });

  test.each([
    ["a remote base", (other) => `file://${other}//base?ref=main`],
    ["a base outside the repository", () => "link"],
  ])("%s is left as it is", (_, entry) => {
    const other = tree(DNS);
    commitAll(other);
    const root = tree({ "edit.yaml": EDIT, "kustomization.yaml": { resources: [entry(other)], ...PATCHED } });
    symlinkSync(`${other}/base`, `${root}/link`);
    const before = filesOf(other);
    expect([fix(root, "kustomization.yaml").code, changedIn(other, before)]).toEqual([0, []]);
    expect(listOf(byName(kustomize(root))["p-a"])).toBe(WANTED);
  });

  test.each([
    ["is excluded", { ".portmend.yaml": excluding("base") }],
    ["git ignores", { ".gitignore": "base/" }],
    ["is a submodule's", {}, "base"],
  ])("a base that %s is left as it is", (_, more, submodule) => {
    const root = tree({ ...DNS, ...more });
    if (submodule) commitAll(`${root}/${submodule}`);
    commitAll(root);
    const before = filesOf(root);
    fix(root);
    expect([changedIn(root, before), builtPorts(root, "prod")]).toEqual([
      ["prod/kustomization.yaml"],
      "t=53/TCP u=53/UDP w=80/TCP",
    ]);
  });

  test("a lower-case protocol and a quoted number there are respelt by a patch", () => {
    const files = repository("Service", [{ name: "u", port: "53", protocol: "udp" }], { prod: [] });
    const root = tree({ ...files, ".portmend.yaml": excluding("base") });
    expect(fix(root).code).toBe(0);
    expect(byName(kustomize(`${root}/prod`)).a.spec.ports).toEqual([{ name: "u", port: 53, protocol: "UDP" }]);
  });

  test("an encrypted file is not written", () => {
    const root = tree({ "a.yaml": { ...DNS["base/a.yaml"], sops: { mac: "ENC[AES256_GCM,data:AA==]" } } });
    const before = filesOf(root);
    expect([fix(root).stdout, changedIn(root, before)]).toEqual([
      expect.stringContaining("this file is encrypted"),
      [],
    ]);
  });
});

describe("a patch is edited where it is written", () => {
  const patch = dump(resource("Service", "80,targetPort:8")).replace("spec:", "# why\n\nspec:");
  const literal = (indent) => `|\n${patch.replace(/^(?=.)/gm, " ".repeat(indent))}`;
  const application = (fields) =>
    `apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\nspec:\n  source:\n` +
    `    repoURL: https://example.com/r.git\n    path: base\n    kustomize:\n      ${fields}`;
  const flux = (fields) =>
    `apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\nspec:\n` +
    `  path: ./base\n  sourceRef: {kind: GitRepository, name: flux-system}\n  ${fields}`;
  const transformer = `apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: t}\npatch: ${literal(2)}`;

  test.each([
    ["inline", "prod/kustomization.yaml", `resources: [../base]\npatches:\n- patch: ${literal(4)}`],
    [
      "inline, with CRLF",
      "prod/kustomization.yaml",
      `\uFEFFresources: [../base]\npatches:\n- patch: ${literal(4)}`.replaceAll("\n", "\r\n"),
    ],
    [
      "in an inline transformer",
      "prod/kustomization.yaml",
      `resources: [../base]\ntransformers:\n- |\n${transformer.replace(/^(?=.)/gm, "  ")}`,
    ],
    [
      "in a Flux Kustomization",
      "cluster/a.yaml",
      flux(`patches:\n  - target: {kind: Service}\n    patch: ${literal(6)}`),
    ],
    [
      "in an Argo CD Application",
      "cluster/a.yaml",
      application(`patches:\n      - target: {kind: Service}\n        patch: ${literal(10)}`),
    ],
  ])("%s", (_, file, text) => {
    const root = tree({ ...repository("Service", "w=80/TCP", {}), [file]: text });
    chmodSync(`${root}/${file}`, 0o640);
    expect(fix(root).code).toBe(0);
    expect(filesOf(root)[file]).toBe(text.replace(/( *)targetPort: 8(\r?\n)/, "$&$1protocol: TCP$2"));
    expect(statSync(`${root}/${file}`).mode & 0o777).toBe(0o640);
  });

  test("in a component and a transformer's file", () => {
    const root = tree({
      ...repository("Service", "w=80/TCP x=81/TCP", {}),
      "c/kustomization.yaml": component({ patches: [patchOf("Service", "a", "80,targetPort:8")] }),
      "prod/t.yaml": builtin("PatchTransformer", patchOf("Service", "a", "81,targetPort:9")),
      "prod/kustomization.yaml": { resources: ["../base"], components: ["../c"], transformers: ["t.yaml"] },
    });
    expect([fix(root).code, builtPorts(root, "prod")]).toEqual([0, "w=80/TCP,targetPort:8 x=81/TCP,targetPort:9"]);
  });

  test("what only an Application's component loses is put right in the Application", () => {
    const root = tree({
      ...repository("Deployment", "a=80 b=80", {}),
      "c/kustomization.yaml": component({ patches: [patchOf("Deployment", "a", "label")] }),
      "cluster/a.yaml": application("components: [../c]\n  syncPolicy: {syncOptions: [Replace=true]}\n"),
    });
    const before = filesOf(root);
    expect([fix(root).code, changedIn(root, before)]).toEqual([0, ["cluster/a.yaml"]]);
  });

  test("a lost alias is not given back to Flux, which would reject it", () => {
    const label = JSON.stringify([{ target: { kind: "Deployment" }, ...patchOf("Deployment", "a", "label") }]);
    const root = tree({ ...repository("Deployment", "a=80 b=80", {}), "cluster/a.yaml": flux(`patches: ${label}\n`) });
    const before = filesOf(root);
    const { code, stdout } = fix(root);
    expect([code, changedIn(root, before), stdout.includes("[lost-port]"), stdout.includes("--fix")]).toEqual([
      1,
      [],
      true,
      false,
    ]);
  });
});

describe("every edit is proved", () => {
  test.each(["prod", "base/a.yaml"])("for an overlay that was not named with %s", (path) => {
    const root = tree(repository("Service", "u=53/UDP t=53", { prod: ["label"], stage: ["53,targetPort:5"] }));
    succeeded(fix(root, path));
    expect(builtPorts(root, "stage")).toBe("t=53/TCP,targetPort:5 u=53/UDP");
  });

  test("for an overlay that is excluded", () => {
    const root = tree({
      ...repository("Service", "t=53", { prod: ["u=53/UDP"], stage: ["53,targetPort:5"] }),
      ".portmend.yaml": excluding("stage"),
    });
    succeeded(fix(root));
    expect([builtPorts(root, "prod"), builtPorts(root, "stage")]).toEqual([
      "t=53/TCP u=53/UDP",
      "t=53/TCP,targetPort:5",
    ]);
  });

  test.each([
    [
      "would move the entry that a later patch removes",
      "w=80 d=5",
      { prod: ["5/TCP,targetPort:6"], stage: ["80,targetPort:8", { op: "remove", path: "/0" }] },
    ],
    [
      "would repeat an entry that an overlay adds again",
      "u=53/UDP t=53",
      { prod: ["label"], stage: ["label", { op: "add", path: "/-", value: { name: "u", port: 53, protocol: "UDP" } }] },
    ],
    [
      "would fail a later patch",
      "u=53/UDP t=53",
      { prod: ["label"], stage: ["label", { op: "test", path: "/0/name", value: "t" }] },
    ],
  ])("so no sibling suffers from an edit that %s, and the other edits are still made", (_, list, overlays) => {
    const files = repository("Service", list, overlays);
    const root = tree({
      ...files,
      "base/b.yaml": resource("Service", "u=53/UDP t=53", { name: "b" }),
      "base/kustomization.yaml": { resources: ["a.yaml", "b.yaml"] },
    });
    const before = {
      prod: listOf(byName(portmendBuild(`${root}/prod`)).a),
      stage: listOf(byName(portmendBuild(`${root}/stage`)).a),
    };
    fix(root);
    expect({ prod: builtPorts(root, "prod"), stage: builtPorts(root, "stage") }).toEqual(before);
    expect(portsOf(byName(kustomize(`${root}/base`)).b)).toBe("u=53/UDP t=53/TCP");
  });

  test("so an edit that changes more than ports is left out, and reported", () => {
    const replacements = [
      {
        source: { kind: "Service", fieldPath: "spec.ports.0.name" },
        targets: [{ select: { kind: "ConfigMap" }, fieldPaths: ["data.a"] }],
      },
    ];
    const files = repository("Service", "u=53/UDP t=53", { prod: ["label"] });
    const root = tree({
      ...files,
      "prod/kustomization.yaml": {
        ...files["prod/kustomization.yaml"],
        configMapGenerator: [{ name: "c", literals: ["a=b"] }],
        replacements,
      },
    });
    const [before, texts] = [kustomize(`${root}/prod`), filesOf(root)];
    fix(root);
    expect([withoutPorts(kustomize(`${root}/prod`)), changedIn(root, texts)]).toEqual([
      withoutPorts(before),
      ["prod/kustomization.yaml"],
    ]);
  });

  test("so a file that a broken overlay uses is not edited", () => {
    const root = tree({
      ...repository("Service", "u=53/UDP t=53", { prod: [] }),
      "old/kustomization.yaml": { resources: ["../base", "gone.yaml"] },
    });
    const before = filesOf(root);
    expect(fix(root).stdout).toContain("[not-checked]");
    expect(changedIn(root, before)).not.toContain("base/a.yaml");
  });
});

describe("under Argo CD, which may sync automatically", () => {
  const OPTIONS = "argocd.argoproj.io/sync-options";
  const SERVER_SIDE = "ServerSideApply=true";
  const application = (path, ...syncOptions) => ({
    [`apps/${path}.yaml`]: {
      apiVersion: "argoproj.io/v1alpha1",
      kind: "Application",
      metadata: { name: path },
      spec: { source: { repoURL: "https://example.com/r.git", path }, syncPolicy: { syncOptions } },
    },
  });
  const optionsIn = (root, folder) =>
    load(kustomize(`${root}/${folder}`).stdout).map(({ metadata }) => metadata.annotations?.[OPTIONS]);
  const withOptions = (doc, options) => ({
    ...doc,
    metadata: { ...doc.metadata, annotations: { [OPTIONS]: options } },
  });
  const SINCE = ["--since", "HEAD", "."];
  const SHARED = { ...DNS, "stage/kustomization.yaml": { resources: ["../base"] }, ...application("prod") };

  /** Makes a repository with `files` committed, and with `changes` uncommitted on top. */
  function changed(files, changes) {
    const root = tree(files);
    commitAll(root);
    cpSync(tree(changes), root, { recursive: true });
    return root;
  }

  /** Runs --fix and returns its reply with the changed files. Also asserts that a second run changes nothing. */
  function fixOnce(root, ...args) {
    const before = filesOf(root);
    const reply = fix(root, ...args);
    const after = filesOf(root);
    expect([fix(root, ...args).code, changedIn(root, after)], "a second run").toEqual([reply.code, []]);
    return { ...reply, files: changedIn(root, before) };
  }

  // name, files, arguments, the files that change, the sync options in each overlay
  test.each([
    [
      "a base that only that Application uses",
      { ...DNS, ...application("prod") },
      ["."],
      ["base/a.yaml"],
      { prod: SERVER_SIDE },
    ],
    [
      "that base, where only the overlay is named",
      { ...DNS, ...application("prod") },
      ["prod"],
      ["base/a.yaml"],
      { prod: SERVER_SIDE },
    ],
    [
      "the base, for an Application in another repository",
      DNS,
      ["--apply-with", "argocd", "."],
      ["base/a.yaml"],
      { prod: SERVER_SIDE },
    ],
    [
      "a base whose overlays all need it",
      {
        ...repository("Service", "u=53/UDP t=53", { prod: ["label"], stage: ["label"] }),
        ...application("prod"),
        ...application("stage"),
      },
      ["."],
      ["base/a.yaml"],
      { prod: SERVER_SIDE, stage: SERVER_SIDE },
    ],
    [
      "the overlay, where another Application has no need of it",
      { ...SHARED, ...application("stage") },
      ["."],
      ["base/a.yaml", "prod/kustomization.yaml"],
      { prod: SERVER_SIDE, stage: undefined },
    ],
    [
      "the overlay, where kubectl applies another that was not named",
      SHARED,
      ["prod"],
      ["base/a.yaml", "prod/kustomization.yaml"],
      { prod: SERVER_SIDE, stage: undefined },
    ],
    [
      "the overlay, where the base is excluded",
      { ...DNS, ...application("prod"), ".portmend.yaml": excluding("base") },
      ["."],
      ["prod/kustomization.yaml"],
      { prod: SERVER_SIDE, base: undefined },
    ],
    [
      "the overlay, after the options of the base",
      { ...SHARED, "base/a.yaml": withOptions(DNS["base/a.yaml"], "ServerSideApply=false, Prune=false") },
      ["."],
      ["base/a.yaml", "prod/kustomization.yaml"],
      { prod: `Prune=false,${SERVER_SIDE}`, stage: "ServerSideApply=false, Prune=false" },
    ],
    [
      "no file, where the default sync gets the fix through",
      { ...repository("Service", "w=80/TCP", { prod: ["80,targetPort:8"] }), ...application("prod") },
      ["."],
      ["prod/0.yaml"],
      { prod: undefined },
    ],
    [
      "no file, where the Application has it",
      { ...DNS, ...application("prod", SERVER_SIDE) },
      ["."],
      ["base/a.yaml"],
      { prod: undefined },
    ],
    ["no file, where kubectl applies the tree", DNS, ["."], ["base/a.yaml"], { prod: undefined }],
  ])("the sync option goes into %s", (_, files, args, changedFiles, options) => {
    const root = tree(files);
    commitAll(root);
    const meant = listOf(byName(portmendBuild(`${root}/prod`)).a);
    const { code, files: written, stdout, stderr } = fixOnce(root, ...args);
    expect([code, written, builtPorts(root, "prod")], stdout + stderr).toEqual([0, changedFiles, meant]);
    for (const [folder, option] of Object.entries(options)) expect(optionsIn(root, folder), folder).toEqual([option]);
    expect(stderr.includes("must stay")).toBe(options.prod !== undefined);
    if (options.prod) expect(stdout).not.toMatch(/apply-damage|unproved-edit/);
  });

  test("under --since, a plain manifest gets the option for the change, and keeps its other bytes", () => {
    const manifest = (list, options) =>
      dump(withOptions(resource("Service", list), options)).replace("spec:", "# why\nspec:");
    const root = changed(
      { "prod/a.yaml": manifest("t=53/TCP", "Prune=false"), ...application("prod") },
      { "prod/a.yaml": manifest("u=53/UDP t=53/TCP", "Prune=false") },
    );
    const check = () => exec(BIN, ["check", ...SINCE], { cwd: root });
    expect(check()).toMatchObject({ code: 1, stdout: expect.stringContaining("portmend check --fix") });
    expect(exec(BIN, ["check", "--diff", ...SINCE], { cwd: root })).toMatchObject({
      stdout: expect.stringContaining(`Prune=false,${SERVER_SIDE}`),
      stderr: expect.stringContaining("must stay"),
    });
    const { code, stderr } = fixOnce(root, ...SINCE);
    expect([code, check().code, stderr.includes("--live")]).toEqual([0, 0, false]);
    expect(filesOf(root)["prod/a.yaml"]).toBe(
      manifest("u=53/UDP t=53/TCP", "Prune=false").replace("Prune=false", `"$&,${SERVER_SIDE}"`),
    );
  });

  test("the patch for a Service costs the Deployment beside it no alias", () => {
    const manifests = (list) => ({ "base/a.yaml": [resource("Service", list), workload("a=80 b=80", { name: "a" })] });
    const files = { ...repository("Service", "", { stage: [] }), ...manifests("t=53/TCP"), ...application("prod") };
    const root = changed(
      { ...files, "prod/kustomization.yaml": { resources: ["../base"], namePrefix: "p-" } },
      manifests("u=53/UDP t=53/TCP"),
    );
    expect(fixOnce(root, "--since", "HEAD", "prod")).toMatchObject({ code: 0, files: ["prod/kustomization.yaml"] });
    expect([load(kustomize(`${root}/prod`).stdout).map(portsOf), optionsIn(root, "prod")]).toEqual([
      ["u=53/UDP t=53/TCP", "a=80 b=80"],
      [SERVER_SIDE, undefined],
    ]);
  });

  const withSource = (fields) => {
    const { "apps/prod.yaml": app } = application("prod");
    return { "apps/prod.yaml": { ...app, spec: { source: { ...app.spec.source, ...fields } } } };
  };

  test("a twin that portmend's plugin delivers gets the option", () => {
    const files = {
      ...repository("Service", "t=53", { prod: ["label"] }),
      ...withSource({ plugin: { name: "portmend" } }),
    };
    const root = changed(files, { "base/a.yaml": resource("Service", "u=53/UDP t=53") });
    expect([fixOnce(root, ...SINCE).code, optionsIn(root, "prod")]).toEqual([0, [SERVER_SIDE]]);
  });

  test("a fix in the work tree gets the option, though the Application moves to another revision", () => {
    const root = changed({ ...DNS, ...withSource({ targetRevision: "v1" }) }, withSource({ targetRevision: "v2" }));
    for (const tag of ["v1", "v2"]) succeeded(exec("git", ["tag", tag], { cwd: root }));
    fix(root, ...SINCE);
    expect([builtPorts(root, "prod"), optionsIn(root, "prod")]).toEqual(["t=53/TCP u=53/UDP w=80/TCP", [SERVER_SIDE]]);
  });

  test("a workload comes with the advice to look for a live alias", () => {
    const root = tree({ ...repository("Deployment", "u=53/UDP t=53", { prod: ["label"] }), ...application("prod") });
    expect(fixOnce(root)).toMatchObject({ code: 0, stderr: expect.stringMatching(/check --live.*Deployment a/) });
  });

  test("a fix that no single commit gets through is left out as an error, and the other edits are made", () => {
    const files = repository("Deployment", "a=80 b=80 u=53/UDP t=53", { prod: ["label"] });
    const root = tree({
      ...files,
      ...application("prod"),
      "base/b.yaml": resource("Service", "b=1/udp", { name: "b" }),
      "base/kustomization.yaml": { resources: ["a.yaml", "b.yaml"] },
    });
    const { code, files: written, stdout } = fixOnce(root);
    expect([code, written]).toEqual([1, ["base/b.yaml"]]);
    expect(stdout).toMatch(/error\[apply-damage\]: Deployment a: --fix left its edits out/);
    expect(stdout).toContain("Replace=true");
  });

  test("that fix is made once the resource has Replace=true", () => {
    const files = repository("Deployment", "a=80 b=80", { prod: ["label"] });
    const root = tree({
      ...files,
      ...application("prod"),
      "base/a.yaml": withOptions(files["base/a.yaml"], "Replace=true"),
    });
    expect(fixOnce(root)).toMatchObject({ code: 0, files: ["prod/kustomization.yaml"] });
    expect(optionsIn(root, "prod")).toEqual(["Replace=true"]);
  });

  test.each([
    ["a renumbered twin", resource("Service", "u=53/UDP t=53/TCP"), resource("Service", "u=54/UDP t=53/TCP")],
    ["a new alias", workload("a=80/TCP"), workload("a=80/TCP b=80/TCP")],
    ["a closed alias", workload("a=80/TCP b=80/TCP"), workload("a=80/TCP")],
  ])("%s gets no option, and stays an error", (_, before, after) => {
    const root = changed({ "prod/a.yaml": before, ...application("prod") }, { "prod/a.yaml": after });
    expect(fixOnce(root, ...SINCE)).toMatchObject({
      code: 1,
      files: [],
      stdout: expect.stringContaining("[apply-damage]"),
    });
    expect(exec(BIN, ["check", ...SINCE], { cwd: root }).stdout).not.toContain("--fix");
  });

  test("a renumbered twin gets the option where the Application already migrates its fields", () => {
    const { "apps/prod.yaml": app } = application("prod");
    const annotations = { "argocd.argoproj.io/client-side-apply-migration-manager": "argocd-controller" };
    const root = changed(
      {
        "prod/a.yaml": resource("Service", "u=53/UDP t=53/TCP"),
        "app.yaml": { ...app, metadata: { ...app.metadata, annotations } },
      },
      { "prod/a.yaml": resource("Service", "u=54/UDP t=53/TCP") },
    );
    expect(fixOnce(root, ...SINCE)).toMatchObject({ code: 0, files: ["prod/a.yaml"] });
  });

  test("where the overlay overwrites the option, the ports are not edited either", () => {
    const root = tree({
      ...DNS,
      ...application("prod"),
      "prod/kustomization.yaml": { ...DNS["prod/kustomization.yaml"], commonAnnotations: { [OPTIONS]: "Prune=false" } },
    });
    expect(fixOnce(root)).toMatchObject({
      code: 1,
      files: [],
      stdout: expect.stringMatching(/\[unproved-edit\].*sync option/),
    });
  });
});

test("it says what it changed, and what the first rollout needs", () => {
  const root = tree(DNS);
  expect(exec(BIN, ["check", "."], { cwd: root }).stdout).toContain("portmend check --fix");
  expect(fix(root)).toEqual({
    code: 0,
    stderr: expect.stringMatching(
      /^portmend: fixed: base.a.yaml:6: stated the protocol of 53.TCP\n.*other repositories/,
    ),
    stdout: expect.stringMatching(/warning.*\[apply-damage\]/),
  });
  expect(fix(tree(DNS), "--apply-with", "server", ".").stdout).not.toContain("apply-damage");
});

test("--diff prints what git can apply, and writes nothing", () => {
  const files = { ...DNS, "sub dir/ü.yaml": dump(resource("Service", "a=1/udp")).trimEnd().replaceAll("\n", "\r\n") };
  const [root, other] = [tree(files), tree(files)];
  for (const folder of [root, other]) commitAll(folder);
  const before = filesOf(root);
  const reply = exec(BIN, ["check", "--diff", "."], { cwd: root });
  expect([reply.code, reply.stderr, changedIn(root, before)]).toEqual([1, expect.stringContaining("[lost-port]"), []]);
  succeeded(exec("git", ["apply"], { cwd: root, input: reply.stdout }));
  const below = exec(BIN, ["check", "--diff", "."], { cwd: `${other}/base` }).stdout;
  succeeded(exec("git", ["apply", "--check"], { cwd: `${other}/base`, input: below }));
  succeeded(fix(other));
  expect(filesOf(root)).toEqual(filesOf(other));
});

test("a file keeps its owner, however long its name is", () => {
  const name = `${"a".repeat(245)}.yaml`;
  const root = tree({ [name]: resource("Service", "a=1/udp") });
  const owner = process.getuid() || 1234;
  chownSync(`${root}/${name}`, owner, process.getgid());
  expect([fix(root).code, statSync(`${root}/${name}`).uid]).toEqual([0, owner]);
});

test("a file that changes meanwhile is not written, and neither is any other", () => {
  const root = tree(repository("Service", "u=53/UDP t=53", { prod: ["label"], stage: ["53,targetPort:5"] }));
  const bin = tree({ "k.sh": `#!/bin/sh\necho "# typed" >> ${root}/stage/0.yaml\nexec ${where("kustomize")} "$@"` });
  cpSync(`${bin}/k.sh`, `${bin}/kustomize`);
  const before = filesOf(root);
  const reply = exec(BIN, ["check", "--fix", "."], {
    cwd: root,
    env: { ...process.env, PATH: `${bin}:${process.env.PATH}` },
  });
  expect([reply.code, reply.stdout, changedIn(root, before)]).toEqual([2, "", ["stage/0.yaml"]]);
});

test("plain manifests get what the API server needs, and references follow a split", () => {
  const service = resource("Service", [{ name: "u", port: "53", protocol: "udp", targetPort: "dns" }], {
    spec: { selector: { app: "web" } },
  });
  const root = tree({
    "a.yaml": [workload([{ name: "dns", containerPort: 53, protocol: "TCP,UDP" }, { containerPort: 80 }]), service],
  });
  expect(fix(root).code).toBe(0);
  expect(load(filesOf(root)["a.yaml"]).map(portsOf)).toEqual([
    "dns=53/TCP dns-udp=53/UDP 80",
    "u=53/UDP,targetPort:dns-udp",
  ]);
  expect(exec(BIN, ["check", "--fix"], { input: dump(service) })).toMatchObject({ code: 2, stdout: "" });
});
