/** Reads an Argo CD Application the way that Argo CD's repo server does. */

import { dirname, posix } from "node:path";
import {
  distinctBy,
  get,
  hasValue,
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  type Path,
  textAt,
  withValue,
} from "../../base/data.ts";
import { attempt, InputError } from "../../base/errors.ts";
import { globMatcher } from "../../base/match.ts";
import { slashed } from "../../base/paths.ts";
import { methodOfSyncOptions, SYNC_OPTIONS } from "../../kubernetes/apply-method.ts";
import { isPlaceholder, resourceName } from "../../kubernetes/resource.ts";
import { Field } from "../../yaml/read/resources.ts";
import type { ApplicationSource, RemoteChart } from "../render/deployable.ts";
import { ociChart } from "../render/helm.ts";
import { mergedMaps } from "../render/values.ts";
import { argoRelease, capabilitiesIn } from "./argo-helm.ts";
import { isChart, isManifest, listFolder } from "./contents.ts";
import { additionsOf, type Declaration, type GitOpsObject, OUTSIDE, placeIn, type StagesOrSkipped } from "./objects.ts";
import { inRepository, mayBeAt, type RepositoryContext } from "./repository.ts";

const WITH_PLUGIN = "with a config management plugin";
/** Matches portmend's own plugin. If a plugin has a version, Argo CD appends the version to the plugin's name. */
const OWN_PLUGIN = /^portmend(?:-v?\d[\w.-]*)?$/;
const SKIP_FILE = "+argocd:skip-file-rendering";

/** Returns one declaration for each source of an Application. */
export function argoDeclarations(object: GitOpsObject, context: RepositoryContext): Declaration[] {
  // A source with neither a path nor a chart deploys nothing. Other sources only read value files from it, as `$ref`.
  const deploys = (path: Path): boolean => {
    const source = mapAt(object.data, ...path);
    return Boolean(source.path || remoteChartOf(source));
  };
  return sourcePaths(object.data)
    .filter(deploys)
    .map((path) => declarationAt(object, path, context));
}

function declarationAt(object: GitOpsObject, path: Path, context: RepositoryContext): Declaration {
  const { data } = object;
  const options = listAt(data, "spec", "syncPolicy", "syncOptions");
  const method = methodOfSyncOptions(options, "unknown");
  const namespace = textAt(data, "spec", "destination", "namespace");
  return {
    noun: "Argo CD source",
    controller: "Argo CD",
    apply: method === "unknown" ? undefined : method,
    allowsPartial: options.includes("Validate=false"),
    namespace: namespace && !isPlaceholder(namespace) ? namespace : undefined,
    name: resourceName(data),
    place: placeIn(object, path),
    source: {
      application: data,
      path: posix.join(textAt(data, ...path, "chart") ?? textAt(data, ...path, "path") ?? "", "."),
      revision: revisionOf(object, path, context),
      readIn: (graph) => declarationAt(object, path, { ...context, graph }),
    },
    ...sourceAt(object, path, context),
  };
}

/**
 * The `targetRevision` at which a source reads this repository. For a remote chart, that is the revision of the `$ref`
 * source that holds the chart's value files.
 */
function revisionOf(object: GitOpsObject, path: Path, context: RepositoryContext): ApplicationSource["revision"] {
  const { data } = object;
  const helm = get(data, ...path, "helm") ?? null;
  const hasValueFiles = (other: Path): boolean => {
    const ref = textAt(data, ...other, "ref");
    return ref !== undefined && hasValue(helm, (value) => typeof value === "string" && value.startsWith(`$${ref}/`));
  };
  const candidates = remoteChartOf(mapAt(data, ...path)) ? sourcePaths(data).filter(hasValueFiles) : [path];
  const ours = candidates.find((candidate) => mayBeHere(mapAt(data, ...candidate), context));
  if (!ours) return undefined;
  const name = String(get(data, ...ours, "targetRevision") ?? "") || "HEAD";
  if (isPlaceholder(name)) return undefined;
  const { file, line } = placeIn(object, [...ours, "targetRevision"]);
  return { name, place: { file, ...(line && { line }) } };
}

function mayBeHere(source: JsonMap, { repository }: RepositoryContext): boolean {
  const url = textAt(source, "repoURL") ?? "";
  return !url.startsWith("oci://") && mayBeAt(repository, url);
}

/**
 * Where an Application's sources are in its YAML. With a source hydrator that is `drySource`, which Argo CD renders to
 * a branch and then deploys from the branch.
 */
export function sourcePaths(application: Json | undefined): Path[] {
  if (get(application, "spec", "sourceHydrator")) return [["spec", "sourceHydrator", "drySource"]];
  const several = listAt(application, "spec", "sources").map((_, i): Path => ["spec", "sources", i]);
  return several.length > 0 ? several : [["spec", "source"]];
}

type FollowedSource = StagesOrSkipped & Pick<Declaration, "isRepaired" | "caveat" | "failure">;

function sourceAt(object: GitOpsObject, path: Path, context: RepositoryContext): FollowedSource {
  const source = mapAt(object.data, ...path);
  const remote = remoteChartOf(source);
  if (remote && !source.plugin) {
    const { release, caveat } = argoRelease(object.data, source, undefined, context);
    return { folder: dirname(placeIn(object).file), stages: [{ type: "chart", remote, release }], caveat };
  }
  if (remote) return { skipped: { reason: WITH_PLUGIN } };
  const folder =
    mayBeHere(source, context) && inRepository(context, "folder", context.root, textAt(source, "path") ?? "");
  if (!folder) return { skipped: OUTSIDE };
  try {
    return folderSource(withOverrides(object, path, folder, context), path, folder, context);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { ...folderSource(object, path, folder, context), failure: error };
  }
}

