// What planning makes of Flux's and Argo CD's objects. No case here needs kustomize, Helm or git.
import { relative } from "node:path";
import { describe, expect, test } from "vitest";
import { inWorkspace } from "../../../src/base/workspace.ts";
import { signatureOf } from "../../../src/check/render/deployable.ts";
import { planRepository, selectDeployables } from "../../../src/check/repository/plan.ts";
import { openRepository } from "../../../src/check/repository/repository.ts";
import { combineSettings } from "../../../src/function/krm/settings.ts";
import { dump, resource } from "../../support/manifests.ts";
import {
  application,
  chartFiles,
  configMap,
  fluxKustomization,
  fluxSource,
  helmRelease,
  SERVER_SIDE,
  source,
} from "../../support/repository.ts";
import { tree } from "../../support/run.ts";

const WEB = resource("Service", "80/TCP");
const PATCH = { target: { kind: "Service" }, patch: dump(WEB) };
const variable = (text) => `\${${text}}`;

function planOf(files, { flags = ["--enable-helm"], ...settings } = {}) {
  const root = tree(files);
  return inWorkspace(async (workspace) => {
    const exclude = [{ folder: root, globs: settings.exclude ?? [] }];
    const context = await openRepository([root], {
      workspace,
      flags,
      settings: combineSettings({ ...settings, exclude }),
    });
    const plan = await planRepository([root], context);
    return { ...plan, root, plan, short: (path) => relative(root, path) };
  });
}

const declaredIn = async (files, options) => (await planOf(files, options)).declared;
const releaseIn = async (files, options) =>
  (await declaredIn({ ...chartFiles("chart"), ...files }, options)).find(({ noun }) => noun === "HelmRelease");
const valuesOf = ({ stages }) => JSON.parse(stages[0].release.values);

describe("the plan", () => {
  const files = {
    "base/a.yaml": WEB,
    "base/kustomization.yaml": { resources: ["a.yaml"] },
    "prod/patch.yaml": WEB,
    "prod/kustomization.yaml": { resources: ["../base"], patches: [{ path: "patch.yaml" }] },
    "loose.yaml": WEB,
    "notes.yaml": "a: 1",
    ...chartFiles("chart"),
  };
  const selected = ({ plan, root }, path) =>
    selectDeployables(plan, [`${root}${path}`]).map(({ id, isDeployed }) => `${id} ${isDeployed}`);

  test.each([
    ["", ["loose manifests true", "kustomization base false", "kustomization prod true", "chart chart true"]],
    ["/base/kustomization.yaml", ["kustomization base true"]],
    ["/prod/patch.yaml", ["kustomization prod true"]],
  ])("for '%s' has %j", async (path, ids) => expect(selected(await planOf(files), path)).toEqual(ids));

  test("leaves out what is excluded, and a chart that a release renders", async () => {
    const planned = await planOf({ ...files, "a.yaml": helmRelease() }, { exclude: ["prod", "base/**"] });
    expect(selected(planned, "")).toEqual(["loose manifests true", "HelmRelease dns in a.yaml true"]);
  });
});

