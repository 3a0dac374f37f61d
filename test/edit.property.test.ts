// The code that splits documents and edits text, against a full parse by `yaml`.
import { expect, test } from "vitest";
import { get, isMap, withValue } from "../src/base/data.ts";
import { EVERYTHING, readResources, writeSources } from "../src/manifests/resources.ts";
import { skimFor, unreadEntries } from "../src/manifests/skim.ts";
import { Source } from "../src/manifests/source.ts";
import { load } from "./support/manifests.ts";
import { holds } from "./support/property.ts";
import { saved, styled, TRICKY_TEXT } from "./support/styles.ts";

const KEYS = ["name", "ports", "items", "kind", "spec", "x y", "a.b/c", "constructor"];

function anything(d, depth = 0) {
  const several = (make) => Array.from({ length: d.below(4) }, make);
  if (depth > 3 || d.chance(0.35)) return d.pick([53, 80, "UDP", "web", "Service", null, true, d.pick(TRICKY_TEXT)]);
  return d.chance(0.4)
    ? several(() => anything(d, depth + 1))
    : Object.fromEntries(several(() => [d.pick(KEYS), anything(d, depth + 1)]));
}

function anyResource(d) {
  const fields = [
    ["kind", d.pick(["Service", "ConfigMap"])],
    ["spec", { ports: anything(d), name: anything(d) }],
    ["data", anything(d)],
  ];
  return Object.fromEntries(d.chance(0.5) ? fields : fields.reverse());
}

function anyDocument(d) {
  if (d.chance(0.7)) return anyResource(d);
  const fields = [
    ["kind", "List"],
    ["items", Array.from({ length: d.below(4) }, () => anyResource(d))],
    ["name", anything(d)],
  ];
  return Object.fromEntries(d.chance(0.5) ? fields : fields.reverse());
}

function anyFile(d) {
  const documents = Array.from({ length: 1 + d.below(3) }, () => anyDocument(d));
  const text = saved(
    documents.map((document) => styled(document, d)),
    d,
  );
  expect(load(text), text).toEqual(documents);
  return { text, documents };
}

const servicesIn = (documents) =>
  documents.flatMap((doc) => (doc.kind === "List" ? doc.items : [doc])).filter(({ kind }) => kind === "Service");
const readServices = (source) =>
  readResources(source, { wants: (kind) => kind === "Service" }).filter(({ data }) => data.kind === "Service");

function anyEdit(data, d) {
  const path = ["spec"];
  for (
    let value = data.spec;
    typeof value === "object" && value !== null && d.chance(0.7);
    value = get(data, ...path)
  ) {
    const steps = Array.isArray(value) ? [...value.keys()] : [...Object.keys(value), d.pick(KEYS)];
    if (steps.length === 0) break;
    path.push(d.pick(steps));
  }
  const old = get(data, ...path);
  if (Array.isArray(old) && d.chance(0.8)) {
    const from = [undefined, ...old.flatMap((_, i) => [i, undefined])].filter(() => d.chance(0.6));
    return { path, from, value: from.map((i) => (i === undefined || d.chance(0.2) ? anything(d, 2) : old[i])) };
  }
  if (isMap(old) && d.chance(0.5))
    return {
      path,
      value: { ...Object.fromEntries(Object.entries(old).filter(() => d.chance(0.6))), [d.pick(KEYS)]: anything(d, 2) },
    };
  return { path, value: typeof path.at(-1) === "string" && d.chance(0.3) ? undefined : anything(d, 2) };
}

test("splitting finds the resources that a full parse does", async () => {
  await holds((d) => {
    const { text, documents } = anyFile(d);
    expect(
      readServices(new Source("f", text)).map(({ data }) => data),
      text,
    ).toEqual(servicesIn(documents));
  });
});

test("edited text parses to exactly the intended data", async () => {
  await holds((d) => {
    const { text, documents } = anyFile(d);
    const source = new Source("f", text);
    const intended = servicesIn(documents);
    const changes = readServices(source).map((resource, i) => {
      const edit = anyEdit(resource.data, d);
      const wanted = withValue(resource.data, edit.path, edit.value);
      delete intended[i].spec;
      Object.assign(intended[i], wanted);
      return { resource, ...edit };
    });
    const [edited] = writeSources([source], changes);
    const context = `${text}\n=== became ===\n${edited}\n${JSON.stringify(changes.map(({ resource: _, ...edit }) => edit))}`;
    expect(() => load(edited), context).not.toThrow();
    expect(load(edited), context).toEqual(documents);
  });
});

test("setting a value to what it is changes no byte", async () => {
  await holds((d) => {
    const { text } = anyFile(d);
    const source = new Source("f", text);
    const changes = readResources(source, EVERYTHING).map((resource) => ({
      resource,
      path: ["kind"],
      value: resource.data.kind,
    }));
    expect(writeSources([source], changes)).toEqual([text]);
  });
});

test("skimming keeps what is read, and an edit of it gives the same text", async () => {
  const skim = skimFor(["kind", "spec.ports"]);
  let skimmed = 0;
  await holds((d) => {
    const source = new Source("f", saved([styled(anyResource(d), d, { anchors: false })], d));
    const [whole] = source.documents;
    const piece = whole.spliced(unreadEntries(whole.text, skim));
    skimmed += piece.text.length < whole.text.length;
    expect(piece.data.spec.ports, source.text).toEqual(whole.data.spec.ports);
    const edits = [{ path: ["spec", "ports"], value: [...[whole.data.spec.ports].flat(), { port: 1 }] }];
    expect(source.edited([[piece, edits]]), source.text).toBe(source.edited([[whole, edits]]));
  });
  expect(skimmed).toBeGreaterThan(100);
});
