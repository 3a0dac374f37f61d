// The Dockerfile's stages and the image's name under kpt, with stand-ins for all that needs a registry or Docker.
import { chmodSync, cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { load, portsOf, resource } from "../support/manifests.ts";
import { expectRestores, projectFile, withTools } from "../support/packaging.ts";
import { BIN, exec, ROOT, succeeded, tree, withPortmend } from "../support/run.ts";

const [firstStage, lastStage] = projectFile("Dockerfile").split(/^(?=FROM)/m);

test("the files that the first stage copies are enough to build the bundle", () => {
  const cwd = tree();
  for (const [, names] of firstStage.matchAll(/^COPY (.*) \S+$/gm)) {
    for (const name of names.split(" ")) cpSync(`${ROOT}/${name}`, `${cwd}/${name}`, { recursive: true });
  }
  for (const [, line] of firstStage.matchAll(/^RUN (.*)/gm)) {
    succeeded(exec("sh", ["-c", line], { cwd, env: withTools(["node22"]) }));
  }
  expectRestores(`${cwd}/dist/portmend.cjs`);
});

/** Builds the last stage on an empty base. Gives the image's config, and the folder that holds its files. */
function buildLastStage() {
  const store = tree();
  const storage = ["--root", `${store}/root`, "--runroot", `${store}/run`, "--storage-driver", "vfs"];
  const buildah = (...args) => succeeded(exec("buildah", [...storage, ...args])).trim();
  const build = (tag, files) => buildah("build", "--pull-never", "--isolation", "chroot", "--tag", tag, tree(files));

  // The makers' image has the binary at this path; the real one of that version stands in for theirs.
  const version = succeeded(exec("kustomize", ["version"])).match(/\d+\.\d+\.\d+/)[0];
  build(`registry.k8s.io/kustomize/kustomize:v${version}`, {
    Dockerfile: "FROM scratch\nCOPY --chmod=755 kustomize /app/\n",
    kustomize: readFileSync(succeeded(exec("sh", ["-c", "command -v kustomize"])).trim()),
  });
  build(/^FROM (\S+)/.exec(lastStage)[1], { Dockerfile: "FROM scratch\nWORKDIR /usr/local/bin\n" });
  build("portmend:latest", {
    Dockerfile: `FROM scratch AS build\nCOPY portmend.cjs /src/dist/\n${lastStage}`,
    "portmend.cjs": readFileSync(BIN),
  });
  const container = buildah("from", "--pull-never", "portmend:latest");
  return { config: JSON.parse(buildah("inspect", container)).OCIv1.config, files: buildah("mount", container) };
}

/** Only root can become another account; anyone else is unprivileged already. */
function asNobody() {
  const id = (flag) => Number(succeeded(exec("id", [flag, "nobody"])));
  return process.getuid() === 0 ? { uid: id("-u"), gid: id("-g") } : {};
}

test("the last stage's files and Node are enough for nobody to build an overlay, in a private temporary folder", () => {
  expect(lastStage).not.toMatch(/^RUN/m);
  const { config, files } = buildLastStage();
  expect(config.User).toBe("nobody");

  // The tests' own folders are closed to other accounts.
  const root = mkdtempSync(join(tmpdir(), "image-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  cpSync(files, root, { recursive: true });
  cpSync(`${ROOT}/examples/build`, `${root}/repo`, { recursive: true });
  cpSync(tree(), `${root}/tmp`, { recursive: true });
  symlinkSync(process.execPath, `${root}/usr/local/bin/node`);
  chmodSync(root, 0o755);
  chmodSync(`${root}/tmp`, 0o1777);

  const [program, script] = config.Entrypoint;
  const env = { PATH: `${root}/usr/local/bin`, TMPDIR: `${root}/tmp` };
  const built = exec(program, [root + script, "build", "repo/prod"], { cwd: root, env, ...asNobody() });
  expect(portsOf(load(succeeded(built))[0])).toBe("dns=53/UDP dns-tcp=53/TCP");
  expect(readdirSync(`${root}/tmp`)).toEqual([]);
});

/** Renders a package with a stand-in for Docker, which runs the bundle. Gives the images that kpt asked for. */
function renderWithKpt(Kptfile) {
  const root = tree({
    "package/Kptfile": Kptfile,
    "package/a.yaml": resource("Service", "u=53/UDP t=53"),
    docker: `#!/bin/sh
[ "$1" = run ] || exec echo 28.2.2
for image; do :; done
echo "$image" >> $ROOT/images
exec portmend
`,
  });
  chmodSync(`${root}/docker`, 0o755);
  const env = withPortmend({ ...process.env, PATH: `${root}:${process.env.PATH}`, KPT_FN_RUNTIME: "docker" });
  succeeded(exec("kpt", ["fn", "render", `${root}/package`], { env }));
  expect(load(readFileSync(`${root}/package/a.yaml`, "utf8"))).toMatchObject([
    resource("Service", "u=53/UDP t=53/TCP"),
  ]);
  return new Set(readFileSync(`${root}/images`, "utf8").trim().split("\n"));
}

test("with fn-config/kpt, kpt asks for the image that was built locally; with a bare name it would not", () => {
  const Kptfile = projectFile("fn-config/kpt/Kptfile");
  expect(renderWithKpt(Kptfile)).toEqual(new Set(["docker.io/library/portmend:latest"]));
  const [bare] = renderWithKpt(Kptfile.replaceAll("docker.io/library/", ""));
  expect(bare).toMatch(/kpt.*\/portmend:latest$/);
});
