/** The tree as the function sees it in a container: through a mount, and as another user. */

import { constants, readFileSync } from "node:fs";
import { dirname, isAbsolute, relative, resolve, sep } from "node:path";
import { get, type Json, type JsonMap } from "../../base/data.ts";
import { attempt, InputError } from "../../base/errors.ts";
import { workTreeOf } from "../../base/git.ts";
import { isDenied, isInside, withAncestors } from "../../base/paths.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import { surveyOf } from "../above/includers.ts";
import { isSameConfig } from "../above/overlays.ts";
import type { Graph } from "../load/graph.ts";
import { WRONG_KUSTOMIZATION } from "./wrong-kustomization.ts";

const MOUNT_TREE = 'Mount the whole tree, by its absolute path: --mount "type=bind,src=$PWD,dst=/repo"';
const AS_USER = "Pass --as-current-user to kustomize, or let everyone read the tree";

/**
 * An error if the tree that `spec.kustomization` names cannot be read. kustomize on the host has already read the
 * bases, so a base that is missing here lies outside the mount.
 */
export function unreadableTree(folder: string, graph: Graph): InputError | undefined {
  const failure = (cause: string, remedy: string): InputError =>
    new InputError(`cannot follow the patches of spec.kustomization, ${folder}: ${cause}. ${remedy}`);
  const denied = (path: string): InputError => failure(`permission to read ${path} is denied`, AS_USER);

  const closed = withAncestors(resolve(folder)).findLast((path) => isDenied(path, constants.X_OK));
  if (closed) return denied(closed);
  const { type, path } = graph.files.find(folder);
  if (type !== "folder") return failure("there is no such folder", MOUNT_TREE);
  if (graph.kustomizationFiles(path).length === 0) return failure("the folder has no kustomization file", MOUNT_TREE);
  const { manifests, others } = graph.reads(graph.at(path));
  const unreadable = [...manifests, ...others].find((file) => isDenied(file, constants.R_OK));
  if (unreadable)
    return denied(
      withAncestors(dirname(unreadable)).findLast((parent) => isDenied(parent, constants.X_OK)) ?? unreadable,
    );
  const missing = [...manifests].find((file) => graph.files.find(file).type === "missing");
  return missing ? failure(`the kustomization needs ${missing}, which is not there`, MOUNT_TREE) : undefined;
}

/**
 * Makes each place relative to the mount, since the host has no `/repo/prod/patch.yaml` but does have
 * `prod/patch.yaml`.
 */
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

/**
 * The mount points in the container that may hold the tree around `folder`. Bases and overlays may be mounted one by
 * one.
 */
export function mountsAround(folder: string): string[] {
  const top = withAncestors(folder).at(-2) ?? folder;
  const mounts = [...mountPoints()].filter((path) => isAbsolute(path) && isInside(top, path));
  // The tree may also be part of the image.
  if (!mounts.some((mount) => isInside(mount, folder))) return [workTreeOf(folder) ?? top];
  return mounts.filter((path) => !mounts.some((other) => other !== path && isInside(other, path)));
}

/**
 * Reports another kustomization whose config also names `folder`, as a copied config does. The function cannot tell
 * when it runs for that kustomization, and would follow the wrong patches.
 */
export function copiedConfigs(config: JsonMap, folder: string, mounts: string[], graph: Graph): Finding[] {
  const namedIn = (candidate: JsonMap): Json | undefined =>
    get(candidate, candidate.kind === "ConfigMap" ? "data" : "spec", "kustomization");
  const isCopy = (other: JsonMap): boolean => isSameConfig(other, config) && namedIn(other) === namedIn(config);
  const [copy] = surveyOf(mounts, graph).all.filter(
    (other) => other.folder !== folder && !other.isComponent && graph.transformersOf(other).some(isCopy),
  );
  if (!copy) return [];
  return [
    {
      rule: WRONG_KUSTOMIZATION,
      message:
        `this kustomization lists the function with spec.kustomization ${folder}, ` +
        "so the function follows the wrong patches here",
      remedy: `Give this kustomization its own config that names ${copy.folder}`,
      place: copy.file?.named("transformers").place,
    },
  ];
}

/** Linux gives a mount point as the fifth field of each line, with spaces as octal escapes. */
function mountPoints(): Set<string> {
  const lines = attempt(() => readFileSync("/proc/self/mountinfo", "utf8"))?.split("\n") ?? [];
  const unescaped = (path: string): string =>
    path.replace(/\\([0-7]{3})/g, (_, code: string) => String.fromCharCode(Number.parseInt(code, 8)));
  return new Set(lines.map((line) => unescaped(line.split(" ")[4] ?? "")));
}