/**
 * A `repoURL` with no scheme names an OCI registry. A `repoURL` that starts with `oci://` may name the chart itself.
 */
function remoteChartOf(source: JsonMap): RemoteChart | undefined {
  const [url, name] = [textAt(source, "repoURL") ?? "", textAt(source, "chart")];
  const version = String(source.targetRevision ?? "").replace(/^HEAD$/, "");
  if (url.startsWith("oci://") && (name || source.helm)) {
    const whole = ociChart(url, version);
    return !name || name === whole.name ? whole : ociChart(`${url.replace(/\/$/, "")}/${name}`, version);
  }
  return name ? { url: url.includes("://") ? url : `oci://${url}`, name, version } : undefined;
}

/**
 * Applies the `.argocd-source*.yaml` files in a source's folder, which are merge patches of the source. Argo CD Image
 * Updater writes these files.
 */
function withOverrides(object: GitOpsObject, path: Path, folder: string, context: RepositoryContext): GitOpsObject {
  const overrides = [".argocd-source.yaml", `.argocd-source-${resourceName(object.data)}.yaml`]
    .flatMap((name) => inRepository(context, "file", folder, name) ?? [])
    .flatMap((file) => context.graph.files.read(file, "kubectl").documents.slice(0, 1))
    .map((document) => new Field(document));
  const source = overrides.reduce((merged, { value }) => mergedMaps(merged, mapAt(value)), mapAt(object.data, ...path));
  return { ...object, data: mapAt(withValue(object.data, path, source)), patches: [...object.patches, ...overrides] };
}

function folderSource(object: GitOpsObject, path: Path, folder: string, context: RepositoryContext): FollowedSource {
  const { graph, root } = context;
  const source = mapAt(object.data, ...path);
  const hasKustomization = graph.kustomizationFiles(folder).length > 0;
  // portmend never runs a plugin. The folder's kustomization is the best guess at what the plugin deploys.
  if (source.plugin && !hasKustomization)
    return { skipped: { reason: WITH_PLUGIN, mayPatch: posix.join(slashed(root, folder), "**") } };
  // Argo CD uses the tool for which the source has settings. If the source has none, the folder's files decide.
  const chosen = ["kustomize", "helm", "directory"].find((tool) => !source.plugin && isSet(source[tool]));
  const found = hasKustomization ? "kustomize" : isChart(folder, graph.files) ? "helm" : "directory";
  switch (chosen ?? found) {
    case "kustomize": {
      const additions = additionsOf(object, [...path, "kustomize"], folder, "namespace", graph.files);
      const syncOptions = textAt(source, "kustomize", "commonAnnotations", SYNC_OPTIONS);
      if (syncOptions !== undefined) {
        const annotations = mapAt(graph.at(folder).fields, "commonAnnotations");
        additions.fields.commonAnnotations = { ...annotations, [SYNC_OPTIONS]: syncOptions };
      }
      // Argo CD runs `kustomize edit add component`, which ignores a component that is already listed.
      const listed = new Set(graph.at(folder).components.map(({ name }) => name));
      const components = distinctBy(additions.entries.components ?? [], ({ text }) => text);
      additions.entries.components = components.filter(({ text = "" }) => !listed.has(text));
      return {
        folder,
        stages: [{ type: "kustomization", folder, additions, cluster: capabilitiesIn(source.kustomize) }],
        isRepaired: OWN_PLUGIN.test(textAt(source, "plugin", "name") ?? ""),
      };
    }
    case "helm": {
      const { release, caveat } = argoRelease(object.data, source, folder, context);
      return { folder, stages: [{ type: "chart", folder, release }], caveat };
    }
    default: {
      const chosenFiles = filesIn(folder, mapAt(source, "directory"), context);
      const files = chosenFiles
        .filter(
          (file) => isManifest(file, graph.files) && !attempt(() => graph.files.read(file).text.includes(SKIP_FILE)),
        )
        .map((file) => graph.files.find(file).path);
      const caveat = chosenFiles.some((file) => file.endsWith(".jsonnet")) ? "without the Jsonnet files" : undefined;
      return { folder, stages: [{ type: "files", files }], caveat };
    }
  }
}

function filesIn(top: string, directory: JsonMap, context: RepositoryContext): string[] {
  const { repository } = context;
  function below(folder: string): string[] {
    const { files, folders } = listFolder(folder, context);
    const entered = new Set(directory.recurse ? folders : []);
    // Argo CD sorts files and folders together. The order decides which of two resources with one name is applied.
    return [...files, ...entered].sort().flatMap((path) => (entered.has(path) ? below(path) : path));
  }
  // In Argo CD's globs, a star matches slashes too.
  const [isIncluded, isExcluded] = [
    globMatcher(textAt(directory, "include") || "*", true),
    globMatcher(textAt(directory, "exclude") ?? "", true),
  ];
  return below(top).filter(
    (file) => isIncluded(slashed(top, file)) && !isExcluded(slashed(top, file)) && !repository.isExcluded(file),
  );
}

function isSet(value: Json | undefined): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).some(isSet) : Boolean(value);
}
