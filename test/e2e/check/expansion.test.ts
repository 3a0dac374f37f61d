// Small files that expand to huge content. `check` refuses each file with the cause, and still checks the rest.
import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { serveCharts } from "../../support/charts.ts";
import { resource } from "../../support/manifests.ts";
import {
  application,
  chartFiles,
  check,
  configMap,
  findingsIn,
  fluxKustomization,
  helmRelease,
  invalid,
  source,
} from "../../support/repository.ts";
import { BIN, commitAll, exec, succeeded, tree } from "../../support/run.ts";

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const merged = (all) => Object.assign({}, ...all);

/** A mapping whose aliases stand for nine to the power of `levels` values. */
const aliases = (levels) =>
  `{${times(levels, (i) => `a${i}: &a${i} [${times(9, () => (i ? `*a${i - 1}` : "x"))}]`).join(", ")}}`;
const BOMB = aliases(9);
const repeated = (length, count) => `[&a ${"x".repeat(length)}, ${times(count, () => "*a")}]`;
const LONG = "x".repeat(500_000);
const thing = (spec, name = "t") =>
  `apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: ${name}}\nspec: ${spec}\n`;
const app = (fields, files = {}) => ({
  "app/kustomization.yaml": { resources: ["web.yaml", "thing.yaml"], ...fields },
  "app/web.yaml": resource("Service", "w=80/TCP"),
  "app/thing.yaml": thing("{a: xxxxxxx}"),
  ...files,
});

function repository(files) {
  const root = tree({ "invalid.yaml": invalid(), ...files });
  commitAll(root);
  return root;
}

function expectRefusal(files, cause) {
  const { stdout } = check(repository(files), ["--enable-helm", "--format", "json", "."]);
  const messages = (rule) => JSON.parse(stdout).flatMap(({ tags, message }) => (tags.rule === rule ? [message] : []));
  expect(messages("not-checked").join("\n")).toMatch(cause);
  expect(messages("port-number")).toHaveLength(1);
}

describe("YAML aliases that multiply", () => {
  const labels = `{apiVersion: builtin, kind: LabelTransformer, metadata: {name: l}, labels: ${BOMB}}`;
  const patches = [{ patch: thing(BOMB) }];
  const longNames = `[{name: &a ${LONG}}, ${times(3000, () => "{name: *a}")}]`;
  const charts = { helmCharts: [{ name: "c" }] };
  const chart = chartFiles("app/charts/c");

  test.each([
    ["in a kind with no ports", app({}, { "app/thing.yaml": thing(BOMB) })],
    ["as one long text", app({}, { "app/thing.yaml": thing(repeated(500_000, 3000)) })],
    [
      "over many documents",
      app(
        {},
        {
          "app/thing.yaml": times(99, (i) => thing(aliases(4), `t${i}`))
            .join("---\n")
            .repeat(2),
        },
      ),
    ],
    [
      "over many files",
      merged(
        times(100, (i) => ({
          [`${i}.yaml`]: `apiVersion: v1\nkind: Pod\nstatus: ${repeated(3000, 300)}`,
        })),
      ),
    ],
    ["in a patch", app({ patches: [{ path: "p.yaml" }] }, { "app/p.yaml": thing(BOMB) })],
    ["in an inline patch", app({ patches })],
    ["over many inline patches", app({ patches: times(300, () => ({ patch: thing(aliases(4)) })) })],
    ["in a transformer", app({ transformers: ["l.yaml"] }, { "app/l.yaml": labels })],
    ["in an inline generator", app({ generators: [labels] })],
    ["in a kustomization", app({}, { "app/kustomization.yaml": `resources: [web.yaml]\nmetadata: ${BOMB}` })],
    ["in a component", app({ components: ["../c"] }, { "c/kustomization.yaml": { kind: "Component", patches } })],
    ["in Flux's patch", app({}, { "flux.yaml": fluxKustomization({ path: "app", patches }) })],
    [
      "in Argo CD's patch",
      app({}, { "argo.yaml": application({ source: source("app", { kustomize: { patches } }) }) }),
    ],
    ["in a chart's values", { ...chartFiles("chart"), "chart/values.yaml": BOMB }],
    ["in the values under helmCharts", app(charts, { ...chart, "app/charts/c/values.yaml": BOMB })],
    [
      "in Argo CD's values",
      { ...chartFiles("c"), "a.yaml": application({ source: source("c", { helm: { values: BOMB } }) }) },
    ],
    [
      "in a HelmRelease's ConfigMap",
      {
        ...chartFiles("chart"),
        "release.yaml": helmRelease({ valuesFrom: [{ kind: "ConfigMap", name: "v" }] }),
        "values.yaml": configMap("v", { "values.yaml": BOMB }),
      },
    ],
    [
      "as the names of ports",
      {
        "long.yaml": `apiVersion: v1\nkind: Service\nspec: {ports: ${longNames}}`,
      },
    ],
  ])("are refused %s", (_, files) => expectRefusal(files, /YAML aliases expand to more than \d+ MiB/));

  test("are refused in a remote base", () => {
    const base = app({}, { "app/thing.yaml": thing(BOMB) });
    const top = { "top/kustomization.yaml": { resources: ["file://$ROOT//app?ref=main"] } };
    expect(check(repository({ ...base, ...top }), ["top", "invalid.yaml"]).stdout).toMatch(/YAML aliases expand/);
  });

  test("are refused inside their own anchor", () => {
    expectRefusal(app({}, { "app/thing.yaml": thing("&a [*a]") }), /no complete anchor/);
  });

  test("are no reason to refuse ordinary anchors, or text that looks like one", () => {
    const anchors = thing(`{a: ${aliases(4)}, script: "p = &x; f(*x) && ls *x"}`);
    const root = repository(app({}, { "app/thing.yaml": anchors, "app/web.yaml": invalid() }));
    expect(findingsIn(root, ["app"])).toEqual(["port-number app/web.yaml"]);
  });

  test("do not keep `build` from restoring a port", () => {
    const files = {
      "app/web.yaml": resource("Service", "t=53/TCP u=53/UDP"),
      "app/thing.yaml": thing(repeated(1000, 1100)),
    };
    const root = tree(app({ patches: [{ patch: JSON.stringify(resource("Service", "w=80/TCP")) }] }, files));
    expect(succeeded(exec(BIN, ["build", "app"], { cwd: root }))).toMatch(/UDP/);
  });
});

