/**
 * Fetches remote bases and files. kustomize would hand a URL's `ref` to git unguarded, so portmend runs git itself, and
 * the temporary copy of the tree names no remote base.
 */

import { existsSync, writeFileSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { type JsonMap, textAt } from "../../base/data.ts";
import { InputError, type Place, TimeLimit } from "../../base/errors.ts";
import { GitFailure, git, workTreeOf } from "../../base/git.ts";
import { isInside } from "../../base/paths.ts";
import type { Workspace } from "../../base/workspace.ts";
import { decode, readSource } from "../../yaml/read/bytes.ts";
import type { Files } from "../../yaml/read/files.ts";
import { runKustomize } from "../run.ts";
import type { Link } from "./graph.ts";

/** kustomize's default timeout for git. */
const TIMEOUT_SECONDS = 27;

export function isUrl(name: string): boolean {
  return /^(?:git::|[\w+]+:\/\/|[\w.-]+@|github\.com[/:])/i.test(name);
}

/** A remote base, as kustomize reads its URL. */
interface RemoteBase {
  repository: string;
  /** The kustomization's folder within the repository. */
  folder: string;
  ref: string;
  hasSubmodules: boolean;
  timeoutSeconds: number;
}

export function parseRemoteBase(url: string): RemoteBase | undefined {
  const [address = "", ...queries] = url.replace(/^git::/i, "").split("?");
  const query = new URLSearchParams(queries.join("?"));
  const [, scheme = "", user = "", rest = ""] =
    /^((?:ssh|https?|file):\/\/)?([a-z][a-z\d-]*@)?(.*)$/is.exec(address) ?? [];
  const isFile = scheme.toLowerCase() === "file://";
  const isGithub = /^github\.com[/:]/i.test(rest);
  if (!scheme && !user && !isGithub) return undefined;
  const [host = ""] = isFile ? [] : ((scheme ? /^[^/]+\// : /^[^/:]+[/:]/).exec(rest) ?? []);
  const path = rest.slice(host.length);
  // The repository ends after the name that follows `_git/`, at `//`, after `.git`, or else after two names.
  const ends = [
    /^(.*?_git\/[^/]*)(.*)$/s,
    /^(.+?)\/\/(.*)$/s,
    /^(.*?\.git)(.*)$/s,
    isFile ? /^(.+)$/s : /^([^/]+\/[^/]*)(.*)$/s,
  ];
  const [, name, folder = ""] = ends.map((end) => end.exec(path)).find(Boolean) ?? [];
  if (!name || (!host && !isFile)) return undefined;
  const onGithub = user || /^ssh/i.test(scheme) ? `${user}github.com:` : "https://github.com/";
  const [, time, unit] = /^(\d+)([sm]?)/.exec(query.get("timeout") ?? "") ?? [];
  return {
    repository: (isGithub && !isFile ? onGithub : scheme.toLowerCase() + user + host) + name,
    folder,
    ref: query.get("ref") || query.get("version") || "HEAD",
    hasSubmodules: !/^(?:0|f|false)$/i.test(query.get("submodules") ?? ""),
    timeoutSeconds: Math.min(Number(time) * (unit === "m" ? 60 : 1) || TIMEOUT_SECONDS, 600),
  };
}

/** The message must not quote the URL, which may hold a token. */
function unreachable(place: Place, cause = ""): InputError {
  return new InputError(`this remote base or file cannot be fetched${cause}`, place, undefined, "network");
}

/** Fetches a URL in `resources`, `components`, `transformers` or `generators`, and returns the local folder or file. */
export async function fetchEntry(link: Link, files: Files, workspace: Workspace): Promise<string> {
  const base = parseRemoteBase(link.name);
  const mayBeFile = /^https?:/i.test(link.name);
  if (mayBeFile && (!base || /\.(?:ya?ml|json)(?:\?|$)/.test(link.name))) return fetchFile(link, workspace);
  if (!base || base.ref.startsWith("-")) throw new InputError("this entry is not the URL of a remote base", link.place);
  if (base.repository.startsWith("file://")) requireAllowed(base.repository, files, link.place);
  try {
    const clone = await workspace.once(JSON.stringify({ ...base, folder: "" }), () => cloneOf(base, files, workspace));
    const folder = files.real("folder", join(clone, base.folder));
    if (folder && isInside(clone, folder)) return folder;
    throw new InputError("the repository of this remote base lacks the folder that the URL names", link.place);
  } catch (error) {
    if (error instanceof TimeLimit) throw unreachable(link.place, `: ${error.problem}`);
    if (!(error instanceof GitFailure)) throw error;
    if (mayBeFile) return fetchFile(link, workspace);
    throw unreachable(link.place);
  }
}

/**
 * If reading is confined to a boundary, a `file://` URL must name a git work tree inside it. A bare repository is
 * refused, since anyone can commit a folder that looks like one.
 */
function requireAllowed(url: string, files: Files, place: Place): void {
  if (!files.isAllowed) return;
  const path = url.slice("file://".length).replace(/\/\.git$/, "");
  // git would decode a percent sign, and the system would follow a link before it resolves `..`.
  const isPlain = isAbsolute(path) && !/%|\.\./.test(path);
  const folder = isPlain ? files.real("folder", path) : undefined;
  if (!folder || workTreeOf(folder) !== folder) throw outsideFailure("this remote base", place);
}

export function outsideFailure(what: string, place: Place): InputError {
  return new InputError(`${what} lies outside the repository`, place, undefined, "outside");
}

async function cloneOf(base: RemoteBase, files: Files, workspace: Workspace): Promise<string> {
  const folder = workspace.folder();
  const run = (...args: string[]): Promise<string> =>
    git(workspace, folder, args, { timeoutSeconds: base.timeoutSeconds });
  await run("init", "--template=");
  // A submodule's URL may be relative to the URL of `origin`.
  await run("remote", "add", "--", "origin", base.repository);
  await run("fetch", "--depth=1", "--", "origin", base.ref);
  await run("checkout", "FETCH_HEAD");
  if (base.hasSubmodules && existsSync(join(folder, ".gitmodules"))) {
    await run(
      ...(files.isAllowed ? ["-c", "protocol.file.allow=never"] : []),
      "submodule",
      "update",
      "--init",
      "--recursive",
    );
  }
  return folder;
}

/**
 * Has kustomize download a file, so that the user's proxy and certificates apply. The URL goes into a field for which
 * kustomize never tries git.
 */
export async function fetchFile({ name: url, place }: Link, workspace: Workspace): Promise<string> {
  async function download(): Promise<string> {
    const [stub, result] = [workspace.folder(), join(workspace.folder(), "remote")];
    const options = { timeoutSeconds: 10 * TIMEOUT_SECONDS };
    const write = (fields: JsonMap): void => writeFileSync(join(stub, "kustomization.yaml"), JSON.stringify(fields));
    // A generator works in `kubectl kustomize` too, but accepts no URL with an equals sign. `localize` does.
    if (url.includes("=")) {
      write({ patches: [{ path: url }] });
      const { code } = await workspace.run("kustomize", ["localize", stub, result, "--no-verify"], options);
      const [localized] = code === 0 ? readSource(join(result, "kustomization.yaml")).documents : [];
      return localized ? resolve(result, textAt(localized.data, "patches", 0, "path") ?? "") : "";
    }
    write({ secretGenerator: [{ name: "remote", files: [`file=${url}`] }] });
    const { code, stdout } = await runKustomize(workspace, [stub], options);
    if (code !== 0) return "";
    writeFileSync(
      result,
      textAt(decode(stdout, "kustomize's output").documents[0]?.data, "data", "file") ?? "",
      "base64",
    );
    return result;
  }
  const file = /^https?:/i.test(url) && (await workspace.once(url, download));
  if (!file) throw unreachable(place);
  return file;
}
