/** Rewrites patches and transformers so that they do what they did, with a snapshot before each step. */
import { resolve } from "node:path";
import { get, isMap, type Json, type JsonMap, listAt, mapAt, textAt } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { resourceName } from "../base/metadata.ts";
import { readSource } from "../manifests/files.ts";
import { EVERYTHING, placeOf, type Resource, readResources } from "../manifests/resources.ts";
import { Source } from "../manifests/source.ts";
import { type Address, hitField, nearPorts, type Steps, targetNamed } from "./steps.ts";

/** Where an entry of a kustomization or a transformer is written. */
export interface Context {
  steps: Steps;
  folder: string;
  place: Place;
}

/** Inline text is reported under the file that holds it. */
export function inlineSource(text: string, { file, line }: Place): Source {
  return new Source(file, text, "kustomize", line);
}

/** A file's resources. One with no kind is a patch whose target names it. */
export function documentsOf(source: Source): Resource[] {
  return readResources(source, EVERYTHING).filter(({ data }) => !Array.isArray(data.items));
}

/** An entry of `patches`, as the entries that take its place. */
export function tracePatch(entry: JsonMap, context: Context): JsonMap[] {
  const { steps, folder, place } = context;
  const path = textAt(entry, "path");
  const target = isMap(entry.target) ? entry.target : undefined;
  if (target && !steps.reaches(target)) return [entry];
  const source = path
    ? readSource(resolve(folder, path), "kustomize")
    : inlineSource(textAt(entry, "patch") ?? "", place);
  const [first] = source.documents;
  if (first && Array.isArray(first.data)) {
    const operations = first.data.filter((operation) => get(operation, "op") !== "test").flatMap(operationsOf);
    const at = { file: source.file, line: first.lineOf([]) };
    return operations.length > 0
      ? [steps.add({ type: "json", operations }, at, target ?? {}).snapshot, entry]
      : [entry];
  }
  const targetOf = ({ data }: Resource): JsonMap => target ?? targetNamed(textAt(data, "kind"), resourceName(data));
  const patches = documentsOf(source);
  if (!patches.some((patch) => steps.reaches(targetOf(patch)))) return [entry];
  const { path: _, ...settings } = entry;
  return patches.flatMap((patch) => {
    const inline = (data: JsonMap): JsonMap => ({ ...settings, patch: JSON.stringify(data) });
    if (!steps.reaches(targetOf(patch))) return [inline(patch.data)];
    const hasPorts = JSON.stringify(patch.data).includes('"ports":');
    const { id, snapshot } = steps.add(
      hasPorts ? { type: "port merge", patch } : { type: "merge" },
      placeOf(patch),
      targetOf(patch),
    );
    return [snapshot, inline(hasPorts ? { ...patch.data, [hitField(id)]: true } : patch.data)];
  });
}

/** A move takes from one place and adds to another. */
function operationsOf(operation: Json): { op: string; address: Address }[] {
  const op = textAt(operation, "op") ?? "";
  const at = (field: string): Address => (textAt(operation, field) ?? "").split("/").slice(1);
  const all = [{ op, address: at("path") }, ...(op === "move" ? [{ op: "remove", address: at("from") }] : [])];
  return all.filter(({ address }) => nearPorts(address));
}

/** An entry of `patchesStrategicMerge` is a path or the patch itself. */
export function asPatch(pathOrText: string): JsonMap {
  return /[\n{]/.test(pathOrText) ? { patch: pathOrText } : { path: pathOrText };
}

export function builtin(kind: string, fields: JsonMap): JsonMap {
  return { apiVersion: "builtin", kind, ...fields };
}

const asTransformers = (patches: JsonMap[]): JsonMap[] => patches.map((patch) => builtin("PatchTransformer", patch));

/** A transformer's config, as the configs that take its place. */
export function traceTransformer(config: JsonMap, context: Context): JsonMap[] {
  const { apiVersion, kind, metadata: _, ...fields } = config;
  const traced = (patches: JsonMap[]): JsonMap[] =>
    asTransformers(patches.flatMap((patch) => tracePatch(patch, context)));
  if (apiVersion !== "builtin") {
    const { snapshot } = context.steps.add({ type: "plugin", isPortmend: kind === "PortMend" }, context.place, {});
    return [...asTransformers([snapshot]), config];
  }
  if (kind === "PatchTransformer") return traced([fields]);
  if (kind === "PatchJson6902Transformer") {
    const { jsonOp, ...rest } = fields;
    return traced([jsonOp ? { ...rest, patch: jsonOp } : rest]);
  }
  if (kind === "PatchStrategicMergeTransformer") {
    return traced([
      ...listAt(fields, "paths").map(String).map(asPatch),
      ...(fields.patches ? [{ patch: fields.patches }] : []),
    ]);
  }
  return kind === "ReplacementTransformer" ? traceReplacements(listAt(fields, "replacements"), context) : [config];
}

function addressOf(fieldPath: Json | undefined): Address {
  return String(fieldPath ?? "metadata.name").match(/\[[^\]]*\]|[^.]+/g) ?? [];
}

/** Each target near ports becomes a transformer of its own. The rest stay together, as each transformer is costly. */
function traceReplacements(entries: Json[], { steps, folder, place }: Context): JsonMap[] {
  const configs: JsonMap[] = [];
  const replace = (replacement: JsonMap): void => {
    const last = configs.at(-1)?.replacements;
    if (Array.isArray(last)) last.push(replacement);
    else configs.push(builtin("ReplacementTransformer", { replacements: [replacement] }));
  };
  const snapshot = (...step: Parameters<Steps["add"]>): void => {
    if (steps.reaches(step[2])) configs.push(...asTransformers([steps.add(...step).snapshot]));
  };
  for (const entry of entries) {
    const path = textAt(entry, "path");
    const file = path && readSource(resolve(folder, path), "kustomize");
    const at = file ? { file: file.file } : place;
    for (const replacement of [file ? (file.documents[0]?.data ?? []) : entry].flat().filter(isMap)) {
      const source = mapAt(replacement, "source");
      const address = addressOf(source.fieldPath);
      if (nearPorts(address))
        snapshot({ type: "read", address }, at, targetNamed(textAt(source, "kind"), textAt(source, "name")));
      for (const target of listAt(replacement, "targets")) {
        const addresses = listAt(target, "fieldPaths").map(addressOf).filter(nearPorts);
        const { name, namespace: _, ...select } = mapAt(target, "select");
        if (addresses.length > 0)
          snapshot({ type: "replace", addresses }, at, { ...select, ...(name && { name: `.*(?:${name}).*` }) });
        replace({ ...replacement, targets: [target] });
      }
    }
  }
  return configs;
}
