// `check --enable-helm` on the charts that Flux and Argo CD deploy, from the repository and from servers on loopback.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { serveCharts } from "../../support/charts.ts";
import { kustomize, patchOf } from "../../support/kustomize.ts";
import { config, dump, load, ports, portsOf, resource } from "../../support/manifests.ts";
import {
  application,
  chartFiles,
  check,
  configMap,
  counting,
  fluxKustomization,
  fluxSource,
  helmRelease,
  source,
} from "../../support/repository.ts";
import { commitAll, exec, succeeded, tree } from "../../support/run.ts";

const HELM = ["--enable-helm", "."];
const named = (name, spec) => ({ ...application(spec), metadata: { name } });
const onPort = (number) => ({ ports: ports(`web=${number}/TCP`) });
const forService = (patch) => ({ ...patchOf("Service", "dns", patch), target: { kind: "Service" } });
const postRenderers = (...patches) => patches.map((patch) => ({ kustomize: { patches: [patch] } }));
const secret = (name, fields) => ({ apiVersion: "v1", kind: "Secret", metadata: { name }, ...fields });
const ENCRYPTED = "ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]";

const served = await serveCharts([
  { ...chartFiles("chart", "tls=443/TCP"), "chart/edge.yaml": onPort(70003) },
  chartFiles("chart", "tls=443/TCP quic=443/UDP", { version: "1.1.0" }),
  chartFiles("chart", "web=70002/TCP", { version: "2.0.0+build" }),
]);
afterAll(served.stop);

function run(root, args = HELM) {
  const { code, stdout } = check(root, args, served.env);
  // The text report wraps its lines.
  return { code, stdout: stdout.replace(/\s+/g, " ") };
}
const resultsIn = (root, args = HELM) =>
  JSON.parse(run(root, ["--format", "json", ...args]).stdout).filter(({ severity }) => severity !== "info");
const summary = (root, args) =>
  resultsIn(root, args)
    .map(({ severity, tags, file }) => `${severity} ${tags.rule} ${file.path}`)
    .sort();

/** Each release gets an invalid port number of its own, so the findings show which chart and values were rendered. */
const numbersIn = (root, args) =>
  resultsIn(root, args)
    .map(({ resourceRef, message }) => `${resourceRef?.name} ${/7\d{4}/.exec(message) ?? message}`)
    .sort();

const fromRepository = (version, more = {}) => ({
  chart: "dns",
  version,
  sourceRef: { kind: "HelmRepository", name: "web" },
  ...more,
});
const repository = (url = served.url) => fluxSource("HelmRepository", "web", { url });

