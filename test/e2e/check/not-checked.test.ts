// What `check` says of the files and trees that it cannot check.
import { appendFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { config, resource } from "../../support/manifests.ts";
import {
  application,
  chartFiles,
  check,
  findingsIn,
  fluxKustomization,
  helmRelease,
  source,
} from "../../support/repository.ts";
import { commitAll, tree } from "../../support/run.ts";

const WEB = resource("Service", "web=80/TCP");
const WITH_CHART = { helmCharts: [{ name: "c" }] };
const BROKEN = {
  "web.yaml": WEB,
  "base/kustomization.yaml": { resources: ["web.yaml"] },
  "base/web.yaml": WEB,
  "prod/kustomization.yaml": { resources: ["../base", "gone.yaml"] },
  "old/draft.yaml": "apiVersion: v1\nkind: Service\nmetadata: {name: {{ name }}, [\n",
};
const LOSING = {
  "dns/kustomization.yaml": { resources: ["dns.yaml"], patches: [{ path: "label.yaml" }] },
  "dns/dns.yaml": resource("Service", "u=53/UDP t=53"),
  "dns/label.yaml": { apiVersion: "v1", kind: "Service", metadata: { name: "a", labels: { a: "b" } } },
};

/** Each `not-checked`, as `severity file`. */
const uncheckedIn = (root, ...args) =>
  JSON.parse(check(root, ["--format", "json", ...args]).stdout)
    .filter(({ tags }) => tags.rule === "not-checked")
    .map(({ severity, file }) => `${severity} ${file.path}`)
    .sort();
const unwrapped = ({ stdout }) => stdout.replace(/\s+/g, " ");

describe("the severity of not-checked", () => {
  const [DRAFT, PROD] = ["old/draft.yaml", "prod/kustomization.yaml"];

  test.each([
    [".", [`warning ${DRAFT}`, `warning ${PROD}`]],
    [". prod", [`error ${PROD}`, `warning ${DRAFT}`]],
    [". prod/kustomization.yaml", [`error ${PROD}`, `warning ${DRAFT}`]],
    [". base/web.yaml", [`error ${PROD}`, `warning ${DRAFT}`]],
    [". base", [`warning ${DRAFT}`, `warning ${PROD}`]],
    [". old/draft.yaml", [`error ${DRAFT}`, `warning ${PROD}`]],
  ])("for the paths %s", (paths, expected) => {
    expect(uncheckedIn(tree(BROKEN), ...paths.split(" "))).toEqual(expected);
  });

  test("is that of the named overlay, where the fault is reported at its base", () => {
    const root = tree({ ...BROKEN, "kustomization.yaml": { resources: ["prod"] } });
    expect(uncheckedIn(root, ".")).toContain(`error ${PROD}`);
  });

  test("is an error for the file of an Application, and a warning for its folder", () => {
    const root = tree({ ...BROKEN, "argo/app.yaml": application({ source: source("prod") }) });
    commitAll(root);
    expect(uncheckedIn(root, "argo", "web.yaml")).toEqual([`warning ${PROD}`]);
    expect(uncheckedIn(root, "argo/app.yaml", "web.yaml")).toEqual([`error ${PROD}`]);
  });

  test("under --since is an error only for what reads a changed file", () => {
    const root = tree({ ...BROKEN, ".portmend.yaml": config({ rules: {} }) });
    commitAll(root);
    for (const file of [".portmend.yaml", "base/web.yaml"]) appendFileSync(`${root}/${file}`, "# changed\n");
    expect(uncheckedIn(root, "--since", "main", ".")).toEqual([`error ${PROD}`, `warning ${DRAFT}`]);
  });

  test("is an error where kustomize finds no Helm", () => {
    const root = tree({ "web.yaml": WEB, "a/kustomization.yaml": WITH_CHART });
    expect(uncheckedIn(root, "--enable-helm", "--helm-command=no-helm", ".")).toEqual(["error a/kustomization.yaml"]);
  });

  test("is the same under --fix", () => {
    expect(uncheckedIn(tree(BROKEN), "--fix", ".", "prod")).toEqual([`error ${PROD}`, `warning ${DRAFT}`]);
  });

  test("decides the exit code, with --strict and `rules`; --quiet hides the warnings", () => {
    const root = tree({ ...BROKEN, "gate.yaml": config({ rules: { "not-checked": "error" } }) });
    const runs = [["."], ["--strict", "."], ["--config", "gate.yaml", "."], ["old"]];
    expect(runs.map((args) => check(root, args).code)).toEqual([0, 1, 1, 2]);
    expect(check(root, ["--quiet", "."]).stdout).toMatch(/^0 errors, 0 warnings.*Could not check/s);
  });
});

test("--strict reports what a flag would get checked, and nothing else that was skipped", () => {
  const root = tree({
    ...chartFiles("chart"),
    "web.yaml": WEB,
    "release.yaml": helmRelease(),
    "far.yaml": application({ source: source("not/here") }),
  });
  expect(uncheckedIn(root, ".")).toEqual([]);
  expect(uncheckedIn(root, "--strict", ".")).toEqual(["warning chart/Chart.yaml", "warning release.yaml"]);
  expect(check(root, ["--strict", "--enable-helm", "."]).code).toBe(0);
});

describe("the report", () => {
  const charted = Object.fromEntries([..."abcde"].map((name) => [`${name}/kustomization.yaml`, WITH_CHART]));
  const files = { ...BROKEN, ...charted, "qa/kustomization.yaml": { resources: ["lost.yaml"] } };

  test("has one finding for each kind of cause, with its count, its first places and its remedy", () => {
    const reply = check(tree(files));
    expect(reply.stdout.match(/\[not-checked\]/g)).toHaveLength(3);
    expect(unwrapped(reply)).toContain(
      "Helm chart (5 places) --> a/kustomization.yaml --> b/kustomization.yaml --> c/kustomization.yaml " +
        "and 2 more, which --verbose lists fix: Pass --enable-helm",
    );
    expect(unwrapped(reply)).toContain("--> qa/kustomization.yaml:2 there is no file or folder lost.yaml");
  });

  test("lists every place under --verbose, and every place that was named", () => {
    const root = tree(files);
    expect(check(root, ["--verbose", "."]).stdout).toContain("e/kustomization.yaml");
    expect(check(root, [..."abcde", "web.yaml"]).stdout.match(/-->/g)).toHaveLength(5);
  });

  test("is grouped for GitHub too, and keeps each result in SARIF", () => {
    const root = tree(files);
    const annotations = check(root, ["--format", "github", "."]).stdout.match(/^::warning.*/gm);
    expect(annotations).toHaveLength(3);
    expect(annotations.join()).toMatch(/file=a\/kustomization.yaml,.*\(5 places\): a\/kustomization.yaml; b\//);
    expect(JSON.parse(check(root, ["--format", "sarif", "."]).stdout).runs[0].results).toHaveLength(8);
  });

  test("advises `exclude` for a file alone", () => {
    expect(unwrapped(check(tree(files))).match(/\w+ \w+ under `exclude`/g)).toEqual(["that file under `exclude`"]);
  });

  test("keeps an overlay's cause beside its base's, where they need different remedies", () => {
    const root = tree({ ...files, "top/kustomization.yaml": { resources: ["../a", "gone.yaml"] } });
    expect(uncheckedIn(root, ".")).toContain("warning top/kustomization.yaml");
  });

  test("ends with the counts of findings, and of what was checked and skipped", () => {
    const root = tree({ ...BROKEN, ...LOSING, ...chartFiles("chart") });
    expect(check(root, ["--exclude", "old", "."]).stdout.split("\n").slice(-6, -1)).toEqual([
      expect.stringMatching(/^1 error, 1 warning, \d+ info\. Checked 1 file, 2 kustomizations\.$/),
      "Found 1 fault in the ports that were checked.",
      "Could not check 1 kustomization.",
      "Skipped 1 chart without --enable-helm.",
      "Left out what matches 1 `exclude` pattern.",
    ]);
  });
});

describe("a part of a tree that cannot be built", () => {
  const prod = (fields) => ({
    ...LOSING,
    "web.yaml": WEB,
    "prod/kustomization.yaml": { resources: ["../dns"], ...WITH_CHART, ...fields },
  });

  test.each([[["."]], [["prod"]], [["--diff", "prod"]]])("is checked for what it loses: %j", (args) => {
    const { code, stdout, stderr } = check(tree(prod()), args);
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining("lost-port")]);
  });

  test("is not blamed for what a PortMend above it would repair", () => {
    const root = tree({ ...prod({ transformers: ["mend.yaml"] }), "prod/mend.yaml": config({}) });
    expect(findingsIn(root)).toEqual(["not-checked prod/kustomization.yaml"]);
  });
});

