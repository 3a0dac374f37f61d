/** Reads a kustomization's patches, replacements and transformers as steps. */
import { get, isMap, type Json, type JsonMap, listAt, mapAt, textAt } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { InputError } from "../base/errors.ts";
import { resourceName } from "../base/metadata.ts";
import { canSee, isPortmend } from "../krm/function-spec.ts";
import { Field, resourceAt, resourceFields } from "../manifests/field.ts";
import type { Source } from "../manifests/source.ts";
import type { Address } from "../merges/address.ts";
import type { Action, Operation, Step } from "../merges/steps.ts";
import { inUsualCase, isInline } from "./kustomization.ts";

/** One entry of `patches` or one transformer, as the private copy lists it. */
export interface Instruction {
  /** What the user wrote, which serves as it is unless one of its parts can reach a port list. */
  whole: JsonMap;
  parts: Part[];
}

export interface Part {
  /** An entry of `patches`, or a transformer's config. Undefined where the step only reads. */
  config: JsonMap | undefined;
  step: Step;
  /** A selector for every resource that the step may reach. */
  target: JsonMap;
}

/** What reading a kustomization's entries needs of its tree. */
export interface Context {
  addStep(action: Action, place: Place): Step;
  /** The file that a field names, from the kustomization's folder. */
  read(path: Field): Promise<Source>;
  /** Whether a function listed here can see the tree. */
  isComponent: boolean;
}

/** An entry of `patches` or `patchesJson6902`, or a PatchTransformer. */
export async function readPatch(entry: Field, context: Context): Promise<Instruction> {
  const { apiVersion, kind, metadata, path: _, patch, jsonOp, ...settings } = mapAt(inUsualCase(entry.value));
  const path = entry.named("path");
  const inline = entry.named("patch").text ? entry.named("patch") : entry.named("jsonOp");
  if (path.text && inline.text) throw new InputError("a patch cannot have both a path and a text", entry.place);
  return path.text ? patchAt(path, settings, context) : inlinePatch(inline, settings, context);
}

/** An entry of `patchesStrategicMerge`. */
export async function readMergePatch(entry: Field, context: Context): Promise<Instruction> {
  return isInline(entry) ? inlinePatch(entry, {}, context) : patchAt(entry, {}, context);
}

async function patchAt(path: Field, settings: JsonMap, context: Context): Promise<Instruction> {
  const parts = partsIn({ source: await context.read(path) }, settings, context);
  return { whole: { ...settings, path: path.text ?? "" }, parts };
}

function inlinePatch(host: Field, settings: JsonMap, context: Context): Instruction {
  const parts = partsIn({ source: host.inline(), host }, settings, context);
  return { whole: { ...settings, patch: host.text ?? "" }, parts };
}

/** A patch's text is one JSON patch, or any number of merge patches. */
function partsIn({ source, host }: { source: Source; host?: Field }, settings: JsonMap, { addStep }: Context): Part[] {
  const target = isMap(settings.target) ? settings.target : undefined;
  const [first] = source.documents;
  if (first && Array.isArray(first.data)) {
    const list = new Field(first, [], host);
    const step = addStep({ type: "json", operations: list.items().flatMap(operationsOf) }, list.place);
    return [{ config: { ...settings, patch: JSON.stringify(first.data) }, step, target: target ?? {} }];
  }
  return resourceFields(source, host).map((patch) => ({
    config: settings,
    step: addStep({ type: "merge", patch }, patch.place),
    target: target ?? targetNamed(patch.at("kind").text, resourceName(mapAt(patch.value))),
  }));
}

/** A move takes from one place and adds to another. */
function operationsOf(operation: Field): Operation[] {
  const op = operation.at("op").text ?? "";
  const addressAt = (field: string): Address => (operation.at(field).text ?? "").split("/").slice(1);
  const value = operation.at("value");
  if (op === "test") return [];
  const write = { op, address: addressAt("path"), value };
  return op === "move" ? [write, { op: "remove", address: addressAt("from"), value }] : [write];
}

/** A target for the resources that a patch or a replacement names. That name may since have gained a prefix or suffix. */
function targetNamed(kind: string | undefined, name: string | undefined): JsonMap {
  return { ...(kind && { kind }), ...(name && { name: `.*${name.replace(/[^\w-]/g, ".")}.*` }) };
}

export function builtin(kind: string, fields: JsonMap): JsonMap {
  return { apiVersion: "builtin", kind, ...fields };
}

export async function readTransformer(config: Field, context: Context): Promise<Instruction[]> {
  const whole = mapAt(config.value);
  if (whole.apiVersion !== "builtin") {
    const action: Action = isPortmend(whole)
      ? { type: "function", config, sees: !context.isComponent && canSee(resourceAt(config)) }
      : { type: "plugin" };
    return [{ whole, parts: [{ config: whole, step: context.addStep(action, config.place), target: {} }] }];
  }
  const patches: Instruction[] = [];
  switch (whole.kind) {
    case "ReplacementTransformer":
      return readReplacements(config.named("replacements").items(), context);
    case "PatchTransformer":
    case "PatchJson6902Transformer":
      patches.push(await readPatch(config, context));
      break;
    case "PatchStrategicMergeTransformer":
      for (const path of config.named("paths").items()) patches.push(await readMergePatch(path, context));
      if (config.named("patches").text) patches.push(inlinePatch(config.named("patches"), {}, context));
      break;
    default:
      return [{ whole, parts: [] }];
  }
  return patches.map(({ whole, parts }) => ({
    whole: builtin("PatchTransformer", whole),
    parts: parts.map((part) => ({ ...part, config: builtin("PatchTransformer", part.config ?? {}) })),
  }));
}

/** Each target of a replacement is a step of its own, since the next may read what it wrote. */
export async function readReplacements(entries: Field[], context: Context): Promise<Instruction[]> {
  const instructions: Instruction[] = [];
  for (const entry of entries) {
    const [document] = entry.named("path").text ? (await context.read(entry.named("path"))).documents : [];
    const content = document ? new Field(document) : entry;
    const replacements = Array.isArray(content.value) ? content.items() : [content];
    instructions.push(...replacements.map((replacement) => readReplacement(replacement, context)));
  }
  return instructions;
}

function readReplacement({ value, place }: Field, { addStep }: Context): Instruction {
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
