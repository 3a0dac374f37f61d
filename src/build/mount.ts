/** The tree as a container sees it: through a mount, and as another account. */

import { accessSync, constants, readFileSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { attempt, codeOf, InputError } from "../base/errors.ts";
import { isInside, withAncestors } from "../base/paths.ts";
import type { Finding } from "../findings/finding.ts";
import type { Graph } from "../kustomize/load/graph.ts";

const MOUNT_TREE = 'Mount the whole tree, by its absolute path: --mount "type=bind,src=$PWD,dst=/repo"';
const AS_USER = "Pass --as-current-user to kustomize, or let everyone read the tree";

/**
 * Why the tree that `spec.kustomization` names cannot be read, if that is so. The host's kustomize has read its bases,
 * so one that is missing here lies outside the mount.
 */
export function unreadableTree(folder: string, graph: Graph): InputError | undefined {
  const failure = (cause: string, remedy: string): InputError =>
    new InputError(`cannot follow the patches of spec.kustomization, ${folder}: ${cause}. ${remedy}`);
  const denied = (path: string): InputError => failure(`permission to read ${path} is denied`, AS_USER);

  const closed = withAncestors(resolve(folder)).findLast((path) => isDenied(path, constants.X_OK));
  if (closed) return denied(closed);
  const { type, path } = graph.files.find(folder);
  if (type !== "folder") return failure("there is no such folder", MOUNT_TREE);
  if (graph.kustomizationFiles(path).length === 0) return failure("it has no kustomization file", MOUNT_TREE);
  const { manifests, others } = graph.reads(graph.at(path));
  const unreadable = [...manifests, ...others].find((file) => isDenied(file, constants.R_OK));
  if (unreadable)
    return denied(withAncestors(dirname(unreadable)).findLast((one) => isDenied(one, constants.X_OK)) ?? unreadable);
  const missing = [...manifests].find((file) => graph.files.find(file).type === "missing");
  return missing ? failure(`it needs ${missing}, which is not there`, MOUNT_TREE) : undefined;
}

function isDenied(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return false;
  } catch (error) {
    return codeOf(error) === "EACCES";
  }
}

/** The host has no `/repo/prod/patch.yaml`, so each place is given from the folder that was mounted: `prod/patch.yaml`. */
export function fromMount(findings: Finding[], folder: string): Finding[] {
  if (findings.length === 0) return findings;
  const mounts = mountPoints();
  const root = withAncestors(resolve(folder)).findLast((path) => path !== sep && mounts.has(path));
  return findings.map((finding) => {
    const { place } = finding;
    if (!root || !place || !isInside(root, resolve(place.file))) return finding;
    return { ...finding, place: { ...place, file: relative(root, resolve(place.file)) } };
  });
}

/** Linux gives each as the fifth field of a line, with spaces as octal escapes. */
function mountPoints(): Set<string> {
  const lines = attempt(() => readFileSync("/proc/self/mountinfo", "utf8"))?.split("\n") ?? [];
  const unescaped = (path: string): string =>
    path.replace(/\\([0-7]{3})/g, (_, code: string) => String.fromCharCode(Number.parseInt(code, 8)));
  return new Set(lines.map((line) => unescaped(line.split(" ")[4] ?? "")));
}
