/** Reads the manifests in a folder that `--originals` names. */

import { dirname, join, relative } from "node:path";
import { InputError } from "../../base/errors.ts";
import { readSource } from "../../yaml/read/bytes.ts";
import type { Files } from "../../yaml/read/files.ts";
import type { Source } from "../../yaml/read/source.ts";
import { EmptyKustomization, Graph, hasKustomizationName } from "./graph.ts";

export const MANIFEST_NAME = /\.(?:ya?ml|json)$/i;

/**
 * A patch looks like a manifest, but holds only part of a port list. So a file is left out if a kustomization reads it
 * and no kustomization lists it as a resource.
 */
export function manifestsBelow(folder: string, files: Files): Source[] {
  const root = files.find(folder).path;
  const asNamed = (path: string): string => join(folder, relative(root, path));
  const { files: paths, unreadable } = files.walk(root, (name) => !name.startsWith("."));
  if (unreadable[0]) throw new InputError("cannot read this folder", { file: asNamed(unreadable[0]) });
  const graph = new Graph(files);
  const kustomizations = paths.filter(hasKustomizationName).map((path) => graph.at(dirname(path)));
  // Any file beside a broken kustomization may be one of its patches.
  const broken = kustomizations.find(({ failure }) => failure && !(failure instanceof EmptyKustomization));
  if (broken) throw broken.failure;
  const reads = kustomizations.map((kustomization) => graph.reads(kustomization));
  const resources = new Set(reads.flatMap(({ manifests }) => [...manifests]));
  const others = new Set(reads.flatMap(({ others }) => [...others]).filter((path) => !resources.has(path)));
  return paths
    .filter((path) => MANIFEST_NAME.test(path) && !others.has(files.find(path).path))
    .map((path) => readSource(path, "kustomize", asNamed(path)));
}
