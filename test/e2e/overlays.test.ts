// Seeded random overlays through real kustomize, against the ports that their author meant.
import { expect, test } from "vitest";
import { byName, kustomize, PLUGINS, pairFiles, patchOf, portmendBuild, WITH_PAIR } from "../support/kustomize.ts";
import { holderOf, notation, resource, unordered } from "../support/manifests.ts";
import { dice } from "../support/property.ts";
import { BIN, count, exec, SEED, tree } from "../support/run.ts";

const SHAPES = [
  [undefined],
  ["TCP"],
  ["UDP"],
  ["TCP", "UDP"],
  ["UDP", "TCP"],
  [undefined, "UDP"],
  ["UDP", undefined],
  ["SCTP", "UDP", undefined],
];
const BATCH = 100;
const LAYERS = 3;

/** A base list and one patch for each layer. An entry is its number and protocol, and no protocol is TCP. */
function anyOverlay(d, name) {
  const kind = d.pick(["Service", "Deployment", "DaemonSet"]);
  const [number, extra] = kind === "Service" ? ["port", "targetPort"] : ["containerPort", "hostPort"];
  let serial = 1000;
  const keyOf = (entry) => `${entry[number]}/${entry.protocol ?? "TCP"}`;
  const entry = (port, protocol) => ({ name: `p${serial++}`, [number]: port, ...(protocol && { protocol }) });
  const group = (shapes, port = serial++) => d.pick(shapes).map((protocol) => entry(port, protocol));
  const address = (of) => ({
    [number]: of[number],
    protocol: (of.protocol ?? "TCP") === "TCP" ? d.pick([undefined, "TCP"]) : of.protocol,
  });
  const aliases =
    kind === "Service"
      ? []
      : [
          [undefined, undefined],
          ["TCP", undefined],
        ];
  const base = Array.from({ length: 1 + d.below(3) }, () => group([...SHAPES, ...aliases])).flat();
  let meant = structuredClone(base);
  let merged = false;
  const steps = [];

  const patches = Array.from({ length: 1 + d.below(LAYERS) }, () => {
    const single = meant.filter((one) => meant.filter((other) => keyOf(other) === keyOf(one)).length === 1);
    const lone = meant.filter((one) => meant.filter((other) => other[number] === one[number]).length === 1);
    const [target, solo, index] = [d.pick(single), d.pick(lone), d.below(meant.length)];
    const adding = (entries) => meant.push(...entries) && structuredClone(entries);
    const changing = (change) =>
      [{ ...address(target), ...change }].map((patch) => Object.assign(target, change) && patch);
    const choices = {
      label: () => "label",
      add: () => adding(group(SHAPES)),
      append: () => ({ op: "add", path: "/-", value: adding(group(SHAPES.slice(0, 3)))[0] }),
      replace: () => {
        meant = [];
        return [{ $patch: "replace" }, ...adding(group(SHAPES))];
      },
      twin: solo && (() => adding([entry(solo[number], solo.protocol === "UDP" ? d.pick([undefined, "TCP"]) : "UDP")])),
      edit: target && (() => changing({ [extra]: serial++ })),
      rename: target && (() => changing({ name: `p${serial++}` })),
      delete:
        target &&
        meant.length > 1 &&
        (() => meant.splice(meant.indexOf(target), 1).map((gone) => ({ ...address(gone), $patch: "delete" }))),
      // After a merge, a position is one in kustomize's result.
      remove: !merged && meant.length > 1 && (() => meant.splice(index, 1) && { op: "remove", path: `/${index}` }),
    };
    const step = d.pick(["label", "label", ...Object.keys(choices).filter((key) => choices[key])]);
    const patch = choices[step]();
    steps.push(step);
    merged ||= !patch.op;
    return patch;
  });
  return { name, kind, base, patches, steps, meant: canonical(meant) };
}

const canonical = (entries = []) =>
  unordered(notation(entries.map((entry) => ({ ...entry, protocol: entry.protocol ?? "TCP" }))));
const listOf = (doc) => canonical(holderOf(doc).ports);

/** Each patch is in a layer of its own, and the pair around them all. */
function treeOf(overlays, withPair) {
  const layer = (i) => ({
    resources: [i === 0 ? "base.yaml" : `../${i - 1}`],
    patches: overlays.flatMap(({ kind, name, patches }) => (patches[i] ? [patchOf(kind, name, patches[i])] : [])),
    ...(withPair && i === 0 && { components: ["../record"] }),
  });
  return tree({
    "0/base.yaml": overlays.map(({ kind, name, base }) => resource(kind, base, { name })),
    ...Object.fromEntries(Array.from({ length: LAYERS }, (_, i) => [`${i}/kustomization.yaml`, layer(i)])),
    "top/kustomization.yaml": { resources: [`../${LAYERS - 1}`], transformers: withPair ? WITH_PAIR.transformers : [] },
    "top/restore.yaml": pairFiles()["restore.yaml"],
    ...pairFiles(),
  });
}

const d = dice(SEED);
const batches = Array.from({ length: Math.ceil(count(300) / BATCH) }, () =>
  Array.from({ length: BATCH }, (_, i) => anyOverlay(d, `r${i}x`)),
);

test.each(batches.map((batch, i) => [i, batch]))("batch %i", (_, overlays) => {
  const top = `${treeOf(overlays, false)}/top`;
  const [plain, built, paired] = [
    kustomize(top),
    portmendBuild(top),
    kustomize(...PLUGINS, `${treeOf(overlays, true)}/top`),
  ].map(byName);
  const wrongIn = (docs) => overlays.filter(({ name, meant }) => listOf(docs[name]) !== meant);
  const withResult = (docs) => (overlay) => JSON.stringify({ ...overlay, got: listOf(docs[overlay.name]) });

  expect(wrongIn(built).map(withResult(built)), "build gets every overlay").toEqual([]);

  const damaged = wrongIn(plain);
  expect(damaged.length).toBeGreaterThan(BATCH / 10);
  const results = JSON.parse(exec(BIN, ["check", "--format", "json", top]).stdout).filter(
    ({ severity }) => severity === "error",
  );
  expect(new Set(results.map(({ resourceRef }) => resourceRef.name)), "check flags just those").toEqual(
    new Set(damaged.map(({ name }) => name)),
  );

  // The pair cannot tell an earlier alias that was removed by index from a lost one.
  const worse = wrongIn(paired).filter((overlay) => !damaged.includes(overlay) && !overlay.steps.includes("remove"));
  expect(worse.map(withResult(paired)), "the pair is no worse than kustomize").toEqual([]);
});