describe("the cause", () => {
  const needy = (template) => ({ ...chartFiles("chart"), "web.yaml": WEB, "chart/templates/x.yaml": template });
  const withHelm = (files) => unwrapped(check(tree(files), ["--enable-helm", "."]));
  const secret = (stringData) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData });

  test("keeps the object's name from kustomize, though a Secret has that word", () => {
    const policy = { apiVersion: "x.io/v1", kind: "Policy", metadata: { name: "tight" }, spec: { volumes: ["a"] } };
    const root = tree({
      "web.yaml": WEB,
      "a/all.yaml": [WEB, policy, secret({ user: "tight" })],
      "a/kustomization.yaml": { resources: ["all.yaml"], images: [{ name: "a", newTag: "b" }] },
    });
    expect(unwrapped(check(root))).toContain("Policy.v1.x.io/tight");
  });

  test.each([
    [needy('{{ required "give a host" .Values.host }}'), "templates/x.yaml:1:3: give a host"],
    [needy("{{ .Values.a.b }}"), "<.Values.a.b>: nil pointer"],
    [{ ...needy(""), "chart/values.schema.json": '{"required": ["host"]}' }, "host"],
  ])("keeps Helm's reason, and sends the chart to helm template: %#", (files, reason) => {
    const text = withHelm(files);
    expect(text).toContain(reason);
    expect(text).toMatch(/helm template .* \| portmend check/);
  });

  test("keeps Helm's reason where kustomize ran Helm", () => {
    const home = { helmGlobals: { chartHome: "." }, helmCharts: [{ name: "chart" }] };
    const files = { ...needy('{{ fail "give a host" }}'), "chart/values.yaml": { a: 1 }, "kustomization.yaml": home };
    expect(withHelm(files)).toContain("give a host");
  });

  const fromSecret = [{ kind: "Secret", name: "s" }];
  test.each([
    [
      "its values",
      { "all.yaml": [secret({ "values.yaml": "key: hunter2" }), helmRelease({ valuesFrom: fromSecret })] },
    ],
    [
      "a variable",
      {
        "flux.yaml": [
          secret({ KEY: "hunter2" }),
          fluxKustomization({ path: "apps", postBuild: { substituteFrom: fromSecret } }),
        ],
        "apps/release.yaml": helmRelease({ values: { key: `\${KEY}` } }),
      },
    ],
    [
      "a replacement's value",
      {
        "apps/all.yaml": [secret({ key: "hunter2" }), helmRelease({ values: { key: "x" } })],
        "apps/kustomization.yaml": {
          resources: ["all.yaml"],
          replacements: [
            {
              source: { name: "s", fieldPath: "stringData.key" },
              targets: [{ select: { kind: "HelmRelease" }, fieldPaths: ["spec.values.key"] }],
            },
          ],
        },
      },
    ],
  ])("leaves out Helm's reason where a Secret gave %s", (_, files) => {
    const text = withHelm({ ...needy("{{ fail .Values.key }}"), ...files });
    expect(text).toContain("templates/x.yaml:1, and Helm's reason may quote a Secret");
    expect(text).not.toContain("hunter2");
  });
});
