/** How Argo CD's repo server renders a source that is a chart. */

import { isAbsolute, join, posix } from "node:path";
import { get, isMap, type Json, type JsonMap, listAt, mapAt, textAt } from "../../base/data.ts";
import { slashed } from "../../base/paths.ts";
import { resourceName } from "../../kubernetes/resource.ts";
import type { Capabilities, Release } from "../render/deployable.ts";
import { pathsMatching } from "./contents.ts";
import { mayBeAt, type RepositoryContext } from "./repository.ts";

/**
 * No real name, path or URL is longer. A value is cut to this length, since each use of its variable copies the value.
 */
const LONGEST_VARIABLE = 1024;

/**
 * The Helm release that Argo CD renders for a source. `folder` is the chart's folder, if the chart is in the
 * repository. The caveat names any input that portmend could not get.
 */
export function argoRelease(
  application: JsonMap,
  source: JsonMap,
  folder: string | undefined,
  context: RepositoryContext,
): { release: Release; caveat: string | undefined } {
  const { root, graph, repository } = context;
  const helm = mapAt(source, "helm");
  const expanded = (text: string): string => withEnvironment(text, application, source);
  let caveat: string | undefined;

  /**
   * The path of a value file. It is relative for a file inside a remote chart, and undefined for a file that is given
   * by URL or lies in another repository.
   */
  function pathOf(written: string): string | undefined {
    const refSource = listAt(application, "spec", "sources").find((other) =>
      written.startsWith(`$${textAt(other, "ref")}/`),
    );
    const name = expanded(refSource ? written.slice(written.indexOf("/")) : written);
    const isHere = refSource ? mayBeAt(repository, textAt(refSource, "repoURL") ?? "") : !/^\w[\w+.-]*:\/\//.test(name);
    if (isHere && (refSource || folder)) return join(name.startsWith("/") ? root : (folder ?? root), name);
    if (isHere) return posix.join(".", name);
    caveat = "without a value file that is outside this repository";
    return undefined;
  }

  const named = listAt(helm, "valueFiles").flatMap((file) => pathOf(String(file)) ?? []);
  const isGlob = (path: string): boolean => isAbsolute(path) && /[*?[]/.test(slashed(root, path));
  const valueFiles = named.flatMap((path) => {
    const matches = isGlob(path) ? pathsMatching(root, slashed(root, path), "files", context) : [];
    // A file that `valueFiles` also lists by name takes its place in the order from that entry, not from the glob.
    if (matches.length > 0) return matches.filter((file) => !named.includes(file));
    return isAbsolute(path) ? graph.files.find(path).path : path;
  });
  const parameters = listAt(helm, "parameters").map((parameter): Release["parameters"][number] => ({
    flag: get(parameter, "forceString") ? "set-string" : "set",
    name: textAt(parameter, "name") ?? "",
    value: expanded(String(get(parameter, "value") ?? "")),
  }));
  for (const parameter of listAt(helm, "fileParameters")) {
    const value = pathOf(textAt(parameter, "path") ?? "");
    if (value) parameters.push({ flag: "set-file", name: textAt(parameter, "name") ?? "", value });
  }
  const release: Release = {
    name: textAt(helm, "releaseName") || resourceName(application),
    namespace: textAt(helm, "namespace") || textAt(application, "spec", "destination", "namespace"),
    valueFiles: [...new Set(valueFiles)],
    mayLackValueFiles: helm.ignoreMissingValueFiles === true,
    values: isMap(helm.valuesObject) ? JSON.stringify(helm.valuesObject) : (textAt(helm, "values") ?? ""),
    parameters,
    cluster: capabilitiesIn(helm),
    // Argo CD renders a chart's tests unless it is told not to, but never applies them.
    skips: helm.skipSchemaValidation ? ["tests", "schema"] : ["tests"],
  };
  return { release, caveat };
}

export function capabilitiesIn(settings: Json | undefined): Capabilities {
  return { kubeVersion: textAt(settings, "kubeVersion"), apiVersions: listAt(settings, "apiVersions").map(String) };
}

/**
 * Substitutes the variables of Argo CD's build environment. As in Argo CD, an unknown variable is empty and `$$` is a
 * dollar sign.
 */
function withEnvironment(text: string, application: JsonMap, source: JsonMap): string {
  // The revision is a constant, so that `--since` sees no difference merely because the commit differs.
  const revision = "a".repeat(40);
  const environment = new Map([
    ["$", "$"],
    ["ARGOCD_APP_NAME", resourceName(application)],
    ["ARGOCD_APP_NAMESPACE", textAt(application, "spec", "destination", "namespace")],
    ["ARGOCD_APP_PROJECT_NAME", textAt(application, "spec", "project")],
    ["ARGOCD_APP_REVISION", revision],
    ["ARGOCD_APP_REVISION_SHORT", revision.slice(0, 7)],
    ["ARGOCD_APP_REVISION_SHORT_8", revision.slice(0, 8)],
    ["ARGOCD_APP_SOURCE_REPO_URL", textAt(source, "repoURL")],
    ["ARGOCD_APP_SOURCE_PATH", textAt(source, "path")],
    ["ARGOCD_APP_SOURCE_TARGET_REVISION", textAt(source, "targetRevision")],
  ]);
  return text.replace(
    /\$(?:\{(\w+)\}|(\w+|\$))/g,
    (_, braced, bare) => environment.get(braced ?? bare)?.slice(0, LONGEST_VARIABLE) ?? "",
  );
}