describe("a tree that multiplies", () => {
  /** Each level includes the level below twice, under two prefixes. */
  const diamonds = (levels, files) => ({
    ...app({}, files),
    ...merged(
      times(levels, (i) => ({
        [`l${i}/kustomization.yaml`]: { resources: ["a", "b"] },
        [`l${i}/a/kustomization.yaml`]: { namePrefix: "a", resources: [i ? `../../l${i - 1}` : "../../app"] },
        [`l${i}/b/kustomization.yaml`]: { namePrefix: "b", resources: [i ? `../../l${i - 1}` : "../../app"] },
      })),
    ),
  });

  test.each([
    ["by a large base", diamonds(8, { "app/thing.yaml": thing(LONG) }), /repeated uses .* 16 MiB/],
    [
      "by a base of many resources",
      diamonds(8, { "app/thing.yaml": times(50, (i) => thing("{}", `t${i}`)).join("---\n") }),
      /repeated uses .* 3000 resources/,
    ],
    [
      "by a generator's file",
      app({ configMapGenerator: [{ name: "c", files: times(3000, (i) => `k${i}=data`) }] }, { "app/data": LONG }),
      /repeated uses .* 16 MiB/,
    ],
  ])("%s is refused", (_, files, cause) => expectRefusal(files, cause));

  test("by a few overlays of one base is checked", () => {
    expect(findingsIn(repository(diamonds(3)))).toEqual(["port-number invalid.yaml"]);
  });
});

describe.runIf(process.platform === "linux")("a value that is doubled again and again", () => {
  const copies = times(40, (i) => ({ op: "copy", from: "/spec", path: `/spec/c${i}` }));
  const replacement = (from, to, options) => ({
    source: { kind: "Thing", fieldPath: from },
    targets: [{ select: { kind: "Thing" }, fieldPaths: [to], options }],
  });
  const template = '{{ $a := "x" }}{{ range until 40 }}{{ $a = print $a $a }}{{ end }}';

  test.each([
    ["a JSON patch", app({ patches: [{ target: { kind: "Thing" }, patch: JSON.stringify(copies) }] })],
    ["replacements", app({ replacements: times(40, (i) => replacement("spec", `spec.c${i}`, { create: true })) })],
    [
      "a delimiter",
      app({ replacements: times(40, () => replacement("spec.a", "spec.a", { delimiter: "/", index: -1 })) }),
    ],
    ["a template", { ...chartFiles("chart"), "chart/templates/a.yaml": template }],
    [
      "a template under helmCharts",
      app(
        { helmCharts: [{ name: "c" }] },
        { ...chartFiles("app/charts/c"), "app/charts/c/templates/a.yaml": template },
      ),
    ],
  ])("by %s ends at the limit on memory", (_, files) => expectRefusal(files, /needs more than 700 MiB of memory/));
});