describe("a Flux Kustomization", () => {
  const git = (spec) => fluxSource("GitRepository", "flux-system", { url: "https://example.com/repo", ...spec });

  test.each([
    ["/*\n!/apps/prod\n", "", ["prod/a.yaml"]],
    ["", "*.yml\n# prod", ["a.yaml", "prod/a.yaml"]],
    ["!b.yml", "*.yml\nprod/", ["a.yaml", "b.yml"]],
    ["a.yaml/", "", ["a.yaml", "b.yml", "prod/a.yaml"]],
  ])("with the ignore rules %j and %j lists %j", async (ignore, inFile, listed) => {
    const [{ stages }] = await declaredIn({
      ...Object.fromEntries(["a.yaml", "b.yml", "prod/a.yaml", ".sops.yaml"].map((name) => [`apps/${name}`, WEB])),
      ".sourceignore": inFile,
      "sync.yaml": [git({ ignore }), fluxKustomization({ path: "apps" })],
    });
    expect(stages[0].additions.resources).toEqual(listed);
  });

  test.each([
    ["OCIRepository", "kubernetes/apps"],
    ["Bucket", "kubernetes/apps"],
    ["GitRepository", undefined],
  ])("from a %s finds its path at %s", async (kind, found) => {
    const object = fluxKustomization({ path: "./apps", sourceRef: { kind, name: "uploaded" } });
    const {
      declared: [{ skipped, folder }],
      short,
    } = await planOf({ "kubernetes/apps/a.yaml": WEB, "kubernetes/cluster/a.yaml": object });
    expect(skipped ? undefined : short(folder)).toBe(found);
  });

  test("that needs included files is skipped with its kustomization, and guards its files", async () => {
    const { declared, kustomizations } = await planOf({
      "apps/a.yaml": WEB,
      "apps/kustomization.yaml": { resources: ["a.yaml", "../vendor/base"] },
      "sync.yaml": [git({ include: [{ repository: { name: "vendor" } }] }), fluxKustomization({ path: "apps" })],
    });
    expect(declared).toMatchObject([
      { skipped: { reason: expect.stringContaining("includes"), mayPatch: expect.stringContaining("apps/a.yaml") } },
    ]);
    expect(kustomizations).toEqual([]);
  });

  test.each([
    [{ path: `./apps/${variable("CLUSTER")}`, patches: [PATCH] }, "apps/*"],
    [{ path: "./apps", sourceRef: { kind: "ExternalArtifact", name: "a" }, components: ["c"] }, "**"],
    [{ path: "./absent", patches: [PATCH] }, undefined],
  ])("with %j is skipped, and may patch %s", async (spec, mayPatch) => {
    const [{ skipped }] = await declaredIn({ "apps/prod/a.yaml": WEB, "sync.yaml": fluxKustomization(spec) });
    expect([typeof skipped.reason, skipped.mayPatch]).toEqual(["string", mayPatch]);
  });

  test("is read again from edited files", async () => {
    const { declared, gitOps, context } = await planOf({
      "apps/a.yaml": WEB,
      "sync.yaml": fluxKustomization({ path: "apps", patches: [PATCH] }),
    });
    const again = await gitOps.readAgain(declared[0], context);
    expect(again).not.toBe(declared[0]);
    expect(signatureOf(again)).toBe(signatureOf(declared[0]));
  });
});

