/**
 * Tells whether an overlay's patch reaches a resource, given what the kustomizations in between do to the resource's
 * name and labels.
 */

import { get, isMap, type Json, type JsonMap, listAt, mapAt, textAt } from "../../base/data.ts";
import { type Matcher, regexMatcher } from "../../base/match.ts";
import { perObject } from "../../base/memo.ts";
import { formerly } from "../../function/krm/hosts.ts";
import { groupOf, namespaceOf, resourceName, statedNamespace } from "../../kubernetes/resource.ts";
import { meets, parseSelector } from "../../kubernetes/selectors.ts";
import { valuesOf } from "../load/fields.ts";
import type { Instruction, Part } from "../load/instructions.ts";
import { type Address, addressesOf } from "../replay/steps.ts";

export type Reach = "no" | "maybe" | "yes";

/** What the kustomizations have done to a resource's metadata by the time that a patch meets it. */
export interface MetadataEdits {
  /** For each kustomization so far: the whole prefix and suffix that the name has after that kustomization. */
  affixes: { prefix: string; suffix: string }[];
  namespaces: string[];
  /** The fields below `metadata` that a step may have set, so that their values are unknown. */
  unknown: { address: Address; isForKind: Matcher }[];
}

export const NO_EDITS: MetadataEdits = { affixes: [], namespaces: [], unknown: [] };

const anything: Matcher = () => true;

/** Adds the edits of a kustomization's prefix, suffix, namespace, labels and annotations. */
export function afterFields(edits: MetadataEdits, fields: JsonMap): MetadataEdits {
  const [prefix = "", suffix = "", namespace] = [/^namePrefix$/iu, /^nameSuffix$/iu, /^namespace$/iu].map((name) =>
    textAt(valuesOf(fields, name), 0),
  );
  const last = edits.affixes.at(-1) ?? { prefix: "", suffix: "" };
  const pairs = valuesOf(fields, /^labels$/iu).flatMap((list) =>
    listAt(list).flatMap((label) => valuesOf(label, /^pairs$/iu)),
  );
  const addresses = [
    ...keysIn("labels", [...valuesOf(fields, /^commonLabels$/iu), ...pairs]),
    ...keysIn("annotations", valuesOf(fields, /^commonAnnotations$/iu)),
  ];
  return {
    affixes: [...edits.affixes, { prefix: prefix + last.prefix, suffix: last.suffix + suffix }],
    namespaces: namespace ? [...edits.namespaces, namespace] : edits.namespaces,
    unknown: [...edits.unknown, ...addresses.map((address) => ({ address, isForKind: anything }))],
  };
}

function keysIn(field: string, maps: (Json | undefined)[]): Address[] {
  return maps.flatMap((map) => Object.keys(mapAt(map)).map((key) => [field, key]));
}

/** What each of kustomize's own transformers sets below `metadata`. */
const BUILT_IN_EDITS: Partial<Record<string, Address>> = {
  PrefixTransformer: ["name"],
  SuffixTransformer: ["name"],
  PrefixSuffixTransformer: ["name"],
  NamespaceTransformer: ["namespace"],
  LabelTransformer: ["labels"],
  AnnotationsTransformer: ["annotations"],
  ValueAddTransformer: [],
};

/** Adds the edits of a patch, a replacement or a transformer. */
export function afterInstruction(edits: MetadataEdits, { whole, parts }: Instruction): MetadataEdits {
  const builtIn = BUILT_IN_EDITS[String(whole.kind)];
  const unknown = [
    ...(Array.isArray(builtIn) ? [{ address: builtIn, isForKind: anything }] : []),
    ...parts.flatMap((part) =>
      metadataSetBy(part).map((address) => ({ address, isForKind: matcherOf(textAt(part.target, "kind")) })),
    ),
  ];
  return unknown.length > 0 ? { ...edits, unknown: [...edits.unknown, ...unknown] } : edits;
}

function metadataSetBy({ step, config }: Part): Address[] {
  if (step.type === "plugin") return [[]];
  if (step.type !== "merge")
    return addressesOf(step).flatMap((address) => (address[0] === "metadata" ? [address.slice(1, 2)] : []));
  return [
    ...(get(config, "options", "allowNameChange") === true ? [["name"]] : []),
    ...["labels", "annotations"].flatMap((field) => keysIn(field, [get(step.patch.value, "metadata", field)])),
  ];
}

/** A target's kind, name and namespace are regular expressions. A missing expression matches everything. */
function matcherOf(expression: string | undefined): Matcher {
  if (!expression) return anything;
  return /^[\w-]+$/.test(expression) ? (text) => text === expression : regexMatcher(expression);
}

/** A merge patch with no target is for the one resource that it names. */
function selectorOf({ step, config, target }: Part): Record<"group" | "kind" | "name" | "namespace", Matcher> {
  if (step.type !== "merge" || isMap(config?.target)) {
    const matcher = (field: string): Matcher => matcherOf(textAt(target, field));
    return { group: matcher("group"), kind: matcher("kind"), name: matcher("name"), namespace: matcher("namespace") };
  }
  const patch = mapAt(step.patch.value);
  const exactly = (wanted: string | undefined): Matcher =>
    wanted === undefined ? anything : (text) => text === wanted;
  return {
    group: exactly(groupOf(patch)),
    kind: exactly(String(patch.kind)),
    name: exactly(resourceName(patch)),
    namespace: exactly(statedNamespace(patch) ?? "default"),
  };
}

/** kustomize finds a resource by its former names and namespaces too. */
const namesOf = perObject((data: JsonMap) => ({
  name: resourceName(data),
  formerNames: formerly(data, "Names"),
  namespaces: [namespaceOf(data), ...formerly(data, "Namespaces")],
}));

export function reachTest(part: Part, { affixes, namespaces, unknown }: MetadataEdits): (data: JsonMap) => Reach {
  const selector = selectorOf(part);
  const requirements = (["label", "annotation"] as const).map((type) => ({
    field: `${type}s`,
    required: parseSelector(textAt(part.target, `${type}Selector`) ?? ""),
  }));
  return (data) => {
    const kind = String(data.kind);
    if (!selector.kind(kind) || !selector.group(groupOf(data) ?? "")) return "no";
    const isUnknown = (...sought: Address): boolean =>
      unknown.some(({ address, isForKind }) => address.every((step, i) => step === sought[i]) && isForKind(kind));
    const identity = namesOf(data);
    const names = [
      identity.name,
      ...identity.formerNames,
      ...affixes.map(({ prefix, suffix }) => prefix + identity.name + suffix),
    ];
    const byId = (field: "name" | "namespace", values: string[]): Reach =>
      values.some(selector[field]) ? "yes" : isUnknown(field) ? "maybe" : "no";
    const byName = byId("name", names);
    if (byName === "no") return "no";
    const byKeys = requirements.flatMap(({ field, required }): Reach[] => {
      const item = { name: identity.name, namespace: undefined, labels: mapAt(data, "metadata", field) };
      return (
        required?.map((term) => (isUnknown(field, term.key) ? "maybe" : meets(item, term) ? "yes" : "no")) ?? ["maybe"]
      );
    });
    const answers = [byName, byId("namespace", [...identity.namespaces, ...namespaces]), ...byKeys];
    return answers.includes("no") ? "no" : answers.includes("maybe") ? "maybe" : "yes";
  };
}
