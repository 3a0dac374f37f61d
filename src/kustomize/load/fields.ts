/**
 * Reads the fields of a kustomization and of the configs of built-in plugins. kustomize accepts the field names in any
 * letter case.
 */

import { isMap, type Json, type JsonMap, listAt, mapAt } from "../../base/data.ts";
import { foldCase } from "../../base/text.ts";
import type { Field } from "../../yaml/read/resources.ts";

/** The fields that portmend reads in a patch's entry, a selector, a replacement or a built-in transformer. */
const FIELD_NAMES = new Map(
  [
    ...["path", "paths", "patch", "patches", "jsonOp", "target", "options", "allowNameChange", "allowKindChange"],
    ...["group", "version", "kind", "name", "namespace", "labelSelector", "annotationSelector"],
    ...["replacements", "source", "fieldPath", "targets", "select", "fieldPaths"],
  ].map((name) => [foldCase(name), name]),
);

/** A copy of the value in which each of the `FIELD_NAMES` has its usual letter case. */
export function inUsualCase(value: Json | undefined): Json {
  if (Array.isArray(value)) return value.map(inUsualCase);
  if (!isMap(value)) return value ?? null;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [FIELD_NAMES.get(foldCase(key)) ?? key, inUsualCase(value[key])]));
}

/** The values of a field. There may be several, since a mapping can have the name in several letter cases. */
export function valuesOf(map: Json | undefined, name: RegExp): Json[] {
  return Object.entries(mapAt(map)).flatMap(([key, value]) => (name.test(key) && value !== null ? [value] : []));
}

export function isBuiltIn({ apiVersion }: JsonMap): boolean {
  return apiVersion === "builtin" || apiVersion === "/builtin";
}

/** An entry of `patchesStrategicMerge`, `transformers` or `generators` is either a path or inline YAML. */
export function isInline({ text = "" }: Field): boolean {
  return /[\n{]/.test(text);
}

const FILE_FIELDS =
  /^(?:paths?|files|envs?|crds|configurations|values|valuesFile|additionalValuesFiles|targetFilePath)$/iu;
/** The user chooses the keys inside these fields, so a key such as `path` there names no file. */
const DATA_FIELDS = /^(?:valuesInline|valuesLocal|\w*labels|\w*annotations|\w*fieldSpecs)$/iu;

/** A copy of the value in which `rename` has replaced each file's name and each chart home. */
export function withPaths(
  value: Json,
  rename: (name: string, type: "file" | "chart home") => string,
  field = "",
): Json {
  if (Array.isArray(value)) return value.map((item) => withPaths(item, rename, field));
  if (isMap(value)) {
    // `configHome`, once called `helmHome`, is left out: Helm would load plugins from there, and plugins are programs.
    const kept = Object.entries(value).filter(([key]) => !/^(?:config|helm)Home$/iu.test(key));
    return Object.fromEntries(
      kept.map(([key, item]) => [key, DATA_FIELDS.test(key) ? item : withPaths(item, rename, key)]),
    );
  }
  if (typeof value !== "string" || value === "") return value;
  if (/^chartHome$/iu.test(field)) return rename(value, "chart home");
  // A generator's file may be given as key=path.
  const [key = ""] = (/^files$/iu.test(field) && /^[^=]*=/.exec(value)) || [];
  return FILE_FIELDS.test(field) ? key + rename(value.slice(key.length), "file") : value;
}

export function namedPaths(value: Json, wanted: "file" | "chart home" = "file"): string[] {
  const names: string[] = [];
  withPaths(value, (name, type) => {
    if (type === wanted) names.push(name);
    return name;
  });
  return names;
}

/** A chart that a kustomization renders. */
export interface ChartUse {
  /** The folders that may hold the chart, relative to a chart home. */
  folders: string[];
  homes: string[];
  /**
   * Without a values file, kustomize loads the chart's own values.yaml, under the load restriction of any other file.
   */
  hasValuesFile: boolean;
  valueFiles: string[];
  /** With a repository, kustomize pulls the chart if the chart home does not have it. */
  hasRepository: boolean;
  /** Whether a name could lead out of the chart home, or be taken for an option by Helm. */
  isUnsafe: boolean;
}

/** The charts that a kustomization renders. `configs` are its built-in generators and transformers. */
export function chartsIn(fields: JsonMap, configs: JsonMap[]): ChartUse[] {
  const listed = valuesOf(fields, /^helm(?:Charts|ChartInflationGenerator)$/iu).flatMap((list) => listAt(list));
  const generators = configs.filter(({ kind }) => kind === "HelmChartInflationGenerator");
  return [...listed, ...generators].map((chart) => {
    const textsOf = (name: RegExp): string[] => valuesOf(chart, name).map(String);
    const [names, versions] = [textsOf(/^(?:chart)?name$/iu), textsOf(/^(?:chart)?version$/iu)];
    const homes = namedPaths([chart, ...valuesOf(fields, /^helmGlobals$/iu)], "chart home");
    return {
      folders: names.flatMap((name) => [name, ...versions.map((version) => `${name}-${version}`)]),
      homes: homes.length > 0 ? homes : ["charts"],
      hasValuesFile: valuesOf(chart, /^values(?:File)?$/iu).length > 0,
      valueFiles: namedPaths(chart),
      hasRepository: valuesOf(chart, /^(?:repo|chartRepoUrl)$/iu).length > 0,
      isUnsafe: [...names, ...versions, ...textsOf(/^releaseName$/iu)].some((text) => /^-|\.\./.test(text)),
    };
  });
}
