/** Reads a Flux Kustomization as kustomize-controller does. */

import { get, textAt } from "../base/data.ts";
import { attempt } from "../base/errors.ts";
import { globMatcher, type Matcher } from "../base/match.ts";
import { memo } from "../base/memo.ts";
import { isInside, slashed, withAncestors } from "../base/paths.ts";
import { resourceName } from "../kubernetes/resource.ts";
import { EmptyKustomization } from "../kustomize/load/graph.ts";
import { listFolder } from "./contents.ts";
import type { Artifact, Artifacts } from "./flux-sources.ts";
import { additionsOf, type Declaration, type GitOpsObject, OUTSIDE } from "./objects.ts";
import { inRepository, type RepositoryContext } from "./repository.ts";

/** The YAML files that source-controller leaves out of what it fetches. */
const NEVER_FETCHED = [
  ...[".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml"],
  ...["codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"],
];

const FLUX_FIELDS = {
  namespaceField: "targetNamespace",
  lists: ["components", "patchesStrategicMerge", "patches", "patchesJson6902"],
};

export function fluxDeclarations(
  object: GitOpsObject,
  artifactsOf: Artifacts,
  context: RepositoryContext,
): Declaration[] {
  const { data, origin } = object;
  const { graph, root } = context;
  const common = {
    noun: "Flux Kustomization",
    controller: "Flux",
    apply: "server",
    name: resourceName(data),
    place: origin.place,
  } as const;
  const folderIn = ({ start }: Artifact): string | undefined =>
    inRepository(context, "folder", root, start, textAt(data, "spec", "path") ?? "");
  const artifact = artifactsOf(get(data, "spec", "sourceRef")).find(folderIn);
  const folder = artifact && folderIn(artifact);
  if (!folder) return [{ ...common, skipped: OUTSIDE }];
  const additions = additionsOf(object, ["spec"], folder, FLUX_FIELDS, graph.files);
  if (graph.kustomizationFiles(folder).length === 0) additions.resources = scan(folder, artifact.ignore, context);
  // Unlike kustomize, Flux takes a kustomization whose resources are all commented out.
  else if (graph.at(folder).failure instanceof EmptyKustomization) additions.resources = [];
  return [{ ...common, folder, stages: [{ type: "kustomization", folder, additions }] }];
}

/** What Flux lists for a folder with no kustomization: each YAML file below it, and each folder that has one. */
function scan(top: string, patterns: string, context: RepositoryContext): string[] {
  const { graph, repository } = context;
  function below(folder: string): string[] {
    const isIgnored = ignoreRulesIn(folder, patterns, context);
    if (graph.kustomizationFiles(folder).some((file) => !isIgnored(file))) return [folder];
    const { files, folders } = listFolder(folder, context);
    return [...files.filter((file) => /\.ya?ml$/.test(file) && !isIgnored(file)), ...folders.flatMap(below)];
  }
  return below(top)
    .filter((path) => !repository.isExcluded(path))
    .map((path) => slashed(top, path));
}

/**
 * The last pattern that matches a file or one of its folders decides, so unlike git's, one can take a file back in below
 * an ignored folder. The source's own patterns come after each `.sourceignore`, and a deeper file after a higher one.
 */
function ignoreRulesIn(folder: string, patterns: string, context: RepositoryContext): (file: string) => boolean {
  const { root, graph } = context;
  const inFiles = withAncestors(folder)
    .filter((start) => isInside(root, start))
    .reverse()
    .flatMap((start) => {
      const file = inRepository(context, "file", start, ".sourceignore");
      return file ? rulesOf(attempt(() => graph.files.read(file).text) ?? "", start) : [];
    });
  const rules = [...rulesOf(NEVER_FETCHED.join("\n"), root), ...inFiles, ...rulesOf(patterns, root)];
  return (file) => rules.findLast(({ matches }) => matches(file))?.ignores ?? false;
}

const matcherFor = memo<Matcher>();

function rulesOf(text: string, start: string): { ignores: boolean; matches(file: string): boolean }[] {
  const lines = text
    .split("\n")
    .map((line) => line.trimEnd())
    .filter((line) => line && !line.startsWith("#"));
  return lines.map((line) => {
    const name = line.replace(/^!/, "").replace(/\/$/, "");
    const glob = name.includes("/") ? name.replace(/^\//, "") : `**/${name}`;
    const fits = matcherFor(glob, () => globMatcher(glob));
    function matches(file: string): boolean {
      const names = slashed(start, file).split("/");
      return names.some(
        (_, i) => (i < names.length - 1 || !line.endsWith("/")) && fits(names.slice(0, i + 1).join("/")),
      );
    }
    return { ignores: !line.startsWith("!"), matches };
  });
}
