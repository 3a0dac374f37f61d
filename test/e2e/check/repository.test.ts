// `check` on a repository of kustomizations and charts.
import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { functionConfig, patchOf } from "../../support/kustomize.ts";
import { resource } from "../../support/manifests.ts";
import { git } from "../../support/packaging.ts";
import { check, counting, findingsIn, invalid } from "../../support/repository.ts";
import { commitAll, succeeded, tree } from "../../support/run.ts";

const LABEL = patchOf("Service", "a", "label");
const BASE = {
  "base/dns.yaml": resource("Service", "u=53/UDP t=53"),
  "base/kustomization.yaml": { resources: ["dns.yaml"] },
};
const over = (base, rest = {}) => ({ resources: [base], ...rest });

describe("what is deployed", () => {
  const unfinished = {
    "base/web.yaml": resource("Service", undefined),
    "base/kustomization.yaml": { resources: ["web.yaml"] },
    "shared/type.yaml": resource("Service", undefined, { spec: { type: "NodePort" } }),
    "prod/config.yaml": {
      apiVersion: "builtin",
      kind: "PatchTransformer",
      metadata: { name: "t" },
      path: "../shared/type.yaml",
    },
    "prod/kustomization.yaml": over("../base", {
      patches: [patchOf("Service", "a", "80/TCP")],
      transformers: ["config.yaml"],
    }),
  };
  const anywhere = ["--load-restrictor", "LoadRestrictionsNone"];

  test("is judged, and neither its base nor its patches are built or judged alone", () => {
    const { env, runs } = counting();
    expect(findingsIn(tree({ ...unfinished, "prod/unlisted.yaml": invalid() }), [...anywhere, "."], env)).toEqual([
      "port-number prod/unlisted.yaml",
    ]);
    expect(runs()).toEqual(["build"]);
  });

  test("includes a base that is named without its overlays", () => {
    expect(findingsIn(tree(unfinished), ["base"])).toEqual([expect.stringContaining(" base/web.yaml")]);
  });

  test("leaves out what git ignores, unless it is named", () => {
    const root = tree({ "a.yaml": resource("Service", "1/TCP"), "out/a.yaml": invalid(), ".gitignore": "out" });
    commitAll(root);
    expect([findingsIn(root), findingsIn(root, ["out"])]).toEqual([[], ["port-number out/a.yaml"]]);
  });
});

describe("a loss", () => {
  const lossy = { ...BASE, "mid/kustomization.yaml": over("../base", { patches: [LABEL] }) };
  const repairing = {
    "prod/ports.yaml": functionConfig({}, "./never-run"),
    "prod/kustomization.yaml": over("../mid", { transformers: ["ports.yaml"] }),
  };

  test("is reported once for all overlays, and fragile-twin gives way to it", () => {
    const overlays = ["a", "b"].map((name) => [`${name}/kustomization.yaml`, over("../mid", { namePrefix: name })]);
    const root = tree({ ...lossy, ...Object.fromEntries(overlays), "plain/kustomization.yaml": over("../base") });
    expect(findingsIn(root)).toEqual(["lost-port base/dns.yaml"]);
  });

  test("is found in a lower layer, even where the top hides it", () => {
    const replace = patchOf("Service", "a", { op: "replace", path: "", value: [{ port: 1, protocol: "TCP" }] });
    const root = tree({ ...lossy, "top/kustomization.yaml": over("../mid", { patches: [replace] }) });
    expect(findingsIn(root)).toEqual(["lost-port base/dns.yaml"]);
  });

  test("is not reported where a PortMend repairs every use, and is where one use lacks it", () => {
    expect(findingsIn(tree({ ...lossy, ...repairing }))).toEqual([]);
    const root = tree({ ...lossy, ...repairing, "stage/kustomization.yaml": over("../mid") });
    expect(findingsIn(root)).toEqual(["lost-port base/dns.yaml"]);
  });
});

