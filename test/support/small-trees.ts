// Trees that stand-in-kustomize.ts can build. The unit tests build them with that stand-in, and
// test/e2e/kustomize/stand-in.test.ts checks that the real kustomize leads to the same results.
import { chmodSync, readdirSync, readFileSync, statSync } from "node:fs";
import { buildSync } from "esbuild";
import { functionConfig, patchOf } from "./kustomize.ts";
import { dump, resource, workload } from "./manifests.ts";
import { ROOT, tree } from "./run.ts";
import { builtin, component } from "./trees.ts";

/** A PATH on which the stand-in is `kustomize`. */
export function pathWithStandIn() {
  const folder = tree();
  const entryPoints = [`${ROOT}/test/support/stand-in-kustomize.ts`];
  const banner = { js: `#!${process.execPath}` };
  buildSync({ entryPoints, outfile: `${folder}/kustomize`, bundle: true, minify: true, platform: "node", banner });
  chmodSync(`${folder}/kustomize`, 0o755);
  return `${folder}:${process.env.PATH}`;
}

export const filesOf = (root) =>
  Object.fromEntries(
    readdirSync(root, { recursive: true })
      .filter((name) => !name.startsWith(".git") && statSync(`${root}/${name}`).isFile())
      .map((name) => [name, readFileSync(`${root}/${name}`, "utf8")]),
  );

/** A base with the resource `a`, and an overlay for each list of patches. */
export function overlays(kind, list, patchesByName) {
  const files = {
    "base/a.yaml": kind === "Service" ? resource(kind, list) : workload(list, { kind, name: "a" }),
    "base/kustomization.yaml": { resources: ["a.yaml"] },
  };
  for (const [name, patches] of Object.entries(patchesByName)) {
    const entries = patches.map((patch, i) => {
      const { patch: text, target } = patchOf(kind, "a", patch);
      files[`${name}/${i}.yaml`] = dump(JSON.parse(text));
      return { target, path: `${i}.yaml` };
    });
    files[`${name}/kustomization.yaml`] = { resources: ["../base"], patches: entries };
  }
  return files;
}

const TWINS = "u=53/UDP t=53";
const BOTH = "t=53/TCP u=53/UDP";
const service = (list, ...prod) => overlays("Service", list, { prod });
const patch = (content) => patchOf("Service", "a", content);
const prod = (fields, files = {}, list = TWINS) => ({
  ...service(list),
  "prod/kustomization.yaml": { resources: ["../base"], ...fields },
  ...files,
});
const append = (value) => ({ op: "add", path: "/-", value });

// name, files, the ports of `prod` under `build`, the rules that `check` reports as errors, in which files
export const BUILDS = [
  ["a safe order", service("t=53 u=53/UDP", "label"), BOTH, []],
  ["a lost twin", service(TWINS, "label"), BOTH, ["lost-port base/a.yaml"]],
  [
    "a lost alias",
    overlays("Deployment", "a=80 b=80", { prod: ["image"] }),
    "a=80/TCP b=80/TCP",
    ["lost-port base/a.yaml"],
  ],
  [
    "an ignored edit in a run of merges",
    service("w=80/TCP", "label", "80,targetPort:8"),
    "w=80/TCP,targetPort:8",
    ["ignored-patch prod/1.yaml"],
  ],
  ["a twin that is deleted on purpose", service(BOTH, "53/UDP,$patch:delete"), "t=53/TCP", []],
  ["a twin that a JSON patch removes", service(TWINS, { op: "remove", path: "/0" }, "label"), "t=53/TCP", []],
  ["a patch by position after a loss", service(`${TWINS} w=80`, "label", { op: "remove", path: "/0" }), "w=80/TCP", []],
  [
    "a replaced container",
    overlays("Rollout", "w=80", { prod: ["image"] }),
    "w=80/TCP",
    ["replaced-container prod/0.yaml"],
  ],
  [
    "a patch for another resource",
    prod(
      { resources: ["../base", "b.yaml"], patches: [patchOf("Service", "b", "80,targetPort:8")] },
      { "prod/b.yaml": resource("Service", "w=80", { name: "b" }) },
      "w=80/TCP",
    ),
    "w=80/TCP",
    [],
  ],
  [
    "a component",
    prod({ components: ["../c"] }, { "c/kustomization.yaml": component({ patches: [patch("label")] }) }),
    BOTH,
    ["lost-port base/a.yaml"],
  ],
  [
    "a transformer after a prefix",
    prod(
      { namePrefix: "p-", transformers: ["t.yaml"] },
      { "prod/t.yaml": builtin("PatchTransformer", patch("80,targetPort:8")) },
      "w=80/TCP",
    ),
    "w=80/TCP,targetPort:8",
    ["ignored-patch prod/t.yaml"],
  ],
  [
    "patchesJson6902 after a loss",
    prod({ patches: [patch("label")], patchesJson6902: [patch(append({ name: "w", port: 80 }))] }),
    `${BOTH} w=80/TCP`,
    ["lost-port base/a.yaml"],
  ],
];

