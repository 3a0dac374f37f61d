// `check` on folders of manifests. test/e2e/ has the cases that need kustomize, Helm or git.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { config, dump, resource, resourceList, workload } from "../../support/manifests.ts";
import { application, check, findingsIn, invalid, SERVER_SIDE, source } from "../../support/repository.ts";
import { BIN, exec, tree } from "../../support/run.ts";

const BROKEN = "apiVersion: v1\nkind: Service\nspec: [";
const CHART = "{apiVersion: v2, name: c, version: 1.0.0}";
const skipping = (ids) => resource("Service", "a=70000/TCP B=1/TCP", { annotations: { "portmend.dev/skip": ids } });

describe("what cannot be checked", () => {
  test.each([
    ["broken YAML", BROKEN],
    ["a broken Application", "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: ["],
    ["UTF-16", Buffer.from(dump(invalid()), "utf16le")],
    ["a malformed annotation", resource("Service", "1/TCP", { annotations: { "portmend.dev/ignore": "maybe" } })],
    ["a misspelt rule id", skipping("port-numbr")],
  ])("is one error, and hides nothing else: %s", (_, content) => {
    const root = tree({ "a.yaml": content, ".deploy/b.yaml": invalid() });
    expect(findingsIn(root)).toEqual(["not-checked a.yaml", "port-number .deploy/b.yaml"]);
  });

  test("is reported once where kustomize is missing", () => {
    const root = tree({
      "a/x.yaml": invalid(),
      "a/kustomization.yaml": "resources: [x.yaml]",
      "b/x.yaml": invalid(),
      "b/kustomization.yaml": "resources: [x.yaml]",
      "c.yaml": invalid(),
    });
    const { stdout } = exec(process.execPath, [BIN, "check", "."], { cwd: root, env: { PATH: "" } });
    expect(stdout.match(/is on PATH/g)).toHaveLength(1);
    expect(stdout).toContain("Could not check 2 kustomizations.");
  });

  test("is exit 2 where there is nothing else, with the flag that would help", () => {
    expect(check(tree({ "Chart.yaml": CHART }))).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining("--enable-helm"),
    });
  });
});

describe("adopting it in steps", () => {
  const files = { "a/x.yaml": invalid(), "a/test/x.yaml": invalid(), "test/.x.yaml": invalid() };

  test.each([
    ["test", ["a/test/x.yaml", "a/x.yaml"]],
    ["./test/", ["a/test/x.yaml", "a/x.yaml"]],
    ["**/test", ["a/x.yaml"]],
    ["{a,test}/*.yaml", ["a/test/x.yaml"]],
    ["", Object.keys(files).sort()],
  ])("--exclude '%s' leaves %s", (glob, left) => {
    expect(findingsIn(tree(files), ["--exclude", glob, "."])).toEqual(left.map((file) => `port-number ${file}`));
  });

  test(".portmend.yaml is used unless --config is given, and globs start from the config's folder", () => {
    const root = tree({
      ...files,
      ".portmend.yaml": config({ exclude: ["a"] }),
      "a/c.yaml": config({ exclude: ["test"] }),
    });
    expect(findingsIn(root)).toEqual(["port-number test/.x.yaml"]);
    expect(findingsIn(root, ["--config", "a/c.yaml", "."])).toEqual([
      "port-number a/x.yaml",
      "port-number test/.x.yaml",
    ]);
  });

  test("only check reads .portmend.yaml", () => {
    const cwd = tree({ ".portmend.yaml": config({ rules: { misspelt: "off" } }), "a.yaml": resource("Service", "1") });
    expect(check(cwd)).toMatchObject({ code: 2, stderr: expect.stringContaining("misspelt") });
    expect(exec(BIN, ["a.yaml"], { cwd }).code).toBe(0);
  });

  test("portmend.dev/skip silences its rules alone, in the function too", () => {
    expect(findingsIn(tree({ "a.yaml": skipping("port-number") }))).toEqual(["name-syntax a.yaml"]);
    const input = dump(resourceList([skipping("port-number, name-syntax")], config({ mode: "check" })));
    expect(exec(BIN, [], { input })).toMatchObject({ code: 0, stderr: "" });
  });
});

