// The hooks, installed by the real pre-commit and started by `git commit`.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { dump, resource } from "../../support/manifests.ts";
import { clone, git, NPM, withTools } from "../../support/packaging.ts";
import { commitAll, exec, succeeded, tree } from "../../support/run.ts";

const overlay = (list) => ({
  "base/service.yaml": resource("Service", list),
  "base/kustomization.yaml": { resources: ["service.yaml"] },
  "prod/label.yaml": resource("Service", undefined, { labels: { env: "prod" } }),
  "prod/kustomization.yaml": { resources: ["../base"], patches: [{ path: "label.yaml" }] },
});
const [LOSES_A_PORT, SOUND] = ["u=53/UDP t=53", "u=53/UDP t=53/TCP"];

/** Each commit changes the base's ports to `list`. `leaves` is the list in that file afterwards, if it differs. */
const COMMITS = [
  { hook: { id: "portmend-fix" }, list: LOSES_A_PORT, code: 1, says: "files were modified", leaves: SOUND },
  { hook: { id: "portmend" }, list: SOUND, code: 0, says: "Passed" },
  { hook: { id: "portmend" }, list: LOSES_A_PORT, code: 1, says: "[lost-port]" },
  { hook: { id: "portmend", args: ["--since", "HEAD", "."] }, list: LOSES_A_PORT, code: 1, says: "[lost-port]" },
  { hook: { id: "portmend", args: ["base"] }, list: LOSES_A_PORT, code: 0, says: "Passed" },
];

describe.each(Object.entries(NPM))("under npm %s", (_, tools) => {
  const env = { ...withTools([...tools, "packaging"]), PRE_COMMIT_HOME: tree() };
  const source = clone();

  /** A repository of these files, with the hooks installed. */
  function repository(files, hooks) {
    const rev = succeeded(git(source, ["rev-parse", "HEAD"])).trim();
    // `system` means the Node on PATH. By default, pre-commit downloads Node if the installed Node is in the home
    // folder.
    const config = { default_language_version: { node: "system" }, repos: [{ repo: source, rev, hooks }] };
    const cwd = tree({ ...files, ".pre-commit-config.yaml": config });
    commitAll(cwd);
    const installed = exec("pre-commit", ["install", "--install-hooks"], { cwd, env });
    expect(installed.code, installed.stdout).toBe(0);
    return cwd;
  }

  beforeAll(() => void repository({}, [{ id: "portmend" }, { id: "portmend-fix" }]));

  test.each(COMMITS)("$hook on $list exits with $code", ({ hook, list, code, says, leaves = list }) => {
    const cwd = repository(overlay("80"), [hook]);
    writeFileSync(`${cwd}/base/service.yaml`, dump(resource("Service", list)));
    expect(git(cwd, ["commit", "-am", "ports"], env)).toMatchObject({ code, stderr: expect.stringContaining(says) });
    expect(readFileSync(`${cwd}/base/service.yaml`, "utf8")).toBe(dump(resource("Service", leaves)));
  });

  test("a remote base is not fetched into the repository that is being committed to", () => {
    const cwd = repository({}, [{ id: "portmend" }]);
    // git gives a hook both GIT_DIR and GIT_INDEX_FILE in a linked worktree.
    const worktree = tree();
    succeeded(git(cwd, ["worktree", "add", worktree]));
    // The remote base lies in the work tree, since `check` reads no other repository on the machine.
    const remote = `${worktree}/remote`;
    cpSync(tree(overlay(SOUND)), remote, { recursive: true });
    commitAll(remote);
    writeFileSync(`${worktree}/kustomization.yaml`, dump({ resources: [`file://${remote}//prod?ref=main`] }));
    succeeded(git(worktree, ["add", "kustomization.yaml"]));
    const before = readFileSync(`${cwd}/.git/config`, "utf8");
    expect(git(worktree, ["commit", "-m", "remote"], env)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("Passed"),
    });
    expect(readFileSync(`${cwd}/.git/config`, "utf8")).toBe(before);
  });
});
