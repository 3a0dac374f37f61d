// The product's promises, over generated manifests in many YAML styles.
import fc from "fast-check";
import { expect, test } from "vitest";
import { anyDamage, anyManifest, numberOf } from "../support/damage.ts";
import { config, holderOf, load, resourceList } from "../support/manifests.ts";
import { count, file, portmend, SEED, textAfter } from "../support/run.ts";
import { anyStyle, chooser, saved, styled, TRICKY_TEXT } from "../support/styles.ts";

const holds = (arbitraries, property) =>
  fc.assert(fc.asyncProperty(...arbitraries, property), { seed: SEED, numRuns: count(300) });

const anyResource = fc.oneof(
  anyManifest(),
  // A copy of the ports in `status` lets the generated YAML share an anchor with a field that must not change.
  anyManifest().map((doc) => ({ ...doc, status: { ports: structuredClone(holderOf(doc).ports) } })),
  fc.constantFrom(...TRICKY_TEXT).map((text) => ({ apiVersion: "v1", kind: "ConfigMap", data: { text } })),
);
const anyResources = fc.array(anyResource, { minLength: 1, maxLength: 4 });
const anyDocuments = fc.oneof(
  anyResources,
  anyResources.map((items) => [{ apiVersion: "v1", items, kind: "List" }]),
);

function written(documents, style, options) {
  const choices = chooser(style);
  return saved(
    documents.map((doc) => styled(doc, choices, options)),
    choices,
  );
}

function speltOut(documents) {
  const copies = structuredClone(documents);
  const holders = copies
    .flatMap((doc) => doc.items ?? doc)
    .filter(({ kind }) => kind !== "ConfigMap")
    .map(holderOf);
  for (const entry of holders.flatMap(({ ports }) => ports)) entry.protocol ??= "TCP";
  return copies;
}

const withoutProtocols = (text) => text.replace(/(?:\r?\n *|, ?(?:\r?\n\s*)?)"?protocol"?: ?"?TCP"?/g, "");

test("the output is the input with protocols spelt out", () =>
  holds([anyDocuments, anyStyle], async (documents, style) => {
    const text = written(documents, style);
    expect(load(await textAfter(text)), text).toEqual(speltOut(documents));
  }));

test("a ResourceList's items are the input with protocols spelt out", () =>
  holds([anyResources, anyStyle], async (items, style) => {
    const text = written([resourceList(items, config({ quiet: true }))], style);
    expect(load(await textAfter(text))[0].items, text).toEqual(speltOut(items));
  }));

test("no other byte changes", () =>
  holds([anyDocuments, anyStyle], async (documents, style) => {
    const text = written(documents, style, { anchors: false });
    expect(withoutProtocols(await textAfter(text))).toBe(withoutProtocols(text));
  }));

test("a record, made once or twice, leaves no trace after a restore", () =>
  holds([anyDocuments, anyStyle, fc.boolean()], async (documents, style, anchors) => {
    const text = written(documents, style, { anchors });
    const recorded = await textAfter(text, "record");
    expect(await textAfter(recorded, "record")).toBe(recorded);
    const restored = await textAfter(recorded);
    expect(load(restored), text).toEqual(speltOut(documents));
    // A YAML alias that had to be written out for the record stays written out.
    if (!anchors) expect(withoutProtocols(restored)).toBe(withoutProtocols(text));
  }));

test("after any damage, no new number appears and a second run changes nothing", () =>
  holds([anyDamage(), anyStyle, fc.constantFrom("keep", "merge")], async ({ original, damaged }, style, aliases) => {
    const flags = ["--originals", file(original), "--aliases", aliases];
    const first = await portmend(written([damaged], style), ...flags);
    if (first.code !== 0) {
      expect([first.code, first.stdout], first.stderr).toEqual([1, ""]);
      return;
    }
    const numbers = (doc) => new Set(holderOf(doc).ports.map(numberOf));
    expect(numbers(load(first.stdout)[0])).toEqual(numbers(damaged));
    expect(await textAfter(first.stdout, ...flags)).toBe(first.stdout);
  }));
