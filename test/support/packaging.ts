// Helpers shared by the tests of each way to install portmend.
import { cpSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { commitAll, exec, ROOT, succeeded, tree } from "./run.ts";

export const projectFile = (path) => readFileSync(`${ROOT}/${path}`, "utf8");

/** The text under a heading of docs/integrations.md. */
export const manualOn = (heading) =>
  projectFile("docs/integrations.md").split(`\n## ${heading}\n`)[1].split("\n## ")[0];

/** The folders of .tools that hold each major version of npm, and a Node that it runs on. */
export const NPM = { 10: ["node22"], 12: ["npm12", "node24"] };

/** A user's environment with these folders of .tools first on PATH, and nothing from the npm that runs the tests. */
export function withTools(names, env = process.env) {
  const fromNpm = /^npm_(?:config_(?:\w+_)?prefix|config_globalconfig|package|lifecycle)/;
  const own = Object.entries(env).filter(([name]) => !fromNpm.test(name));
  const PATH = [...names.map((name) => `${ROOT}/.tools/${name}/bin`), env.PATH].join(":");
  return { ...Object.fromEntries(own), PATH, npm_config_prefer_offline: "true" };
}

/** The project's files as a fresh git repository. */
export function clone() {
  const root = tree();
  const listed = succeeded(exec("git", ["ls-files", "--cached", "--others", "--exclude-standard"], { cwd: ROOT }));
  for (const name of listed.trim().split("\n")) cpSync(`${ROOT}/${name}`, `${root}/${name}`);
  commitAll(root);
  return root;
}

/** Runs a program as portmend on examples/pipe. */
export function expectRestores(program, args = [], options = {}) {
  const reply = exec(program, [...args, "--originals", "base.yaml"], {
    cwd: `${ROOT}/examples/pipe`,
    input: projectFile("examples/pipe/patched.yaml"),
    ...options,
  });
  expect(succeeded(reply)).toBe(projectFile("examples/pipe/expected.txt"));
}

/** Runs git as a user who can commit. */
export const git = (cwd, args, env = process.env) =>
  exec("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd, env });
