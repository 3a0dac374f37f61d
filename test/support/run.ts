import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { afterAll, expect } from "vitest";
import { run } from "../../src/cli/run.ts";
import { dump, load } from "./manifests.ts";

export const ROOT = resolve(import.meta.dirname, "../..");
export const BIN = join(ROOT, "dist/portmend.cjs");
export const SEED = Number(process.env.SEED ?? 1);
export const count = (usual) => Number(process.env.COUNT ?? usual);

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "port-tests-")));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const asText = (content) =>
  typeof content === "string" || content instanceof Buffer ? content : dump(...[content].flat());

/** A new folder with these files, each given as text, a manifest, or a list of manifests. */
export function tree(files = {}) {
  const root = mkdtempSync(join(scratch, "t"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    const text = asText(content);
    writeFileSync(join(root, name), typeof text === "string" ? text.replaceAll("$ROOT", root) : text, {
      mode: name.endsWith(".sh") ? 0o755 : 0o644,
    });
  }
  return root;
}

export const file = (content) => join(tree({ "in.yaml": content }), "in.yaml");

/** Runs portmend in this process, on a file with that content. */
export const portmend = (content, ...args) => run([...args, file(content)]);

export function succeeded(reply) {
  expect(reply.code, reply.stderr).toBe(0);
  return reply.stdout;
}

export const textAfter = async (content, ...args) => succeeded(await portmend(content, ...args));
export const docsAfter = async (content, ...args) => load(await textAfter(content, ...args));
export const resultsOf = async (content, ...args) =>
  JSON.parse((await portmend(content, "check", "--format", "json", ...args)).stdout);

/** Runs a program. One that is missing fails the test. */
export function exec(program, args, options = {}) {
  const { error, status, stdout, stderr } = spawnSync(program, args, {
    encoding: "utf8",
    maxBuffer: 2 ** 28,
    ...options,
  });
  if (error && error.code !== "EPIPE") throw new Error(`${program}: ${error.message}; see docs/development.md`);
  return { code: status, stdout, stderr };
}

/** Makes a folder a git repository, with all its files on the branch main. */
export function commitAll(cwd) {
  for (const args of ["init -qb main", "add .", "-c user.name=t -c user.email=t@example.com commit -qm all"])
    succeeded(exec("git", args.split(" "), { cwd }));
}

/** The environment with the built bin on PATH as `portmend`, as after an install. */
export function withPortmend(env = process.env) {
  const bin = tree();
  exec("ln", ["-s", BIN, join(bin, "portmend")]);
  return { ...env, PATH: `${bin}:${env.PATH}` };
}
