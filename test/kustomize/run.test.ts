// kustomize's flags and errors, and finding the kustomize that started the function.
import { expect, test } from "vitest";
import { parentBuild } from "../../src/kustomize/above/parent.ts";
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

function parentAmong(...ancestors) {
  return parentBuild((pid) => {
    const args = ancestors[pid - process.ppid]?.replace("FLAGS", "--enable-alpha-plugins --enable-exec").split(" ");
    return args && { parent: pid + 1, args, cwd: () => "/repo", program: () => args[0] };
  });
}

test.each([
  ["its parent", ["kustomize build FLAGS --load-restrictor LoadRestrictionsNone -o out prod"], ["/repo/prod"]],
  ["a kustomize with no folder named", ["/bin/kustomize build FLAGS"], ["/repo"]],
  ["a kustomize under another name", ["kz build prod FLAGS"], ["/repo/prod"]],
  ["a kustomize above a wrapper", ["sh wrapper.sh", "kustomize build FLAGS /other"], ["/other"]],
  ["a kustomize that builds a URL", ["kustomize build FLAGS https://example.com/o/r"], ["https://example.com/o/r"]],
  ["no other program that builds", ["docker build .", "npm run build FLAGS"], undefined],
])("the function finds what is being built from %s", (_, ancestors, targets) => {
  expect(parentAmong(...ancestors)?.targets).toEqual(targets);
});

test("the function takes its parent's chart and function flags, and runs the parent only if it is kustomize", () => {
  expect(parentAmong("/bin/kustomize-v5 build FLAGS --helm-command bin/helm -e A=b --network -o out")).toMatchObject({
    flags: ["--helm-command=/repo/bin/helm", "--env=A=b", "--network=true"],
    kustomize: "/bin/kustomize-v5",
  });
  expect(parentAmong("/bin/deploy build FLAGS").kustomize).toBeUndefined();
});
