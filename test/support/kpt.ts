// An upstream repository and a package fetched from it, with the real kpt.
import { cpSync, readFileSync, rmSync } from "node:fs";
import { load, portsOf } from "./manifests.ts";
import { git } from "./packaging.ts";
import { BIN, exec, succeeded, tree } from "./run.ts";

/** A git repository whose tags v1, v2 and so on hold these files, on the branch main. */
export function upstream(...versions) {
  const root = tree();
  succeeded(git(root, ["init", "-qb", "main"]));
  const repository = {
    url: `file://${root}`,
    release(tag, files) {
      succeeded(git(root, ["rm", "-rq", "--ignore-unmatch", "."]));
      cpSync(typeof files === "string" ? files : tree(files), root, { recursive: true });
      const commands = [
        ["add", "."],
        ["commit", "-qm", tag, "--allow-empty"],
        ["tag", tag],
      ];
      for (const args of commands) succeeded(git(root, args));
    },
  };
  for (const [i, files] of versions.entries()) repository.release(`v${i + 1}`, files);
  return repository;
}

/** The repository's top folder, fetched as the package `app`. */
export function fetched({ url }, version = "v1") {
  const cwd = tree();
  const env = { ...process.env, KPT_CACHE_DIR: tree() };
  const kpt = (...args) => exec("kpt", args, { cwd, env });
  succeeded(kpt("pkg", "get", `${url}.git/@${version}`, "app"));
  const read = (path) => readFileSync(`${cwd}/app/${path}`, "utf8");
  return {
    cwd,
    env,
    kpt,
    read,
    write: (files) => cpSync(tree(files), `${cwd}/app`, { recursive: true }),
    remove: (path) => rmSync(`${cwd}/app/${path}`),
    update: (...args) => exec(BIN, ["update", ...args], { cwd, env }),
    ports: (path) => load(read(path)).map(portsOf).join(" | "),
  };
}