describe("a HelmRelease", () => {
  test("gets its chart from each kind of source", async () => {
    const manifest = `http://${served.registry.replace("/", "/v2/")}/dns/manifests/2.0.0_build`;
    const { headers } = await fetch(manifest, { headers: { accept: "application/vnd.oci.image.manifest.v1+json" } });
    const url = `oci://${served.registry}`;
    const oci = (name, ref) => [
      fluxSource("OCIRepository", name, { url: `${url}/dns`, insecure: true, ref }),
      helmRelease({ chartRef: { kind: "OCIRepository", name } }, name),
    ];
    const root = tree({
      ...chartFiles("chart", "web=70001/TCP"),
      "prod.yaml": onPort(70004),
      "all.yaml": [
        repository(),
        fluxSource("HelmRepository", "registry", { type: "oci", url, insecure: true }),
        fluxSource("HelmChart", "shared", fromRepository("2.x")),
        helmRelease({}, "git"),
        helmRelease({ chart: { valuesFiles: ["chart/values.yaml", "prod.yaml"] } }, "git-files"),
        helmRelease({ chart: fromRepository("*") }, "latest"),
        helmRelease(
          {
            chart: fromRepository("1.0.0", { valuesFiles: ["edge.yaml", "gone.yaml"], ignoreMissingValuesFiles: true }),
          },
          "files",
        ),
        helmRelease(
          { chart: fromRepository(">1.1", { sourceRef: { kind: "HelmRepository", name: "registry" } }) },
          "registry",
        ),
        helmRelease({ chartRef: { kind: "HelmChart", name: "shared" } }, "shared"),
        ...oci("tag", { tag: "2.0.0_build" }),
        ...oci("digest", { digest: headers.get("docker-content-digest"), tag: "1.0.0" }),
        ...oci("range", { semver: "2.x", tag: "1.0.0" }),
      ],
    });
    expect(numbersIn(root)).toEqual([
      "digest 70002",
      "files 70003",
      "git 70001",
      "git-files 70004",
      "latest 70002",
      "range 70002",
      "registry 70002",
      "shared 70002",
      "tag 70002",
    ]);
  });

  test("is rendered with each cluster's patches, generated values and variables", () => {
    const nameReference = [{ kind: "ConfigMap", fieldSpecs: [{ kind: "HelmRelease", path: "spec/valuesFrom/name" }] }];
    const cluster = (name, port) => ({
      [`clusters/${name}/all.yaml`]: [
        configMap("settings", { PORT: String(port) }),
        fluxKustomization({
          path: `apps/${name}`,
          postBuild: { substituteFrom: [{ kind: "ConfigMap", name: "settings" }] },
        }),
      ],
      [`apps/${name}/kustomization.yaml`]: {
        resources: ["../base"],
        patches: [{ patch: dump(helmRelease({ releaseName: name })) }],
      },
    });
    const root = tree({
      ...chartFiles("chart"),
      "apps/base/release.yaml": helmRelease({ valuesFrom: [{ kind: "ConfigMap", name: "values" }] }),
      "apps/base/values.yaml": `ports:\n- name: web\n  protocol: TCP\n  port: \${PORT}\n`,
      "apps/base/names.yaml": { nameReference },
      "apps/base/kustomization.yaml": {
        resources: ["release.yaml"],
        configurations: ["names.yaml"],
        configMapGenerator: [{ name: "values", files: ["values.yaml"] }],
      },
      ...cluster("prod", 70001),
      ...cluster("stage", 70002),
    });
    expect(numbersIn(root)).toEqual(["prod 70001", "stage 70002"]);
    commitAll(root);
    expect(numbersIn(root, ["--enable-helm", "apps/stage"])).toEqual(["stage 70002"]);
    writeFileSync(`${root}/clusters/prod/all.yaml`, dump(...cluster("prod", 70003)["clusters/prod/all.yaml"]));
    expect(numbersIn(root, ["--since", "main", ...HELM])).toEqual(["prod 70003"]);
    expect(run(root, ["--since", "main", "."]).stdout).toContain("1 HelmRelease without --enable-helm");
  });

  test("is rendered without missing or encrypted values, and the report says so", () => {
    const valuesFrom = [{ kind: "Secret", name: "sealed" }];
    const root = tree({
      ...chartFiles("chart"),
      "chart/templates/token.yaml": '# {{ if eq .Release.Name "needy" }}{{ required "CANARY" .Values.token }}{{ end }}',
      "all.yaml": [
        secret("sealed", { stringData: { "values.yaml": ENCRYPTED } }),
        helmRelease({ valuesFrom }),
        helmRelease({ valuesFrom }, "needy"),
      ],
    });
    const { code, stdout } = run(root);
    expect([code, stdout.includes("CANARY")]).toEqual([0, false]);
    expect(stdout).toContain("1 HelmRelease without the values of a Secret");
    expect(stdout).toContain("1 HelmRelease whose chart fails without the values of a Secret");
  });

  test("has each post-renderer followed and fixed, in its own file and in an overlay's patch", () => {
    const edit = forService("53,targetPort:5353");
    const release = helmRelease({ postRenderers: postRenderers(forService("label"), edit) });
    const root = tree({
      ...chartFiles("chart", "t=53/TCP"),
      "own/release.yaml": release,
      "base/release.yaml": helmRelease({}, "other"),
      "base/kustomization.yaml": { resources: ["release.yaml"] },
      "prod/patch.yaml": helmRelease({ postRenderers: postRenderers(edit) }, "other"),
      "prod/kustomization.yaml": { resources: ["../base"], patches: [{ path: "patch.yaml" }] },
    });
    expect(summary(root)).toEqual(["error ignored-patch own/release.yaml", "error ignored-patch prod/patch.yaml"]);
    expect(run(root, ["--fix", ...HELM]).code).toBe(0);
    const fixed = [
      ...load(readFileSync(`${root}/own/release.yaml`, "utf8")),
      ...load(succeeded(kustomize(`${root}/prod`))),
    ];
    for (const { spec } of fixed) {
      const { patches } = spec.postRenderers.at(-1).kustomize;
      const site = tree({
        "all.yaml": served.helm("template", "dns", `${root}/chart`),
        "kustomization.yaml": { resources: ["all.yaml"], patches },
      });
      expect(portsOf(load(succeeded(kustomize(site)))[0])).toBe("t=53/TCP,targetPort:5353");
    }
  });

  test("gets back a twin that its post-renderer drops, with the chart as it was", () => {
    const root = tree({
      ...chartFiles("chart", "u=53/UDP t=53"),
      "a.yaml": helmRelease({ postRenderers: postRenderers(forService("label")) }),
    });
    commitAll(root);
    expect(summary(root)).toEqual(["error lost-port chart/templates/service.yaml"]);
    expect(run(root, ["--fix", ...HELM]).code).toBe(0);
    expect(exec("git", ["diff", "--name-only"], { cwd: root }).stdout).toBe("a.yaml\n");
    expect(summary(root)).toEqual([]);
  });

  test("whose new version adds a twin is judged by the way that it is upgraded", () => {
    const upgrades = {
      open: {},
      client: { serverSideApply: "disabled" },
      server: { serverSideApply: "enabled" },
      forced: { force: true },
    };
    const releases = (version) =>
      Object.entries(upgrades).map(([name, upgrade]) => [
        `${name}.yaml`,
        helmRelease({ chart: fromRepository(version), upgrade }, name),
      ]);
    const root = tree({
      "source.yaml": repository(),
      "config.txt": config({ applyWith: "client" }),
      ...Object.fromEntries(releases("1.0.0")),
    });
    commitAll(root);
    for (const [name, release] of releases("1.1.0")) writeFileSync(`${root}/${name}`, dump(release));
    const since = ["--since", "main", ...HELM];
    expect(summary(root, since)).toEqual(["error apply-damage client.yaml", "warning apply-damage open.yaml"]);
    expect(summary(root, ["--config", "config.txt", ...since])).toEqual([
      "error apply-damage client.yaml",
      "error apply-damage open.yaml",
    ]);
  });

  test("has its upgrade predicted in a cluster that moves to another cluster's version", () => {
    const overlay = (version) => ({
      resources: ["../base"],
      patches: [{ patch: dump(helmRelease({ chart: fromRepository(version) })) }],
    });
    const root = tree({
      "base/all.yaml": [repository(), helmRelease()],
      "base/kustomization.yaml": { resources: ["all.yaml"] },
      "canary/kustomization.yaml": overlay("1.1.0"),
      "prod/kustomization.yaml": overlay("1.0.0"),
    });
    commitAll(root);
    writeFileSync(`${root}/prod/kustomization.yaml`, dump(overlay("1.1.0")));
    expect(summary(root, ["--since", "main", ...HELM])).toEqual(["warning apply-damage base/all.yaml"]);
  });

  test("costs no run of kustomize without --enable-helm", () => {
    const root = tree({
      "apps/release.yaml": helmRelease(),
      "apps/kustomization.yaml": {
        resources: ["release.yaml"],
        namespace: "n",
        patches: [{ patch: dump(helmRelease({ releaseName: "x" })) }],
      },
      "a.yaml": resource("Service", "80/TCP"),
    });
    const { env, runs } = counting();
    expect(check(root, ["a.yaml"], env).code).toBe(0);
    commitAll(root);
    expect(check(root, ["a.yaml"], env).code).toBe(0);
    expect(runs()).toEqual([]);
    expect(check(root).stdout).toContain("1 HelmRelease without --enable-helm");
  });
});

