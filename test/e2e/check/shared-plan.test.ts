// The plan of an earlier commit reuses parts of the work tree's plan. It must equal a plan that is made from scratch.
import { mkdirSync, symlinkSync } from "node:fs";
import { dirname } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { inWorkspace } from "../../../src/base/workspace.ts";
import { signatureOf, withStandIns } from "../../../src/check/render/deployable.ts";
import { planRepository, selectDeployables } from "../../../src/check/repository/plan.ts";
import { openRepository } from "../../../src/check/repository/repository.ts";
import { combineSettings } from "../../../src/function/krm/settings.ts";
import { Graph } from "../../../src/kustomize/load/graph.ts";
import { resource } from "../../support/manifests.ts";
import { fluxKustomization } from "../../support/repository.ts";
import { count, SEED, tree } from "../../support/run.ts";

const WEB = resource("Service", "80/TCP");
const pathPatch = (path) => [{ op: "replace", path: "/spec/path", value: path }];
const patched = { resources: ["flux.yaml"], patches: [{ target: { kind: "Kustomization" }, path: "patch.yaml" }] };

/** The possible contents of each file. A null means that the file is absent. */
const CHOICES = {
  "cluster/kustomization.yaml": [patched, patched, { resources: ["flux.yaml"] }, null],
  "cluster/flux.yaml": [fluxKustomization({ path: "prod" }), fluxKustomization({ path: "base" }, "other"), null],
  "cluster/patch.yaml": [...["prod", "extra"].map((path) => JSON.stringify(pathPatch(path))), { link: "../p.yaml" }],
  "p.yaml": ["base", "prod"].map((path) => JSON.stringify(pathPatch(path))),
  "prod/kustomization.yaml": [{ resources: ["../base"] }, { resources: ["../base", "../extra"] }, "[broken", null],
  "base/kustomization.yaml": [{ resources: ["a.yaml"] }, { resources: ["a.yaml", "b.yaml"] }, { link: "../k.yaml" }],
  "k.yaml": [{ resources: ["b.yaml"] }, { resources: ["a.yaml"], transformers: ["b.yaml"] }],
  "base/a.yaml": [WEB, fluxKustomization({ path: "extra" }, "inner"), { link: "b.yaml" }],
  "base/b.yaml": [WEB, { apiVersion: "builtin", kind: "PatchTransformer", path: "a.yaml" }, null],
  "extra/kustomization.yaml": [null, { resources: [] }, { resources: ["../base"] }],
};
const NAMES = Object.keys(CHOICES);

function repositoryOf(contents) {
  const files = Object.entries(contents).filter(([, content]) => content);
  const root = tree(Object.fromEntries(files.filter(([, content]) => typeof content === "string" || !content.link)));
  for (const [name, { link }] of files.filter(([, content]) => typeof content.link === "string")) {
    mkdirSync(dirname(`${root}/${name}`), { recursive: true });
    symlinkSync(link, `${root}/${name}`);
  }
  return root;
}

const described = (plan) =>
  selectDeployables(plan, [plan.context.root]).map((one) => {
    const { layers, manifests, others, isComplete } = one.reads;
    return [one.id, one.isDeployed, signatureOf(one), layers, manifests, others, isComplete];
  });

test("sharing changes nothing in the plan of an earlier commit", async () => {
  const anyContents = fc.record(Object.fromEntries(NAMES.map((name) => [name, fc.constantFrom(...CHOICES[name])])));
  const anyChange = fc.tuple(anyContents, anyContents, fc.subarray(NAMES, { minLength: 1, maxLength: 2 }));
  for (const [now, then, changed] of fc.sample(fc.noBias(anyChange), { seed: SEED, numRuns: count(400) })) {
    const [root, earlier] = [repositoryOf(now), repositoryOf(then)];
    const standIns = new Map(changed.map((name) => [`${root}/${name}`, then[name] ? `${earlier}/${name}` : undefined]));
    await inWorkspace(async (workspace) => {
      const context = await openRepository([root], { workspace, flags: [], settings: combineSettings({}) });
      const today = await planRepository([root], context);
      const shared = await planRepository([root], withStandIns(context, standIns), today);
      const alone = await planRepository([root], { ...context, graph: new Graph(context.graph.files.with(standIns)) });
      expect(described(shared), JSON.stringify([now, changed, then])).toEqual(described(alone));
    });
  }
});
