import { describe, expect, test } from "vitest";
import { writeSources } from "../../src/yaml/edit/write.ts";
import { repeatedFields } from "../../src/yaml/read/repeated.ts";
import { dataAs, EVERYTHING, placeOf, readResources } from "../../src/yaml/read/resources.ts";
import { Source } from "../../src/yaml/read/source.ts";
import { FORMS, KUBECTL_FORMS, unmarked } from "../support/forms.ts";
import { load, portsOf } from "../support/manifests.ts";
import { docsAfter, file, portmend, textAfter } from "../support/run.ts";

const read = (text, dialect) => readResources(new Source("f", text, dialect), EVERYTHING);
const HEAD = "apiVersion: v1\nkind: Service\nmetadata:\n  name: a\n";

// test/e2e/yaml/reading.test.ts checks the same texts against the real kubectl.
test.each([...FORMS, ...KUBECTL_FORMS])("edits around %s", async (_, marked) => {
  const [before, after] = unmarked(marked);
  expect(await textAfter(before)).toBe(after);
});

test.each([
  ["a: b: c", 8],
  ['a: "\\q"', 8],
  ["a: 1\n     b: 2", 8],
  ["a: 1\n    - b", 9],
  ["a: [1, 2", 8],
  ["a: *none", 8],
  ["<<: text", 8],
])("the slip %j is refused in an entry that restore does not read", async (slip, line) => {
  const reply = await portmend(`${HEAD}spec:\n  ports: [{port: 80}]\n  selector:\n    ${slip}\n`);
  expect(reply).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(`:${line}: invalid YAML`) });
});

test.each([
  ["only spaces, and a comment after it", "          \n      # none"],
  ["a line separator in column 0, where Go writes it", "      one\n\u2028      two"],
])("a literal may have %s", async (_, lines) => {
  const text = `${HEAD}  annotations:\n    a: |\n${lines}\nspec:\n  ports: [{port: 80}]\n`;
  expect(await textAfter(text)).toBe(text.replace("80", "80, protocol: TCP"));
});

test.each(["&both TCP,UDP", '"TCP\\x2cUDP"', ">-\n        TCP,\n        UDP"])(
  "a reference follows the split of protocol: %s",
  async (protocol) => {
    const pod =
      "apiVersion: v1\nkind: Pod\nmetadata:\n  labels:\n    app: a\nspec:\n  containers:\n" +
      `  - ports:\n    - name: dns\n      containerPort: 53\n      protocol: ${protocol}\n`;
    const service = `${HEAD}spec:\n  selector:\n    app: a\n  ports: [{port: 53, protocol: UDP, targetPort: dns}]\n`;
    expect((await docsAfter(`${pod}---\n${service}`)).map(portsOf)).toEqual([
      "dns=53/TCP dns-udp=53/UDP",
      "53/UDP,targetPort:dns-udp",
    ]);
  },
);

