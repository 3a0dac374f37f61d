// Passes manifests through the real yq, kpt and Helm. kubectl decides what each resulting text means.
import { cpSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { EVERYTHING, readResources } from "../../../src/yaml/read/resources.ts";
import { Source } from "../../../src/yaml/read/source.ts";
import { FORMS, KUBECTL_FORMS, unmarked } from "../../support/forms.ts";
import { resource } from "../../support/manifests.ts";
import { BIN, count, exec, file, ROOT, SEED, succeeded, tree, withPortmend } from "../../support/run.ts";
import { anyStyle, chooser, styled, TRICKY_TEXT } from "../../support/styles.ts";

/** The objects that kubectl would send. */
function kubectlReads(text) {
  const printed = succeeded(
    exec("kubectl", ["patch", "--local", "--type=merge", "-p={}", "-o=json", "-f", file(text)]),
  );
  return printed.split(/^(?=\{)/m).map((object) => JSON.parse(object));
}

function withTcp(object) {
  const copy = structuredClone(object);
  const holders = { Service: [copy.spec], Pod: copy.spec?.containers }[copy.kind] ?? [];
  for (const entry of holders.flatMap(({ ports }) => ports)) entry.protocol ??= "TCP";
  return copy;
}

/** Each tool that can run portmend on a text. `program` is the command that the tool runs. */
const HOSTS = {
  pipe: (text, program) => succeeded(exec(program, [], { input: text })),
  yq: (text, program) => HOSTS.pipe(succeeded(exec("yq", ["."], { input: text })), program),
  kpt(text, program) {
    const root = tree({ "all.yaml": text });
    succeeded(exec("kpt", ["fn", "eval", root, "--exec", program]));
    return readFileSync(`${root}/all.yaml`, "utf8");
  },
  helm(text, program) {
    const cwd = tree({
      "chart/Chart.yaml": { apiVersion: "v2", name: "c", version: "1.0.0" },
      "chart/templates/all.yaml": text,
    });
    cpSync(`${ROOT}/fn-config/helm`, `${cwd}/plugins`, { recursive: true });
    const flags = program === BIN ? ["--post-renderer", "portmend"] : [];
    const env = { ...withPortmend(), HELM_PLUGINS: `${cwd}/plugins` };
    return succeeded(exec("helm", ["template", "./chart", ...flags], { cwd, env }));
  },
};

function onlyAddsTcp(host, text) {
  const without = kubectlReads(HOSTS[host](text, "cat"));
  expect(kubectlReads(HOSTS[host](text, BIN)), text).toEqual(without.map(withTcp));
}

describe.each([...FORMS, ...KUBECTL_FORMS])("%s", (name, marked) => {
  const [text] = unmarked(marked);

  test("means what it does to kubectl", () => {
    const objects = readResources(new Source("f", text), EVERYTHING).map(({ data }) => data);
    expect(objects.filter(({ kind }) => !kind.endsWith("List"))).toEqual(kubectlReads(text));
  });

  const hosts = FORMS.some(([other]) => other === name) ? Object.keys(HOSTS) : ["pipe"];
  test.each(hosts)("gets its protocol under %s", (host) => onlyAddsTcp(host, text));
});

const anyText = fc.constantFrom("web", "-", ...TRICKY_TEXT);
const anyLabels = fc.dictionary(fc.constantFrom("app", "tier"), fc.constantFrom("a", "b"), { noNullPrototype: true });
const anyManifest = fc
  .record({
    kind: fc.constantFrom("Service", "Pod"),
    list: fc.subarray(["a=80", "b=81/TCP", "c=53/UDP", "d=53"], { minLength: 1 }),
    labels: anyLabels,
    args: fc.array(anyText, { maxLength: 3 }),
    note: anyText,
  })
  .map(({ kind, list, labels, args, note }) =>
    resource(kind, list.join(" "), {
      labels,
      annotations: { note },
      container: { args },
      spec: { selector: { ...labels, more: "c" } },
    }),
  );

test.each(["pipe", "yq", "kpt"])(
  "generated manifests get their protocols under %s, in a small or large input",
  (host) => {
    const padding = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: padding}\ndata: {a: ${"x".repeat(2 ** 20)}}\n`;
    const anyFile = fc.array(fc.tuple(anyManifest, anyStyle), { minLength: 1, maxLength: 8 });
    const property = fc.property(anyFile, fc.boolean(), (manifests, isLarge) => {
      const texts = manifests.map(([manifest, style], i) =>
        styled({ ...manifest, metadata: { ...manifest.metadata, name: `r${i}` } }, chooser(style), { go: true }),
      );
      onlyAddsTcp(host, ["", ...(isLarge ? [padding] : []), ...texts].join("---\n"));
    });
    fc.assert(property, { seed: SEED, numRuns: count(15) });
  },
);
