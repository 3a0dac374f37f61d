// Follows whole trees from their files to the intended ports, with a fake kustomize.
import { readdirSync } from "node:fs";
import { relative } from "node:path";
import { afterAll, beforeEach, expect, test, vi } from "vitest";
import { run } from "../../src/cli/run.ts";
import { functionConfig, patchOf } from "../support/kustomize.ts";
import { dump, load, resource, resourceList, UNDER_KUSTOMIZE } from "../support/manifests.ts";
import { listOf } from "../support/overlays.ts";
import { file, succeeded, tree } from "../support/run.ts";
import { BUILDS, filesOf, overlays, pathWithStandIn, WITH_FUNCTION } from "../support/small-trees.ts";

const PATH = pathWithStandIn();
const start = process.cwd();
beforeEach(() => void vi.stubEnv("PATH", PATH));
afterAll(() => process.chdir(start));

async function findings(...severities) {
  const results = JSON.parse((await run(["check", "--format", "json", "."])).stdout);
  return results.filter(({ severity }) => severities.includes(severity));
}

test.each(BUILDS)("%s", async (_, files, ports, errors) => {
  process.chdir(tree(files));
  expect(listOf(load(succeeded(await run(["build", "prod"])))[0])).toBe(ports);
  expect((await findings("error")).map(({ tags, file }) => `${tags.rule} ${relative(".", file.path)}`)).toEqual(errors);
});

test.each(WITH_FUNCTION)("the function %s", async (_, files, rules) => {
  process.chdir(tree(files));
  expect([...new Set((await findings("error", "warning")).map(({ tags }) => tags.rule))]).toEqual(rules);
});

test("build writes nothing to the tree, and leaves no copy of it behind", async () => {
  const [root, scratch] = [tree(overlays("Service", "u=53/UDP t=53", { prod: ["label"] })), tree()];
  const before = filesOf(root);
  vi.stubEnv("TMPDIR", scratch);
  succeeded(await run(["build", `${root}/prod`]));
  vi.unstubAllEnvs();
  expect([filesOf(root), readdirSync(scratch)]).toEqual([before, []]);
});

test("a tree that kustomize refuses is reported, and the others are still checked", async () => {
  const files = overlays("Service", "u=53/UDP t=53", { prod: ["label"], old: [{ op: "remove", path: "/7" }] });
  process.chdir(tree(files));
  const found = [...(await findings("error")), ...(await findings("warning"))];
  expect(found.map(({ tags }) => tags.rule)).toEqual(["lost-port", "not-checked"]);
});

test("as a transformer, the function follows the patches of the kustomization that lists it", async () => {
  const config = functionConfig({});
  const root = tree({
    "a.yaml": resource("Service", "u=53/UDP t=53"),
    "portmend.yaml": config,
    "kustomization.yaml": {
      resources: ["a.yaml"],
      patches: [patchOf("Service", "a", "label")],
      transformers: ["portmend.yaml"],
    },
  });
  process.chdir(root);
  const sent = resourceList([resource("Service", "t=53", { annotations: UNDER_KUSTOMIZE })], config);
  const [{ items }] = load(succeeded(await run([file(dump(sent))])));
  expect(listOf(items[0])).toBe("t=53/TCP u=53/UDP");
});
