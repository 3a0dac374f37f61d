// kustomize's flags and errors, and finding the kustomize that started the function.
import { expect, test } from "vitest";
import { builtTargets } from "../../src/kustomize/parent.ts";
import { BuildFailure, hasFlag } from "../../src/kustomize/run.ts";

test.each([
  [["--enable-exec"], true],
  [["--enable-exec=1"], true],
  [["--enable-exec", "--enable-exec=false"], false],
  [["--helm-command", "--enable-exec"], false],
])("%j turns exec plugins on: %s", (flags, isOn) => {
  expect(hasFlag(flags, "enable-exec")).toBe(isOn);
});

test("a failure keeps kustomize's cause, without a Secret's data", () => {
  const { message } = new BuildFailure("Error: invalid literal source hunter2, expected key=value", () => "- hunter2");
  expect([message.includes("invalid literal source"), message.includes("hunter2")]).toEqual([true, false]);
});

// biome-ignore format: one case a line
test.each([
  ["its parent", [["kustomize", "build", "--load-restrictor", "LoadRestrictionsNone", "-o", "out", "prod"]], ["/repo/prod"]],
  ["a kustomize with no folder named", [["/bin/kustomize", "build"]], ["/repo"]],
  ["a kustomize above a wrapper", [["sh", "wrapper.sh"], ["kustomize", "build", "/other"]], ["/other"]],
  ["a kustomize that builds a URL", [["kustomize", "build", "https://example.com/o/r"]], ["https://example.com/o/r"]],
  ["no other program that builds", [["docker", "build", "."]], []],
])("the function finds what is being built from %s", (_, ancestors, targets) => {
  const processOf = (pid) => {
    const args = ancestors[pid - process.ppid];
    return args && { parent: pid + 1, args, cwd: () => "/repo" };
  };
  expect(builtTargets(processOf)).toEqual(targets);
});
