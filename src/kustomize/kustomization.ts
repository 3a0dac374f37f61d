/** Reads one kustomization file as kustomize does: as YAML 1.1, with field names in any case. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isMap, type Json, mapAt } from "../base/data.ts";
import { InputError } from "../base/errors.ts";
import { Field } from "../manifests/field.ts";
import type { Files } from "./files.ts";

export const KUSTOMIZATION_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** Where kustomize looks for charts, unless told otherwise. */
export const CHART_HOME = "charts";

export function kustomizationFiles(folder: string): string[] {
  return KUSTOMIZATION_NAMES.map((name) => join(folder, name)).filter((file) => existsSync(file));
}

export function readKustomization(folder: string, files: Files): Field {
  const [file, another] = kustomizationFiles(folder);
  if (!file) throw new InputError("it has no kustomization", { file: folder });
  if (another) throw new InputError("it has several kustomization files", { file: folder });
  const [document] = files.read(file, "kubectl").documents;
  if (!document || isEmpty(file, files)) throw new InputError("the kustomization is empty", { file });
  return new Field(document);
}

export function isEmpty(kustomizationFile: string, files: Files): boolean {
  const [document] = files.read(kustomizationFile, "kubectl").documents;
  const fields = Object.entries(mapAt(document?.data));
  return fields.every(([field, value]) => value === null || /^(?:apiVersion|kind)$/i.test(field));
}

export function entriesUnder(kustomization: Field | undefined, name: string): Field[] {
  const list = kustomization?.named(name);
  if (!Array.isArray(list?.value ?? [])) throw new InputError(`${name} must be a list`, list?.place);
  return list?.items() ?? [];
}

export function isComponent(kustomization: Field): boolean {
  return kustomization.named("kind").text === "Component";
}

/** The fields that portmend reads in a patch's entry, a selector, a replacement or a built-in transformer. */
const FIELD_NAMES = new Map(
  [
    ...["path", "paths", "patch", "patches", "jsonOp", "target", "options", "allowNameChange", "allowKindChange"],
    ...["group", "version", "kind", "name", "namespace", "labelSelector", "annotationSelector"],
    ...["replacements", "source", "fieldPath", "targets", "select", "fieldPaths"],
  ].map((name) => [name.toLowerCase(), name]),
);

export function inUsualCase(value: Json | undefined): Json {
  if (Array.isArray(value)) return value.map(inUsualCase);
  if (!isMap(value)) return value ?? null;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [FIELD_NAMES.get(key.toLowerCase()) ?? key, inUsualCase(value[key])]));
}

/** An entry of `patchesStrategicMerge`, `transformers` or `generators` is a path, or the text itself. */
export function isInline({ text = "" }: Field): boolean {
  return /[\n{]/.test(text);
}

/** The fields that name files, in a kustomization and in the built-in generators and transformers. */
const FILE_FIELDS =
  /^(?:paths?|files|envs?|crds|configurations|chartHome|configHome|values|valuesFile|additionalValuesFiles|targetFilePath)$/i;
/** The keys in these are the user's own. */
const DATA_FIELDS = /^(?:valuesInline|valuesLocal|\w*labels|\w*annotations|\w*fieldSpecs)$/i;

export function namedPaths(value: Json | undefined, isFile = false): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => namedPaths(item, isFile));
  if (isMap(value)) {
    const fields = Object.keys(value).filter((field) => !DATA_FIELDS.test(field));
    return fields.flatMap((field) => namedPaths(value[field], FILE_FIELDS.test(field)));
  }
  // A generator's file may be given as key=path.
  return typeof value === "string" && isFile && value ? [value, value.replace(/^[^=]*=/, "")] : [];
}