describe("fetching", () => {
  test("asks for each version once, and gives one error for a version that cannot be fetched", () => {
    const before = served.requests().length;
    const releases = ["1.0.0", "1.0.0", "9.9.9", "9.9.9"].map((version, i) =>
      helmRelease({ chart: fromRepository(version) }, `r${i}`),
    );
    const root = tree({
      "all.yaml": [
        repository(),
        ...releases,
        application({ source: { repoURL: `${served.url}/`, chart: "dns", targetRevision: "1.0.0" } }),
      ],
    });
    expect(resultsIn(root)).toMatchObject([
      { tags: { rule: "not-checked" }, message: expect.stringContaining("dns 9.9.9") },
    ]);
    expect(served.requests().slice(before).sort()).toEqual(["/dns-1.0.0.tgz", "/index.yaml", "/index.yaml"]);
  });

  test("asks for no password, and uses the one that Helm has", () => {
    const url = `${served.url}/private`;
    const root = tree({ "all.yaml": [repository(url), helmRelease({ chart: fromRepository("2.x") })] });
    expect(numbersIn(root)).toEqual([expect.stringContaining("wants a login")]);
    served.helm("repo", "add", "mine", url, "--username", "me", "--password", "word");
    expect(numbersIn(root)).toEqual(["dns 70002"]);
    served.helm("repo", "remove", "mine");
  });

  test("adds the dependencies that a chart of the repository lacks, at their locked versions", () => {
    const dependencies = [
      { name: "dns", version: "*", repository: served.url },
      { name: "near", version: "1.0.0", repository: "file://../near" },
    ];
    const root = tree({
      "chart/Chart.yaml": { apiVersion: "v2", name: "umbrella", version: "1.0.0", dependencies },
      "chart/Chart.lock": { dependencies: [{ name: "dns", version: "1.0.0" }] },
      ...chartFiles("near", "web=70001/TCP", { name: "near" }),
      "app.yaml": application({ source: source("chart") }),
    });
    expect(numbersIn(root)).toEqual(["apps 70001"]);
    expect(existsSync(`${root}/chart/charts`)).toBe(false);
  });
});