describe("dialects", () => {
  const text = "kind: A\nspec: {a: no, on: 1, b: 1, <<: {b: 2}}\n";
  const [kubectl, kustomize] = [
    { a: false, true: 1, b: 2 },
    { a: "no", on: 1, b: 1 },
  ];

  test("kubectl's dialect is the default, and either dialect can be chosen", () => {
    const [resource] = read(text);
    expect([resource.data.spec, dataAs(resource, "kustomize").spec]).toEqual([kubectl, kustomize]);
    expect(dataAs(read(text, "kustomize")[0], "kubectl").spec).toEqual(kubectl);
  });

  test("an item that kustomize sent is read by kustomize's rules", () => {
    const item = `- ${text.replace("\n", "\n  ")}`;
    const sent = `${item}  metadata: {annotations: {kustomize.config.k8s.io/id: x}}\n`;
    const list = `kind: ResourceList\nitems:\n${item}${sent}`;
    expect(read(list).map(({ data }) => data.spec)).toEqual([undefined, kubectl, kustomize]);
  });

  const named = (protocol) => `${HEAD}spec:\n  ports:\n  - {name: no, port: 53, protocol: ${protocol}}\n`;

  test("an entry named no is split by that name", async () => {
    expect(await docsAfter(named("TCP/UDP")).then(([doc]) => portsOf(doc))).toBe("no=53/TCP no-udp=53/UDP");
  });

  test("an entry named no comes back by that name, from originals and from a record", async () => {
    const original = `${named("UDP")}  - {name: t, port: 53, protocol: TCP}\n`;
    const lose = (text) => text.replace(/.*\{name: no.*\n/, "");
    const outputs = [
      await textAfter(lose(original), "--originals", file(original)),
      await textAfter(lose(await textAfter(original, "record"))),
    ];
    for (const output of outputs) expect(output).toContain('{name: "no", port: 53, protocol: UDP}');
  });
});

describe("repeated fields", () => {
  const item = '{"kind": "A", "x": 1, "x": 2, "spec": {}, "spec": {"ports": [{}, {"port": 1, "port": 2}]}}';

  test.each([
    ["JSON", item],
    ["a list in JSON", `{"kind": "List", "items": [${item}]}`],
    ["a list in YAML", `kind: List\nitems:\n- ${item.replaceAll('"', "")}\n`],
    ["anchors", "kind: A\nx: &x {port: 1, port: 2}\nspec:\nspec:\n  ports:\n  - {<<: *x, port: 3}\n  - <<: *x\n"],
  ])("in %s are found along the path and inside the value", (_, text) => {
    expect(repeatedFields(read(text).at(-1), ["spec", "ports"])).toEqual([["spec"], ["spec", "ports", 1, "port"]]);
  });
});

test("a place in JSON has its line", () => {
  const text = JSON.stringify({ kind: "List", items: [{ kind: "A", a: '"]}\\', b: [1, { c: null }] }] }, null, 1);
  expect(placeOf(read(text)[1], ["b", 1, "c"]).line).toBe(10);
});

describe("edits", () => {
  const twice = (entry) => ({ path: ["a"], value: [entry, { ...entry, p: "U" }], from: [0, 0] });
  const patch = (value) => ({ path: ["a", 0, "patch"], value });
  const appended = (...value) => ({ path: ["a"], value: [...value, { patch: "x: 1\n\ny: 2\n" }] });

  test.each([
    [
      "a copy keeps comments and drops anchors",
      "a:\n- &e\n  k: &k 1 # set\n  p: T # last\n«-\n  k: 1 # set\n  p: U # last\n»b: *e\n",
      twice({ k: 1, p: "T" }),
    ],
    ["a copy in brackets keeps its comment", "a: [\n  {p: T}«, # set\n  {p: U}», # set\n]\n", twice({ p: "T" })],
    [
      "a literal keeps its comment and indentation",
      "a:\n- patch: |- # mine\r\n      x: 1\r\n\r\n      y: ‹2›«3»\r\n    # after\n",
      patch("x: 1\n\ny: 3"),
    ],
    ["a folded patch becomes a literal", "a:\n- patch: ‹>›«|»\n    x: 1\n‹\n›    y: ‹2›«3»\n", patch("x: 1\ny: 3\n")],
    ["a quoted patch stays quoted", 'a:\n- patch: "x: ‹1›«2»\\n" # mine\n', patch("x: 2\n")],
    ["an entry is appended", "a:\n  - b\n«  - patch: |\n      x: 1\n\n      y: 2\n»c: 1\n", appended("b")],
    [
      "a patch is appended as a block, though the last entry is in braces",
      "a:\n- {b: c}\n«- patch: |\n    x: 1\n\n    y: 2\n»",
      appended({ b: "c" }),
    ],
    [
      "a new list is indented as the others are",
      "b:\n  - c\n«a:\n  - patch: |\n      x: 1\n\n      y: 2\n»",
      appended(),
    ],
    [
      "a literal may end a text that has no last line end",
      "a:\n- b«\n- patch: |-\n    x: 1\n    y: 2»",
      { path: ["a"], value: ["b", { patch: "x: 1\ny: 2" }] },
    ],
    ["an empty list becomes a block", "a:‹ []›«\n- patch: |\n    x: 1\n\n    y: 2»\n", appended()],
    [
      "a literal never takes in the comment below it",
      'a:\n- b\n«- patch: "x: 1\\n\\ny: 2\\n"\n»      # deep\n',
      appended("b"),
    ],
    ["a key written twice is removed twice", "‹a: 1\n›b: 2\n‹a: 3\n›", { path: ["a"], value: undefined }],
  ])("%s", (_, marked, edit) => {
    const [before, after] = unmarked(`kind: A\n${marked}`);
    const [resource] = read(before);
    const [edited] = writeSources([resource.document.source], [{ resource, ...edit }]);
    expect(edited).toBe(after);
    expect(edit.path.reduce((value, step) => value[step], load(edited)[0])).toEqual(edit.value);
  });
});
