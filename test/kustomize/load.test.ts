// The graph of kustomizations and the tree that is loaded from it. Nothing is built.
import { relative } from "node:path";
import { describe, expect, test } from "vitest";
import { InputError } from "../../src/base/errors.ts";
import { isInside } from "../../src/base/paths.ts";
import { inWorkspace } from "../../src/base/workspace.ts";
import { POD_KINDS } from "../../src/kubernetes/kinds.ts";
import { Graph } from "../../src/kustomize/load/graph.ts";
import { loadTree } from "../../src/kustomize/load/load.ts";
import { parseRemoteBase } from "../../src/kustomize/load/remote.ts";
import { LOAD_ANYWHERE } from "../../src/kustomize/run.ts";
import { isAtRisk, portKindsIn } from "../../src/kustomize/trace/risk.ts";
import { Files } from "../../src/yaml/read/files.ts";
import { functionConfig, patchOf } from "../support/kustomize.ts";
import { dump, resource } from "../support/manifests.ts";
import { commitAll, tree } from "../support/run.ts";
import { overlays } from "../support/small-trees.ts";
import { builtin, component } from "../support/trees.ts";

const SERVICE = resource("Service", "w=80");
const PLUGIN = { ...functionConfig({}, "./plugin.sh"), apiVersion: "example.com/v1", kind: "Other" };

/** Loads `prod`, and gives the tree to `look` while its remote bases are still there. */
function loaded(root, look, { flags = [], isAllowed } = {}) {
  const graph = new Graph(new Files(isAllowed));
  return inWorkspace(async (workspace) =>
    look(await loadTree({ kustomizations: [graph.at(`${root}/prod`)], flags }, graph, workspace)),
  );
}

describe("what a kustomization reads", () => {
  function readsOf(files) {
    const root = tree(files);
    const graph = new Graph(new Files());
    const { manifests, others, ...rest } = graph.reads(graph.at(`${root}/prod`));
    const names = (paths) => [...paths].map((path) => relative(root, path)).sort();
    return { ...rest, manifests: names(manifests), others: names(others) };
  }

  test("is every file that can change its build", () => {
    const reads = readsOf({
      ...overlays("Service", "w=80", {}),
      "c/kustomization.yaml": component({ Patches: [{ Path: "p.yaml" }] }),
      "prod/t/kustomization.yaml": { resources: ["t.yaml"] },
      "prod/t/t.yaml": builtin("PatchTransformer", { path: "q.yaml" }),
      "prod/kustomization.yaml": {
        resources: ["../base", "missing.yaml"],
        components: ["../c"],
        transformers: ["t"],
        configMapGenerator: [{ name: "c", files: ["key=data.txt"] }],
        helmCharts: [{ name: "dns", valuesFile: "values.yaml" }],
      },
    });
    const others = ["c/p.yaml", "prod/q.yaml", "prod/data.txt", "prod/values.yaml", "prod/charts/dns"];
    expect(reads).toMatchObject({
      manifests: expect.arrayContaining(["base/a.yaml", "prod/missing.yaml"]),
      others: expect.arrayContaining([...others, "base/kustomization.yaml"]),
      isComplete: true,
      hasCharts: true,
    });
  });

  test.each([
    ["a remote base", { resources: ["https://example.com/org/repo//base"] }],
    ["a plugin", { transformers: [dump(PLUGIN)] }],
  ])("cannot all be known with %s", (_, kustomization) => {
    expect(readsOf({ "prod/kustomization.yaml": kustomization }).isComplete).toBe(false);
  });

  test("includes the files beside it when it is broken, since they may be its patches", () => {
    expect(readsOf({ "prod/kustomization.yaml": "patches: [", "prod/p.yaml": SERVICE }).others).toContain(
      "prod/p.yaml",
    );
  });
});

test("steps are numbered in kustomize's order, whatever the order of the fields", async () => {
  const replacement = {
    source: { kind: "Service" },
    targets: [{ select: { name: "a" }, fieldPaths: ["spec.ports.[name=w].targetPort"] }],
  };
  const root = tree({
    ...overlays("Service", "w=80", { mid: ["label"] }),
    "c/kustomization.yaml": component({ patches: [{ path: "p.yaml" }] }),
    "c/p.yaml": SERVICE,
    "prod/old.yaml": SERVICE,
    "prod/p.yaml": [SERVICE, SERVICE],
    "prod/json.yaml": "- {op: remove, path: /spec/ports/0}",
    "prod/r.yaml": replacement,
    "prod/t.yaml": [builtin("PatchStrategicMergeTransformer", { paths: ["old.yaml"] }), PLUGIN, functionConfig({})],
    "prod/kustomization.yaml": {
      transformers: ["t.yaml", dump(builtin("PatchTransformer", patchOf("Service", "a", "label")))],
      replacements: [{ path: "r.yaml" }],
      patchesJson6902: [{ target: { name: "a" }, path: "json.yaml" }],
      patches: [{ path: "p.yaml" }],
      patchesStrategicMerge: ["old.yaml"],
      components: ["../c"],
      resources: ["../mid"],
    },
  });
  expect(
    await loaded(root, ({ steps }) => steps.map(({ type, place }) => `${type} ${relative(root, place.file)}`)),
  ).toEqual([
    ...["mid/0", "c/p", "prod/old", "prod/p", "prod/p"].map((name) => `merge ${name}.yaml`),
    ...["json prod/json.yaml", "read prod/r.yaml", "replace prod/r.yaml"],
    ...["merge prod/kustomization.yaml", "merge prod/old.yaml", "plugin prod/t.yaml", "function prod/t.yaml"],
  ]);
});