describe("an Argo CD source", () => {
  test("gets its chart from a repository or a registry, with the value files of another source", () => {
    const remote = (name, repoURL, fields) =>
      named(name, {
        sources: [{ repoURL, chart: "dns", targetRevision: "1.0.0", ...fields }, source(undefined, { ref: "here" })],
      });
    const root = tree({
      "envs/lent.yaml": onPort(70001),
      "all.yaml": [
        remote("lent", served.url, { helm: { valueFiles: ["$here/envs/$ARGOCD_APP_NAME.yaml"] } }),
        remote("inside", served.registry, { helm: { valueFiles: ["edge.yaml"] } }),
        remote("whole", `oci://${served.registry}/dns`, {
          chart: undefined,
          path: ".",
          targetRevision: "2.x",
          helm: { skipTests: true },
        }),
      ],
    });
    expect(numbersIn(root)).toEqual(["inside 70003", "lent 70001", "whole 70002"]);
  });

  test("passes each of its settings to Helm", () => {
    const template = dump(resource("Service", "PORT/TCP", { name: "NAME" }))
      .replace("NAME", "{{ .Release.Name }}")
      .replace(
        "PORT",
        '{{ if .Capabilities.APIVersions.Has "a.example/v1" }}70005' +
          '{{ else if eq .Capabilities.KubeVersion.Minor "21" }}70006{{ else }}{{ .Values.port }}{{ end }}',
      );
    const app = (name, helm) => named(name, { source: source("web", { helm }) });
    const root = tree({
      "web/Chart.yaml": { apiVersion: "v2", name: "web", version: "1.0.0" },
      "web/values.yaml": { port: 80 },
      "web/values.schema.json": JSON.stringify({ properties: { banned: false } }),
      "web/templates/a.yaml": template,
      "web/envs/1.yaml": { port: 70001 },
      "web/envs/2.yaml": { port: 70002 },
      "web/port.txt": "70003",
      "web/.argocd-source-overridden.yaml": { helm: { parameters: [{ name: "port", value: "70007" }] } },
      "all.yaml": [
        app("glob", { valueFiles: ["envs/*.yaml"] }),
        app("ordered", { valueFiles: ["envs/*.yaml", "envs/1.yaml", "gone.yaml"], ignoreMissingValueFiles: true }),
        app("file", { fileParameters: [{ name: "port", path: "port.txt" }] }),
        app("schema", { valuesObject: { port: 70004, banned: 1 }, skipSchemaValidation: true }),
        app("api", { apiVersions: ["a.example/v1"] }),
        app("version", { kubeVersion: "1.21.0" }),
        app("overridden", { values: "port: 80" }),
        app("refused", { valuesObject: { banned: 1 } }),
        app("missing", { valueFiles: ["typo*.yaml"] }),
      ],
    });
    expect(numbersIn(root)).toEqual([
      ...["api 70005", "file 70003", "glob 70002", "ordered 70001", "overridden 70007", "schema 70004"],
      expect.stringContaining("do not meet the chart's schema"),
      expect.stringContaining("web/typo*.yaml is missing"),
      "version 70006",
    ]);
  });

  test("in a chart's templates is followed, and without Helm keeps --fix from what it may patch", () => {
    const edit = forService("53,targetPort:5353");
    const files = {
      "apps/Chart.yaml": { apiVersion: "v2", name: "apps", version: "1.0.0" },
      "apps/templates/dns.yaml": application({ source: source("base", { kustomize: { patches: [edit] } }) }),
      "base/a.yaml": resource("Service", "u=53/UDP t=53", { name: "dns" }),
      "base/kustomization.yaml": { resources: ["a.yaml"] },
    };
    const root = tree(files);
    expect(summary(root)).toEqual(["error ignored-patch apps/templates/dns.yaml", "error lost-port base/a.yaml"]);
    const isUnchanged = (name) => readFileSync(`${root}/${name}`, "utf8") === dump(files[name]);
    expect(run(root, ["--fix", "."]).stdout).toContain("unproved-edit");
    expect(isUnchanged("base/a.yaml")).toBe(true);
    run(root, ["--fix", ...HELM]);
    expect(["base/a.yaml", "apps/templates/dns.yaml"].map(isUnchanged)).toEqual([false, true]);
  });
});

