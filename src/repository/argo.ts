/** Reads an Argo CD Application as its repo server does. */

import { get, isMap, type Json, type JsonMap, listAt, mapAt, type Path, textAt } from "../base/data.ts";
import { attempt } from "../base/errors.ts";
import { globMatcher } from "../base/match.ts";
import { slashed } from "../base/paths.ts";
import { methodOfSyncOptions } from "../kubernetes/apply-method.ts";
import { resourceName } from "../kubernetes/resource.ts";
import type { Release, Skipped, Stage } from "../render/deployable.ts";
import { isChart, isManifest, listFolder } from "./contents.ts";
import { additionsOf, type Declaration, type GitOpsObject, OUTSIDE } from "./objects.ts";
import { inRepository, mayBeAt, type RepositoryContext } from "./repository.ts";

const SKIP_FILE = "+argocd:skip-file-rendering";
const ARGO_FIELDS = { namespaceField: "namespace", lists: ["components", "patches"] };

/** One for each of its sources. */
export function argoDeclarations(object: GitOpsObject, context: RepositoryContext): Declaration[] {
  const { data, origin } = object;
  const method = methodOfSyncOptions(listAt(data, "spec", "syncPolicy", "syncOptions"), "unknown");
  const several = listAt(data, "spec", "sources").map((_, i): Path => ["spec", "sources", i]);
  // A source with neither only lends its files to another, as `$ref`.
  const deploys = (path: Path): boolean => ["path", "chart"].some((field) => get(data, ...path, field));
  return (several.length > 0 ? several : [["spec", "source"]]).filter(deploys).map((path) => ({
    noun: "Argo CD source",
    controller: "Argo CD",
    apply: method === "unknown" ? undefined : method,
    name: resourceName(data),
    place: origin.at(...path).place,
    ...sourceAt(object, path, context),
  }));
}

function sourceAt(
  object: GitOpsObject,
  path: Path,
  context: RepositoryContext,
): { folder: string; stages: Stage[] } | { skipped: Skipped } {
  const { repository, graph, root } = context;
  const source = mapAt(object.data, ...path);
  const isHere = !source.chart && mayBeAt(repository, textAt(source, "repoURL") ?? "");
  const folder = isHere && inRepository(context, "folder", root, textAt(source, "path") ?? "");
  if (!folder) return { skipped: OUTSIDE };
  const hasKustomization = graph.kustomizationFiles(folder).length > 0;
  // A plugin is never run. Its folder's kustomization is the closest to what it deploys.
  if (source.plugin && !hasKustomization)
    return { skipped: { reason: "with a plugin", mayPatch: `${slashed(root, folder)}/**` } };
  // The settings of a tool choose it. Without any, the folder's files do.
  const chosen = ["kustomize", "helm", "directory"].find((tool) => !source.plugin && isSet(source[tool]));
  const found = hasKustomization ? "kustomize" : isChart(folder, graph.files) ? "helm" : "directory";
  switch (chosen ?? found) {
    case "kustomize": {
      const additions = additionsOf(object, [...path, "kustomize"], folder, ARGO_FIELDS, graph.files);
      return { folder, stages: [{ type: "kustomization", folder, additions }] };
    }
    case "helm":
      return {
        folder,
        stages: [{ type: "chart", folder, release: releaseOf(object.data, mapAt(source, "helm"), folder, context) }],
      };
    default:
      return { folder, stages: [{ type: "files", files: manifestsIn(folder, mapAt(source, "directory"), context) }] };
  }
}

function manifestsIn(top: string, directory: JsonMap, context: RepositoryContext): string[] {
  const {
    repository,
    graph: { files },
  } = context;
  function below(folder: string): string[] {
    const listed = listFolder(folder, context);
    return [...listed.files, ...(directory.recurse ? listed.folders.flatMap(below) : [])];
  }
  // In Argo CD's globs, a star matches slashes too.
  const [isIncluded, isExcluded] = [
    globMatcher(textAt(directory, "include") || "*", true),
    globMatcher(textAt(directory, "exclude") ?? "", true),
  ];
  return below(top)
    .filter((file) => isIncluded(slashed(top, file)) && !isExcluded(slashed(top, file)) && !repository.isExcluded(file))
    .filter((file) => isManifest(file, files) && !attempt(() => files.read(file).text.includes(SKIP_FILE)))
    .map((file) => files.find(file).path);
}

function releaseOf(application: JsonMap, helm: JsonMap, folder: string, context: RepositoryContext): Release {
  // `$ref/file` and `/file` start from the root.
  const fromRoot = /^(?:\$[^/]*)?\//;
  const pathOf = (file: string): string | undefined =>
    inRepository(context, "file", fromRoot.test(file) ? context.root : folder, file.replace(fromRoot, ""));
  return {
    name: textAt(helm, "releaseName") ?? resourceName(application),
    namespace: textAt(helm, "namespace") ?? textAt(application, "spec", "destination", "namespace"),
    valueFiles: listAt(helm, "valueFiles").flatMap((file) => pathOf(String(file)) ?? []),
    values: isMap(helm.valuesObject) ? JSON.stringify(helm.valuesObject) : (textAt(helm, "values") ?? ""),
    flags: listAt(helm, "parameters").filter(isMap).map(flagFor),
  };
}

function isSet(value: Json | undefined): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).some(isSet) : Boolean(value);
}

/** Helm splits at each comma, which only a list in braces wants. */
function flagFor({ name, value, forceString }: JsonMap): string {
  const text = String(value ?? "");
  const escaped = /^\{.*\}$/.test(text) ? text : text.replace(/(?<!\\),/g, "\\,");
  return `--${forceString ? "set-string" : "set"}=${name}=${escaped}`;
}
