/** Reads a Flux Kustomization as kustomize-controller does. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import ignore, { type Ignore } from "ignore";
import { get, type JsonMap, textAt } from "../base/data.ts";
import { isKind, resourceName } from "../base/metadata.ts";
import { isInside, slashed, withAncestors } from "../base/paths.ts";
import { entriesIn } from "./contents.ts";
import { folderIn, type Repository, realPathIn } from "./repository.ts";
import { amendmentOf, type Recipe, type Surroundings, type Sync, type SyncObject } from "./sync.ts";

/** The YAML files that source-controller leaves out of what it fetches. */
const NEVER_FETCHED = [
  ...[".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml"],
  ...["codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"],
];

export function isFluxKustomization(data: JsonMap): boolean {
  return isKind(data, "kustomize.toolkit.fluxcd.io", "Kustomization");
}

export function fluxSync(object: SyncObject, surroundings: Surroundings): Sync {
  const { data, origin } = object;
  const recipe = recipeOf(object, surroundings);
  return { controller: "Flux", name: resourceName(data), place: origin.place, isServerSide: true, recipe };
}

function recipeOf(object: SyncObject, surroundings: Surroundings): Recipe {
  const { repository, hasKustomization, artifactsOf } = surroundings;
  const path = textAt(object.data, "spec", "path") ?? "";
  const artifact = artifactsOf(get(object.data, "spec", "sourceRef")).find(({ start }) =>
    folderIn(repository, start, path),
  );
  const folder = artifact && folderIn(repository, artifact.start, path);
  if (!folder) return { type: "elsewhere", folder: repository.root };

  const amendment = amendmentOf(object, ["spec"], folder, "targetNamespace");
  if (hasKustomization(folder)) return { type: "kustomization", folder, amendment };
  const resources = scan(folder, artifact.ignore, surroundings);
  return { type: "kustomization", folder, amendment: { ...amendment, resources } };
}

/** What Flux lists for a folder with no kustomization: each YAML file below it, and each folder that has one. */
function scan(top: string, patterns: string, { repository, hasKustomization }: Surroundings): string[] {
  function below(folder: string): string[] {
    const isIgnored = ignoreRulesIn(folder, patterns, repository);
    const { files, folders } = entriesIn(repository, folder);
    const manifests = files.filter((file) => /\.ya?ml$/.test(file) && !isIgnored(file, ""));
    const nested = folders
      .filter((one) => !isIgnored(one, "/"))
      .flatMap((one) => (hasKustomization(one) ? [one] : below(one)));
    return [...manifests, ...nested];
  }
  return below(top)
    .filter((path) => !repository.isExcluded(path))
    .map((path) => slashed(top, path));
}

/** The source's own patterns win over a `.sourceignore`, and a deeper file over a higher one. */
function ignoreRulesIn(
  folder: string,
  patterns: string,
  repository: Repository,
): (path: string, end: string) => boolean {
  const { root } = repository;
  const rulesOf = (lines: string | string[]): Ignore => ignore({ ignorecase: false }).add(lines);
  const inFiles = withAncestors(folder)
    .filter((one) => isInside(root, one))
    .flatMap((start) => {
      const file = realPathIn(repository, join(start, ".sourceignore"));
      return file ? [{ start, rules: rulesOf(readFileSync(file, "utf8")) }] : [];
    });
  const all = [{ start: root, rules: rulesOf(patterns) }, ...inFiles, { start: root, rules: rulesOf(NEVER_FETCHED) }];
  return (path, end) => {
    const verdicts = all.map(({ start, rules }) => rules.test(slashed(start, path) + end));
    return verdicts.find(({ ignored, unignored }) => ignored || unignored)?.ignored ?? false;
  };
}
