// What a change under `check --since` reaches, and which commit it starts from.
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, test } from "vitest";
import { resource } from "../../support/manifests.ts";
import { git } from "../../support/packaging.ts";
import {
  application,
  chartFiles,
  check,
  counting,
  findingsIn,
  fluxKustomization,
  helmRelease,
  invalid,
  source,
} from "../../support/repository.ts";
import { commitAll, succeeded, tree } from "../../support/run.ts";

const BOTH = resource("Service", "tls=443/TCP quic=443/UDP");
const ONE = resource("Service", "tls=443/TCP");
const SINCE = ["--since", "main", "."];
const README = { "README.md": "new" };

/** A repository with these files and links on main. */
function committed(files, links: Record<string, string> = {}) {
  const root = tree(files);
  for (const [name, target] of Object.entries(links)) {
    mkdirSync(dirname(`${root}/${name}`), { recursive: true });
    symlinkSync(target, `${root}/${name}`);
  }
  commitAll(root);
  return root;
}

function edited(root, changes) {
  cpSync(tree(changes), root, { recursive: true });
  return root;
}

describe("a change reaches, through a link,", () => {
  const FILE = { "app/a.yaml": "../shared/a.txt" };
  const CHART = { "app/Chart.yaml": chartFiles("app")["app/Chart.yaml"] };
  const FOLDER = { "app/templates": "../shared" };
  const RELEASE = { "flux.yaml": helmRelease({ chart: { chart: "./app" } }) };
  const LISTS_CHART = { "kustomization.yaml": { helmGlobals: { chartHome: "." }, helmCharts: [{ name: "app" }] } };
  test.each([
    ["a folder of manifests", {}, FILE],
    ["a kustomization", { "app/kustomization.yaml": { resources: ["a.yaml"] } }, FILE],
    ["an Application's folder", { "argo.yaml": application({ source: source("app") }) }, FILE],
    ["a Flux Kustomization's folder", { "flux.yaml": fluxKustomization({ path: "app" }) }, FILE],
    ["a chart", CHART, { "app/templates/a.yaml": "../../shared/a.txt" }],
    ["a chart whose folder is linked", CHART, FOLDER],
    ["a chart with two links in a row", CHART, { "app/templates": "../mid", "mid/a.yaml": "../shared/a.txt" }],
    ["a HelmRelease's chart", { ...CHART, ...RELEASE }, FOLDER],
    ["a kustomization's chart", { ...CHART, ...LISTS_CHART, "app/values.yaml": "{}" }, FOLDER],
  ])("%s", (_, files, links) => {
    const target = links === FOLDER ? "shared/a.yaml" : "shared/a.txt";
    const root = committed({ ...files, [target]: ONE }, links);
    const args = ["--enable-helm", "--load-restrictor=LoadRestrictionsNone", "--exclude", "shared/a.yaml", ...SINCE];
    expect(findingsIn(edited(root, { [target]: invalid() }), args).join()).toContain("port-number");
  });

  test("no chart that links elsewhere, or to itself", () => {
    const files = { ...chartFiles("app", "web=70000/TCP"), "shared/a.txt": "a", "shared/b.txt": "b" };
    const root = committed(files, { "app/a.txt": "../shared/a.txt", "app/self": "." });
    expect(findingsIn(edited(root, { "shared/b.txt": "new" }), ["--enable-helm", ...SINCE])).toEqual([]);
  });
});

describe("under --originals", () => {
  const FILES = { "app/a.yaml": ONE, "originals/README.md": "old" };
  const ARGS = ["--originals", "originals", "--since", "main", "app"];

  test.each([
    ["a changed manifest", "originals/deep/a.yaml", {}],
    ["a change behind a link", "shared/a.txt", { "originals/a.yaml": "../shared/a.txt" }],
  ])("%s affects everything", (_, file, links) => {
    const root = edited(committed({ ...FILES, [file]: ONE }, links), { [file]: BOTH });
    expect(findingsIn(root, ARGS)).toEqual(["lost-port app/a.yaml"]);
  });

  test("a file that is no manifest affects nothing", () => {
    const root = committed({ ...FILES, "originals/a.yaml": BOTH });
    expect(findingsIn(edited(root, { "originals/README.md": "new" }), ARGS)).toEqual([]);
  });
});

