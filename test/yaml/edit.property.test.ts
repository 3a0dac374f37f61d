// Random texts are read and edited. The results must match the generated data, and a plain parse with `yaml`.
import fc from "fast-check";
import { expect, test } from "vitest";
import { get, isMap, withValue } from "../../src/base/data.ts";
import { writeSources } from "../../src/yaml/edit/write.ts";
import { EVERYTHING, readResources } from "../../src/yaml/read/resources.ts";
import { skimFor } from "../../src/yaml/read/skim.ts";
import { Source } from "../../src/yaml/read/source.ts";
import { load } from "../support/manifests.ts";
import { count, SEED } from "../support/run.ts";
import { anyStyle, chooser, saved, styled, TRICKY_TEXT } from "../support/styles.ts";

const anyKey = fc.constantFrom("name", "ports", "items", "kind", "spec", "x y", "a.b/c", "constructor");
const anyScalar = fc.oneof(
  fc.constantFrom(53, 80, "UDP", "web", "Service", null, true),
  fc.constantFrom(...TRICKY_TEXT),
);
const { anything } = fc.letrec((tie) => ({
  anything: fc.oneof(
    { maxDepth: 3, depthSize: "xlarge" },
    anyScalar,
    fc.array(tie("anything"), { maxLength: 3 }),
    fc.dictionary(anyKey, tie("anything"), { maxKeys: 3, noNullPrototype: true }),
  ),
}));

const inAnyOrder = (fields) =>
  fc
    .tuple(fc.record(fields), fc.boolean())
    .map(([map, isReversed]) => Object.fromEntries(isReversed ? Object.entries(map).reverse() : Object.entries(map)));

const anyResource = inAnyOrder({
  kind: fc.constantFrom("Service", "ConfigMap"),
  spec: inAnyOrder({ ports: anything, name: anything }),
  data: anything,
});
const anyList = inAnyOrder({
  kind: fc.constant("List"),
  items: fc.array(anyResource, { maxLength: 3 }),
  name: anything,
});
const anyDocuments = fc.array(fc.oneof(anyResource, anyResource, anyList), { minLength: 1, maxLength: 3 });

/** An edit of a random value at or below `spec.ports`. */
const anyEdit = fc.record({
  walk: fc.array(fc.nat(3), { maxLength: 3 }),
  value: fc.option(anything, { nil: undefined }),
  /** For a collection: which entries stay, which entries change, and which new entries come between them. */
  parts: fc.option(
    fc.array(fc.record({ at: fc.nat(3), key: anyKey, value: fc.option(anything, { nil: undefined, freq: 2 }) }), {
      maxLength: 4,
    }),
  ),
});

function editOf(data, { walk, value, parts }) {
  const path = ["spec", "ports"];
  for (const at of walk) {
    const here = get(data, ...path);
    const step = (isMap(here) ? Object.keys(here).sort() : Array.isArray(here) ? [...here.keys()] : [])[at];
    if (step !== undefined) path.push(step);
  }
  const old = get(data, ...path);
  if (parts && Array.isArray(old)) {
    const from = parts.map(({ at }) => (at < old.length ? at : undefined));
    return { path, from, value: parts.map((part) => part.value ?? old[part.at] ?? null) };
  }
  if (parts && isMap(old)) {
    const entry = (part) =>
      Object.entries(old).sort(([a], [b]) => a.localeCompare(b))[part.at] ?? [part.key, part.value ?? null];
    return { path, value: Object.fromEntries(parts.map(entry)) };
  }
  return { path, value: value === undefined && typeof path.at(-1) === "number" ? null : value };
}

function sourceOf(documents, style, options) {
  const d = chooser(style);
  const texts = documents.map((document) => styled(document, d, options));
  return new Source("f", saved(texts, d));
}

const WHOLE = { wants: (kind) => kind === "Service" };
const SKIMMED = { ...WHOLE, skim: () => skimFor(["kind", "spec.ports"]) };
const isService = ({ kind }) => kind === "Service";
const servicesIn = (documents) => documents.flatMap((doc) => doc.items ?? doc).filter(isService);
const readServices = (source, selection) => readResources(source, selection).filter(({ data }) => isService(data));
const holds = (...args) => fc.assert(fc.property(...args), { seed: SEED, numRuns: count(400) });

test("a text reads as the data that it was written from, whole or skimmed", () => {
  let shortened = 0;
  holds(anyDocuments, anyStyle, (documents, style) => {
    const source = sourceOf(documents, style, { go: true });
    const [whole, skimmed] = [WHOLE, SKIMMED].map((selection) =>
      readServices(source, selection).map(({ data }) => data),
    );
    expect(whole, source.text).toEqual(servicesIn(documents));
    const portsIn = (services) => services.map(({ spec }) => spec.ports);
    expect(portsIn(skimmed), source.text).toEqual(portsIn(servicesIn(documents)));
    shortened += skimmed.some(({ data }) => data === undefined);
  });
  expect(shortened).toBeGreaterThan(count(400) / 20);
});

test("edited text parses to exactly the intended data", () => {
  holds(anyDocuments, anyStyle, anyEdit, fc.boolean(), (documents, style, edit, skims) => {
    const source = sourceOf(documents, style);
    const changes = readServices(source, skims ? SKIMMED : WHOLE).map((resource) => ({
      resource,
      ...editOf(resource.data, edit),
    }));
    const intended = (doc) => {
      if (doc.items) return { ...doc, items: doc.items.map(intended) };
      const { path, value } = editOf(doc, edit);
      return isService(doc) ? withValue(doc, path, value) : doc;
    };
    const [edited] = writeSources([source], changes);
    const context = `${source.text}\n=== became ===\n${edited}`;
    expect(() => load(edited), context).not.toThrow();
    expect(load(edited), context).toEqual(documents.map(intended));
  });
});

test("setting a value to what it is changes no byte", () => {
  holds(anyDocuments, anyStyle, (documents, style) => {
    const source = sourceOf(documents, style, { go: true });
    const change = (resource) => ({ resource, path: ["kind"], value: resource.data.kind });
    expect(writeSources([source], readResources(source, EVERYTHING).map(change))).toEqual([source.text]);
  });
});
