/** Reads a kustomization's patches, replacements and transformers as steps. */

import { get, isMap, type Json, type JsonMap, listAt, mapAt, textAt } from "../../base/data.ts";
import { InputError, type Place } from "../../base/errors.ts";
import { readConfig } from "../../function/krm/config.ts";
import { functionSpecOf, isPortmend } from "../../function/krm/hosts.ts";
import { combineSettings, type Settings } from "../../function/krm/settings.ts";
import { resourceName } from "../../kubernetes/resource.ts";
import { Field, resourceAt, resourceFields } from "../../yaml/read/resources.ts";
import type { Source } from "../../yaml/read/source.ts";
import type { Action, Address, Operation, Step } from "../replay/steps.ts";
import { inUsualCase, isBuiltIn, isInline } from "./fields.ts";

/** One entry of `patches` or one transformer, as the temporary copy of the tree lists it. */
export interface Instruction {
  /**
   * The entry as the user wrote it. The temporary copy of the tree takes the entry unchanged, unless one of the parts
   * can reach a port list.
   */
  whole: JsonMap;
  parts: Part[];
}

/** One step of an instruction. A patch file with several documents, or a replacement, has several parts. */
export interface Part {
  /** An entry of `patches`, or a transformer's config. Undefined for the source of a replacement, which only reads. */
  config: JsonMap | undefined;
  step: Step;
  /** A selector for every resource that the step may reach. */
  target: JsonMap;
}

/** What the loader provides for reading the entries of one kustomization. */
export interface StepReader {
  addStep(action: Action, place: Place): Step;
  /** Reads the file that a field names, relative to the kustomization's folder. */
  read(path: Field): Promise<Source>;
  /** Parses a field's text as YAML. */
  inline(text: Field): Source;
  /** A function that a Component lists cannot see the tree. */
  isComponent: boolean;
}

/** Reads an entry of `patches` or `patchesJson6902`, or a PatchTransformer. */
export async function readPatch(entry: Field, reader: StepReader): Promise<Instruction> {
  const { apiVersion, kind, metadata, path: _, patch, jsonOp, ...settings } = mapAt(inUsualCase(entry.value));
  const path = entry.named("path");
  const inline = entry.named("patch").text ? entry.named("patch") : entry.named("jsonOp");
  if (path.text && inline.text) throw new InputError("a patch cannot have both a path and inline text", entry.place);
  return path.text ? patchAt(path, settings, reader) : inlinePatch(inline, settings, reader);
}

/** Reads an entry of `patchesStrategicMerge`. */
export async function readMergePatch(entry: Field, reader: StepReader): Promise<Instruction> {
  return isInline(entry) ? inlinePatch(entry, {}, reader) : patchAt(entry, {}, reader);
}

async function patchAt(path: Field, settings: JsonMap, reader: StepReader): Promise<Instruction> {
  const parts = partsIn({ source: await reader.read(path) }, settings, reader);
  return { whole: { ...settings, path: path.text ?? "" }, parts };
}

function inlinePatch(host: Field, settings: JsonMap, reader: StepReader): Instruction {
  const parts = partsIn({ source: reader.inline(host), host }, settings, reader);
  return { whole: { ...settings, patch: host.text ?? "" }, parts };
}

/** A patch's text is one JSON patch, or any number of merge patches. */
function partsIn(
  { source, host }: { source: Source; host?: Field },
  settings: JsonMap,
  { addStep }: StepReader,
): Part[] {
  const target = isMap(settings.target) ? settings.target : undefined;
  const [first] = source.documents;
  if (first && Array.isArray(first.data)) {
    const list = new Field(first, [], host);
    const step = addStep({ type: "json", operations: list.items().flatMap(operationsOf) }, list.place);
    return [{ config: settings, step, target: target ?? {} }];
  }
  return resourceFields(source, host).map((patch) => ({
    config: settings,
    step: addStep({ type: "merge", patch }, patch.place),
    target: target ?? targetNamed(patch.at("kind").text, resourceName(mapAt(patch.value))),
  }));
}

/** A `move` becomes two operations: a write to its `path`, and a removal at its `from`. A `test` becomes none. */
function operationsOf(operation: Field): Operation[] {
  const op = operation.at("op").text ?? "";
  const addressAt = (field: string): Address => (operation.at(field).text ?? "").split("/").slice(1);
  const value = operation.at("value");
  if (op === "test") return [];
  const write = { op, address: addressAt("path"), value };
  return op === "move" ? [write, { op: "remove", address: addressAt("from"), value }] : [write];
}