describe("a changed file whose name is not UTF-8", () => {
  /** The file is `caf`, the byte 0xe9 and the ending, below `folder`. */
  function changed(files, folder, ending, before, after) {
    const root = tree(files);
    const name = Buffer.concat([Buffer.from(`${root}/${folder}/caf`), Buffer.of(0xe9), Buffer.from(ending)]);
    writeFileSync(name, JSON.stringify(before));
    commitAll(root);
    writeFileSync(name, JSON.stringify(after));
    return root;
  }

  test("does not stop the check", () => {
    const root = changed({ "a.yaml": BOTH }, ".", ".txt", "old", "new");
    expect(findingsIn(edited(root, { "a.yaml": ONE }), SINCE)).toEqual(["apply-damage a.yaml"]);
  });

  test("is compared if it is a manifest", () => {
    const root = changed({}, ".", ".yaml", BOTH, ONE);
    expect(findingsIn(root, SINCE)).toEqual(["apply-damage caf\ufffd.yaml"]);
    expect(check(root, ["--format", "sarif", ...SINCE]).stdout).toContain("caf%EF%BF%BD.yaml");
  });

  test("is not edited by --fix", () => {
    const root = changed({}, ".", ".yaml", ONE, resource("Service", "quic=443/UDP tls=443"));
    expect(check(root, ["--fix", ...SINCE]).stdout).toContain("its name is not UTF-8");
  });

  test("is rendered if it is a chart's template", () => {
    const root = changed(chartFiles("app"), "app/templates", ".yaml", ONE, invalid());
    expect(findingsIn(root, ["--enable-helm", ...SINCE]).join()).toContain("port-number");
  });
});

test("the earlier commit's plan has the objects of a chart whose linked values changed", () => {
  const root = committed(
    {
      "apps/Chart.yaml": chartFiles("apps")["apps/Chart.yaml"],
      "apps/templates/a.yaml": application({ source: source("{{ .Values.path }}") }),
      "shared/values.txt": "path: old",
      "old/a.yaml": BOTH,
      "new/a.yaml": ONE,
    },
    { "apps/values.yaml": "../shared/values.txt" },
  );
  edited(root, { "shared/values.txt": "path: new" });
  expect(findingsIn(root, ["--enable-helm", ...SINCE])).toEqual(["apply-damage new/a.yaml"]);
});

describe("a change elsewhere", () => {
  test("neither checks nor fetches a tree with a remote base", () => {
    const resources = ["a.yaml", "http://127.0.0.1:1/gone.yaml"];
    const root = committed({ "app/a.yaml": invalid(), "app/kustomization.yaml": { resources } });
    const { env, runs } = counting();
    expect(findingsIn(edited(root, README), SINCE, env)).toEqual([]);
    expect(runs()).toEqual([]);
    expect(findingsIn(edited(root, { "app/a.yaml": ONE, "b.yaml": ONE }), SINCE).join()).toContain("not-checked");
  });

  test.each([
    [[], []],
    [["--enable-alpha-plugins"], []],
    [["--enable-alpha-plugins", "--enable-exec"], ["port-number app/a.yaml"]],
  ])("under the flags %j checks a tree with an exec plugin only if that can run", (flags, expected) => {
    const annotations = { "config.kubernetes.io/function": "exec: {path: ./plugin.sh}" };
    const root = committed({
      "app/a.yaml": invalid(),
      "app/plugin.sh": "#!/bin/sh\nexec cat\n",
      "app/plugin.yaml": { apiVersion: "example.com/v1", kind: "Other", metadata: { name: "a", annotations } },
      "app/kustomization.yaml": { resources: ["a.yaml"], transformers: ["plugin.yaml"] },
    });
    expect(findingsIn(edited(root, README), [...flags, ...SINCE])).toEqual(expected);
  });
});

describe("on a branch that is behind", () => {
  /** main has gained a twin, and the branch has only a new README. */
  function behind() {
    const root = committed({ "a.yaml": ONE, "b.yaml": resource("Service", "80/TCP", { name: "b" }) });
    succeeded(git(root, ["branch", "topic"]));
    succeeded(git(edited(root, { "a.yaml": BOTH }), ["commit", "-qam", "twin"]));
    succeeded(git(root, ["checkout", "-q", "topic"]));
    return edited(root, README);
  }

  test.each(["main...", "main...HEAD"])("%s finds only what the branch did", (since) => {
    const root = behind();
    expect(check(root, ["--since", since, "."]).code).toBe(0);
    const { stdout } = check(edited(root, { "b.yaml": invalid("b") }), ["--since", since, "."]);
    expect(stdout).toContain("port-number");
    expect(stdout).not.toMatch(/apply-damage|HEAD lacks/);
  });

  test("a report with findings says that the ref has more commits", () => {
    const root = behind();
    expect(check(root, SINCE).stdout).toMatch(/apply-damage.*main has commits that HEAD lacks.*--since main\.\.\./s);
    expect(check(root, ["--format", "json", ...SINCE]).stderr).toContain("main has commits that HEAD lacks");
    expect(check(root, ["--since", "main", "b.yaml"]).stdout).not.toContain("HEAD lacks");
  });

  test("a shallow clone has no merge base, which is exit 2 with the dots and no note without", () => {
    const clone = tree();
    succeeded(git(clone, ["clone", "-q", "--depth=1", "--no-single-branch", `file://${behind()}`, "."]));
    const dotted = check(clone, ["--since", "origin/main...", "."]);
    expect(dotted).toMatchObject({ code: 2, stderr: expect.stringMatching(/no merge base.*--unshallow/) });
    const exact = check(clone, ["--since", "origin/main", "."]);
    expect(exact).toMatchObject({ code: 1, stdout: expect.not.stringContaining("HEAD lacks") });
  });
});
