/** Walks folders, and sorts what they hold into kustomizations, charts, helmfiles and manifests. */

import { closeSync, openSync, readSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { attempt } from "../../base/errors.ts";
import { globMatcher } from "../../base/match.ts";
import { memo, onDemand, perObject } from "../../base/memo.ts";
import { isInside, slashed, systemPath } from "../../base/paths.ts";
import { hasKustomizationName } from "../../kustomize/load/graph.ts";
import type { Files } from "../../yaml/read/files.ts";
import { isHelmfile } from "./helmfile.ts";
import { inRepository, type RepositoryContext } from "./repository.ts";

interface Contents {
  kustomizations: Set<string>;
  charts: Set<string>;
  helmfiles: Set<string>;
  /** With the folders that cannot be listed, which fail when they are read. */
  manifests: Set<string>;
}

const NEVER_WALKED = new Set([".git", "node_modules"]);

/** What belongs to Helm in a chart's folder. Anything else there may be deployed on its own. */
const PARTS_OF_A_CHART = /^(?:templates|charts|crds|Chart\.yaml|values\.yaml|values\.schema\.json)$/;

/** A folder's files and folders in order, less what git ignores. A link counts if it is to a file of the repository. */
export function listFolder(
  folder: string,
  { graph, repository, root }: RepositoryContext,
): { files: string[]; folders: string[] } {
  const { files, folders } = graph.files.list(folder);
  const isKept = (path: string): boolean => !NEVER_WALKED.has(basename(path)) && !repository.ignored.has(path);
  const staysInside = (file: string): boolean => {
    const { path } = graph.files.find(file);
    return path === file || isInside(root, path);
  };
  return { files: files.filter(isKept).filter(staysInside), folders: folders.filter(isKept) };
}

/** Many objects have the same glob, and one search may walk the whole repository. */
const searchesIn = perObject((_: Files) => memo<string[]>());

/** The files or folders whose path from `top` fits a glob, in order. A star stops at a slash, unless it is doubled. */
export function pathsMatching(
  top: string,
  glob: string,
  type: "files" | "folders",
  context: RepositoryContext,
): string[] {
  return [...searchesIn(context.graph.files)([top, glob, type], () => search(top, glob, type, context))];
}

function search(top: string, glob: string, type: "files" | "folders", context: RepositoryContext): string[] {
  const parts = glob.split("/").filter((part) => part !== "" && part !== ".");
  const plain = parts.findIndex((part) => /[*?[{]/.test(part));
  const skipped = plain < 0 ? parts.length - 1 : plain;
  const start = inRepository(context, "folder", top, ...parts.slice(0, skipped));
  if (!start) return [];
  const rest = parts.slice(skipped).join("/");
  const matches = globMatcher(rest);
  function below(folder: string, depth: number): string[] {
    const listed = listFolder(folder, context);
    return [...listed[type], ...(depth > 1 ? listed.folders.flatMap((one) => below(one, depth - 1)) : [])];
  }
  const depth = rest.includes("**") ? Number.POSITIVE_INFINITY : parts.length - skipped;
  return below(start, depth).filter((path) => matches(slashed(start, path)));
}

export function isChart(folder: string, files: Files): boolean {
  return files.real("file", folder, "Chart.yaml") !== undefined;
}

/** Any other file that the user names is a manifest, whatever it looks like. */
export function contentsOf(paths: Iterable<string>, context: RepositoryContext): Contents {
  const { files } = context.graph;
  const contents: Contents = {
    kustomizations: new Set(),
    charts: new Set(),
    helmfiles: new Set(),
    manifests: new Set(),
  };
  const walked = new Set<string>();
  function walk(folder: string): void {
    if (walked.has(folder)) return;
    walked.add(folder);
    const listed = attempt(() => listFolder(folder, context));
    if (!listed) contents.manifests.add(folder);
    if (listed?.files.includes(join(folder, "Chart.yaml"))) contents.charts.add(folder);
    const isOwn = (path: string): boolean => !contents.charts.has(folder) || !PARTS_OF_A_CHART.test(basename(path));
    for (const file of listed?.files.filter(isOwn) ?? []) {
      if (hasKustomizationName(file)) contents.kustomizations.add(folder);
      else if (isHelmfile(file, files)) contents.helmfiles.add(file);
      else if (isManifest(file, files)) contents.manifests.add(files.find(file).path);
    }
    for (const below of listed?.folders.filter(isOwn) ?? []) walk(below);
  }
  for (const path of paths) {
    const { type } = files.find(path);
    if (type === "folder") walk(path);
    else if (type === "file" && hasKustomizationName(path)) contents.kustomizations.add(dirname(path));
    else if (type === "file") contents[isHelmfile(path, files) ? "helmfiles" : "manifests"].add(path);
  }
  return contents;
}

/** A repository holds much YAML and JSON that is not meant for Kubernetes. One that cannot be read may be. */
export function isManifest(file: string, files: Files): boolean {
  return /\.(?:ya?ml|json)$/i.test(file) && (attempt(() => files.check(file, startsLikeManifest)) ?? true);
}

/** More than the API server stores of one object, so a manifest has shown its type by then. */
const HEAD_BYTES = 4 * 2 ** 20;
const head = onDemand(() => Buffer.allocUnsafe(HEAD_BYTES));

function startsLikeManifest(onDisk: string): boolean {
  const descriptor = openSync(systemPath(onDisk), "r");
  try {
    // Without its zero bytes, a UTF-16 manifest is recognized here, and then refused by name.
    const text = head().toString("latin1", 0, readSync(descriptor, head())).replaceAll("\0", "");
    return /apiVersion["']?\s*:/.test(text) && /kind["']?\s*:/.test(text);
  } finally {
    closeSync(descriptor);
  }
}
