/**
 * Tells from their text alone that kustomize will accept a kustomization's patches. If the answer is false, only a
 * build can decide.
 */

import { get, isMap, type Json, type JsonMap, listAt, mapAt, textAt } from "../../base/data.ts";
import { attempt } from "../../base/errors.ts";
import { repeatedFields } from "../../yaml/read/repeated.ts";
import { type Document, Source } from "../../yaml/read/source.ts";
import { inUsualCase, isBuiltIn, isInline } from "./fields.ts";
import type { Graph, Kustomization } from "./graph.ts";

/** The type of patch that a field of the kustomization accepts. */
type Takes = "merge" | "json" | "either";

export function hasPlainlyValidPatches(node: Kustomization, graph: Graph): boolean {
  const entriesOf = (list: string): JsonMap[] => node.entries(list).map(({ value }) => mapAt(inUsualCase(value)));
  const configs = graph.transformersOf(node).filter(isBuiltIn);
  const configsOf = (kind: string): JsonMap[] =>
    configs.filter((config) => config.kind === kind).map((config) => mapAt(inUsualCase(config)));
  const merges = [
    ...node
      .entries("patchesStrategicMerge")
      .map((entry) => ({ [isInline(entry) ? "patch" : "path"]: entry.text ?? "" })),
    ...configsOf("PatchStrategicMergeTransformer").flatMap(({ paths, patches }) => [
      ...listAt(paths).map((path): JsonMap => ({ path })),
      ...(patches ? [{ patch: patches }] : []),
    ]),
  ];

  function isValid(entry: JsonMap, takes: Takes): boolean {
    const [path, inline] = [textAt(entry, "path"), textAt(entry, "patch") ?? textAt(entry, "jsonOp")];
    if (!path) return isValidText(new Source("", inline?.trim() ?? "", "kustomize"), entry, takes);
    const link = graph.link(node.folder, path, { file: node.folder });
    return !inline && link.type === "file" && isValidText(graph.files.read(link.path), entry, takes);
  }
  const areValid = (entries: JsonMap[], takes: Takes): boolean =>
    entries.every((entry) => attempt(() => isValid(entry, takes)));
  return (
    areValid(merges, "merge") &&
    areValid([...entriesOf("patches"), ...configsOf("PatchTransformer")], "either") &&
    areValid([...entriesOf("patchesJson6902"), ...configsOf("PatchJson6902Transformer")], "json")
  );
}

function isValidText({ text, documents }: Source, { target }: JsonMap, takes: Takes): boolean {
  const [first, second] = documents;
  if (!first || (second && takes !== "merge")) return false;
  if (!Array.isArray(first.data)) return takes !== "json" && !ODD_KEY.test(text) && documents.every(isMergePatch);
  const hasTarget = takes === "json" ? get(target, "name") !== undefined : isMap(target);
  // kustomize reads a text that starts with a bracket as JSON, and not as YAML.
  return hasTarget && first.data.length > 0 && first.data.every(isOperation) && (!text.startsWith("[") || isJson(text));
}

/** Matches a key that is not a string, which kustomize refuses. */
const ODD_KEY = /(?:^|[\s{,])(?:[\d.]+|true|false|null|~):\s/i;

function isMergePatch(document: Document): boolean {
  const { data } = document;
  const repeated = repeatedFields({ data: mapAt(data), document, root: [] }, []);
  return Boolean(textAt(data, "kind") && textAt(data, "metadata", "name")) && repeated.length === 0;
}

function isOperation(operation: Json): boolean {
  const op = textAt(operation, "op") ?? "";
  const isPointer = (field: string): boolean => textAt(operation, field)?.startsWith("/") === true;
  if (["move", "copy"].includes(op)) return isPointer("path") && isPointer("from");
  const hasValue = get(operation, "value") !== undefined;
  return isPointer("path") && (op === "remove" || (["add", "replace", "test"].includes(op) && hasValue));
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
