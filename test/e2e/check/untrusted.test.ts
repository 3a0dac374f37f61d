// `check` on content that someone else wrote. Each canary is a file of the test's own, beside its repository.
import { existsSync, symlinkSync, truncateSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { kustomize, patchOf } from "../../support/kustomize.ts";
import { config, dump, resource } from "../../support/manifests.ts";
import { application, check, findingsIn, fluxKustomization, invalid, source } from "../../support/repository.ts";
import { BIN, commitAll, count, exec, SEED, succeeded, tree } from "../../support/run.ts";
import { builtin } from "../../support/trees.ts";

const WEB = resource("Service", "w=80/TCP");
const LEAKY = resource("Service", "CANARY=80/TCP", { name: "leak" });

/** A git repository with these files, in a folder that also has the canaries. `$ROOT` is that folder. */
function beside(files, links = {}) {
  const inRepository = Object.entries({ "web.yaml": WEB, ...files }).map(([name, content]) => [
    `repo/${name}`,
    content,
  ]);
  const top = tree({
    canary: "CANARY",
    "other/a.yaml": LEAKY,
    "other/kustomization.yaml": { resources: ["a.yaml"] },
    ...Object.fromEntries(inRepository),
  });
  for (const [name, target] of Object.entries(links)) symlinkSync(target.replace("$ROOT", top), `${top}/repo/${name}`);
  commitAll(`${top}/other`);
  commitAll(`${top}/repo`);
  return { top, root: `${top}/repo` };
}

const said = (reply) => reply.stdout + reply.stderr;
const remote = (url) => ({ "app/kustomization.yaml": { resources: [url] } });
const NAME_FROM_MAP = [
  {
    source: { kind: "ConfigMap", fieldPath: "data.k" },
    targets: [{ select: { kind: "Service" }, fieldPaths: ["spec.ports.0.name"] }],
  },
];

describe("it runs no program", () => {
  const OPTION = "ref=--upload-pack=touch%20$ROOT/ran%3Bgit-upload-pack";

  test.each([
    ["from a remote base's ref", remote(`file://$ROOT/repo//base?${OPTION}`)],
    [
      "from the ref of a remote base's own base",
      {
        ...remote("file://$ROOT/repo//mid?ref=main"),
        "mid/kustomization.yaml": { resources: [`file://$ROOT/repo//base?${OPTION}`] },
      },
    ],
    [
      "from a remote folder of transformers",
      {
        "app/a.yaml": WEB,
        "app/kustomization.yaml": { resources: ["a.yaml"], transformers: [`file://$ROOT/repo//base?${OPTION}`] },
      },
    ],
  ])("%s", (_, files) => {
    const { top, root } = beside(files);
    expect([check(root, ["--strict", "."]).code, existsSync(`${top}/ran`)]).toEqual([1, false]);
  });

  test("from a committed folder that looks like a git directory", () => {
    const settings = '[core]\nbare = false\nworktree = .\nfsmonitor = "touch $ROOT/ran; false"\n';
    const { top, root } = beside({
      "d/a.yaml": WEB,
      "d/HEAD": "ref: refs/heads/main\n",
      "d/objects/.keep": "",
      "d/refs/.keep": "",
      "d/config": settings,
    });
    for (const [cwd, path] of [
      [root, "d"],
      [`${root}/d`, "."],
    ])
      succeeded(check(cwd, ["--since", "main", path]));
    expect(existsSync(`${top}/ran`)).toBe(false);
  });

  test("from a release's name under --enable-helm", () => {
    const helmCharts = [{ name: "c", releaseName: "--post-renderer=./run.sh" }];
    const { root } = beside({
      "app/charts/c/Chart.yaml": { apiVersion: "v2", name: "c", version: "1.0.0" },
      "app/kustomization.yaml": { helmCharts },
    });
    expect(check(root, ["--enable-helm", "."]).stdout).toContain("starts with a dash");
  });

  test("but builds a remote base of its own repository", () => {
    const { root } = beside({
      ...remote("file://$ROOT/repo//base?ref=main"),
      "base/a.yaml": invalid(),
      "base/kustomization.yaml": { resources: ["a.yaml"] },
    });
    expect(findingsIn(root, ["app"])).toEqual(["port-number app/kustomization.yaml"]);
  });
});

describe("it reads nothing outside the repository", () => {
  const CHART = {
    "c/Chart.yaml": { apiVersion: "v2", name: "c", version: "1.0.0" },
    "c/values.yaml": "{}",
    "c/templates/a.yaml": dump(LEAKY).replace("CANARY", '{{ .Files.Get "f" }}'),
  };
  const fromMap = (file) => ({
    resources: ["web.yaml"],
    configMapGenerator: [{ name: "c", files: [`k=${file}`] }],
    replacements: NAME_FROM_MAP,
  });

  test.each([
    ["by path", remote("../../other")],
    ["by URL", remote("file://$ROOT/other?ref=main")],
    ["by a link", remote("link"), { "app/link": "$ROOT/other" }],
    ["by a link to a manifest", {}, { "link.yaml": "$ROOT/other/a.yaml" }],
    ["under a name that Go folds", { "app/kustomization.yaml": { "re\u017fources": ["../../other"] } }],
    [
      "for Flux, which loads from anywhere",
      { "sync.yaml": fluxKustomization({ path: "./" }), "kustomization.yaml": fromMap("../canary") },
    ],
    ["for a chart's own file", CHART, { "c/f": "$ROOT/canary" }],
    [
      "for a chart that kustomize renders",
      { ...CHART, "kustomization.yaml": { helmGlobals: { chartHome: "." }, helmCharts: [{ name: "c" }] } },
      { "c/f": "$ROOT/canary" },
    ],
    [
      "for Argo CD's values",
      {
        ...CHART,
        "c/templates/a.yaml": dump(LEAKY).replace("CANARY", "{{ (index .Values.spec.ports 0).name }}"),
        "app.yaml": application({ source: source("c", { helm: { valueFiles: ["v.yaml"] } }) }),
      },
      { "c/v.yaml": "$ROOT/other/a.yaml" },
    ],
  ])("%s", (_, files, links) => {
    const reply = check(beside(files, links).root, ["--enable-helm", "--load-restrictor", "LoadRestrictionsNone", "."]);
    expect([said(reply).includes("CANARY"), reply.code < 2], said(reply)).toEqual([false, true]);
  });

  test("nor git's own config, which may hold a token", () => {
    const { root } = beside({ "kustomization.yaml": fromMap(".git/config"), "loose.yaml": WEB });
    expect(findingsIn(root)).toEqual(["not-checked kustomization.yaml"]);
  });

  test("unless it is named on the command line", () => {
    expect(said(check(beside(remote("../../other")).root, ["app", "../other"]))).toContain("CANARY");
  });
});

test("it reads a canary only if plain kustomize does, however the kustomization is written", () => {
  const odd = (name) =>
    fc.constantFrom(
      name,
      name.toUpperCase(),
      name.replace("s", "\u017f"),
      name.replace(/^./, (first) => first.toUpperCase()),
    );
  const path = fc.constantFrom(
    "../canary",
    "$ROOT/canary",
    "link",
    "in/../../canary",
    "./../app/../canary",
    "up/canary",
    "in/own",
    "$ROOT/app$N/in/own",
  );
  const kustomization = fc
    .record({
      path,
      files: odd("files"),
      list: odd("configMapGenerator"),
      generators: odd("generators"),
      how: fc.constantFrom("field", "builtin", "/builtin", "inline", "folder"),
    })
    .map(({ path, files, list, generators, how }) => {
      const settings = { [files]: [`k=${path}`] };
      const generator = { ...builtin("ConfigMapGenerator", settings), ...(how === "/builtin" && { apiVersion: how }) };
      const entry = { inline: dump(generator), folder: "g" }[how] ?? "g/g.yaml";
      return {
        generator,
        fields: how === "field" ? { [list]: [{ name: "c", ...settings }] } : { [generators]: [entry] },
      };
    });
  const cases = fc.sample(fc.noBias(kustomization), { seed: SEED, numRuns: count(40) });
  const filesOf = ({ generator, fields }, n) =>
    Object.entries({
      "a.yaml": resource("Service", "w=80/TCP", { name: `app${n}x` }),
      "in/own": "CANARY",
      "g/g.yaml": generator,
      "g/kustomization.yaml": { resources: ["g.yaml"], labels: [] },
      "kustomization.yaml": { resources: ["a.yaml"], replacements: NAME_FROM_MAP, ...fields },
    }).map(([name, content]) => [
      `app${n}/${name}`,
      typeof content === "string" ? content : JSON.stringify(content).replaceAll("$N", n),
    ]);
  const root = tree({ canary: "CANARY", ...Object.fromEntries(cases.flatMap(filesOf)) });
  for (const n of cases.keys()) {
    symlinkSync("../canary", `${root}/app${n}/link`);
    symlinkSync("..", `${root}/app${n}/up`);
  }
  const results = JSON.parse(check(root, ["--format", "json", "."]).stdout).filter(({ message }) =>
    message.includes("CANARY"),
  );
  const read = [...cases.keys()].filter((n) => kustomize(`${root}/app${n}`).stdout.includes("CANARY"));
  expect(read.length).toBeGreaterThan(0);
  expect(results.map(({ resourceRef }) => resourceRef.name).sort()).toEqual(read.map((n) => `app${n}x`).sort());
});

describe("it does not hang", () => {
  const soon = (cwd, env = process.env) =>
    exec(BIN, ["check", "."], { cwd, env, timeout: 60_000, killSignal: "SIGKILL" });
  const long = "a".repeat(60);

  test("on layers that each list the last one twice", () => {
    const layers = Array.from({ length: 40 }, (_, i) => [
      `${i + 1}/kustomization.yaml`,
      { resources: [`../${i}`, `../${i}`] },
    ]);
    const root = tree({
      "web.yaml": WEB,
      "0/a.yaml": WEB,
      "0/kustomization.yaml": { resources: ["a.yaml"] },
      ...Object.fromEntries(layers),
    });
    expect(soon(root).stdout).toContain("more than 2000 times");
  });

  test("on a pipe in place of a file", () => {
    const root = tree({
      "web.yaml": WEB,
      "app/a.yaml": WEB,
      "app/kustomization.yaml": { resources: ["a.yaml"], patches: [{ path: "p.yaml" }] },
    });
    succeeded(exec("mkfifo", ["app/p.yaml", "x.yaml", ".portmend.yaml"], { cwd: root }));
    expect(soon(root)).toMatchObject({ code: 0, stdout: expect.stringContaining("not-checked") });
  });

  test("on a glob or a pattern that backtracks", () => {
    const stars = `${"*a".repeat(20)}*b`;
    const root = tree({
      [`apps/${long}.yaml`]: WEB,
      ".portmend.yaml": config({ exclude: [`**/${stars}`] }),
      ".sourceignore": stars,
      "sync.yaml": fluxKustomization({
        path: "./apps",
        patches: [{ ...patchOf("Service", "a", "label"), target: { kind: "(.*)*(.*)*(.*)*(.*)*(.*)*x" } }],
      }),
      "app.yaml": application({ source: source("apps", { directory: { exclude: stars } }) }),
    });
    expect(soon(root).code).toBe(0);
  });

  test("on a large data file", () => {
    const root = tree({ "web.yaml": WEB, "data.json": "[" });
    truncateSync(`${root}/data.json`, 2 ** 33);
    expect(soon(root, { ...process.env, NODE_OPTIONS: "--max-old-space-size=128" }).code).toBe(0);
  });
});

test.each(["text", "github"])("names and values stay text in the %s report, and are cut short", (format) => {
  const ports = (name) => resource("Service", [{ name, port: 80 }]);
  const root = tree({
    "::stop-commands::x.yaml": invalid(),
    "##[error]y.yaml": ports("\u001b[2J\n::warning::x"),
    "z.yaml": ports("Z".repeat(5000)),
  });
  const { stdout } = check(root, ["--format", format, "."]);
  expect(stdout.match(/name-syntax/g).length).toBeGreaterThanOrEqual(2);
  expect([/^\s*::(?!error )|##\[|Z{100}/m.test(stdout), stdout.includes("\u001b")]).toEqual([false, false]);
});

test("a bug is not taken for a broken tree, and PORTMEND_DEBUG shows its stack and each program", () => {
  const root = tree({
    "a.yaml": WEB,
    "kustomization.yaml": { resources: ["a.yaml"], namePrefix: "p-" },
    "bug.cjs": 'require("node:fs").rmSync = () => null.x;',
  });
  const env = { ...process.env, NODE_OPTIONS: `--require ${root}/bug.cjs`, TMPDIR: tree() };
  expect(check(root, ["."], env)).toEqual({
    code: 2,
    stdout: "",
    stderr: expect.stringMatching(/^[^\n]*bug in portmend[^\n]*\n$/),
  });
  expect(check(root, ["."], { ...env, PORTMEND_DEBUG: "1" }).stderr).toMatch(/running kustomize build.*bug\.cjs/s);
});
