// The unit tests' stand-in for kustomize, held to the real one on the trees that those tests use.
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { run } from "../../../src/cli/run.ts";
import { holderOf, load } from "../../support/manifests.ts";
import { listOf } from "../../support/overlays.ts";
import { exec, tree } from "../../support/run.ts";
import { BUILDS, FIXES, filesOf, pathWithStandIn, WITH_FUNCTION } from "../../support/small-trees.ts";

const PATHS = [process.env.PATH, pathWithStandIn()];
const start = process.cwd();
afterEach(() => vi.unstubAllEnvs());
afterAll(() => process.chdir(start));

/** Runs `work` in a new copy of the tree with the stand-in and with the real kustomize, and expects the same result. */
async function expectSame(files, work) {
  const results = [];
  for (const path of PATHS) {
    vi.stubEnv("PATH", path);
    process.chdir(tree(files));
    results.push(await work());
  }
  expect(results[1]).toEqual(results[0]);
}

const built = (folder) =>
  load(exec("kustomize", ["build", folder]).stdout).map((doc) => [doc.metadata, holderOf(doc).ports && listOf(doc)]);
/** The stand-in does not always order a merged list as kustomize does, so an entry's index is left out. */
async function report() {
  const results = JSON.parse((await run(["check", "--format", "json", "."])).stdout);
  return results.map(({ field, ...result }) => JSON.stringify(result)).sort();
}

test.each(BUILDS)("%s: the same build and findings", (_, files) =>
  expectSame(files, async () => [built("prod"), await report()]),
);

test.each(WITH_FUNCTION)("the function %s: the same findings", (_, files) => expectSame(files, report));

test.each(FIXES)("%s: the same edits, and builds after them", (_, files, _changed, ports) =>
  expectSame(files, async () => [
    (await run(["check", "--fix", "."])).code,
    filesOf("."),
    Object.keys(ports).map(built),
  ]),
);