describe("Flux and Argo CD objects that multiply", () => {
  const growing = (path, name, value = `\${V}${name}`) =>
    fluxKustomization({ path, targetNamespace: "n${V}", postBuild: { substitute: { V: value } } }, name);
  const loop = (count, value) => merged(times(count, (i) => ({ [`loop/${i}.yaml`]: growing("loop", `k${i}`, value) })));
  const ladder = merged(times(33, (i) => ({ [`l${i % 11}/${i}.yaml`]: growing(`l${(i % 11) + 1}`, `k${i}`) })));
  const set = (generators, template) => ({
    apiVersion: "argoproj.io/v1alpha1",
    kind: "ApplicationSet",
    metadata: { name: "set" },
    spec: { generators, template: { metadata: { name: "a" }, spec: { source: source("app"), ...template } } },
  });
  const list = (count, element = {}) => ({ list: { elements: times(count, (i) => ({ i, ...element })) } });
  const matrix = (...generators) => ({ matrix: { generators } });
  const release = (count, targetPath, text) => ({
    ...chartFiles("chart"),
    "release.yaml": helmRelease({
      valuesFrom: times(count, (i) => ({ kind: "ConfigMap", name: "v", targetPath: `a${i}${targetPath}` })),
    }),
    "values.yaml": configMap("v", { "values.yaml": text }),
  });

  test.each([
    ["three that deploy their own folder", loop(3), /is part of a loop/],
    ["two hundred that deploy their own folder", loop(200), /is part of a loop/],
    ["a variable that repeats itself", loop(1, `x${"${V}".repeat(50)}`), /variables make this object too large/],
    ["folders that each deploy the next three times", ladder, /deployed in more than 50 variants/],
    [
      "an Application with many sources",
      app({}, { "argo.yaml": application({ sources: times(5000, () => source("app")) }) }),
      /more than 200 sources/,
    ],
    [
      "a set with many matrices",
      app({}, { "set.yaml": set(times(200, () => matrix(list(70), list(70)))) }),
      /ApplicationSet generates more text/,
    ],
    [
      "a set that repeats a long parameter",
      app({}, { "set.yaml": set([matrix(list(1, { a: LONG }), list(99))], { info: times(99, () => "{{a}}.") }) }),
      /ApplicationSet generates more text/,
    ],
    ["a HelmRelease that repeats a long value", release(3000, "", LONG), /valuesFrom add up/],
    ["a HelmRelease that sets far items", release(300, "[65000][65000][65000]", "x"), /valuesFrom add up/],
  ])("%s", (_, files, cause) => expectRefusal(files, cause));

  test("many clusters may deploy one folder, each with its own variables", () => {
    const clusters = merged(times(300, (i) => ({ [`clusters/${i}.yaml`]: growing("shared", `c${i}`, `c${i}`) })));
    const shared = { "shared/apps.yaml": fluxKustomization({ path: "app", postBuild: { substitute: { W: "${V}" } } }) };
    expect(findingsIn(repository(app({}, { ...clusters, ...shared })))).toEqual(["port-number invalid.yaml"]);
  });
});

describe("a chart under helmCharts", () => {
  const REFUSES_ALL = '{"required": ["absent"]}';
  const outside = () => `{"$ref": "file://${tree({ "canary.json": REFUSES_ALL })}/canary.json"}`;
  const listing = (chart, files) => repository(app({ helmCharts: [chart] }, files));
  const local = (schema) =>
    listing({ name: "c" }, { ...chartFiles("app/charts/c"), "app/charts/c/values.schema.json": schema });
  const findings = (root) => findingsIn(root, ["--enable-helm", "app"]);

  test("does not read a file that its schema refers to", () => {
    expect(findings(local(outside()))).toEqual([]);
  });

  test("is held to a schema that refers to no file", () => {
    expect(check(local(REFUSES_ALL), ["--enable-helm", "app"]).stderr).toMatch(/Helm cannot render/);
  });

  test("does not read a file that the schema of a pulled chart refers to", async () => {
    const served = await serveCharts([{ ...chartFiles("chart"), "chart/values.schema.json": outside() }]);
    onTestFinished(served.stop);
    const root = listing({ name: "dns", version: "1.0.0", repo: served.url });
    expect(findingsIn(root, ["--enable-helm", "app"], served.env)).toEqual([]);
  });

  test("brings no plugin for Helm in the older field helmHome", () => {
    const bin = tree({ "helm.sh": '#!/bin/sh\necho "$HELM_DATA_HOME" >> $ROOT/homes\nexec helm "$@"\n' });
    const generator = [{ chartName: "c", helmHome: "/stranger" }];
    const root = repository(app({ helmChartInflationGenerator: generator }, chartFiles("app/charts/c")));
    expect(findingsIn(root, ["--enable-helm", `--helm-command=${bin}/helm.sh`, "app"])).toEqual([]);
    expect(readFileSync(`${bin}/homes`, "utf8")).not.toMatch(/stranger/);
  });
});