describe("a HelmRelease", () => {
  const from = (name, more) => ({ kind: "ConfigMap", name, ...more });

  test.each([
    [{}, "dns", "home"],
    [{ targetNamespace: "edge" }, "edge-dns", "edge"],
    [{ targetNamespace: "edge", releaseName: "mine" }, "mine", "edge"],
    [{ releaseName: "a".repeat(54) }, expect.stringMatching(/^a{40}-[\da-f]{12}$/), "home"],
  ])("with %j is released as %s in %s", async (spec, name, namespace) => {
    const { stages } = await releaseIn({ "a.yaml": helmRelease(spec, "dns", { namespace: "home" }) });
    expect(stages).toMatchObject([{ release: { name, namespace } }]);
  });

  test.each([
    [[from("one"), from("two")], { a: { w: 0 } }, { a: { x: 2, w: 0, z: 1 } }],
    [[{ kind: "Secret", name: "one", valuesKey: "own" }], {}, { b: 1 }],
    [[from("one", { valuesKey: "port", targetPath: "a\\.b.c[1]" })], {}, { "a.b": { c: [null, 80] } }],
    [[from("one", { valuesKey: "quoted", targetPath: "a" })], {}, { a: "80" }],
    [[from("one", { valuesKey: "list", targetPath: "a" })], {}, { a: [true, "x,y"] }],
    [[from("one", { valuesKey: "list", targetPath: "a", literal: true })], {}, { a: "{true,x\\,y}" }],
    // A `targetPath` wins over `values` only inside a mapping or list that no earlier source has.
    [[from("one", { valuesKey: "port", targetPath: "a.x" })], { a: { x: 0 } }, { a: { x: 80 } }],
    [[from("one", { valuesKey: "port", targetPath: "a" })], { a: 0 }, { a: 0 }],
  ])("makes of valuesFrom %j and the values %j: %j", async (valuesFrom, values, merged) => {
    const release = await releaseIn({
      "all.yaml": [
        configMap("one", { "values.yaml": "a: {x: 1, w: 1, z: 1}", port: "80", quoted: "'80'", list: "{true,x\\,y}" }),
        configMap("two", { "values.yaml": "a: {x: 3}" }, { namespace: "other" }),
        configMap("two", { "values.yaml": "a: {x: 2}" }, { namespace: "home" }),
        { ...configMap("one", { own: Buffer.from("\uFEFFb: 1\r\n").toString("base64") }), kind: "Secret" },
        helmRelease({ valuesFrom, values }, "dns", { namespace: "home" }),
      ],
    });
    expect([valuesOf(release), release.caveat]).toEqual([merged, undefined]);
  });

  test("quotes nothing of values that cannot be read", async () => {
    const { failure } = await releaseIn({
      "a.yaml": [configMap("one", { "values.yaml": "a: *CANARY" }), helmRelease({ valuesFrom: [from("one")] })],
    });
    expect(failure.message).toBe("the values in ConfigMap one are not valid YAML");
  });

  test.each([
    [variable("PORT"), [], 80, false],
    [`${variable("PORT")}: ${variable("NAME")}`, [], "80: own", false],
    [variable(`GONE:=${variable("PORT")}`), [], 80, false],
    [`a${variable("GONE")}`, [], "a", false],
    [`$${variable("PORT")}`, [], variable("PORT"), false],
    [variable("GONE"), [{ kind: "Secret", name: "absent" }], variable("GONE"), true],
    [variable("NAME^^"), [], variable("NAME^^"), true],
  ])("has %s filled in by what deploys it, with %j: %s", async (value, more, filled, lacks) => {
    const postBuild = { substitute: { NAME: "own" }, substituteFrom: [from("settings"), ...more] };
    const release = await releaseIn({
      "apps/a.yaml": helmRelease({ values: { value } }),
      "sync.yaml": [
        configMap("settings", { PORT: "80", NAME: "shared" }),
        fluxKustomization({ path: "apps", postBuild }),
      ],
    });
    expect([valuesOf(release).value, release.caveat !== undefined]).toEqual([filled, lacks]);
  });

  test("finds the source of its own cluster, under a name with a variable too", async () => {
    const cluster = (name) => ({
      [`clusters/${name}/a.yaml`]: ["apps", "sources"].map((one) =>
        fluxKustomization({ path: `${one}/${name}`, postBuild: { substitute: { APP: "dns" } } }, one),
      ),
      [`apps/${name}/a.yaml`]: helmRelease({ chartRef: { kind: "OCIRepository", name: "dns-chart" } }),
      [`sources/${name}/a.yaml`]: fluxSource("OCIRepository", `${variable("APP")}-chart`, {
        url: `oci://${name}.example/dns`,
        ref: { tag: "1.0.0" },
      }),
    });
    const declared = await declaredIn({ ...cluster("prod"), ...cluster("stage") });
    const releases = declared.filter(({ noun }) => noun === "HelmRelease");
    expect(releases.map(({ stages }) => stages[0].remote.url)).toEqual(["oci://prod.example", "oci://stage.example"]);
  });

  test("has a stage for each post-renderer, up to the last with a patch", async () => {
    const images = [{ name: "a", newTag: "b" }];
    const postRenderers = [{ images }, { patches: [PATCH] }, { images }].map((kustomize) => ({ kustomize }));
    const { stages } = await releaseIn({ "a.yaml": helmRelease({ postRenderers }) });
    expect(stages.slice(1).map(({ additions }) => additions.entries.patches.map(({ path }) => path.join(".")))).toEqual(
      [[], ["spec.postRenderers.1.kustomize.patches.0"]],
    );
  });

  test.each([
    [{}, undefined, "unknown"],
    [{ serverSideApply: "auto" }, "server", "server"],
    [{ serverSideApply: "disabled" }, "server", "client"],
    [{ serverSideApply: "enabled", force: true }, "client", "server"],
    [{ force: true }, "client", "replace"],
  ])("with the upgrade %j and applyWith %s is applied by %s", async (upgrade, applyWith, apply) => {
    expect(await releaseIn({ "a.yaml": helmRelease({ upgrade }) }, { applyWith })).toMatchObject({ apply });
  });

  test.each([
    [{}, "client"],
    [{ serverSideApply: "auto" }, "client"],
    [{ serverSideApply: "enabled" }, "server"],
  ])("that was installed client-side, with the upgrade %j, is applied by %s", async (upgrade, apply) => {
    const release = helmRelease({ install: { serverSideApply: false }, upgrade });
    expect(await releaseIn({ "a.yaml": release }, { applyWith: "server" })).toMatchObject({ apply });
  });

  test.each([
    [{}, [], "without --enable-helm"],
    [{ chart: { chart: "elsewhere" } }, undefined, "whose files are outside this repository"],
    [{ chart: { sourceRef: null } }, undefined, "with no chart"],
    [
      { chartRef: { kind: "OCIRepository", name: "absent" } },
      undefined,
      "whose chart source is not defined in this repository",
    ],
    [
      { chart: { chart: "a", version: variable("V"), sourceRef: { kind: "HelmRepository", name: "web" } } },
      undefined,
      "with a Flux variable whose value is unknown",
    ],
  ])("with %j and the flags %j is skipped %s", async (spec, flags, reason) => {
    const files = {
      "a.yaml": [helmRelease(spec), fluxSource("HelmRepository", "web", { url: "https://example.com" })],
    };
    expect(await releaseIn(files, { flags })).toMatchObject({ skipped: { reason } });
  });
});

