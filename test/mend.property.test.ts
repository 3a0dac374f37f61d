// The product's promises, over generated manifests in many YAML styles.
import { expect, test } from "vitest";
import { config, dump, holderOf, load, resource, resourceList } from "./support/manifests.ts";
import { holds } from "./support/property.ts";
import { file, portmend, textAfter } from "./support/run.ts";
import { saved, styled, TRICKY_TEXT } from "./support/styles.ts";

const KINDS = ["Service", "Service", "Deployment", "CronJob", "Pod", "Rollout"];
const SHAPES = [
  [undefined],
  [undefined],
  ["TCP"],
  ["UDP"],
  ["TCP", "UDP"],
  ["UDP", undefined],
  [undefined, "UDP", "SCTP"],
];
const numberOf = (entry) => entry.port ?? entry.containerPort;

function anyManifest(d, name) {
  const kind = d.pick(KINDS);
  const service = kind === "Service";
  const numbers = [53, 80, 443, 8080].filter(() => d.chance(0.6));
  const entries = numbers.flatMap((number) =>
    d.pick(service ? SHAPES : [...SHAPES, [undefined, undefined]]).map((protocol, i) => ({
      ...((service || d.chance(0.8)) && { name: `p${number}-${i}` }),
      [service ? "port" : "containerPort"]: number,
      ...(protocol && { protocol }),
      ...(service && d.chance(0.3) && { targetPort: d.pick([number, "web"]) }),
    })),
  );
  const doc = resource(kind, entries, { name, ...(d.chance(0.4) && { annotations: { note: d.pick(TRICKY_TEXT) } }) });
  // A copy elsewhere invites an anchor that is shared with a field that must not change.
  return d.chance(0.3) ? { ...doc, status: { ports: structuredClone(entries) } } : doc;
}

function anyInput(d, options) {
  const docs = Array.from({ length: 1 + d.below(3) }, (_, i) => anyManifest(d, `r${i}`));
  const foreign = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c" }, data: { file: d.pick(TRICKY_TEXT) } };
  const all = d.chance(0.5) ? [foreign, ...docs] : [...docs, foreign];
  const documents = d.chance(0.3) ? [{ apiVersion: "v1", items: all, kind: "List" }] : all;
  return {
    docs,
    documents,
    text: saved(
      documents.map((doc) => styled(doc, d, options)),
      d,
    ),
  };
}

const holdersIn = (documents) =>
  documents
    .flatMap((doc) => doc.items ?? doc)
    .filter(({ kind }) => kind !== "ConfigMap")
    .map(holderOf);

/** What merges do to a list: entries dropped, cloned, stripped, renamed and moved. */
function damage(doc, d) {
  const holder = holderOf(doc);
  holder.ports = holder.ports.flatMap((entry, _, all) => {
    const { name, protocol, ...bare } = entry;
    const twin = d.pick(all.filter((other) => numberOf(other) === numberOf(entry)));
    const harms = [
      [],
      [{ ...twin }],
      [{ ...bare, name }],
      [{ ...bare, protocol }],
      [{ ...entry, name: twin.name }],
      [entry, { ...entry }],
      [{ ...entry, name: `new${numberOf(entry)}` }],
    ];
    return d.chance(0.35) ? JSON.parse(JSON.stringify(d.pick(harms))) : [entry];
  });
}

test("the output is the input with protocols spelt out", async () => {
  await holds(async (d) => {
    const { documents, text } = anyInput(d);
    for (const entry of holdersIn(documents).flatMap(({ ports }) => ports)) entry.protocol ??= "TCP";
    expect(load(await textAfter(text)), text).toEqual(documents);
  });
});

test("no other byte changes", async () => {
  const added = /(?:\r?\n *|, ?(?:\r?\n\s*)?)"?protocol"?: ?"?TCP"?/g;
  await holds(async (d) => {
    const { text } = anyInput(d, { anchors: false });
    expect((await textAfter(text)).replace(added, "")).toBe(text.replace(added, ""));
  });
});

test("record, once or twice, then restore equals normalize", async () => {
  await holds(async (d) => {
    const anchors = d.chance(0.3);
    const { text } = anyInput(d, { anchors });
    const recorded = await textAfter(text, "record");
    expect(await textAfter(recorded, "record")).toBe(recorded);
    // An alias that had to be written out for the record stays written out.
    const compared = anchors ? load : String;
    expect(compared(await textAfter(recorded)), text).toEqual(compared(await textAfter(text)));
  });
});

test("after any damage, no new number appears and a second run changes nothing", async () => {
  await holds(async (d) => {
    const original = anyManifest(d, "a");
    const damaged = structuredClone(original);
    damage(damaged, d);
    const flags = ["--originals", file(original), ...(d.chance(0.2) ? ["--aliases", "merge"] : [])];
    const text = saved([styled(damaged, d)], d);
    const first = await portmend(text, ...flags);
    const context = dump(holderOf(original), holderOf(damaged)) + first.stdout + first.stderr;
    expect([0, 1], context).toContain(first.code);
    if (first.code === 1) return expect(first.stdout).toBe("");
    const numbers = (doc) => new Set(holderOf(doc).ports.map(numberOf));
    expect(numbers(load(first.stdout)[0]), context).toEqual(numbers(damaged));
    expect(await textAfter(first.stdout, ...flags), context).toBe(first.stdout);
  });
});

test("a list that the API server accepts is never made one that it rejects", async () => {
  await holds(async (d) => {
    const original = anyManifest(d, "a");
    const damaged = structuredClone(original);
    damage(damaged, d);
    if ((await portmend(damaged, "check")).code !== 0) return;
    const context = dump(holderOf(original), holderOf(damaged));
    const restored = await portmend(damaged, "--originals", file(original));
    expect(restored.code, context + restored.stderr).toBe(0);
    const report = await portmend(restored.stdout, "check");
    expect(report.code, context + report.stdout).toBe(0);
  });
});

test("an input large enough to be skimmed gives what its parts give", async () => {
  await holds(async (d) => {
    const { text } = anyInput(d);
    const padding = `\n---\n${dump({ ...config({}), kind: "Padding", data: "x".repeat(2 ** 18) })}`;
    expect((await textAfter(text + padding)).slice(0, -padding.length), text).toBe(
      (await textAfter(`${text}\n`)).slice(0, -1),
    );
  }, 150);
});

test("a ResourceList's items change as a stream's documents do", async () => {
  await holds(async (d) => {
    const { docs } = anyInput(d);
    const text = saved([styled(JSON.parse(JSON.stringify(resourceList(docs, config({ quiet: true })))), d)], d);
    expect(load(await textAfter(text))[0].items, text).toEqual(load(await textAfter(docs)));
  }, 200);
});
