/** Reads a Flux Kustomization as kustomize-controller does. */
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import ignore, { type Ignore } from "ignore";
import { type JsonMap, textAt } from "../base/data.ts";
import { isKind, resourceName } from "../base/metadata.ts";
import { isInside, slashed, withAncestors } from "../base/paths.ts";
import { entriesIn } from "./contents.ts";
import { mayBeAt, type Repository, realPathIn } from "./repository.ts";
import { amendmentOf, type Recipe, type Surroundings, type Sync, type SyncObject } from "./sync.ts";

/** The sources that hold a repository's files under their own paths. */
export const FLUX_SOURCE_KINDS = ["GitRepository", "OCIRepository"];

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

/** A source that no file describes is the one that Flux was set up with: this repository. */
function recipeOf(object: SyncObject, surroundings: Surroundings): Recipe {
  const { repository, hasKustomization } = surroundings;
  const { data } = object;
  const kind = textAt(data, "spec", "sourceRef", "kind") ?? "GitRepository";
  const sources = surroundings.sources(kind, textAt(data, "spec", "sourceRef", "name") ?? "");
  const source = sources.find((one) => mayBeAt(repository, textAt(one, "spec", "url") ?? ""));
  const isHere = FLUX_SOURCE_KINDS.includes(kind) && (source || sources.length === 0);
  const folder = isHere && realPathIn(repository, join(repository.root, textAt(data, "spec", "path") ?? ""));
  if (!folder || !statSync(folder).isDirectory()) return { type: "elsewhere" };

  const amendment = amendmentOf(object, ["spec"], folder, "targetNamespace");
  if (hasKustomization(folder)) return { type: "kustomization", folder, amendment };
  const resources = scan(folder, textAt(source, "spec", "ignore") ?? "", surroundings);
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
