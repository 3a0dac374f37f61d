// Builds and runs the image with no registry and no container engine: buildah, on stand-ins for the two base images.
import { execFile } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { projectFile } from "./packaging.ts";
import { exec, ROOT, succeeded, tree } from "./run.ts";

const output = (program, ...args) => succeeded(exec(program, args)).trim();
const pathOf = (program) => output("sh", "-c", `command -v ${program}`);

/** Imitates `docker run` for kustomize, kpt and the tests, without cgroups. */
const docker = (entrypoint) => `#!/bin/bash
[ "$1" = run ] || exec echo 28.2.2
options=() network=()
while shift; do
  case $1 in
    --user | -e | -v) options+=("$1" "$2") && shift ;;
    -w) options+=(--workingdir "$2") && shift ;;
    --network) [ "$2" != none ] || network=(unshare --net) && shift ;;
    --read-only) options+=(-v "$ROOT/empty:/tmp:ro") ;;
    --mount)
      [[ $2 =~ source=([^,]*),target=([^,]*)(,readonly)? ]] && shift
      options+=(-v "\${BASH_REMATCH[1]}:\${BASH_REMATCH[2]}\${BASH_REMATCH[3]:+:ro}") ;;
    -a | --pull) shift ;;
    -*) ;;
    portmend:latest | docker.io/library/portmend:latest)
      exec "\${network[@]}" buildah run "\${options[@]}" function -- ${entrypoint.join(" ")} "\${@:2}" ;;
    *) echo "no such image: $1" >&2 && exit 125 ;;
  esac
done
`;

/** A root file system with BusyBox, the account `nobody`, and the Node of .tools in the official image's place. */
function nodeFiles(major) {
  const prefix = output("realpath", `${ROOT}/.tools/node${major}`);
  const root = tree({
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "etc/group": "root:x:0:\nnobody:x:65534:\n",
  });
  const add = (from, to) => cpSync(from, join(root, to), { recursive: true, dereference: true });
  add(pathOf("busybox"), "bin/busybox");
  add(`${prefix}/bin/node`, "usr/local/bin/node");
  add(`${prefix}/lib/node_modules/npm`, "usr/local/lib/node_modules/npm");
  for (const [library] of output("ldd", `${prefix}/bin/node`).matchAll(/\/\S+/g)) {
    add(library, library.startsWith(prefix) ? `usr/local/lib/${library.split("/").at(-1)}` : library);
  }
  for (const folder of ["root", "tmp", "usr/bin"]) mkdirSync(join(root, folder));
  chmodSync(`${root}/tmp`, 0o1777);
  for (const name of output("busybox", "--list").split("\n")) {
    if (name !== "busybox") symlinkSync("busybox", `${root}/bin/${name}`);
  }
  symlinkSync("/bin/busybox", `${root}/usr/bin/env`);
  symlinkSync("../lib/node_modules/npm/bin/npm-cli.js", `${root}/usr/local/bin/npm`);
  // npm in the build trusts the same certificate authority as npm outside it.
  const authority = output("npm", "config", "get", "cafile");
  if (authority.startsWith("/")) {
    add(authority, "etc/npm.pem");
    writeFileSync(`${root}/root/.npmrc`, "cafile=/etc/npm.pem\n");
  }
  return root;
}

/** A private buildah store that holds the two base images. buildah needs root. */
export function imageStore() {
  // `nobody` must be able to reach the container's files.
  const store = mkdtempSync(join(tmpdir(), "image-"));
  chmodSync(store, 0o755);
  const settings = `[storage]\ndriver = "vfs"\ngraphroot = "${store}/graph"\nrunroot = "${store}/run"\n`;
  writeFileSync(`${store}/storage.conf`, settings);
  const env = { ...process.env, CONTAINERS_STORAGE_CONF: `${store}/storage.conf`, BUILDAH_ISOLATION: "chroot" };
  const buildah = (...args) => succeeded(exec("buildah", args, { env })).trim();

  function addBase(name, files) {
    const container = buildah("from", "scratch");
    buildah("copy", container, files, "/");
    buildah("config", "--env", "PATH=/usr/local/bin:/usr/bin:/bin", container);
    buildah("commit", "--rm", container, name);
  }
  const dockerfile = projectFile("Dockerfile");
  const [nodeImage, major] = /node:(\d+)\S*/.exec(dockerfile);
  addBase(nodeImage, nodeFiles(major));
  const makers = tree();
  cpSync(pathOf("kustomize"), `${makers}/app/kustomize`, { dereference: true });
  addBase(/\S+\/kustomize:\S+/.exec(dockerfile)[0], makers);

  return {
    /** Builds the project's Dockerfile. Gives the image's config and the folder of its files, in a container. */
    async build(container, ...flags) {
      const args = ["build", "--pull-never", "--tag", `${container}-image`, ...flags, ROOT];
      await promisify(execFile)("buildah", args, { env });
      buildah("from", "--pull-never", "--name", container, `${container}-image`);
      return { config: JSON.parse(buildah("inspect", container)).OCIv1.config, files: buildah("mount", container) };
    },
    /** An environment whose `docker` runs the container named "function" as portmend:latest. */
    withDocker(entrypoint) {
      const bin = tree({ "docker.sh": docker(entrypoint), "empty/.keep": "" });
      symlinkSync("docker.sh", `${bin}/docker`);
      return { ...env, PATH: `${bin}:${env.PATH}` };
    },
    remove: () => rmSync(store, { recursive: true, force: true }),
  };
}