test("the objects in a remote base, and in a chart that a kustomization lists, are followed", () => {
  const elsewhere = [
    fluxSource("GitRepository", "vendor", { url: "https://example.com/vendor" }),
    fluxKustomization({ path: "./", sourceRef: { kind: "GitRepository", name: "vendor" } }),
  ];
  const root = tree({
    ...chartFiles("chart"),
    "shared/all.yaml": [helmRelease({ values: onPort(70001) }, "remote"), ...elsewhere],
    "shared/kustomization.yaml": { resources: ["all.yaml"] },
    "site/kustomization.yaml": { resources: ["file://$ROOT//shared?ref=main"] },
    "site2/kustomization.yaml": { helmCharts: [{ name: "apps", releaseName: "a" }] },
    "site2/charts/apps/Chart.yaml": { apiVersion: "v2", name: "apps", version: "1.0.0" },
    "site2/charts/apps/values.yaml": "{}",
    "site2/charts/apps/templates/a.yaml": helmRelease({ values: onPort(70002) }, "rendered"),
  });
  commitAll(root);
  for (const args of ["rm -rq shared", "remote add origin https://example.com/ours"])
    succeeded(exec("git", args.split(" "), { cwd: root }));
  expect(numbersIn(root)).toEqual(["remote 70001", "rendered 70002"]);
  expect(run(root).stdout).toContain("1 Flux Kustomization whose files are outside this repository");
});

test("no content makes Helm read outside the repository, or becomes one of its options", () => {
  const app = (name, helm, path = "chart") => named(name, { source: source(path, { helm }) });
  const umbrella = {
    apiVersion: "v2",
    name: "u",
    version: "1.0.0",
    dependencies: [{ name: "dns", version: "1.0.0", repository: "file://../../outside" }],
  };
  const top = tree({
    ...chartFiles("outside", "web=70001/TCP"),
    "outside/schema.json": "false",
    ...chartFiles("repo/chart"),
    "repo/chart/values.schema.json": JSON.stringify({ $ref: "file://$ROOT/outside/schema.json" }),
    "repo/umbrella/Chart.yaml": umbrella,
    "repo/all.yaml": [
      app("schema", { releaseName: "valid" }),
      app("values", { valueFiles: ["../../outside/values.yaml"] }),
      app("file", { fileParameters: [{ name: "a", path: "../../outside/values.yaml" }] }),
      app("name", { fileParameters: [{ name: "a=$ROOT/outside/values.yaml,b", path: "values.yaml" }] }),
      app("option", { releaseName: "--values=$ROOT/outside/values.yaml" }),
      app("dependency", { releaseName: "u" }, "umbrella"),
      named("scheme", { source: { repoURL: "file://$ROOT/outside", chart: "dns" } }),
      named("chart", { source: { repoURL: served.url, chart: "--help" } }),
      named("climbs", {
        source: {
          repoURL: served.url,
          chart: "dns",
          helm: { valueFiles: ["../../../../../../../../..$ROOT/outside/values.yaml"] },
        },
      }),
      helmRelease({ chart: { valuesFiles: ["../outside/values.yaml"] } }),
      app("url", { valueFiles: ["file://$ROOT/outside/values.yaml", `${served.url}/values.yaml`] }),
    ],
  });
  commitAll(`${top}/repo`);
  expect(summary(`${top}/repo`)).toEqual(Array(9).fill("warning not-checked all.yaml"));
  expect(run(`${top}/repo`).stdout).toContain("1 Argo CD source without a value file that is outside this repository");
  expect(served.requests()).not.toContain("/values.yaml");
});