describe("an Argo CD Application on a plain folder", () => {
  const aliases = workload("a=80/TCP b=80/TCP");
  const files = { "apps/a.yaml": aliases, "apps/more/b.yaml": aliases, "apps/more/c.yml": aliases };
  const failingFiles = (root) =>
    JSON.parse(check(root, ["--quiet", "--format", "json", "."]).stdout).map(({ file }) => file.path);
  const serverSideFiles = (directory) => {
    const root = tree({ ...files, "app.yaml": application({ ...SERVER_SIDE, source: source("apps", { directory }) }) });
    return failingFiles(root);
  };

  test.each([
    [{}, ["apps/a.yaml"]],
    [{ recurse: true }, Object.keys(files)],
    [{ recurse: true, include: "*.yaml" }, ["apps/a.yaml", "apps/more/b.yaml"]],
    [{ recurse: true, exclude: "{a.yaml,more/b*}" }, ["apps/more/c.yml"]],
  ])("with %j applies %s server-side, where aliases are an error", (directory, applied) => {
    expect(serverSideFiles(directory)).toEqual(applied);
  });

  test.each([
    [{ git: { directories: [{ path: "teams/*" }, { path: "teams/b", exclude: true }] } }, "{{ path }}", ["a"]],
    [{ git: { directories: [{ path: "*/b" }] } }, "teams/{{.path.basename}}", ["b"]],
    [{ list: { elements: [{ team: "a" }, { team: "b" }] } }, "teams/{{team}}", ["a", "b"]],
    [{ list: { elements: [{ team: "a" }] } }, "teams/{{ .team | trunc 1 }}", []],
    [{ clusters: {} }, "teams/a", ["a"]],
    [{ clusters: {} }, "teams/{{name}}", []],
  ])("may come from an ApplicationSet with %j and the path %s", (generator, path, teams) => {
    const template = { metadata: { name: "a" }, spec: { ...SERVER_SIDE, source: source(path) } };
    const set = { ...application({ generators: [generator], template }), kind: "ApplicationSet" };
    const root = tree({ "teams/a/x.yaml": aliases, "teams/b/x.yaml": aliases, "set.yaml": set });
    expect(failingFiles(root)).toEqual(teams.map((team) => `teams/${team}/x.yaml`));
  });

  test("reads nothing outside the repository", () => {
    const paths = ["../outside", "link", "apps"];
    const top = tree({
      "outside/a.yaml": invalid(),
      "repo/apps/README.md": "",
      "repo/app.yaml": application({ sources: paths.map((path) => source(path)) }),
    });
    symlinkSync("../outside", `${top}/repo/link`);
    symlinkSync("../../outside/a.yaml", `${top}/repo/apps/a.yaml`);
    expect(check(`${top}/repo`)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Skipped 2 Argo CD sources whose files are outside"),
    });
  });
});

describe("a pipe", () => {
  test("needs no temporary folder", () => {
    const env = { ...process.env, TMPDIR: `${tree()}/absent` };
    expect(exec(BIN, ["check"], { input: dump(invalid()), env }).code).toBe(1);
  });

  test("that never ends does not hold off a signal", async () => {
    const child = spawn(BIN, ["check"], { timeout: 2000 });
    expect(await once(child, "exit")).toEqual([null, "SIGTERM"]);
  });
});

describe("the report", () => {
  test("lists info only under --verbose, and ends with what was checked and skipped", () => {
    const root = tree({ "a.yaml": resource("Service", "80"), "chart/Chart.yaml": CHART });
    const ending =
      "0 errors, 0 warnings, 1 info. Checked 1 file.\nFound no fault in the ports that were checked.\n" +
      "Skipped 1 chart without --enable-helm.\n";
    expect(check(root).stdout).toBe(ending);
    expect(check(root, ["--verbose", "."]).stdout).toContain("[implicit-protocol]");
  });

  test("as SARIF describes each rule that it uses, and keeps the input's text as text", () => {
    const root = tree({ "a b/#1.yaml": invalid("[x](https://example.com)") });
    const { version, runs } = JSON.parse(check(root, ["--format", "sarif", "."]).stdout);
    const [{ ruleIndex, level, message, locations }] = runs[0].results;
    expect([version, level, runs[0].tool.driver.rules[ruleIndex].id]).toEqual(["2.1.0", "error", "port-number"]);
    expect(message.text).not.toContain("](");
    expect(locations[0].physicalLocation).toEqual({
      artifactLocation: { uri: "a%20b/%231.yaml" },
      region: { startLine: 7 },
    });
  });
});
