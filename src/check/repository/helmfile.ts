/** A helmfile is a template that only helmfile can run, so `check` counts each as skipped. */

import { basename, dirname } from "node:path";
import { slashed } from "../../base/paths.ts";
import { readsOf } from "../../kustomize/load/graph.ts";
import type { Files } from "../../yaml/read/files.ts";
import type { Deployable } from "../render/deployable.ts";
import { cannotFollow } from "./objects.ts";
import type { RepositoryContext } from "./repository.ts";

/** A helmfile is a YAML file that lists releases, and has "helmfile" in its name or lies in `helmfile.d`. */
export function isHelmfile(file: string, files: Files): boolean {
  const [, stem] = /^(.+)\.ya?ml(?:\.gotmpl)?$/.exec(basename(file)) ?? [];
  const hasName = stem?.split(/[._-]/).includes("helmfile") || (stem && basename(dirname(file)) === "helmfile.d");
  return Boolean(hasName) && /(?:^|[{,] *)["']?(?:releases|helmfiles|bases)["']? *:/m.test(files.textOrEmpty(file));
}

export function helmfileDeployable(file: string, { root, graph }: RepositoryContext): Deployable {
  const text = graph.files.textOrEmpty(file);
  // helmfile accepts a kustomization in place of a chart, and can patch that kustomization's output.
  const hasPatches = /strategicMergePatches|jsonPatches/.test(text);
  return {
    id: `helmfile ${slashed(root, file)}`,
    noun: "helmfile",
    declaredAt: { file },
    folder: dirname(file),
    stages: [],
    isDeployed: true,
    reads: readsOf({ objects: new Set([file]) }),
    // With the text, `--since` can tell that the helmfile has changed.
    object: { place: { file }, data: { text } },
    skipped: cannotFollow(hasPatches),
  };
}
