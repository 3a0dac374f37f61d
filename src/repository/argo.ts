/** Reads an Argo CD Application as its repo server does. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import picomatch from "picomatch";
import { get, isMap, type Json, type JsonMap, listAt, mapAt, type Path, textAt } from "../base/data.ts";
import { isKind, resourceName } from "../base/metadata.ts";
import { slashed } from "../base/paths.ts";
import { entriesIn, isChart, isManifest } from "./contents.ts";
import { folderIn, mayBeAt, type Repository, realPathIn } from "./repository.ts";
import { amendmentOf, type Recipe, type Release, type Surroundings, type Sync, type SyncObject } from "./sync.ts";

const SKIP_FILE = "+argocd:skip-file-rendering";

export function isApplication(data: JsonMap): boolean {
  return isKind(data, "argoproj.io", "Application");
}

export function argoSyncs(object: SyncObject, surroundings: Surroundings): Sync[] {
  const { data, origin } = object;
  const isServerSide = listAt(data, "spec", "syncPolicy", "syncOptions").includes("ServerSideApply=true");
  const several = listAt(data, "spec", "sources").map((_, i): Path => ["spec", "sources", i]);
  // A source with neither only lends its files to another, as `$ref`.
  const deploys = (path: Path): boolean => ["path", "chart"].some((field) => get(data, ...path, field));
  return (several.length > 0 ? several : [["spec", "source"]]).filter(deploys).map((path) => ({
    controller: "Argo CD",
    name: resourceName(data),
    place: origin.at(...path).place,
    isServerSide,
    recipe: recipeOf(object, path, surroundings),
  }));
}

function recipeOf(object: SyncObject, path: Path, { repository, hasKustomization }: Surroundings): Recipe {
  const source = mapAt(object.data, ...path);
  const isHere = !source.chart && mayBeAt(repository, textAt(source, "repoURL") ?? "");
  const folder = isHere && folderIn(repository, textAt(source, "path") ?? "");
  if (!folder) return { type: "elsewhere", folder: repository.root };
  // A plugin is never run. Its folder's kustomization is the closest to what it deploys.
  if (source.plugin) return { type: hasKustomization(folder) ? "kustomization" : "plugin", folder };

  // The settings of a tool choose it. Without any, the folder's files do.
  const chosen = ["kustomize", "helm", "directory"].find((tool) => isSet(source[tool]));
  const found = hasKustomization(folder) ? "kustomize" : isChart(folder) ? "helm" : "directory";
  switch (chosen ?? found) {
    case "kustomize":
      return {
        type: "kustomization",
        folder,
        amendment: amendmentOf(object, [...path, "kustomize"], folder, "namespace"),
      };
    case "helm":
      return { type: "chart", folder, release: releaseOf(object.data, mapAt(source, "helm"), folder, repository) };
    default:
      return { type: "manifests", folder, files: manifestsIn(folder, mapAt(source, "directory"), repository) };
  }
}

function isSet(value: Json | undefined): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).some(isSet) : Boolean(value);
}

function manifestsIn(top: string, directory: JsonMap, repository: Repository): string[] {
  function below(folder: string): string[] {
    const { files, folders } = entriesIn(repository, folder);
    return [...files, ...(directory.recurse ? folders.flatMap(below) : [])];
  }
  // In Argo CD's globs, a star matches slashes too.
  const matches = (file: string, field: string): boolean | undefined => {
    const glob = textAt(directory, field);
    return glob ? picomatch.isMatch(slashed(top, file), glob, { bash: true, dot: true }) : undefined;
  };
  return below(top)
    .filter((file) => matches(file, "include") !== false && !matches(file, "exclude") && !repository.isExcluded(file))
    .filter((file) => isManifest(file) && !readFileSync(file).includes(SKIP_FILE))
    .flatMap((file) => realPathIn(repository, file) ?? []);
}

function releaseOf(application: JsonMap, helm: JsonMap, folder: string, repository: Repository): Release {
  // `$ref/file` and `/file` start from the root.
  const fromRoot = /^(?:\$[^/]*)?\//;
  const pathOf = (file: string): string =>
    join(fromRoot.test(file) ? repository.root : folder, file.replace(fromRoot, ""));
  return {
    name: textAt(helm, "releaseName") ?? resourceName(application),
    namespace: textAt(helm, "namespace") ?? textAt(application, "spec", "destination", "namespace"),
    valueFiles: listAt(helm, "valueFiles").flatMap((file) => realPathIn(repository, pathOf(String(file))) ?? []),
    values: isMap(helm.valuesObject) ? JSON.stringify(helm.valuesObject) : (textAt(helm, "values") ?? ""),
    flags: listAt(helm, "parameters").filter(isMap).map(flagFor),
  };
}

/** Helm splits at each comma, which only a list in braces wants. */
function flagFor({ name, value, forceString }: JsonMap): string {
  const text = String(value ?? "");
  const escaped = /^\{.*\}$/.test(text) ? text : text.replace(/(?<!\\),/g, "\\,");
  return `--${forceString ? "set-string" : "set"}=${name}=${escaped}`;
}
