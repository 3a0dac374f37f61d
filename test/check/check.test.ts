import { describe, expect, test } from "vitest";
import { run } from "../../src/cli/run.ts";
import { dump, resource, workload } from "../support/manifests.ts";
import { BIN, exec, portmend, tree } from "../support/run.ts";

const BAD = resource("Service", "a=53/TCP b=53/TCP", { name: "dns" });
const check = (input, ...flags) => exec(BIN, ["check", ...flags], { input: dump(input) });

describe("reports", () => {
  test("text gives the place, the entries, the remedy and a count", () => {
    const message = "53/TCP (a), 53/TCP (b) have the same number and protocol, which the API server rejects";
    expect(check(BAD, "--quiet")).toEqual({
      code: 1,
      stderr: "",
      stdout: `error[repeated-key]: Service dns: ${message}
  --> stdin:10
  10 | - name: b
  11 |   port: 53
  12 |   protocol: TCP
  fix: Remove one of the entries, or give the entries different protocols

1 error, 0 warnings, 0 info. Checked 1 file.
`,
    });
  });

  test("JSON is an array of KRM results", () => {
    expect(JSON.parse(check(BAD, "--format=json").stdout)[0]).toMatchObject({
      severity: "error",
      file: { path: "stdin" },
      tags: { rule: "repeated-key", line: "10" },
    });
    expect(check(resource("Service", "1/TCP"), "--format=json").stdout).toBe("[]\n");
  });

  test("GitHub annotations keep the input's text as text", () => {
    const root = tree({ "a,b:c.yaml": resource("Service", "0/TCP", { name: "100%\n::error::x" }) });
    const properties = /::error file=a%2Cb%3Ac\.yaml,line=\d+,title=portmend port-number/;
    const message = /a,b:c.yaml:\d+: Service 100%25\\u000a::error::x /;
    expect(exec(BIN, ["check", "--format", "github", "."], { cwd: root }).stdout.split("\n")).toEqual([
      expect.stringMatching(new RegExp(`^${properties.source}::${message.source}`)),
      "1 error, 0 warnings, 0 info. Checked 1 file.",
      "",
    ]);
  });
});

test("warnings fail only with --strict, and info never does", async () => {
  const codes = async (doc) => [(await portmend(doc, "check")).code, (await portmend(doc, "check", "--strict")).code];
  expect(await codes(workload("a=1 b=1"))).toEqual([0, 1]);
  expect(await codes(workload("a=1 b=1/UDP"))).toEqual([0, 0]);
});

describe("a folder", () => {
  const checked = async (files) => {
    const root = tree(files);
    const { stdout } = await run(["check", "--format", "json", root]);
    return JSON.parse(stdout)
      .filter(({ severity }) => severity !== "info")
      .map(({ file, tags }) => `${file.path.slice(root.length + 1)} ${tags.rule}`);
  };

  test("is walked, past charts, components and files that are not manifests", async () => {
    const skipped = {
      "chart/Chart.yaml": "apiVersion: v2",
      "chart/templates/a.yaml": "apiVersion: {{ x }}",
      "part/kustomization.yaml": { kind: "Component", patches: [{ path: "patches/a.yaml" }] },
      "part/patches/a.yaml": BAD,
      ".git/a.yaml": BAD,
      "node_modules/a.yaml": BAD,
      "tsconfig.json": "{ // not: [JSON",
      "a.txt": BAD,
    };
    expect(await checked({ ...skipped, "a/b.yml": BAD, "c.json": JSON.stringify(BAD) })).toEqual([
      "a/b.yml repeated-key",
      "c.json repeated-key",
    ]);
  });

  test("is one input, so references reach across its files", async () => {
    const service = resource("Service", "1,targetPort:x", { spec: { selector: { app: "web" } } });
    expect(await checked({ "pods.yaml": workload("a=1"), "service.yaml": service })).toEqual([
      "service.yaml unresolved-name",
    ]);
  });

  test("with nothing to check, or a broken manifest, is an error", async () => {
    expect(await run(["check", tree()])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("found no manifest"),
    });
    expect(await run(["check", tree({ "a.yaml": "apiVersion: v1\nkind: Pod\nspec: [" })])).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining("a.yaml:3"),
    });
  });
});