describe("an Argo CD Application", () => {
  const overlay = { "web/a.yaml": WEB, "web/kustomization.yaml": { resources: ["a.yaml"], components: ["../listed"] } };

  test.each([
    [["Replace=true", "ServerSideApply=true"], "replace"],
    [["ServerSideApply=true"], "server"],
    [[], undefined],
  ])("with the sync options %j is applied by %s", async (syncOptions, apply) => {
    const [declared] = await declaredIn({
      ...overlay,
      "a.yaml": application({ source: source("web"), syncPolicy: { syncOptions } }),
    });
    expect(declared.apply).toBe(apply);
  });

  test("adds only the components that its kustomization lacks, to the hydrator's dry source too", async () => {
    const drySource = source("web", { kustomize: { components: ["../listed", "../new", "../new"] } });
    const [{ stages }] = await declaredIn({
      ...overlay,
      "a.yaml": application({ sourceHydrator: { drySource, syncSource: { path: "out" } } }),
    });
    expect(stages[0].additions.entries.components.map(({ text }) => text)).toEqual(["../new"]);
  });

  test("takes patches from the .argocd-source.yaml of its folder, and fails with one that is broken", async () => {
    const files = { ...overlay, "a.yaml": application({ source: source("web") }) };
    const { declared, short } = await planOf({
      ...files,
      "web/.argocd-source.yaml": { kustomize: { patches: [PATCH] } },
    });
    expect(declared[0].stages[0].additions.entries.patches.map(({ place }) => short(place.file))).toEqual([
      "web/.argocd-source.yaml",
    ]);
    const [{ failure }] = await declaredIn({ ...files, "web/.argocd-source.yaml": "a: [" });
    expect(failure.place.file).toMatch(/\.argocd-source\.yaml$/);
  });

  test.each([
    [{ include: "[!_]*.yaml" }, ["web/a.yaml"], undefined],
    [{ recurse: true, exclude: "{_*,*.jsonnet}" }, ["web/a.yaml", "web/more/c.yaml"], undefined],
    [{}, ["web/_b.yaml", "web/a.yaml"], "without the Jsonnet files"],
  ])("with the directory %j deploys %j", async (directory, deployed, caveat) => {
    const {
      declared: [one],
      short,
    } = await planOf({
      ...{ "web/a.yaml": WEB, "web/_b.yaml": WEB, "web/more/c.yaml": WEB, "web/d.jsonnet": "{}" },
      "web/e.yaml": `# +argocd:skip-file-rendering\n${dump(WEB)}`,
      "a.yaml": application({ source: source("web", { directory }) }),
    });
    expect([one.stages[0].files.map(short), one.caveat]).toEqual([deployed, caveat]);
  });

  test.each([
    [
      ["envs/**/*.yaml", "envs/a.yaml"],
      ["chart/envs/b.yaml", "chart/envs/deep/c.yaml", "chart/envs/a.yaml"],
    ],
    [[`/${variable("ARGOCD_APP_NAME")}-$ARGOCD_APP_NAMESPACE$OTHER.yaml`], ["apps-edge.yaml"]],
    [["$lender/top.yaml", "https://example.com/a.yaml"], ["top.yaml"]],
  ])("makes of the value files %j: %j", async (valueFiles, found) => {
    const sources = [source("chart", { helm: { valueFiles } }), source(undefined, { ref: "lender" })];
    const {
      declared: [{ stages, reads }],
      short,
    } = await planOf({
      ...chartFiles("chart"),
      ...{ "chart/envs/a.yaml": "", "chart/envs/b.yaml": "", "chart/envs/deep/c.yaml": "" },
      "a.yaml": application({ sources, destination: { namespace: "edge" } }),
    });
    expect(stages[0].release.valueFiles.map(short)).toEqual(found);
    expect([...reads.others].map(short)).toEqual(["chart", ...found]);
  });

  test.each([
    [{ repoURL: "https://example.com/c", chart: "dns" }, "https://example.com/c"],
    [{ repoURL: "example.com/c", chart: "dns" }, "oci://example.com/c"],
    [{ repoURL: "oci://example.com/c", chart: "dns" }, "oci://example.com/c"],
    [{ repoURL: "oci://example.com/c/dns", path: ".", helm: {} }, "oci://example.com/c"],
  ])("with the source %j takes its chart from %s", async (remote, url) => {
    const [{ stages }] = await declaredIn({ "a.yaml": application({ source: { ...remote, targetRevision: "1.x" } }) });
    expect(stages).toMatchObject([{ remote: { url, name: "dns", version: "1.x" } }]);
  });

  test.each([
    [{}, undefined],
    [{ kustomize: { patches: [PATCH] } }, "**"],
  ])("in a chart that is not rendered, with %j, is counted and may patch %s", async (fields, mayPatch) => {
    const files = { ...chartFiles("chart"), "chart/templates/a.yaml": application({ source: source("web", fields) }) };
    const declared = await declaredIn(files, { flags: [] });
    expect(declared.map(({ skipped }) => skipped)).toEqual([
      { reason: expect.stringContaining("not rendered"), mayPatch },
    ]);
  });
});

