// `check` on what Flux and Argo CD deploy. The results for Flux are compared with `flux build`.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { functionConfig, patchOf } from "../../support/kustomize.ts";
import { dump, load, portsOf, resource, workload } from "../../support/manifests.ts";
import { git } from "../../support/packaging.ts";
import {
  application,
  check,
  findingsIn,
  fluxKustomization,
  fluxSource,
  invalid,
  SERVER_SIDE,
  source,
} from "../../support/repository.ts";
import { exec, file, succeeded, tree } from "../../support/run.ts";

const DNS = resource("Service", "u=53/UDP t=53");
const LABEL = { ...patchOf("Service", "a", "label"), target: { kind: "Service" } };
const component = (fields) => ({ apiVersion: "kustomize.config.k8s.io/v1alpha1", kind: "Component", ...fields });
const results = (root, path) => JSON.parse(check(root, ["--quiet", "--format", "json", path]).stdout);

function fluxBuild(root, object) {
  const args = ["build", "kustomization", object.metadata.name, "--dry-run", "--path", object.spec.path];
  return load(succeeded(exec("flux", [...args, "--kustomization-file", file(object)], { cwd: root })));
}

describe("a Flux Kustomization", () => {
  const files = {
    "apps/a.yaml": invalid("a"),
    "apps/b.json": JSON.stringify(invalid("b")),
    "apps/deep/er/c.yml": invalid("c"),
    "apps/own/d.yaml": invalid("d"),
    "apps/own/unlisted.yaml": invalid("e"),
    "apps/own/kustomization.yaml": {
      resources: ["d.yaml", "../../shared/f.yaml"],
      namePrefix: "own-",
      namespace: "own",
    },
    "apps/hollow/kustomization.yaml": "resources:\n# - a.yaml",
    "shared/f.yaml": invalid("f"),
    "extra/g.yaml": invalid("g"),
    "extra/kustomization.yaml": component({ resources: ["g.yaml"] }),
  };
  const { "apps/hollow/kustomization.yaml": _, ...sound } = files;
  const rename = {
    target: { name: "d" },
    patch: JSON.stringify([{ op: "replace", path: "/metadata/name", value: "x" }]),
  };

  test.each([
    [{ path: "./apps" }, sound],
    [{ path: "./apps/own" }, files],
    [{ path: "./apps/own", targetNamespace: "n", namePrefix: "p-", nameSuffix: "-s" }, files],
    [{ path: "./apps/own", patches: [rename], components: ["../../extra"] }, files],
    [{ path: "./apps/deep", components: ["../../extra", "../../absent"], ignoreMissingComponents: true }, files],
    [{ path: "./apps/hollow", components: ["../../extra"] }, files],
  ])("with %j builds the resources that flux does", (spec, content) => {
    const object = fluxKustomization(spec);
    const root = tree({ ...content, "cluster/apps.yaml": object });
    const idOf = ({ namespace, name }) => `${namespace} ${name}`;
    const checked = results(root, "cluster").map(({ resourceRef }) => idOf(resourceRef));
    expect(checked.sort()).toEqual(
      fluxBuild(root, object)
        .map(({ metadata }) => idOf(metadata))
        .sort(),
    );
  });

  test.each(["u=53/UDP t=53", "t=53/TCP u=53/UDP"])("loses a port of %s just where flux does", (ports) => {
    const object = fluxKustomization({ path: "./apps", patches: [LABEL] });
    const root = tree({ "apps/a.yaml": resource("Service", ports), "cluster/apps.yaml": object });
    const isLost = !portsOf(fluxBuild(root, object)[0]).includes("UDP");
    expect(findingsIn(root)).toEqual(isLost ? ["lost-port apps/a.yaml"] : []);
  });

  test.each([
    { patchesStrategicMerge: [resource("Service", "80,targetPort:8080")] },
    { patchesStrategicMerge: [resource("Service", "80/TCP,targetPort:70000")] },
    {
      patchesJson6902: [
        {
          target: { kind: "Service", name: "a" },
          patch: [{ op: "add", path: "/spec/ports/0/targetPort", value: 70000 }],
        },
      ],
    },
  ])("applies %j, and --fix leaves that as it is", (patches) => {
    const object = {
      ...fluxKustomization({ path: "./apps", ...patches }),
      apiVersion: "kustomize.toolkit.fluxcd.io/v1beta2",
    };
    const root = tree({ "apps/a.yaml": resource("Service", "80/TCP"), "sync.yaml": object });
    expect(findingsIn(root)).toEqual([
      expect.stringMatching(JSON.stringify(patches).includes("70000") ? /^port-number/ : /^ignored-patch sync/),
    ]);
    expect(check(root, ["--fix", "."]).code).toBe(1);
    expect(readFileSync(`${root}/sync.yaml`, "utf8")).toBe(dump(object));
  });

  test("may have unknown fields in its own kustomization, as under flux", () => {
    const object = fluxKustomization({ path: "./apps" });
    const root = tree({
      "apps/a.yaml": DNS,
      "apps/kustomization.yaml": {
        resources: ["a.yaml"],
        interval: "1m",
        images: [{ name: "a", tag: "b" }],
        patches: [{ ...LABEL, note: "a", target: { kind: "Service", apiVersion: "v1" } }],
      },
      "cluster/apps.yaml": object,
    });
    expect(portsOf(fluxBuild(root, object)[0])).toBe("t=53");
    expect(findingsIn(root)).toEqual(["lost-port apps/a.yaml"]);
  });

  test("that needs the files of an included repository is skipped, with its bases", () => {
    const include = [{ repository: { name: "other" }, toPath: "vendor" }];
    const root = tree({
      "base/kustomization.yaml": { resources: ["../vendor/dns"] },
      "apps/kustomization.yaml": { resources: ["../base"] },
      "a.yaml": [
        fluxSource("GitRepository", "flux-system", { url: "https://example.com/repo", include }),
        fluxKustomization({ path: "apps" }),
      ],
    });
    expect(check(root)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("1 Flux Kustomization with files that a GitRepository includes"),
    });
  });

  test("has the patches that its own deployer gives it, and a finding points at them there", () => {
    const edit = { ...patchOf("Service", "a", "80,targetPort:8080"), target: { kind: "Service" } };
    const child = fluxKustomization({ path: "./apps" });
    const patch = dump({ ...child, spec: { patches: [edit] } });
    const parent = fluxKustomization(
      { path: "./teams", patches: [{ target: { kind: "Kustomization" }, patch }] },
      "teams",
    );
    const root = tree({
      "apps/a.yaml": resource("Service", "80/TCP"),
      "teams/apps.yaml": child,
      "cluster/teams.yaml": parent,
    });
    const [patchedChild] = fluxBuild(root, parent);
    expect(portsOf(fluxBuild(root, patchedChild)[0])).toBe("80/TCP");
    expect(findingsIn(root)).toEqual(["ignored-patch cluster/teams.yaml"]);
  });

  test("that two clusters share is checked for either, and built once for both", () => {
    const object = fluxKustomization({ path: "./apps" });
    const root = tree({ "apps/a.yaml": invalid(), "prod/apps.yaml": object, "stage/apps.yaml": object });
    for (const path of ["prod", "stage"]) expect(findingsIn(root, [path])).toEqual(["port-number apps/a.yaml"]);
    expect(check(root).stdout).toContain("1 Flux Kustomization.");
  });

  test("may deploy itself", () => {
    const root = tree({ "cluster/sync.yaml": fluxKustomization({ path: "./cluster" }), "cluster/a.yaml": invalid() });
    expect(check(root).stdout).toContain("1 error, 0 warnings, 0 info. Checked 1 Flux Kustomization.");
  });

  test("leaves out what its source does", () => {
    const root = tree({
      "sync.yaml": fluxKustomization({ path: "./" }),
      ".sourceignore": "/docs/",
      "docs/values.yaml": "a: 1",
      ".github/workflows/ci.yaml": "on: push",
    });
    expect(findingsIn(root)).toEqual([]);
  });

  test("finds its path in a generated artifact", () => {
    const copy = [{ from: "@here/apps/prod/**", to: "@artifact/prod/" }];
    const spec = {
      sources: [{ alias: "here", kind: "GitRepository", name: "flux-system" }],
      artifacts: [{ name: "apps", copy }],
    };
    const root = tree({
      "apps/prod/a.yaml": DNS,
      "cluster/all.yaml": [
        { apiVersion: "source.extensions.fluxcd.io/v1beta1", kind: "ArtifactGenerator", metadata: { name: "g" }, spec },
        fluxKustomization({ path: "./prod", sourceRef: { kind: "ExternalArtifact", name: "apps" }, patches: [LABEL] }),
      ],
    });
    expect(findingsIn(root)).toEqual(["lost-port apps/prod/a.yaml"]);
  });

  test("applies server-side, which holds for a part that is named alone too", () => {
    const root = tree({
      "apps/web/a.yaml": workload("a=80/TCP b=80/TCP"),
      "cluster/a.yaml": fluxKustomization({ path: "apps" }),
    });
    succeeded(git(root, ["init", "-q"]));
    for (const path of [".", "apps/web"]) expect(results(root, path)).toMatchObject([{ tags: { rule: "alias" } }]);
  });

  test("runs no plugin, not even portmend", () => {
    const root = tree({
      "apps/a.yaml": DNS,
      "apps/ports.yaml": functionConfig({}),
      "apps/kustomization.yaml": { resources: ["a.yaml"], transformers: ["ports.yaml"] },
      "cluster/a.yaml": fluxKustomization({ path: "apps" }),
    });
    expect(findingsIn(root)).toEqual(["not-checked apps/kustomization.yaml"]);
  });

  test("reads nothing outside the repository", () => {
    const top = tree({
      "outside/a.yaml": invalid(),
      "repo/apps/kustomization.yaml": { resources: ["../../outside/a.yaml"] },
      "repo/a.yaml": [fluxKustomization({ path: "apps" }), fluxKustomization({ path: "../outside" }, "out")],
    });
    expect(findingsIn(`${top}/repo`)).toEqual(["not-checked apps/kustomization.yaml"]);
  });
});

