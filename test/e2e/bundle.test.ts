// The one file that the build makes.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { expectRestores, projectFile } from "../support/packaging.ts";
import { BIN, exec, ROOT, succeeded } from "../support/run.ts";

test.each([22, 24])("the bundle runs on Node %i", (major) => {
  const node = `${ROOT}/.tools/node${major}/bin/node`;
  expect(succeeded(exec(node, ["--version"]))).toMatch(`v${major}.`);
  expectRestores(node, [BIN]);
  const large = `kind: ConfigMap\ndata: {a: ${"x".repeat(2 ** 20)}}\n`;
  expect(exec(node, [BIN], { input: large })).toEqual({ code: 0, stdout: large, stderr: "" });
  expect(succeeded(exec(node, [BIN, "build", `${ROOT}/examples/build/prod`]))).toContain("UDP");
});

test("the bundle holds the licences of the libraries in it, and not of those that give only types", () => {
  const bundle = readFileSync(BIN, "utf8");
  for (const name of ["yaml", "zod"]) {
    expect(bundle).toContain(`/*! ${name}\n${projectFile(`node_modules/${name}/LICENSE`)}*/`);
  }
  expect(bundle).not.toContain("/*! @kubernetes/client-node");
});