describe("a tree is refused as bad input", () => {
  const doubling = Array.from({ length: 20 }, (_, i) => [
    `l${i + 1}/kustomization.yaml`,
    { resources: [`../l${i}`, `../l${i}`] },
  ]);

  test.each([
    ["when it includes itself", { resources: ["../prod"] }],
    ["when a file is missing", { resources: ["gone.yaml"] }],
    ["when a patch is missing", { patches: [{ path: "gone.yaml" }] }],
    ["when a list is no list", { resources: "a.yaml" }],
    ["when a patch lies outside its folder", { patches: [{ path: "../a.yaml" }] }],
    [
      "when a generator's file lies outside its folder",
      { configMapGenerator: [{ name: "c", FILES: ["k=../a.yaml"] }] },
    ],
    ["when a remote base's ref is an option of git", { resources: ["file:///none//base?ref=--help"] }],
    ["when a chart's name is an option of Helm", { helmCharts: [{ name: "--help" }] }],
    ["when its layers double again and again", { resources: ["../l20"] }],
  ])("%s", async (_, kustomization) => {
    const root = tree({
      ...Object.fromEntries(doubling),
      "l0/kustomization.yaml": { namePrefix: "a" },
      "a.yaml": SERVICE,
      "prod/kustomization.yaml": kustomization,
    });
    await expect(loaded(root, () => "loaded", { flags: ["--enable-helm"] })).rejects.toThrow(InputError);
  });

  test("when a file lies outside the repository, even if kustomize may load from anywhere", async () => {
    const root = tree({ "a.yaml": SERVICE, "prod/kustomization.yaml": { patches: [{ path: "../a.yaml" }] } });
    const stepsWithin = (boundary) =>
      loaded(root, ({ steps }) => steps.length, {
        flags: LOAD_ANYWHERE,
        isAllowed: (path) => isInside(boundary, path),
      });
    expect(await stepsWithin(root)).toBe(1);
    await expect(stepsWithin(`${root}/prod`)).rejects.toThrow(InputError);
  });
});

describe("remote bases", () => {
  test.each([
    [
      "https://example.com/org/repo//a/b?ref=v1",
      { repository: "https://example.com/org/repo", folder: "a/b", ref: "v1" },
    ],
    ["github.com/org/repo/a?version=v2", { repository: "https://github.com/org/repo", folder: "/a", ref: "v2" }],
    [
      "git@example.com:group/sub/repo.git/a",
      { repository: "git@example.com:group/sub/repo.git", folder: "/a", ref: "HEAD" },
    ],
    ["ssh://git@github.com/org/repo", { repository: "git@github.com:org/repo", folder: "" }],
    [
      "https://example.com/org/project/_git/repo/a",
      { repository: "https://example.com/org/project/_git/repo", folder: "/a" },
    ],
    ["git::https://example.com/o/r?submodules=false&timeout=2m", { hasSubmodules: false, timeoutSeconds: 120 }],
  ])("%s", (url, parts) => {
    expect(parseRemoteBase(url)).toMatchObject(parts);
  });

  test.each(["../base", "ext::sh -c id", "https://example.com"])("%s is not a remote base", (url) => {
    expect(parseRemoteBase(url)).toBeUndefined();
  });

  test("a remote base is cloned and its patches become steps, unless it lies outside the repository", async () => {
    const remote = tree(overlays("Service", "w=80", { site: ["label"] }));
    commitAll(remote);
    const root = tree({ "prod/kustomization.yaml": { resources: [`file://${remote}//site?ref=main`] } });
    const types = ({ steps }) => steps.map(({ type }) => type);
    expect(await loaded(root, types)).toEqual(["merge"]);
    await expect(loaded(root, types, { isAllowed: (path) => !isInside(remote, path) })).rejects.toThrow(InputError);
  });
});

// A tree that is not at risk gets no private copy, so a wrong "false" is a port lost in silence.
test.each([
  ["twins and no patch", "Service", "u=53/UDP t=53", [], false],
  ["a label on plain ports", "Service", "w=80", ["label"], false],
  ["an image on a built-in kind", "Deployment", "w=80", ["image"], false],
  ["a label on twins", "Service", "u=53/UDP t=53", ["label"], true],
  ["an image on aliases", "Deployment", "a=80 b=80", ["image"], true],
  ["an image on a custom kind", "Rollout", "w=80", ["image"], true],
  ["a merge patch of a port", "Service", "w=80", ["80,targetPort:8"], true],
  ["a JSON patch of a port", "Service", "w=80", [{ op: "add", path: "/-", value: { port: 80 } }], true],
])("whether a tree is at risk: %s", async (_, kind, list, prod, atRisk) => {
  const root = tree(overlays(kind, list, { prod }));
  expect(await loaded(root, (one) => isAtRisk(one, portKindsIn(one, POD_KINDS)))).toBe(atRisk);
});