/**
 * A target for the resources that a patch or a replacement names, even if their names have gained a prefix or a suffix.
 */
function targetNamed(kind: string | undefined, name: string | undefined): JsonMap {
  return { ...(kind && { kind }), ...(name && { name: `.*${name.replace(/[^\w-]/g, ".")}.*` }) };
}

export function builtin(kind: string, fields: JsonMap): JsonMap {
  return { apiVersion: "builtin", kind, ...fields };
}

export async function readTransformer(config: Field, reader: StepReader): Promise<Instruction[]> {
  const whole = mapAt(config.value);
  if (!isBuiltIn(whole)) {
    const action: Action = isPortmend(whole) ? functionAction(config, reader) : { type: "plugin" };
    return [{ whole, parts: [{ config: whole, step: reader.addStep(action, config.place), target: {} }] }];
  }
  const patches: Instruction[] = [];
  switch (whole.kind) {
    case "ReplacementTransformer":
      return readReplacements(config.named("replacements").items(), reader);
    case "PatchTransformer":
    case "PatchJson6902Transformer":
      patches.push(await readPatch(config, reader));
      break;
    case "PatchStrategicMergeTransformer":
      for (const path of config.named("paths").items()) patches.push(await readMergePatch(path, reader));
      if (config.named("patches").text) patches.push(inlinePatch(config.named("patches"), {}, reader));
      break;
    default:
      return [{ whole, parts: [] }];
  }
  return patches.map(({ whole, parts }) => ({
    whole: asTransformer(String(config.at("kind").value), whole),
    parts: parts.map((part) => ({ ...part, config: builtin("PatchTransformer", part.config ?? {}) })),
  }));
}

/** Turns an entry of `patches` back into a transformer of the kind that the user wrote. */
function asTransformer(kind: string, entry: JsonMap): JsonMap {
  const { patch, ...others } = entry;
  if (kind === "PatchStrategicMergeTransformer")
    return builtin(kind, patch ? { patches: patch } : { paths: [entry.path ?? ""] });
  return builtin(kind, kind === "PatchJson6902Transformer" && patch ? { ...others, jsonOp: patch } : entry);
}

/** Cached, since a base's config is loaded again for each overlay of that base. */
const knownSettings = new WeakMap<JsonMap, Settings>();

function settingsIn(config: Field): Settings {
  const resource = resourceAt(config);
  const settings = knownSettings.get(resource.data) ?? combineSettings(readConfig(resource, []));
  knownSettings.set(resource.data, settings);
  return settings;
}

function functionAction(config: Field, { isComponent }: StepReader): Action {
  const settings = settingsIn(config);
  const { runtime } = functionSpecOf(mapAt(config.value));
  const findsTree = !isComponent && (runtime !== "container" || settings.kustomization !== undefined);
  return { type: "function", config, settings, runtime, seesPatches: settings.mode === "restore" && findsTree };
}

/** Each target of a replacement is a step of its own, since a later step may read what that target wrote. */
export async function readReplacements(entries: Field[], reader: StepReader): Promise<Instruction[]> {
  const instructions: Instruction[] = [];
  for (const entry of entries) {
    const [document] = entry.named("path").text ? (await reader.read(entry.named("path"))).documents : [];
    const content = document ? new Field(document) : entry;
    const replacements = Array.isArray(content.value) ? content.items() : [content];
    instructions.push(...replacements.map((replacement) => readReplacement(replacement, reader)));
  }
  return instructions;
}

function readReplacement({ value, place }: Field, { addStep }: StepReader): Instruction {
  const replacement = mapAt(inUsualCase(value));
  const transformer = (targets: Json): JsonMap =>
    builtin("ReplacementTransformer", { replacements: [{ ...replacement, targets }] });
  const read: Part = {
    config: undefined,
    step: addStep({ type: "read", address: addressOf(get(replacement, "source", "fieldPath")) }, place),
    target: targetNamed(textAt(replacement, "source", "kind"), textAt(replacement, "source", "name")),
  };
  const writes = listAt(replacement, "targets").map((target): Part => {
    const { name, namespace: _, ...select } = mapAt(target, "select");
    return {
      config: transformer([target]),
      step: addStep({ type: "replace", addresses: listAt(target, "fieldPaths").map(addressOf) }, place),
      target: { ...select, ...(name && { name: `.*(?:${name}).*` }) },
    };
  });
  return { whole: transformer(replacement.targets ?? null), parts: [read, ...writes] };
}

function addressOf(fieldPath: Json | undefined): Address {
  return String(fieldPath ?? "metadata.name").match(/\[[^\]]*\]|[^.]+/g) ?? [];
}