const listing = (fields) => ({ ...fields, transformers: ["portmend.yaml"] });
const withLowerFunction = (list, ...patches) => ({
  ...prod({ resources: ["../mid"], patches: patches.map(patch) }, {}, list),
  "mid/kustomization.yaml": listing({ resources: ["../base"], patches: [patch("label")] }),
  "mid/portmend.yaml": functionConfig({}),
});

// Trees that list portmend as a transformer. `check` does the transformer's work in process. Each row has a name, the
// files, and the rules that `check` reports as errors or warnings.
export const WITH_FUNCTION = [
  [
    "on top, it repairs the loss",
    prod(listing({ patches: [patch("label")] }), { "prod/portmend.yaml": functionConfig({}) }),
    [],
  ],
  ["in a lower layer, it leaves a later patch working", withLowerFunction(`${TWINS} w=80`, "80,targetPort:8"), []],
  [
    "in a lower layer, it cannot keep both a twin and a patch of it",
    withLowerFunction(TWINS, "53,targetPort:8"),
    ["ignored-patch"],
  ],
  [
    "in a lower layer, it changes what a position means",
    withLowerFunction(`${TWINS} w=80`, { op: "remove", path: "/0" }),
    ["unsure-list"],
  ],
];

const excluding = (...exclude) => ({ ".portmend.yaml": functionConfig({ exclude }) });
const withStage = (list, prod, stage) => overlays("Service", list, { prod, stage });

// name, files, the files that `--fix` changes, the ports that plain kustomize then gives in each overlay
export const FIXES = [
  ["a healthy tree is left alone", service("t=53 u=53/UDP", "label"), [], { prod: BOTH }],
  [
    "a twin gets its protocol in the base, and in a sibling's patch",
    withStage(TWINS, ["label"], ["53,targetPort:5"]),
    ["base/a.yaml", "stage/0.yaml"],
    { prod: BOTH, stage: "t=53/TCP,targetPort:5 u=53/UDP" },
  ],
  [
    "an ignored patch gets the protocol of its base",
    service("w=80/TCP", "80,targetPort:8"),
    ["prod/0.yaml"],
    { prod: "w=80/TCP,targetPort:8" },
  ],
  [
    "a patch loses the protocol that its base lacks",
    service("d=5", "5/TCP,targetPort:8"),
    ["prod/0.yaml"],
    { prod: "d=5/TCP,targetPort:8" },
  ],
  [
    "an ignored delete closes its port",
    service("d=5/TCP w=80/TCP", "5,$patch:delete"),
    ["prod/0.yaml"],
    { prod: "w=80/TCP" },
  ],
  [
    "a renumbering gets a delete beside it",
    service("w=80,targetPort:8", "w=81"),
    ["prod/0.yaml"],
    { prod: "w=81/TCP,targetPort:8" },
  ],
  [
    "a twin that a JSON patch adds gets its protocol there",
    service("u=53/UDP", append({ name: "t", port: 53 }), "label"),
    ["prod/0.yaml"],
    { prod: BOTH },
  ],
  [
    "a restated entry gets its fields back",
    overlays("Rollout", "log=514/UDP", { prod: ["514"] }),
    ["prod/0.yaml"],
    { prod: "log=514/UDP" },
  ],
  [
    "a lost alias comes back by a patch in the overlay",
    overlays("Deployment", "a=80 b=80", { prod: ["label"] }),
    ["prod/kustomization.yaml"],
    { prod: "a=80/TCP b=80/TCP" },
  ],
  [
    "an excluded base is not edited",
    { ...service(TWINS, "label"), ...excluding("base") },
    ["prod/kustomization.yaml"],
    { prod: BOTH },
  ],
  [
    "an excluded overlay keeps its patch working",
    { ...withStage("t=53", ["u=53/UDP"], ["53,targetPort:5"]), ...excluding("stage") },
    ["prod/kustomization.yaml"],
    { prod: BOTH, stage: "t=53/TCP,targetPort:5" },
  ],
  [
    "an edit that would fail a sibling's build is not made",
    withStage(TWINS, ["label"], ["label", { op: "test", path: "/0/name", value: "t" }]),
    ["prod/kustomization.yaml", "stage/kustomization.yaml"],
    { prod: BOTH, stage: BOTH },
  ],
  [
    "an edit that would repeat a sibling's entry is not made",
    withStage(TWINS, ["label"], ["label", append({ name: "u", port: 53, protocol: "UDP" })]),
    ["prod/kustomization.yaml"],
    { prod: BOTH, stage: BOTH },
  ],
  [
    "a base that a broken overlay uses is not edited",
    { ...service(TWINS, "label"), "old/kustomization.yaml": { resources: ["../base", "gone.yaml"] } },
    ["prod/kustomization.yaml"],
    { prod: BOTH },
  ],
];
