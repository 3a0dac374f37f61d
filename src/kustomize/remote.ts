/** Brings in remote bases and files with `kustomize localize`, which fetches them as a build would. */
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { JsonMap, Path } from "../base/data.ts";
import { InputError } from "../base/errors.ts";
import { Files } from "./files.ts";
import { readKustomization } from "./kustomization.ts";
import type { Workspace } from "./workspace.ts";

/** A build would fail on it too. */
export class Unreachable extends InputError {}

const FETCH_FAILURE = /failed to run '[^']*git[^']*'|hit \S+ timeout|Get "http|status code \d+/;

function isRemoteFile(entry: string): boolean {
  return /^https?:.*\.(?:ya?ml|json)(?:\?|$)/.test(entry);
}

export function isUrl(entry: string): boolean {
  return /^(?:git::|[\w+]+:\/\/|[\w.-]+@|github\.com[/:])/i.test(entry);
}

/** The folder or file that a remote entry of `resources` or `components` is. */
export function fetchBase(url: string, workspace: Workspace): Promise<string> {
  // localize insists on a ref, and HEAD is what a build fetches without one.
  const isPinned = isRemoteFile(url) || /[?&](?:ref|version)=/.test(url);
  const pinned = isPinned ? url : `${url}${url.includes("?") ? "&" : "?"}ref=HEAD`;
  return workspace.once(url, () => localize({ resources: [pinned] }, ["resources", 0], workspace));
}

export function fetchFile(url: string, workspace: Workspace): Promise<string> {
  return workspace.once(url, () => localize({ patches: [{ path: url }] }, ["patches", 0, "path"], workspace));
}

/** `entry` is where the kustomization has the URL, and where localize puts the local path. */
async function localize(kustomization: JsonMap, entry: Path, workspace: Workspace): Promise<string> {
  const stub = workspace.folder();
  const result = join(workspace.folder(), "remote");
  writeFileSync(join(stub, "kustomization.yaml"), JSON.stringify(kustomization), { mode: 0o600 });
  const { code, stderr } = await workspace.run("kustomize", ["localize", stub, result, "--no-verify"]);
  // Neither message quotes the URL, which may hold a token.
  if (code !== 0 && FETCH_FAILURE.test(stderr)) throw new Unreachable("this remote base or file cannot be fetched");
  if (code !== 0) throw new InputError("`kustomize localize` cannot bring it in");
  return resolve(result, readKustomization(result, new Files()).at(...entry).text ?? "");
}
