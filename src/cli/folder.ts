/** The manifests in a folder that `--originals` names. */

import { basename, dirname, join, relative, resolve } from "node:path";
import { hasKustomizationName } from "../kustomize/load/graph.ts";
import { readSource } from "../yaml/read/bytes.ts";
import type { Files } from "../yaml/read/files.ts";
import { Field } from "../yaml/read/resources.ts";
import type { Source } from "../yaml/read/source.ts";

const MANIFEST_NAME = /\.(?:ya?ml|json)$/i;

/** A patch looks like a manifest, but holds only part of a list. So what a kustomization names as one is left out. */
export function manifestsBelow(folder: string, files: Files): Source[] {
  const root = files.find(folder).path;
  const paths = filesBelow(root, files);
  const read = (path: string): Source => readSource(path, "kustomize", join(folder, relative(root, path)));
  const kustomizations = paths.filter(hasKustomizationName);
  const patches = kustomizations.flatMap((path) => patchesOf(read(path)).map((name) => resolve(dirname(path), name)));
  const others = new Set([...kustomizations, ...patches]);
  return paths.filter((path) => MANIFEST_NAME.test(path) && !others.has(path)).map(read);
}

function filesBelow(folder: string, files: Files): string[] {
  const listed = files.list(folder);
  const visible = listed.folders.filter((path) => !basename(path).startsWith("."));
  return [...listed.files, ...visible.flatMap((path) => filesBelow(path, files))];
}

function patchesOf({ documents: [document] }: Source): string[] {
  const entries = (list: string): Field[] => (document ? new Field(document).named(list).items() : []);
  const paths = [...entries("patches").map((entry) => entry.named("path")), ...entries("patchesStrategicMerge")];
  return paths.flatMap(({ text }) => text ?? []);
}
