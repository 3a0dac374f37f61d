// Checks the source against what docs/architecture.md says about it.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { RULES } from "../src/check/rules/catalogue.ts";
import { ROOT } from "./support/run.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const ORDER = Array.from(read("docs/architecture.md").matchAll(/^\| `(\w+)\/` \|/gm), ([, folder]) => folder);
const FILES = readdirSync(`${ROOT}/src`, { recursive: true }).filter(
  (name) => name.endsWith(".ts") && name !== "main.ts",
);
const rankOf = (file) => ORDER.indexOf(file.split("/")[0]);
const matchesIn = (file, pattern) => Array.from(read(`src/${file}`).matchAll(pattern), ([, found]) => found);

const importsOf = (file) => matchesIn(file, /"(\.[^"]*\.ts)"/g).map((path) => join(dirname(file), path));

test("each folder is in the table, and imports only from the folders above it", () => {
  const imports = FILES.flatMap((file) => importsOf(file).map((imported) => [file, imported]));
  expect(imports.length).toBeGreaterThan(FILES.length);
  expect(FILES.filter((file) => rankOf(file) < 0)).toEqual([]);
  expect(imports.filter(([file, imported]) => rankOf(imported) > rankOf(file))).toEqual([]);
});

test.each([
  ["function/restore.ts", ["base", "yaml", "kubernetes", "function"]],
  ["kustomize/build/transformer.ts", ["base", "yaml", "kubernetes", "function", "kustomize"]],
])("%s needs nothing of kpt, the cluster or check", (start, folders) => {
  const reached = new Set([start]);
  for (const file of reached) for (const imported of importsOf(file)) reached.add(imported);
  expect(new Set([...reached].map((file) => file.split("/")[0]))).toEqual(new Set(folders));
});

test("a run of the function loads nothing of kpt, the cluster or check", () => {
  const reached = new Set(["cli/run.ts"]);
  for (const file of reached) {
    const loadedAtOnce = matchesIn(file, /^import (?!type )[^;]*?"(\.[^"]*\.ts)"/gm);
    for (const path of loadedAtOnce) reached.add(join(dirname(file), path));
  }
  expect(reached).toContain("function/restore.ts");
  expect([...reached].filter((file) => /^(?:kpt|cluster|check)\//.test(file))).toEqual([]);
});

test("the port logic needs nothing else of the function, and reads no YAML", () => {
  const imports = FILES.filter((file) => file.startsWith("function/ports/")).flatMap(importsOf);
  expect(imports.filter((file) => !/^(?:base|kubernetes|function\/ports)\//.test(file))).toEqual([]);
});

test("no type name has two meanings", () => {
  const names = FILES.flatMap((file) => matchesIn(file, /^(?:export )?(?:interface|type|class) (\w+)/gm));
  expect(names.filter((name, i) => names.indexOf(name) !== i)).toEqual([]);
});

test("the catalogue lists each rule's record once", () => {
  const ids = FILES.flatMap((file) => matchesIn(file, /: Rule = \{\n {2}id: "([\w-]+)"/g));
  expect(RULES.map(({ id }) => id).sort()).toEqual(ids.sort());
});
