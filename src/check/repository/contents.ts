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
  /** Also holds each folder that cannot be listed, so that reading the folder later reports the error. */
  manifests: Set<string>;
}

const NEVER_WALKED = new Set([".git", "node_modules"]);

/** The files and folders that Helm reads in a chart's folder. Anything else there may be deployed separately. */
const PARTS_OF_A_CHART = /^(?:templates|charts|crds|Chart\.yaml|values\.yaml|values\.schema\.json)$/;

/**
 * Lists a folder's files and subfolders in order, without what git ignores. A symbolic link is listed only if it leads
 * to a file in the repository.
 */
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

/**
 * Searches are cached, since many Flux or Argo CD objects use the same glob and a search may walk the whole repository.
 */
const searchesIn = perObject((_: Files) => memo<string[]>());

/** The files or folders whose path from `top` matches a glob, in order. `**` matches slashes, and `*` does not. */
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
  const firstWildcard = parts.findIndex((part) => /[*?[{]/.test(part));
  const skipped = firstWildcard < 0 ? parts.length - 1 : firstWildcard;
  const start = inRepository(context, "folder", top, ...parts.slice(0, skipped));
  if (!start) return [];
  const rest = parts.slice(skipped).join("/");
  const matches = globMatcher(rest);
  function below(folder: string, depth: number): string[] {
    const listed = listFolder(folder, context);
    return [...listed[type], ...(depth > 1 ? listed.folders.flatMap((subfolder) => below(subfolder, depth - 1)) : [])];
  }
  const depth = rest.includes("**") ? Number.POSITIVE_INFINITY : parts.length - skipped;
  return below(start, depth).filter((path) => matches(slashed(start, path)));
}

export function isChart(folder: string, files: Files): boolean {
  return files.real("file", folder, "Chart.yaml") !== undefined;
}

/** A file that the user names counts as a manifest whatever it contains, unless it is a kustomization or a helmfile. */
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
    const isSeparate = (path: string): boolean =>
      !contents.charts.has(folder) || !PARTS_OF_A_CHART.test(basename(path));
    for (const file of listed?.files.filter(isSeparate) ?? []) {
      if (hasKustomizationName(file)) contents.kustomizations.add(folder);
      else if (isHelmfile(file, files)) contents.helmfiles.add(file);
      else if (isManifest(file, files)) contents.manifests.add(files.find(file).path);
    }
    for (const below of listed?.folders.filter(isSeparate) ?? []) walk(below);
  }
  for (const path of paths) {
    const { type } = files.find(path);
    if (type === "folder") walk(path);
    else if (type === "file" && hasKustomizationName(path)) contents.kustomizations.add(dirname(path));
    else if (type === "file") contents[isHelmfile(path, files) ? "helmfiles" : "manifests"].add(path);
  }
  return contents;
}

/**
 * Tells manifests from the other YAML and JSON files of a repository. A file that cannot be read counts as a manifest,
 * so that the error is reported.
 */
export function isManifest(file: string, files: Files): boolean {
  return /\.(?:ya?ml|json)$/i.test(file) && (attempt(() => files.check(file, startsLikeManifest)) ?? true);
}

/** This is more than the API server stores for one object, so a manifest's `apiVersion` and `kind` lie within it. */
const HEAD_BYTES = 4 * 2 ** 20;
const head = onDemand(() => Buffer.allocUnsafe(HEAD_BYTES));

function startsLikeManifest(onDisk: string): boolean {
  const descriptor = openSync(systemPath(onDisk), "r");
  try {
    // Dropping the zero bytes lets a UTF-16 manifest match, so that the user gets an error that names the file.
    const text = head().toString("latin1", 0, readSync(descriptor, head())).replaceAll("\0", "");
    return /apiVersion["']?\s*:/.test(text) && /kind["']?\s*:/.test(text);
  } finally {
    closeSync(descriptor);
  }
}
