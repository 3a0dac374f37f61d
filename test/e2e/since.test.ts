// `check --since`
import { cpSync, readFileSync, renameSync, rmSync, utimesSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { patchOf } from "../support/kustomize.ts";
import { resource } from "../support/manifests.ts";
import { git } from "../support/packaging.ts";
import {
  application,
  check,
  counting,
  findingsIn,
  fluxKustomization,
  SERVER_SIDE,
  source,
} from "../support/repository.ts";
import { commitAll, succeeded, tree } from "../support/run.ts";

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

test("lets the mending of a broken tree pass, and says what it could not foresee", () => {
  const root = changed({ ...APP, "app/kustomization.yaml": { resources: ["gone.yaml"] } }, APP);
  expect(check(root, SINCE)).toMatchObject({ code: 0, stdout: expect.stringContaining("Skipped 1 apply") });
});

test("builds again only what the change can affect", () => {
  const other = { "other/a.yaml": BOTH, "other/kustomization.yaml": { resources: ["a.yaml"] } };
  const { env, runs } = counting();
  check(changed({ ...APP, ...other }, { "app/a.yaml": ONE }), SINCE, env);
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
