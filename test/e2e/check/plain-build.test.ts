// The verdict of `check` is plain kustomize's, on the user's own text.
import { describe, expect, test } from "vitest";
import { kustomize, patchOf } from "../../support/kustomize.ts";
import { dump, resource } from "../../support/manifests.ts";
import { check, configMap, counting, findingsIn } from "../../support/repository.ts";
import { tree } from "../../support/run.ts";

const SERVICE = resource("Service", "w=80/TCP d=6060/TCP", { name: "a" });

describe.each([
  ["with ports", SERVICE, "spec", "ports: [{port: 80, protocol: TCP, targetPort: 8}]"],
  ["with no port", configMap("a", { b: "c" }), "data", "d: e"],
])("a tree %s passes only if kustomize takes its patch", (_, manifest, root, field) => {
  const target = { kind: manifest.kind, name: "a" };
  const merge = (more = "") =>
    `apiVersion: v1\nkind: ${manifest.kind}\nmetadata: {name: a}\n${root}:\n  ${field}\n${more}`;
  const operation = `{op: copy, from: /${root}, path: /${root}}`;
  const transformer = (kind, fields) => dump({ apiVersion: "builtin", kind, metadata: { name: "t" }, ...fields });
  const CASES = {
    "flow-yaml": { patches: [{ target, patch: `[${operation}]` }] },
    "flow-yaml-file": { patches: [{ target, path: "flow.txt" }] },
    "flow-yaml-6902": { patchesJson6902: [{ target, patch: `[${operation}]` }] },
    "flow-yaml-transformer": { transformers: [transformer("PatchTransformer", { target, path: "flow.txt" })] },
    "block-yaml": { patches: [{ target, patch: `- ${operation}` }] },
    "no-target": { patches: [{ patch: `- ${operation}` }] },
    "unknown-op": { patches: [{ target, patch: `- {op: drop, path: /${root}}` }] },
    merge: { patches: [{ patch: merge() }] },
    "no-name": { patches: [{ target, patch: merge().replace("name: a", "") }] },
    "two-with-target": { patches: [{ target, patch: `${merge()}---\n${merge()}` }] },
    "two-strategic": { patchesStrategicMerge: [`${merge()}---\n${merge()}`] },
    "merge-as-6902": { transformers: [transformer("PatchJson6902Transformer", { target, jsonOp: merge() })] },
    "repeated-key": { patches: [{ patch: merge(`  ${field}\n`) }] },
    "number-key": { patches: [{ patch: merge("  9000: x\n") }] },
    indented: { patches: [{ patch: merge().replace(/^/gm, "  ") }] },
    "indented-file": { patches: [{ path: "indented.txt" }] },
  };

  test("in each way of writing one", () => {
    const names = Object.keys(CASES);
    const files = Object.entries(CASES).flatMap(([name, fields]) => [
      [`${name}/a.yaml`, manifest],
      [`${name}/flow.txt`, `[${operation}]`],
      [`${name}/indented.txt`, merge().replace(/^/gm, "  ")],
      [`${name}/kustomization.yaml`, { resources: ["a.yaml"], ...fields }],
    ]);
    const folder = tree(Object.fromEntries(files));
    const refused = names.filter((name) => kustomize(`${folder}/${name}`).code !== 0);
    expect(refused).toContain("flow-yaml");
    expect(findingsIn(folder)).toEqual(refused.map((name) => `not-checked ${name}/kustomization.yaml`).sort());
  });
});

test("a clean tree is built once, and a tree with a finding again without shortcuts", () => {
  const runsFor = (list) => {
    const { env, runs } = counting();
    const kustomization = { resources: ["a.yaml"], patches: [patchOf("Service", "a", "label")] };
    check(tree({ "a.yaml": resource("Service", list), "kustomization.yaml": kustomization }), ["."], env);
    return runs().length;
  };
  expect([runsFor("t=53 u=53/UDP"), runsFor("u=53/UDP t=53")]).toEqual([1, 3]);
});
