// The product as it reaches users: the bundle alone, an installed package, the image's last stage, a terminal.
import { chmodSync, copyFileSync, cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { resource } from "../support/manifests.ts";
import { BIN, commitAll, exec, file, ROOT, succeeded, tree } from "../support/run.ts";

const example = (name) => readFileSync(`${ROOT}/examples/pipe/${name}`, "utf8");

function expectRestores(program, args = [], options = {}) {
  const reply = exec(program, [...args, "--originals", "base.yaml"], {
    cwd: `${ROOT}/examples/pipe`,
    input: example("patched.yaml"),
    ...options,
  });
  expect(succeeded(reply)).toBe(example("expected.txt"));
}

test("the bundle runs alone in an empty folder, as nobody", () => {
  const cwd = mkdtempSync(join(tmpdir(), "bundle-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  chmodSync(cwd, 0o755);
  copyFileSync(BIN, `${cwd}/portmend`);
  copyFileSync(`${ROOT}/examples/pipe/base.yaml`, `${cwd}/base.yaml`);
  // Only root can become another account; anyone else is unprivileged already.
  const id = (flag) => Number(succeeded(exec("id", [flag, "nobody"])));
  expectRestores(process.execPath, ["portmend"], {
    cwd,
    env: {},
    ...(process.getuid() === 0 && { uid: id("-u"), gid: id("-g") }),
  });
});

test.each([22, 24])("the bundle runs on Node %i", (major) => {
  const node = `${ROOT}/.tools/node${major}/bin/node`;
  expect(succeeded(exec(node, ["--version"]))).toMatch(`v${major}.`);
  expectRestores(node, [BIN]);
  const large = `kind: ConfigMap\ndata: {a: ${"x".repeat(2 ** 20)}}\n`;
  expect(exec(node, [BIN], { input: large })).toEqual({ code: 0, stdout: large, stderr: "" });
  expect(succeeded(exec(node, [BIN, "build", `${ROOT}/examples/build/prod`]))).toContain("UDP");
});

/** The project's files as a fresh git repository. */
function clone() {
  const root = tree();
  const names = succeeded(exec("git", ["ls-files", "--cached", "--others", "--exclude-standard"], { cwd: ROOT }))
    .trim()
    .split("\n");
  for (const name of names) cpSync(`${ROOT}/${name}`, `${root}/${name}`);
  commitAll(root);
  return root;
}

/** npm as a user starts it, without the settings of the npm run that started these tests. */
function npm(cwd, ...args) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(?:config_(?:local_)?prefix|package|lifecycle)/.test(name)),
  );
  return succeeded(exec("npm", args, { cwd, env }));
}

test("on a fresh clone, npm start shows a port restored, and npm pack gives a package that installs", () => {
  const [source, prefix] = [clone(), tree()];
  expect(npm(source, "start")).toContain(example("expected.txt"));
  npm(source, "pack");
  npm(
    source,
    "install",
    "--global",
    "--prefix",
    prefix,
    `./${readdirSync(source).find((name) => name.endsWith(".tgz"))}`,
  );
  expectRestores(`${prefix}/bin/portmend`);
});

test.each([
  ["a fresh clone", ""],
  ["a git URL", "git+file://"],
])("it installs globally from %s", (_, scheme) => {
  const prefix = tree();
  npm(prefix, "install", "--global", "--prefix", prefix, scheme + clone());
  expectRestores(`${prefix}/bin/portmend`);
});

test("it installs into a project from a git URL", () => {
  const prefix = tree({ "package.json": "{}" });
  npm(prefix, "install", `git+file://${clone()}`);
  expectRestores(`${prefix}/node_modules/.bin/portmend`);
});

test("the image's last stage builds, on a stand-in for its base", () => {
  const store = tree();
  const buildah = (...args) =>
    succeeded(
      exec("buildah", ["--root", `${store}/root`, "--runroot", `${store}/run`, "--storage-driver", "vfs", ...args]),
    ).trim();
  const lastStage = readFileSync(`${ROOT}/Dockerfile`, "utf8").replace(/^.*\n(?=FROM)/s, "");
  expect(lastStage).not.toMatch(/^RUN/m);
  buildah("commit", "--quiet", buildah("from", "scratch"), /^FROM (\S+)/.exec(lastStage)[1]);
  const context = tree({ Dockerfile: `FROM scratch AS build\nCOPY portmend.cjs /src/dist/\n${lastStage}` });
  copyFileSync(BIN, `${context}/portmend.cjs`);
  buildah("build", "--quiet", "--pull-never", "--isolation", "chroot", "--tag", "portmend:latest", context);
  const { User, Entrypoint } = JSON.parse(buildah("inspect", "--type", "image", "portmend:latest")).OCIv1.config;
  expect([User, Entrypoint[0]]).toEqual(["nobody", "node"]);
  expectRestores(process.execPath, [
    buildah("mount", buildah("from", "--pull-never", "portmend:latest")) + Entrypoint[1],
  ]);
});

test("the files that the image's first stage copies are enough to build the bundle", () => {
  const stage = tree();
  for (const [, names] of readFileSync(`${ROOT}/Dockerfile`, "utf8").matchAll(/^COPY (?!--)(.*) \S+$/gm)) {
    for (const name of names.split(" ")) cpSync(`${ROOT}/${name}`, `${stage}/${name}`, { recursive: true });
  }
  npm(stage, "ci", "--ignore-scripts");
  succeeded(exec("node", ["scripts/build.mjs"], { cwd: stage }));
  expectRestores(`${stage}/dist/portmend.cjs`);
});

function onTerminal(command, env = {}) {
  const { NO_COLOR: _, ...inherited } = process.env;
  return exec("script", ["-qec", command, "/dev/null"], { env: { ...inherited, BIN, ...env }, timeout: 30_000 }).stdout;
}

test("with a terminal on stdin and no arguments, it prints help", () => {
  expect(onTerminal('"$BIN"')).toContain("Usage");
});

test("check has colour on a terminal, unless NO_COLOR is set", () => {
  const FILE = file(resource("Service", "0"));
  expect(onTerminal('"$BIN" check "$FILE"', { FILE })).toContain("\x1b[31merror");
  expect(onTerminal('"$BIN" check "$FILE"', { FILE, NO_COLOR: "1" })).toMatch(/^[^\p{Cc}]*: error: /u);
});
