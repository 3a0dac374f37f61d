// What docs/architecture.md says of the source.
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

test("each folder is in the table, and imports only from those above it", () => {
  const imports = FILES.flatMap((file) =>
    matchesIn(file, /"(\.[^"]*\.ts)"/g).map((path) => [file, join(dirname(file), path)]),
  );
  expect(imports.length).toBeGreaterThan(FILES.length);
  expect(FILES.filter((file) => rankOf(file) < 0)).toEqual([]);
  expect(imports.filter(([file, imported]) => rankOf(imported) > rankOf(file))).toEqual([]);
});

test("no type name has two meanings", () => {
  const names = FILES.flatMap((file) => matchesIn(file, /^(?:export )?(?:interface|type|class) (\w+)/gm));
  expect(names.filter((name, i) => names.indexOf(name) !== i)).toEqual([]);
});

test("the catalogue lists each rule's record once", () => {
  const ids = FILES.flatMap((file) => matchesIn(file, /: Rule = \{\n {2}id: "([\w-]+)"/g));
  expect(RULES.map(({ id }) => id).sort()).toEqual(ids.sort());
});