describe("a tree that cannot be built", () => {
  const SECRET = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: hunter2}}";
  const plugin = { ...functionConfig({}, "./plugin.sh"), apiVersion: "example.com/v1", kind: "Plugin" };
  const release = { apiVersion: "helm.toolkit.fluxcd.io/v2", kind: "HelmRelease", metadata: { name: "gone" } };

  test.each([
    ["--enable-helm", { helmCharts: [{ name: "c" }] }],
    ["--enable-alpha-plugins", { transformers: ["plugin.yaml"] }],
    ["--load-restrictor", { resources: ["../base/dns.yaml"] }],
    ["there is no file or folder gone.yaml", { resources: ["gone.yaml"] }],
    ["there is no file gone.env", { secretGenerator: [{ name: "s", envs: ["gone.env"] }] }],
    ["by URL cannot be fetched", { configMapGenerator: [{ name: "c", files: ["a=https:///hunter2"] }] }],
    ["includes itself", { resources: ["."] }],
    ["the field resourcs is unknown", { resourcs: [] }],
    ["a patch is for Secret", { patches: [{ patch: SECRET }] }],
    ["a patch is for HelmRelease", { patches: [{ patch: JSON.stringify(release) }] }],
    [
      "a JSON patch cannot replace /spec/ports/9",
      over("../base", { patches: [patchOf("Service", "a", { op: "replace", path: "/9/name", value: "hunter2" })] }),
    ],
    ["invalid literal source ***", { secretGenerator: [{ name: "s", literals: ["hunter2"] }] }],
    ["illegally repeats the key", { secretGenerator: [{ name: "s", literals: ["a=hunter2", "a=hunter2"] }] }],
    ["resource with name gone does not match", { replicas: [{ name: "gone", count: 1 }] }],
  ])("says %s, and quotes no data", (cause, kustomization) => {
    const root = tree({
      ...BASE,
      "bad/kustomization.yaml": { resources: ["../base"], ...kustomization },
      "bad/plugin.yaml": plugin,
      "bad/plugin.sh": "#!/bin/sh\ntouch $ROOT/ran",
    });
    const { code, stdout: whole } = check(root, ["--strict", "."]);
    const stdout = whole.slice(whole.indexOf("warning[not-checked]"));
    expect([code, stdout.match(/not-checked/g).length, stdout.match(/--> (.*?)(?::|$)/m)[1]]).toEqual([
      1,
      1,
      "bad/kustomization.yaml",
    ]);
    expect(stdout.replace(/[ \n]+/g, " ")).toContain(cause);
    expect(whole).not.toContain("hunter2");
    expect(existsSync(`${root}/ran`)).toBe(false);
  });

  test("is not a Component, which says why it is not judged alone", () => {
    const root = tree({
      "c/kustomization.yaml": { apiVersion: "kustomize.config.k8s.io/v1alpha1", kind: "Component", patches: [LABEL] },
    });
    expect(check(root, ["c"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("1 Component (a Component is not built alone"),
    });
  });

  test.each([{ resources: ["gone.yaml"] }, { patches: [LABEL] }])(
    "is reported at its lowest broken layer: %j",
    (base) => {
      const root = tree({
        "base/kustomization.yaml": base,
        "a/kustomization.yaml": over("../base"),
        "b/kustomization.yaml": over("../base"),
        "c.yaml": resource("Service", "1/TCP"),
      });
      expect(findingsIn(root)).toEqual(["not-checked base/kustomization.yaml"]);
    },
  );

  test("tries an unreachable remote base once", () => {
    const remote = over("file://$ROOT/absent.git//base?ref=main");
    const root = tree({ "a/kustomization.yaml": remote, "b/kustomization.yaml": remote, "c.yaml": invalid() });
    const { stdout, stderr } = check(root, ["."], { ...process.env, PORTMEND_DEBUG: "1" });
    expect([stdout.match(/--> \w\/kustom/g).length, stderr.match(/running git .* fetch /g).length]).toEqual([2, 1]);
  });
});

describe("under --enable-helm", () => {
  const chart = (folder, template, rest = {}) => ({
    [`${folder}/Chart.yaml`]: { apiVersion: "v2", name: "c", version: "1.0.0", ...rest },
    [`${folder}/values.yaml`]: { port: 70000, password: "hunter2" },
    [`${folder}/templates/web.yaml`]: template,
  });
  const WEB =
    "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: {{ .Values.port }}, protocol: TCP}]}}";

  test("a chart is rendered, unless it is a library or a kustomization renders it", () => {
    const root = tree({
      ...chart("web", WEB),
      ...chart("library", "", { type: "library" }),
      ...chart("prod/charts/c", WEB),
      "prod/kustomization.yaml": { helmCharts: [{ name: "c", releaseName: "c", valuesInline: { port: 80 } }] },
    });
    expect(findingsIn(root, ["--enable-helm", "."])).toEqual(["port-number web/templates/web.yaml"]);
  });

  test("a template that fails is named, with its reason", () => {
    const { stderr } = check(tree(chart("web", '{{ fail "no way" }}')), ["--enable-helm", "."]);
    expect(stderr).toContain("c/templates/web.yaml:1:3: no way");
  });
});

test("SARIF's paths start from the repository's root, wherever check runs", () => {
  const root = tree({ "deploy/a.yaml": invalid() });
  succeeded(git(root, ["init", "-q"]));
  const [result] = JSON.parse(check(`${root}/deploy`, ["--format", "sarif", "."]).stdout).runs[0].results;
  expect(result.locations[0].physicalLocation.artifactLocation.uri).toBe("deploy/a.yaml");
});
