// The one file that the build makes.
import { readFileSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { PLUGINS } from "../../support/kustomize.ts";
import { clone, expectRestores, projectFile, withTools } from "../../support/packaging.ts";
import { BIN, exec, ROOT, succeeded } from "../../support/run.ts";

const nodeOf = (release) => `${ROOT}/.tools/node${release}/bin/node`;

test.each([
  ["20.18", "20.20"],
  ["20.20", "20.18"],
])("a bin that Node %s built restores a twin under kustomize on Node %s", (builder, runner) => {
  const copy = clone();
  symlinkSync(`${ROOT}/node_modules`, `${copy}/node_modules`);
  succeeded(exec(nodeOf(builder), ["scripts/build.mjs"], { cwd: copy }));
  symlinkSync("portmend.cjs", `${copy}/dist/portmend`);
  const env = withTools([`node${runner}`], { PATH: `${copy}/dist:${process.env.PATH}` });
  const built = exec("kustomize", ["build", ...PLUGINS, `${ROOT}/examples/kustomize/prod`], { env });
  expect(succeeded(built)).toContain("protocol: UDP");
});

test.each(["20.18", "20.20", "22", "24"])("the bundle runs on Node %s", (release) => {
  const node = nodeOf(release);
  expect(succeeded(exec(node, ["--version"]))).toMatch(`v${release}.`);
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
