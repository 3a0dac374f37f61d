// `portmend check` on one kustomization.
import { describe, expect, test } from "vitest";
import { functionConfig, PLUGINS, portmendBuild } from "../../support/kustomize.ts";
import { resource } from "../../support/manifests.ts";
import { findingsIn } from "../../support/repository.ts";
import { BIN, exec, succeeded, tree } from "../../support/run.ts";

const DNS = resource("Service", "web=80/TCP u=53/UDP t=53");
const EDIT = resource("Service", "80,targetPort:8");
const EDITED = { patches: [{ path: "edit.yaml" }] };

describe("check on a kustomization", () => {
  const files = {
    "base/kustomization.yaml": { resources: ["dns.yaml"] },
    "base/dns.yaml": DNS,
    "prod/edit.yaml": EDIT,
    "prod/kustomization.yaml": { resources: ["../base"], namePrefix: "p-", ...EDITED },
  };
  const errorsIn = (cwd, path) => JSON.parse(exec(BIN, ["check", "--quiet", "--format", "json", path], { cwd }).stdout);

  test.each(["prod", "prod/kustomization.yaml", "."])(
    "%s names the files at fault, and the command that fixes them",
    (path) => {
      expect(errorsIn(tree(files), path)).toMatchObject([
        {
          file: { path: "base/dns.yaml" },
          tags: { rule: "lost-port", line: "10" },
          message: expect.stringContaining("caused by the patch at prod/edit.yaml:1"),
        },
        {
          file: { path: "prod/edit.yaml" },
          tags: { rule: "ignored-patch", line: "7" },
          message: expect.stringContaining(`portmend check --fix ${path}`),
        },
      ]);
    },
  );

  test("a list is reported if the effect of its patches is unknown", () => {
    const root = tree({
      ...files,
      "prod/kustomization.yaml": { resources: ["../base"], ...EDITED, transformers: ["t.yaml"] },
      "prod/t.yaml": { ...functionConfig({}, "./t.sh"), kind: "Other" },
      "prod/t.sh": "#!/bin/sh\nsed s/portmend-1:/renamed:/",
    });
    expect(findingsIn(root, [...PLUGINS, "prod"])).toEqual(["not-checked base/dns.yaml"]);
    const codeFor = (path) => exec(BIN, ["check", ...PLUGINS, path], { cwd: root }).code;
    expect(["prod", "."].map(codeFor)).toEqual([1, 0]);
  });

  test("the advised edits cure the tree, and so does build", () => {
    expect(
      errorsIn(
        tree({
          ...files,
          "base/dns.yaml": resource("Service", "web=80/TCP u=53/UDP t=53/TCP"),
          "prod/edit.yaml": resource("Service", "80/TCP,targetPort:8"),
        }),
        ".",
      ),
    ).toEqual([]);
    expect(exec(BIN, ["check"], { input: succeeded(portmendBuild(`${tree(files)}/prod`)) }).code).toBe(0);
  });

  test("a tree that does not build is exit 2, with the cause", () => {
    expect(exec(BIN, ["check", tree({ "kustomization.yaml": { resources: ["absent.yaml"] } })])).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining("absent.yaml"),
    });
  });
});
