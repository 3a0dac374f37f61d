// Seeded random overlays through real kustomize, against the ports that their author meant.
import { expect, test } from "vitest";
import {
  byName,
  functionConfig,
  kustomize,
  PLUGINS,
  pairFiles,
  patchOf,
  portmendBuild,
} from "../../support/kustomize.ts";
import { resource } from "../../support/manifests.ts";
import { forOverlays, LAYERS, listOf } from "../../support/overlays.ts";
import { BIN, exec, tree } from "../../support/run.ts";

/** Each patch is in a layer of its own. `more` gives each layer's further fields. */
function treeOf(overlays, more = () => ({})) {
  const layer = (i) => ({
    resources: [i === 0 ? "base.yaml" : `../${i - 1}`],
    patches: overlays.flatMap(({ kind, name, patches }) => (patches[i] ? [patchOf(kind, name, patches[i])] : [])),
    ...more(i),
  });
  const root = tree({
    "0/base.yaml": overlays.map(({ kind, name, base }) => resource(kind, base, { name })),
    ...Object.fromEntries(Array.from({ length: LAYERS }, (_, i) => [`${i}/kustomization.yaml`, layer(i)])),
    "line/kustomization.yaml": { resources: ["line.yaml"] },
    "line/line.yaml": functionConfig({}),
    ...pairFiles(),
  });
  return `${root}/${LAYERS - 1}`;
}

const LINE = { transformers: ["../line"] };
const isTop = (layer) => layer === LAYERS - 1;

function wrongIn(reply, overlays) {
  const docs = byName(reply);
  const results = overlays.map((overlay) => ({ ...overlay, got: listOf(docs[overlay.name]) }));
  return results.filter(({ got, meant }) => got !== meant);
}

test("build and the transformer get every overlay right, and check flags each that kustomize gets wrong", async () => {
  let damaged = 0;
  await forOverlays(200, 50, (overlays) => {
    const top = treeOf(overlays);
    const built = portmendBuild(top);
    expect(wrongIn(built, overlays)).toEqual([]);
    expect(
      byName(
        kustomize(
          ...PLUGINS,
          treeOf(overlays, (i) => (isTop(i) ? LINE : {})),
        ),
      ),
    ).toEqual(byName(built));

    const names = wrongIn(kustomize(top), overlays).map(({ name }) => name);
    const results = JSON.parse(exec(BIN, ["check", "--quiet", "--format", "json", top]).stdout);
    expect(new Set(results.map(({ resourceRef }) => resourceRef.name))).toEqual(new Set(names));
    damaged += names.length;
  });
  expect(damaged).toBeGreaterThan(0);
});

test.each([
  ["in every layer", () => LINE],
  ["beside a record", (i) => ({ ...(i === 0 && { components: ["../record"] }), ...(isTop(i) && LINE) })],
])("the transformer %s gets every overlay right", async (_, more) => {
  await forOverlays(100, 50, (overlays) => {
    const reply = kustomize(...PLUGINS, treeOf(overlays, more));
    expect(wrongIn(reply, overlays)).toEqual([]);
    expect(reply.stderr).not.toContain("[unsure-list]");
  });
});