describe("an ApplicationSet", () => {
  const folders = { git: { directories: [{ path: "teams/*" }] } };
  const list = (...elements) => ({ list: { elements } });
  const setOf = (generator, template, spec = {}) => ({
    ...chartFiles("teams/A_b"),
    "teams/A_b/config.json": '{"team": {"name": "json"}}',
    "set.yaml": { ...application({ generators: [generator], template, ...spec }), kind: "ApplicationSet" },
  });

  test.each([
    [folders, "{{path.basenameNormalized}}", ["a-b"]],
    [folders, "{{path[0]}}-{{ index .path.segments 0 }}", ["teams-teams"]],
    [folders, "{{ .path.basename | normalize }}", ["a-b"]],
    [{ git: { ...folders.git, pathParamPrefix: "my", values: { v: "{{my.path[0]}}" } } }, "{{values.v}}", ["teams"]],
    [{ git: { files: [{ path: "teams/*.json" }] } }, "{{team.name}}-{{path.filenameNormalized}}", ["json-config.json"]],
    [{ matrix: { generators: [list({ n: 1 }, { n: 2 }), folders] } }, "r{{n}}-{{path[0]}}", ["r1-teams", "r2-teams"]],
    [{ matrix: { generators: [{ clusters: {} }, folders] } }, "{{name}}-{{path[0]}}", ["any-teams"]],
  ])("with %j and the name %s releases %j", async (generator, name, names) => {
    const declared = await declaredIn(
      setOf(generator, { metadata: { name }, spec: { ...SERVER_SIDE, source: source("teams/A_b") } }),
    );
    expect(declared.map(({ stages }) => stages[0].release.name)).toEqual(names);
  });

  test.each([
    [{ clusters: {} }, source("teams/{{name}}", { kustomize: { patches: [PATCH] } }), {}, "{teams/*}"],
    [list({ a: "b" }), source("teams/{{ .a | trunc 1 }}"), { goTemplate: true }, undefined],
    [list({ a: "b" }), source("teams/b"), { templatePatch: "spec: {source: {kustomize: {patches: []}}}" }, "**"],
    [{ ...folders, selector: {} }, source("{{path}}"), {}, undefined],
  ])("with %j and %j is skipped", async (generator, one, spec, mayPatch) => {
    const declared = await declaredIn(setOf(generator, { metadata: { name: "a" }, spec: { source: one } }, spec));
    expect(declared.map(({ noun, skipped }) => [noun, skipped.mayPatch])).toEqual([["ApplicationSet", mayPatch]]);
  });
});

test("long texts that repeat are refused or passed over, and soon", async () => {
  const long = (text) => text.repeat(200_000);
  const set = (name, generators) => ({
    ...application({ generators, template: { metadata: { name }, spec: { source: source("apps") } } }),
    kind: "ApplicationSet",
  });
  const declared = await declaredIn({
    ...chartFiles("chart"),
    "apps/a.yaml": [
      helmRelease({ values: { a: long(variable("A")) } }),
      helmRelease({ values: { a: `\${${long("a")}` } }, "open"),
    ],
    "sync.yaml": fluxKustomization({ path: "apps", postBuild: { substitute: { A: long("a") } } }),
    "open.yaml": set(long("{{"), [{ clusters: {} }, { git: { files: [{ path: long("a") }] } }]),
    "large.yaml": set(long("{{a}}"), [{ list: { elements: [{ a: long("a") }] } }]),
  });
  expect(declared.flatMap(({ failure }) => failure?.message ?? [])).toEqual([
    expect.stringContaining("more text"),
    expect.stringContaining("too large"),
  ]);
});
