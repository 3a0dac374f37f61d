/** Reads a Flux Kustomization as kustomize-controller does. */

import { join, posix } from "node:path";
import { get, type Json, type JsonMap, listAt, mapAt, type Path, textAt } from "../../base/data.ts";
import { ignoreMatcher, type Matcher } from "../../base/match.ts";
import { memo, perObject } from "../../base/memo.ts";
import { isInside, slashed, withAncestors } from "../../base/paths.ts";
import { isPlaceholder, resourceName } from "../../kubernetes/resource.ts";
import { type Additions, EmptyKustomization } from "../../kustomize/load/graph.ts";
import type { Field } from "../../yaml/read/resources.ts";
import { readsOfStages, type Skipped, type Stage } from "../render/deployable.ts";
import { listFolder } from "./contents.ts";
import { type Artifacts, type Located, locateArtifact } from "./flux-sources.ts";
import {
  additionsOf,
  type Declaration,
  type GitOpsObject,
  mayAddSteps,
  OUTSIDE,
  placeIn,
  unwritten,
  WITH_UNKNOWN_VARIABLE,
} from "./objects.ts";
import { inRepository, type RepositoryContext } from "./repository.ts";

/** The patterns for YAML files that Flux's source-controller leaves out of an artifact by default. */
const NEVER_FETCHED = [
  ...[".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml"],
  ...["codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"],
];

export function fluxDeclarations(
  object: GitOpsObject,
  artifactsOf: Artifacts,
  context: RepositoryContext,
): Declaration[] {
  const { data } = object;
  const { graph, root } = context;
  const place = placeIn(object);
  const common = {
    noun: "Flux Kustomization",
    controller: "Flux",
    apply: "server",
    name: resourceName(data),
    place,
  } as const;
  const path = textAt(data, "spec", "path") ?? "";
  const folderIn = (top: string): string | undefined => inRepository(context, "folder", top, path);
  const artifact = locateArtifact(artifactsOf(get(data, "spec", "sourceRef")), place.file, root, folderIn);
  const folder = artifact && folderIn(artifact.top);
  if (!folder) return [{ ...common, skipped: whyNotFound(data, path) }];

  const additions = additionsOf(object, ["spec"], folder, "targetNamespace", graph.files);
  Object.assign(additions.entries, olderPatches(object, ["spec"]));
  if (graph.kustomizationFiles(folder).length === 0)
    additions.resources = scansIn(context)([folder, JSON.stringify(artifact)], () => scan(folder, artifact, context));
  // Unlike kustomize, Flux accepts a kustomization whose resources are all commented out.
  else if (graph.at(folder).failure instanceof EmptyKustomization) additions.resources = [];
  const stages: Stage[] = [{ type: "kustomization", folder, additions }];

  const included = artifact.included.map((name) => join(artifact.top, name));
  if (included.length === 0) return [{ ...common, folder, stages }];
  const reads = readsOfStages(stages, graph);
  const isIncluded = (file: string): boolean =>
    included.some((target) => isInside(target, file)) && graph.files.find(file).type === "missing";
  if ([...reads.manifests, ...reads.others].some(isIncluded)) {
    const paths = [...reads.manifests, ...reads.others].map((file) => slashed(root, file).replace(/[^\w./-]/g, "?"));
    const skipped = {
      reason: "with files that a GitRepository includes from another repository",
      mayPatch: `{${paths.join()}}`,
    };
    return [{ ...common, folder, reads, skipped }];
  }
  const listsIncluded = additions.resources && included.some((target) => isInside(folder, target));
  return [
    {
      ...common,
      folder,
      stages,
      caveat: listsIncluded ? "without the files that a GitRepository includes from another repository" : undefined,
    },
  ];
}

function whyNotFound(data: JsonMap, path: string): Skipped {
  const patches = mayAddSteps(data.spec);
  if (isPlaceholder(path))
    return {
      reason: WITH_UNKNOWN_VARIABLE,
      mayPatch: patches ? posix.join(".", path).replace(/\$.*/s, "*") : undefined,
    };
  if (get(data, "spec", "sourceRef", "kind") !== "ExternalArtifact") return OUTSIDE;
  return {
    reason: "from an ExternalArtifact that is not a plain copy of one folder of this repository",
    mayPatch: patches ? "**" : undefined,
  };
}

/**
 * Converts Flux's older `patchesStrategicMerge` and `patchesJson6902`, which hold YAML where kustomize wants a string.
 */
export function olderPatches(object: GitOpsObject, path: Path): Additions["entries"] {
  const entries = (list: string, asText: (entry: Json) => Json): Field[] =>
    listAt(object.data, ...path, list).map((entry) => unwritten(asText(entry), placeIn(object, [...path, list])));
  return {
    patchesStrategicMerge: entries("patchesStrategicMerge", (entry) => JSON.stringify(entry)),
    patchesJson6902: entries("patchesJson6902", (entry) => ({
      target: mapAt(entry, "target"),
      patch: JSON.stringify(listAt(entry, "patch")),
    })),
  };
}

/** Scans are cached, since any number of Flux Kustomizations may deploy one folder. */
const scansIn = perObject((_: RepositoryContext) => memo<string[]>());

/**
 * The `resources` that Flux generates for a folder with no kustomization: each YAML file below the folder, and each
 * subfolder that has a kustomization.
 */
function scan(top: string, artifact: Located, context: RepositoryContext): string[] {
  const { graph, repository } = context;
  function below(folder: string): string[] {
    const isIgnored = ignoreRulesIn(folder, artifact, context);
    if (graph.kustomizationFiles(folder).some((file) => !isIgnored(file))) return [folder];
    const { files, folders } = listFolder(folder, context);
    return [...files.filter((file) => /\.ya?ml$/.test(file) && !isIgnored(file)), ...folders.flatMap(below)];
  }
  return below(top)
    .filter((path) => !repository.isExcluded(path))
    .map((path) => slashed(top, path));
}

/**
 * Returns a test for whether Flux ignores a file in `folder`. The last pattern that matches the file or a folder above
 * it decides. So unlike in git, a `!` pattern can bring back a file inside an ignored folder. The order is: Flux's
 * defaults, each `.sourceignore` from the root down, then the source's `spec.ignore`.
 */
function ignoreRulesIn(folder: string, artifact: Located, context: RepositoryContext): (file: string) => boolean {
  const { root, graph } = context;
  const inFiles = withAncestors(folder)
    .filter((start) => isInside(root, start))
    .reverse()
    .flatMap((start) => {
      const file = inRepository(context, "file", start, ".sourceignore");
      return file ? rulesOf(graph.files.textOrEmpty(file), start) : [];
    });
  const top = artifact.start === undefined ? artifact.top : root;
  const rules = [...rulesOf(NEVER_FETCHED.join("\n"), top), ...inFiles, ...rulesOf(artifact.ignore, top)];
  return (file) => rules.findLast(({ matches }) => matches(file))?.ignores ?? false;
}

const matcherFor = memo<Matcher>();

function rulesOf(text: string, start: string): { ignores: boolean; matches(file: string): boolean }[] {
  const lines = text
    .split("\n")
    .map((line) => line.trimEnd())
    .filter((line) => line && !line.startsWith("#"));
  return lines.map((line) => {
    const pattern = line.replace(/^!/, "");
    const matches = matcherFor(pattern, () => ignoreMatcher(pattern));
    return { ignores: pattern === line, matches: (file) => matches(slashed(start, file)) };
  });
}
