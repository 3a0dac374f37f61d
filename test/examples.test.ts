import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import * as z from "zod/mini";
import { RULE_IDS } from "../src/check/rules/catalogue.ts";
import { configSchemas } from "../src/function/krm/schema.ts";
import { runExample, SELF_CONTAINED } from "./support/examples.ts";
import { exec, ROOT, succeeded } from "./support/run.ts";

const read = (path) => readFileSync(`${ROOT}/${path}`, "utf8");

test.each(SELF_CONTAINED)("examples/%s gives its expected output", (name) => runExample(name));

test("the demo shows the lost port back", () => {
  expect(succeeded(exec("node", ["scripts/demo.mjs"], { cwd: ROOT }))).toContain(
    read("examples/function/expected.txt"),
  );
});

test.each([
  ["kustomize", "exec"],
  ["container", "container"],
])("examples/%s uses fn-config/%s as it is", (example, way) => {
  expect(read(`examples/${example}/prod/restore-ports.yaml`)).toBe(read(`fn-config/${way}/restore-ports.yaml`));
});

test("the JSON Schema is current; `npm run generate` rewrites it", () => {
  expect(JSON.parse(read("fn-config/portmend.schema.json"))).toEqual({
    title: "PortMend",
    ...z.toJSONSchema(configSchemas(RULE_IDS).portMend, { target: "draft-7" }),
  });
});
