// Each shortcut of `check` gives the findings and remedies that the full run gives.
import { writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { patchOf } from "../../support/kustomize.ts";
import { dump, ports, resource, workload } from "../../support/manifests.ts";
import { forOverlays } from "../../support/overlays.ts";
import { check, counting } from "../../support/repository.ts";
import { commitAll, count, SEED, tree } from "../../support/run.ts";

// Each message ends with its remedy. A remedy that advises `--fix` repeats the flags of the run.
const resultsIn = (root, ...args) =>
  JSON.parse(check(root, ["--format", "json", ...args, "."]).stdout.replace(/(?<=check --fix) [^`]*/g, ""));
const shortly = (results) =>
  results.map(({ tags, file, message }) => `${tags.rule} ${file.path}:${tags.line} ${message}`).sort();

const DEFINITION = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "d" },
  spec: { versions: [{ name: "v1" }], conversion: { webhook: { clientConfig: { service: { name: "s", port: 0 } } } } },
};

// The small schema would let the patch replace `env`, and so hide the names that keep these aliases from a merge.
const withEnv = (list, ...values) =>
  workload(list, { name: "env", container: { env: values.map((value) => ({ name: value.toUpperCase(), value })) } });
const NAMES_IN_ENV = withEnv("w=80/TCP", "http", "metrics");
const ALIASING = [
  { patch: JSON.stringify(withEnv(undefined, "log")) },
  patchOf("Deployment", "env", {
    op: "replace",
    path: "",
    value: ports("http=80/TCP metrics=80/TCP", "Deployment"),
  }),
];

test("the small schema and the cut definitions change no finding and no remedy", async () => {
  await forOverlays(100, 100, (overlays) => {
    const kinds = ["StatefulSet", "Pod", "CronJob", "Job", "ReplicaSet", "Rollout"];
    const varied = overlays.map((one, i) =>
      one.kind === "DaemonSet" && one.patches.every(({ op }) => !op) ? { ...one, kind: kinds[i % kinds.length] } : one,
    );
    const files = (fields) => ({
      "a.yaml": [DEFINITION, NAMES_IN_ENV, ...varied.map(({ kind, name, base }) => resource(kind, base, { name }))],
      "kustomization.yaml": {
        resources: ["a.yaml"],
        patches: [
          ...ALIASING,
          ...varied.flatMap(({ kind, name, patches }) => patches.map((patch) => patchOf(kind, name, patch))),
        ],
        ...fields,
      },
      "cat.yaml": {
        apiVersion: "example.com/v1",
        kind: "Cat",
        metadata: { name: "c", annotations: { "config.kubernetes.io/function": "exec: {path: cat}" } },
      },
    });
    // A tree with a plugin takes no shortcut.
    const full = resultsIn(tree(files({ transformers: ["cat.yaml"] })), "--enable-alpha-plugins", "--enable-exec");
    expect(full.map(({ tags }) => tags.rule)).toContain("port-number");
    expect(shortly(resultsIn(tree(files({}))))).toEqual(shortly(full));
  });
});

const MAP = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, spec: { ports: [{ port: 70000 }] } };
const BARE = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "a" },
  spec: { template: { spec: { containers: [{ name: "app", image: "a" }] } } },
};
const toService = { target: { kind: "ConfigMap" }, patch: "- {op: replace, path: /kind, value: Service}" };
const BASES = [
  MAP,
  BARE,
  resource("Service", "u=53/UDP t=53"),
  workload("w=80/TCP", { name: "a" }),
  { apiVersion: "v1", kind: "Service", metadata: { name: "a" } },
];
const patchesFor = ({ kind }) =>
  kind === "ConfigMap"
    ? [[], [toService]]
    : [[], [patchOf(kind, "a", "label")], [patchOf(kind, "a", "x=70000/TCP")], [patchOf(kind, "a", "80,name:y")]];

const app = fc.record({ base: fc.nat(BASES.length - 1), patch: fc.nat(11) });
function filesOf({ base, patch }, n, more = []) {
  const patches = patchesFor(BASES[base]);
  return [
    [`${n}/base/a.yaml`, dump(BASES[base])],
    [`${n}/base/kustomization.yaml`, dump({ resources: ["a.yaml"] })],
    [
      `${n}/prod/kustomization.yaml`,
      dump({ resources: ["../base", ...more], patches: patches[patch % patches.length] }),
    ],
  ];
}

test("a tree that is not built has no finding when it is", () => {
  const apps = fc.sample(fc.noBias(app), { seed: SEED, numRuns: count(40) });
  const sound = apps.map((_, n) => [`${n}/prod/s.yaml`, resource("Service", "1/TCP", { name: "sound" })]);
  const full = tree(Object.fromEntries([...apps.flatMap((one, n) => filesOf(one, n, ["s.yaml"])), ...sound]));
  const short = tree(Object.fromEntries(apps.flatMap((one, n) => filesOf(one, n))));
  const rulesAt = (root) =>
    resultsIn(root)
      .map(({ tags, file, message }) => `${tags.rule} ${file.path} ${message.replace(/(?<=yaml):\d+/g, "")}`)
      .sort();
  expect(rulesAt(short)).toEqual(rulesAt(full));
});

test("a tree with no port is not built", () => {
  const { env, runs } = counting();
  const root = tree(Object.fromEntries([...filesOf({ base: 0, patch: 0 }, 0), ...filesOf({ base: 1, patch: 1 }, 1)]));
  expect([check(root, ["."], env).code, runs()]).toEqual([0, []]);
});

test("--since gives each finding that is new, and none from a tree that the change cannot affect", () => {
  const changes = fc.sample(fc.noBias(fc.tuple(app, app, fc.boolean())), { seed: SEED, numRuns: count(24) });
  const root = tree(Object.fromEntries(changes.flatMap(([before], n) => filesOf(before, n))));
  commitAll(root);
  const old = shortly(resultsIn(root));
  for (const [n, [, after, isChanged]] of changes.entries()) {
    for (const [name, text] of isChanged ? filesOf(after, n) : [])
      writeFileSync(`${root}/${name}`, `${text}# changed\n`);
  }
  const isInChanged = (line) => changes[Number.parseInt(line.split(" ")[1], 10)][2];
  const since = shortly(resultsIn(root, "--since", "main", "--apply-with", "server"));
  const full = shortly(resultsIn(root, "--apply-with", "server"));
  expect([since, old.some((line) => !isInChanged(line))]).toEqual([full.filter(isInChanged), true]);
});

test("--since checks everything when the config changed, and a base whose overlay is gone", () => {
  const root = tree(Object.fromEntries([...filesOf({ base: 4, patch: 2 }, 0), ...filesOf({ base: 4, patch: 0 }, 1)]));
  commitAll(root);
  const since = () => resultsIn(root, "--since", "main").map(({ tags, file }) => `${tags.rule} ${file.path}`);
  expect(since()).toEqual([]);
  expect(check(root, ["--since", "main", "."]).stdout).toContain("cannot affect 4 kustomizations");
  writeFileSync(`${root}/0/prod/kustomization.yaml`, dump({ resources: [] }));
  expect(since()).toEqual(["no-ports 0/base/a.yaml"]);
  writeFileSync(`${root}/.portmend.yaml`, dump({ apiVersion: "portmend.dev/v1alpha1", kind: "PortMend" }));
  expect(since()).toContain("no-ports 1/base/a.yaml");
});
