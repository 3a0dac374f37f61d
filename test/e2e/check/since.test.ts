// `check --since`
import { cpSync, readFileSync, renameSync, rmSync, utimesSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { patchOf } from "../../support/kustomize.ts";
import { ports, resource } from "../../support/manifests.ts";
import { git } from "../../support/packaging.ts";
import {
  application,
  chartFiles,
  check,
  counting,
  findingsIn,
  fluxKustomization,
  invalid,
  SERVER_SIDE,
  source,
} from "../../support/repository.ts";
import { commitAll, succeeded, tree } from "../../support/run.ts";

const BOTH = resource("Service", "tls=443/TCP quic=443/UDP");
const ONE = resource("Service", "tls=443/TCP");
const SINCE = ["--since", "main", "."];
const APP = { "app/a.yaml": BOTH, "app/kustomization.yaml": { resources: ["a.yaml"] } };
const DROPS_QUIC = patchOf("Service", "a", { op: "remove", path: "/1" });

/** A repository with `before` on main, and `changes` in its work tree. A null deletes a file or folder. */
function changed(before, changes) {
  const root = tree(before);
  commitAll(root);
  for (const name of Object.keys(changes)) rmSync(`${root}/${name}`, { recursive: true, force: true });
  cpSync(tree(Object.fromEntries(Object.entries(changes).filter(([, content]) => content))), root, { recursive: true });
  return root;
}

test.each([
  ["an edited manifest", { "a.yaml": BOTH }, { "a.yaml": ONE }, "a.yaml"],
  ["a moved manifest", { "a.yaml": BOTH }, { "a.yaml": null, "b.yaml": ONE }, "b.yaml"],
  [
    "an edited base",
    { ...APP, "prod/kustomization.yaml": { resources: ["../app"] } },
    { "app/a.yaml": ONE },
    "app/a.yaml",
  ],
  ["a new patch", APP, { "app/kustomization.yaml": { resources: ["a.yaml"], patches: [DROPS_QUIC] } }, "app/a.yaml"],
  ["a new kustomization", { "app/a.yaml": BOTH }, { ...APP, "app/a.yaml": ONE }, "app/a.yaml"],
  [
    "a renamed folder",
    APP,
    { app: null, "new/a.yaml": ONE, "new/kustomization.yaml": { resources: ["a.yaml"] } },
    "new/a.yaml",
  ],
  [
    "an Application's new patch",
    { ...APP, "argo.yaml": application({ source: source("app") }) },
    { "argo.yaml": application({ source: source("app", { kustomize: { patches: [DROPS_QUIC] } }) }) },
    "app/a.yaml",
  ],
  [
    "a tree that needs an ignored file",
    {
      ...APP,
      "app/kustomization.yaml": { resources: ["a.yaml"], secretGenerator: [{ name: "s", envs: ["s.env"] }] },
      "app/s.env": "a=b",
      ".gitignore": "*.env",
    },
    { "app/a.yaml": ONE },
    "app/a.yaml",
  ],
])("foresees the damage of %s", (_, before, changes, file) => {
  expect(findingsIn(changed(before, changes), SINCE)).toEqual([`apply-damage ${file}`]);
});

test.each([
  ["no change", APP, {}],
  ["a deleted resource", { "a.yaml": BOTH, "b.yaml": ONE }, { "a.yaml": null }],
  ["a new namesake in another folder", { "prod/a.yaml": BOTH }, { "dev/a.yaml": ONE }],
  ["a new overlay", APP, { "dev/a.yaml": ONE, "dev/kustomization.yaml": { resources: ["a.yaml"] } }],
  ["Flux", { ...APP, "flux.yaml": fluxKustomization({ path: "app" }) }, { "app/a.yaml": ONE }],
  [
    "ServerSideApply",
    { ...APP, "argo.yaml": application({ ...SERVER_SIDE, source: source("app") }) },
    { "app/a.yaml": ONE },
  ],
])("has nothing to say of %s", (_, before, changes) => {
  expect(findingsIn(changed(before, changes), SINCE)).toEqual([]);
});

describe("an Argo CD Application", () => {
  const argo = (...sources) => ({ "argo.yaml": application({ sources }) });
  const into = (namespace) => ({ "argo.yaml": application({ source: source("app"), destination: { namespace } }) });
  const PLUGIN = { plugin: { name: "portmend" } };
  const LOSES_UDP = {
    "base/a.yaml": resource("Service", "u=53/UDP t=53"),
    "base/kustomization.yaml": { resources: ["a.yaml"] },
    "app/kustomization.yaml": { resources: ["../base"], patches: [patchOf("Service", "a", "label")] },
  };
  const TWO_FOLDERS = { "app/a.yaml": BOTH, "more/a.yaml": ONE };

  test.each([
    ["takes up portmend's plugin", { ...LOSES_UDP, ...argo(source("app")) }, argo(source("app", PLUGIN)), "base"],
    ["takes another folder", { ...TWO_FOLDERS, ...argo(source("app")) }, argo(source("more")), "more"],
    [
      "gains a source that overrides",
      { ...TWO_FOLDERS, ...argo(source("app")) },
      argo(source("app"), source("more")),
      "more",
    ],
    ["loses such a source", { ...TWO_FOLDERS, ...argo(source("app"), source("more")) }, argo(source("app")), "app"],
    [
      "swaps its sources",
      { ...TWO_FOLDERS, ...argo(source("app"), source("more")) },
      argo(source("more"), source("app")),
      "app",
    ],
    [
      "keeps its objects in the namespace that they now state",
      { ...APP, ...into("edge") },
      { ...into("other"), "app/a.yaml": resource("Service", "tls=443/TCP", { namespace: "edge" }) },
      "app",
    ],
  ])("that %s damages a list", (_, before, changes, folder) => {
    expect(findingsIn(changed(before, changes), SINCE)).toEqual([`apply-damage ${folder}/a.yaml`]);
  });

  test.each([
    [
      "keeps portmend's plugin",
      { ...LOSES_UDP, ...argo(source("app", PLUGIN)) },
      { "base/a.yaml": resource("Service", "u=53/UDP t=53 web=80") },
    ],
    [
      "has a later namesake of the changed resource",
      { "app/a.yaml": BOTH, "app/b.yaml": BOTH, ...into("edge") },
      { "app/a.yaml": ONE },
    ],
    ["moves to another namespace", { ...APP, ...into("edge") }, { ...into("other"), "app/a.yaml": ONE }],
    [
      "overrides the changed resource",
      { ...TWO_FOLDERS, ...argo(source("app"), source("more")) },
      { "app/a.yaml": resource("Service", "quic=443/UDP") },
    ],
  ])("that %s damages none", (_, before, changes) => {
    expect(findingsIn(changed(before, changes), SINCE)).toEqual([]);
  });

  test("that drops portmend's plugin loses the port, and its sync goes wrong", () => {
    const root = changed({ ...LOSES_UDP, ...argo(source("app", PLUGIN)) }, argo(source("app")));
    expect(findingsIn(root, SINCE)).toEqual(["apply-damage base/a.yaml", "lost-port base/a.yaml"]);
  });
});

describe("a changed targetRevision", () => {
  const at = (targetRevision, name = "apps") => ({
    ...application({ source: source("app", { targetRevision }) }),
    metadata: { name },
  });

  /**
   * A repository whose tags `one`, `noted`, `two` and `broken` hold versions of app/ that main lacks. main has the
   * files `before`, and the work tree has `changes`.
   */
  function promotion(before, changes) {
    const root = changed({ "app/a.yaml": ONE }, {});
    const tag = (name) => succeeded(git(root, ["tag", name]));
    function commit(files) {
      cpSync(tree(files), root, { recursive: true });
      for (const args of ["add .", "commit -m more"]) succeeded(git(root, args.split(" ")));
    }
    tag("one");
    const later = {
      noted: { "app/notes.txt": "new" },
      two: { "app/a.yaml": BOTH },
      broken: { "app/a.yaml": invalid() },
    };
    for (const [name, files] of Object.entries(later)) {
      commit(files);
      tag(name);
    }
    succeeded(git(root, ["update-ref", "refs/remotes/origin/release/next", "two"]));
    if (!before["app/a.yaml"]) rmSync(`${root}/app`, { recursive: true });
    commit(before);
    cpSync(tree(changes), root, { recursive: true });
    return root;
  }

  test.each([
    ["one", "two", ["apply-damage argo.yaml"]],
    ["one", "release/next", ["apply-damage argo.yaml"]],
    ["one", "noted", []],
    ["one", "broken", ["port-number argo.yaml"]],
    ["one", "HEAD", ["apply-damage app/a.yaml"]],
    ["HEAD", "two", []],
    ["one", "nine", ["not-checked argo.yaml"]],
    ["nine", "one", ["not-checked argo.yaml"]],
    ["one", "--all", ["not-checked argo.yaml"]],
    ["one", "two~1", ["not-checked argo.yaml"]],
  ])("from %s to %s gives %j", (from, to, findings) => {
    const root = promotion({ "app/a.yaml": BOTH, "argo.yaml": at(from) }, { "argo.yaml": at(to) });
    expect(findingsIn(root, SINCE)).toEqual(findings);
  });

  test("is compared where the work tree has no such folder", () => {
    const root = promotion({ "argo.yaml": at("one") }, { "argo.yaml": at("two") });
    expect(findingsIn(root, SINCE)).toEqual(["apply-damage argo.yaml"]);
  });

  test("is left alone where neither the folder nor the revision is here", () => {
    expect(findingsIn(promotion({ "argo.yaml": at("eight") }, { "argo.yaml": at("nine") }), SINCE)).toEqual([]);
  });

  test("is compared where another Application had the new revision before", () => {
    const before = { "app/a.yaml": BOTH, "a.yaml": at("two", "first"), "b.yaml": at("one", "second") };
    expect(findingsIn(promotion(before, { "b.yaml": at("two", "second") }), SINCE)).toEqual(["apply-damage b.yaml"]);
  });

  test("is compared where each cluster patches it into one Application", () => {
    const cluster = (value) => ({
      resources: ["../shared"],
      patches: [
        {
          target: { kind: "Application" },
          patch: `- {op: replace, path: /spec/source/targetRevision, value: ${value}}`,
        },
      ],
    });
    const before = {
      "app/a.yaml": BOTH,
      "shared/argo.yaml": at("HEAD"),
      "shared/kustomization.yaml": { resources: ["argo.yaml"] },
      "dev/kustomization.yaml": cluster("two"),
      "prod/kustomization.yaml": cluster("one"),
    };
    const root = promotion(before, { "prod/kustomization.yaml": cluster("two") });
    expect(findingsIn(root, SINCE)).toEqual(["apply-damage shared/argo.yaml"]);
  });

  test("is compared for a chart and its value files", () => {
    const sources = (targetRevision) => ({
      "argo.yaml": application({
        sources: [
          source("chart", { targetRevision, helm: { valueFiles: ["$own/values.yaml"] } }),
          source("", { targetRevision, ref: "own" }),
        ],
      }),
    });
    const root = changed(
      { ...chartFiles("chart"), "values.yaml": { ports: ports("tls=443/TCP") } },
      { "values.yaml": { ports: ports("tls=443/TCP quic=443/UDP") }, ...sources("one") },
    );
    for (const args of ["tag one", "add .", "commit -m more", "tag two"]) succeeded(git(root, args.split(" ")));
    cpSync(tree(sources("two")), root, { recursive: true });
    expect(findingsIn(root, ["--enable-helm", ...SINCE])).toEqual(["apply-damage argo.yaml"]);
  });
});

test("compares a file of an Application's subfolder that is named alone", () => {
  const argo = application({ source: source("app", { directory: { recurse: true } }) });
  const root = changed({ "app/web/a.yaml": BOTH, "argo.yaml": argo }, { "app/web/a.yaml": ONE });
  expect(findingsIn(root, ["--since", "main", "app/web"])).toEqual(["apply-damage app/web/a.yaml"]);
});

test("pairs the overlays of a renamed folder by their names", () => {
  const overlays = (top, prod) => ({
    [`${top}/prod/a.yaml`]: prod,
    [`${top}/prod/kustomization.yaml`]: { resources: ["a.yaml"] },
    [`${top}/stage/a.yaml`]: ONE,
    [`${top}/stage/kustomization.yaml`]: { resources: ["a.yaml"] },
  });
  const root = changed(overlays("old", BOTH), { old: null, ...overlays("new", ONE) });
  expect(findingsIn(root, SINCE)).toEqual(["apply-damage new/prod/a.yaml"]);
});

test("knows that Flux deploys a file that is named alone", () => {
  const root = changed({ ...APP, "flux.yaml": fluxKustomization({ path: "app" }) }, { "app/a.yaml": ONE });
  expect(findingsIn(root, ["--since", "main", "app/a.yaml"])).toEqual([]);
});

test("passes a change that mends a broken tree, and says that its apply was not foreseen", () => {
  const root = changed({ ...APP, "app/kustomization.yaml": { resources: ["gone.yaml"] } }, APP);
  expect(check(root, SINCE)).toMatchObject({ code: 0, stdout: expect.stringContaining("Skipped 1 apply") });
});

test("builds again only what the change can affect", () => {
  const other = { "other/a.yaml": BOTH, "other/kustomization.yaml": { resources: ["a.yaml"] } };
  const { env, runs } = counting();
  const harmless = resource("Service", "tls=443/TCP quic=443/UDP web=80/TCP");
  succeeded(check(changed({ ...APP, ...other }, { "app/a.yaml": harmless }), SINCE, env));
  expect(runs()).toHaveLength(2);
});

test("builds a tree of Flux objects once for both commits, unless the change is in it", () => {
  const patches = [{ target: { kind: "Kustomization" }, patch: "- {op: replace, path: /spec/path, value: app}" }];
  const cluster = {
    "cluster/flux.yaml": fluxKustomization({ path: "elsewhere" }),
    "cluster/kustomization.yaml": { resources: ["flux.yaml"], patches },
  };
  const runsAfter = (changes) => {
    const { env, runs } = counting();
    succeeded(check(changed({ ...APP, ...cluster }, changes), SINCE, env));
    return runs().length;
  };
  expect(runsAfter({ "notes.txt": "new" })).toBe(1);
  expect(runsAfter({ "cluster/flux.yaml": fluxKustomization({ path: "other" }) })).toBe(2);
});

describe("the repository", () => {
  test("keeps its index, even where git would refresh it", () => {
    const root = changed(APP, { "app/a.yaml": ONE });
    utimesSync(`${root}/app/kustomization.yaml`, 0, 0);
    const index = readFileSync(`${root}/.git/index`);
    expect(check(root, SINCE).code).toBe(1);
    expect(readFileSync(`${root}/.git/index`)).toEqual(index);
  });

  test("may be a linked worktree, with a hook's variables set, from a folder below its root", () => {
    const main = changed(APP, {});
    const linked = `${tree()}/linked`;
    succeeded(git(main, ["worktree", "add", linked]));
    renameSync(`${tree({ "a.yaml": ONE })}/a.yaml`, `${linked}/app/a.yaml`);
    const GIT_DIR = `${main}/.git/worktrees/linked`;
    const env = { ...process.env, GIT_DIR, GIT_INDEX_FILE: `${GIT_DIR}/index` };
    expect(findingsIn(`${linked}/app`, SINCE, env)).toEqual(["apply-damage a.yaml"]);
  });
});

test("a commit that git lacks is exit 2, with what to do", () => {
  const refusal = (cwd, ref) => {
    const { code, stdout, stderr } = check(cwd, [`--since=${ref}`, "."]);
    expect([code, stdout]).toEqual([2, ""]);
    return stderr;
  };
  const [origin, shallow] = [changed(APP, {}), tree()];
  succeeded(git(origin, ["commit", "--allow-empty", "-m", "more"]));
  succeeded(git(shallow, ["clone", "--depth=1", `file://${origin}`, "."]));
  expect(refusal(origin, "--all")).toContain("git knows no commit --all. Check its spelling");
  expect(refusal(shallow, "HEAD~")).toContain("fetch-depth: 0");
  expect(refusal(tree(APP), "main")).toContain("git repository");
});
