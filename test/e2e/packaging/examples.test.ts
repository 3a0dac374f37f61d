import { cpSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { runExample, SELF_CONTAINED } from "../../support/examples.ts";
import { PLUGINS, withStandInDocker } from "../../support/kustomize.ts";
import { load, portsOf, resource } from "../../support/manifests.ts";
import { exec, ROOT, succeeded, tree, withPortmend } from "../../support/run.ts";

const folders = readdirSync(`${ROOT}/examples`).filter((name) => !name.includes("."));

test.each(folders.filter((name) => ![...SELF_CONTAINED, "container"].includes(name)))(
  "examples/%s gives its expected output",
  (name) => runExample(name),
);

test("examples/container asks for the image, and gives its expected output", () =>
  runExample("container", withStandInDocker()));

test.each(["exec", "container"])(
  "fn-config/%s/check-ports.yaml passes a valid build and stops an invalid one",
  (way) => {
    const build = (list) => {
      const check = readFileSync(`${ROOT}/fn-config/${way}/check-ports.yaml`);
      const root = tree({
        "a.yaml": resource("Service", list),
        "check.yaml": check,
        "kustomization.yaml": { resources: ["a.yaml"], transformers: ["check.yaml"] },
      });
      return exec("kustomize", ["build", ...PLUGINS, root], { env: withStandInDocker() });
    };
    expect(load(succeeded(build("80")))).toEqual([resource("Service", "80")]);
    expect(build("70000")).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("[port-number]") });
  },
);

test("kpt writes the result over the package, comments and all, and says each thing once", () => {
  const root = tree();
  cpSync(`${ROOT}/examples/kpt-pipeline/dns`, root, { recursive: true });
  const { stderr } = exec("kpt", ["fn", "render", "--allow-exec", root], { env: withPortmend() });
  expect(stderr.match(/restored it/g)).toHaveLength(1);
  expect(readFileSync(`${ROOT}/examples/kpt-pipeline/expected.txt`, "utf8")).toContain(
    readFileSync(`${root}/service.yaml`, "utf8"),
  );
});

test("kpt fn eval records with a ConfigMap, and restores with no config", () => {
  const root = tree({ "a.yaml": resource("Service", "u=53/UDP t=53") });
  const evaluate = (...args) =>
    exec("kpt", ["fn", "eval", root, "--exec", "portmend", ...args], { env: withPortmend() });
  succeeded(evaluate("--", "mode=record"));
  const [recorded] = load(readFileSync(`${root}/a.yaml`, "utf8"));
  recorded.spec.ports.shift();
  cpSync(`${tree({ "a.yaml": recorded })}/a.yaml`, `${root}/a.yaml`);
  expect(evaluate().stderr.match(/restored it/g)).toHaveLength(1);
  const [restored] = load(readFileSync(`${root}/a.yaml`, "utf8"));
  expect([restored.metadata, portsOf(restored)]).toEqual([{ name: "a" }, "u=53/UDP t=53/TCP"]);
});