test.each([
  ["git@example.com:fork/Repo.git", ["lost-port apps/a.yaml", "lost-port more/a.yaml"]],
  ["https://example.com/team/other/", ["fragile-twin apps/a.yaml", "fragile-twin more/a.yaml"]],
])("with the remote %s, objects of team/repo give %s", (remote, findings) => {
  const url = "https://example.com/team/repo";
  const root = tree({
    "apps/a.yaml": DNS,
    "more/a.yaml": DNS,
    "more/kustomization.yaml": { resources: ["a.yaml"] },
    "cluster/all.yaml": [
      {
        apiVersion: "source.toolkit.fluxcd.io/v1",
        kind: "GitRepository",
        metadata: { name: "flux-system" },
        spec: { url },
      },
      fluxKustomization({ path: "apps", patches: [LABEL] }),
      application({ source: source("more", { kustomize: { patches: [LABEL] } }) }),
    ],
  });
  for (const args of ["init -q", `remote add origin ${remote}`]) succeeded(git(root, args.split(" ")));
  expect(findingsIn(root)).toEqual(findings);
});

describe("an Argo CD Application", () => {
  const overlay = (folder, manifest) => ({
    [`${folder}/a.yaml`]: manifest,
    [`${folder}/kustomization.yaml`]: { resources: ["a.yaml"] },
  });

  test.each([
    ["portmend", []],
    ["portmend-v1.0", []],
    ["another", ["lost-port base/a.yaml"]],
  ])("with the plugin %s gives %j", (name, findings) => {
    const root = tree({
      ...overlay("base", DNS),
      "prod/kustomization.yaml": { resources: ["../base"], patches: [LABEL] },
      "app.yaml": application({ source: source("prod", { plugin: { name } }) }),
    });
    expect(findingsIn(root)).toEqual(findings);
  });

  test("deploys only the last resource of a name in its destination", () => {
    const root = tree({
      "first/a.yaml": [invalid("a"), invalid("b")],
      "second/a.yaml": resource("Service", "80/TCP", { namespace: "edge" }),
      "app.yaml": application({ sources: [source("first"), source("second")], destination: { namespace: "edge" } }),
    });
    expect(results(root, ".").map(({ resourceRef }) => resourceRef.name)).toEqual(["b"]);
  });

  test.each([
    ["edge", ["apply-damage app/a.yaml"]],
    ["other", []],
  ])("with the destination %s is compared only with the objects there", (namespace, findings) => {
    const deployed = file(resource("Service", "tls=443/TCP quic=443/UDP", { namespace: "edge" }));
    const root = tree({
      "app/a.yaml": resource("Service", "tls=443/TCP"),
      "app.yaml": application({ source: source("app"), destination: { namespace } }),
    });
    expect(findingsIn(root, ["--against", deployed, "."])).toEqual(findings);
  });

  test("has each of its sources built, with its own patches and components", () => {
    const edit = patchOf("Service", "web", "80,targetPort:8080");
    const sources = [
      source("dns", { kustomize: { components: ["../label"] } }),
      source("web", { kustomize: { patches: [edit] } }),
    ];
    const root = tree({
      ...overlay("dns", DNS),
      ...overlay("web", resource("Service", "80/TCP", { name: "web" })),
      "label/kustomization.yaml": component({ patches: [LABEL] }),
      "app.yaml": application({ sources }),
    });
    const [lost, ignored] = results(root, ".");
    expect([lost.file.path, ignored.file.path]).toEqual(["dns/a.yaml", "app.yaml"]);
    expect(readFileSync(`${root}/app.yaml`, "utf8").split("\n")[ignored.tags.line - 1]).toContain("patch:");
  });

  test.each([
    [["ServerSideApply=true", "Validate=false"], undefined, []],
    [[], "ServerSideApply=true, Validate=false", []],
    [["ServerSideApply=true"], undefined, ["no-ports web/a.yaml"]],
    [["Validate=false"], undefined, ["no-ports web/a.yaml"]],
  ])("with the sync options %j and %s, a Service that has no ports gives %j", (syncOptions, own, findings) => {
    const annotations = own && { "argocd.argoproj.io/sync-options": own };
    const root = tree({
      ...overlay("web", resource("Service", undefined, { annotations, spec: { type: "LoadBalancer" } })),
      "app.yaml": application({ source: source("web"), syncPolicy: { syncOptions } }),
    });
    expect(findingsIn(root)).toEqual(findings);
  });

  test("has the patches of .argocd-source.yaml followed and fixed", () => {
    const root = tree({
      ...overlay("web", resource("Service", "80/TCP")),
      "web/.argocd-source.yaml": { kustomize: { patches: [patchOf("Service", "a", "80,targetPort:8080")] } },
      "app.yaml": application({ source: source("web") }),
    });
    expect(findingsIn(root)).toEqual(["ignored-patch web/.argocd-source.yaml"]);
    expect(check(root, ["--fix", "."]).code).toBe(0);
    expect(readFileSync(`${root}/web/.argocd-source.yaml`, "utf8")).toContain("TCP");
  });

  test("is read with the patches of the overlay that deploys it", () => {
    const toServerSide = { patch: dump(application(SERVER_SIDE)) };
    const root = tree({
      ...overlay("web", workload("a=80/TCP b=80/TCP")),
      ...overlay("argo/base", application({ source: source("web") })),
      "argo/prod/kustomization.yaml": { resources: ["../base"], patches: [toServerSide] },
    });
    expect(results(root, ".")).toMatchObject([{ severity: "error", tags: { rule: "alias" } }]);
  });

  test.each([
    [{}, 1],
    [{ valueFiles: ["$values/prod.yaml"] }, 0],
    [{ valueFiles: ["../prod.yaml"], valuesObject: { port: 0 } }, 1],
    [{ values: "port: 0", parameters: [{ name: "port", value: "80" }] }, 0],
  ])("renders its chart with %j", (helm, code) => {
    const root = tree({
      "web/Chart.yaml": { apiVersion: "v2", name: "web", version: "1.0.0" },
      "web/values.yaml": { port: 70000 },
      "web/templates/a.yaml": dump(resource("Service", "PORT/TCP")).replace("PORT", "{{ .Values.port }}"),
      "prod.yaml": { port: 80 },
      "app.yaml": application({ sources: [source("web", { helm }), source(undefined, { ref: "values" })] }),
    });
    expect(findingsIn(root, ["--enable-helm", "."])).toEqual(code ? ["port-number web/templates/a.yaml"] : []);
  });
});
