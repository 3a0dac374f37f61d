/** Tells from a tree's files alone which of its steps can reach a port list, and whether any can damage one. */

import type { Json } from "../base/data.ts";
import { get, type JsonMap, textAt } from "../base/data.ts";
import type { Field } from "../manifests/field.ts";
import { readResources } from "../manifests/resources.ts";
import type { Address } from "../merges/address.ts";
import { nearPorts } from "../merges/address.ts";
import { addressesOf } from "../merges/steps.ts";
import type { PodKind } from "../ports/kinds.ts";
import { holdsPorts, isKnownToKustomize, portKindNames } from "../ports/kinds.ts";
import { portLists } from "../ports/lists.ts";
import { numbersOf } from "../ports/port.ts";
import type { Part } from "./instructions.ts";
import type { Tree } from "./tree.ts";
import { configOf, functionSettings, hasCharts, hasOwnSchema, hasPlugins, membersOf, partsOf } from "./tree.ts";

export interface Survey {
  podKinds: PodKind[];
  /** The names of the kinds that hold ports. */
  kinds: Set<string>;
  /** Those of which the tree may have a resource with twins or aliases. */
  shared: Set<string>;
  /** Those of which it may have a resource whose lists a merge patch replaces. */
  unmerged: Set<string>;
}

export function surveyOf(tree: Tree, given: PodKind[]): Survey {
  const podKinds = [...given, ...functionSettings(tree).flatMap((settings) => settings.podKinds ?? [])];
  const kinds = portKindNames(podKinds);
  const holders = tree.steps.length === 0 ? [] : holdersIn(tree, podKinds);
  if (!holders) return { podKinds, kinds, shared: kinds, unmerged: kinds };
  const kindsOf = (some: JsonMap[]): Set<string> => new Set(some.map(({ kind }) => String(kind)));
  const sharesNumber = (data: JsonMap): boolean =>
    portLists(data, podKinds).some(({ ports }) => numbersOf(ports).size < ports.length);
  return {
    podKinds,
    kinds,
    shared: kindsOf(holders.filter(sharesNumber)),
    unmerged: kindsOf(holders.filter((data) => !surelyMerges(data, tree))),
  };
}

/** Whether kustomize knows the merge keys of this resource's lists. */
export function surelyMerges(data: JsonMap, tree: Tree): boolean {
  return isKnownToKustomize(data) && !hasOwnSchema(tree);
}

/** Undefined when the files do not show all that the steps meet. */
function holdersIn(tree: Tree, podKinds: PodKind[]): JsonMap[] | undefined {
  const members = membersOf(tree);
  const hasHiddenSource =
    members.some(({ type }) => type === "unseen") ||
    hasPlugins(tree) ||
    hasCharts(tree) ||
    functionSettings(tree).some(({ originals = [] }) => originals.length > 0);
  if (hasHiddenSource || partsOf(tree).some(changesKind)) return undefined;
  const kinds = portKindNames(podKinds);
  const paths = new Set(members.flatMap((member) => (member.type === "file" ? [member.path] : [])));
  const resources = [...paths].flatMap((path) =>
    readResources(tree.files.read(path), { wants: (kind) => kinds.has(kind) }),
  );
  return resources.map(({ data }) => data).filter((data) => holdsPorts(data, podKinds));
}

function changesKind({ step, config }: Part): boolean {
  if (step.type === "merge") return get(config, "options", "allowKindChange") === true;
  return addressesOf(step).some(([field]) => field === "kind" || field === "apiVersion");
}

/** A target's kind is a pattern, which only kustomize interprets. */
export function reaches(target: JsonMap, kinds: Set<string>): boolean {
  const kind = textAt(target, "kind");
  return !kind || /\W/.test(kind) ? kinds.size > 0 : kinds.has(kind);
}

export function bearsOnPorts({ step, target }: Part, { kinds, podKinds }: Survey): boolean {
  if (!reaches(target, kinds)) return false;
  const podSpecs = podKinds.map(({ path }) => path);
  const isNear = (address: Address): boolean => nearPorts(address, podSpecs);
  switch (step.type) {
    case "json":
    case "replace":
      return addressesOf(step).some(isNear);
    case "read":
      return isNear(step.address);
    case "function":
      return configOf(step).mode !== "check";
    default:
      return true;
  }
}

/** What a merge patch has in it, at any depth. */
export function contentsOf(patch: Field): { ports: boolean; containers: boolean; removals: boolean } {
  const text = JSON.stringify(patch.value);
  return {
    ports: text.includes('"ports":'),
    containers: /"(?:initC|c)ontainers":/.test(text),
    removals: /"\$patch":|:null|:\[\]/.test(text),
  };
}

/** Whether all that a step does to a list is to merge entries into it, which its result need not show. */
export function isPlainMerge({ step, target }: Part, { unmerged }: Survey): boolean {
  if (step.type !== "merge") return false;
  const { ports, containers, removals } = contentsOf(step.patch);
  return !removals && !((ports || containers) && reaches(target, unmerged));
}

/** False proves that kustomize's lists are the ones that are meant. */
export function isAtRisk(tree: Tree, survey: Survey): boolean {
  return partsOf(tree).some((part) => bearsOnPorts(part, survey) && mayDamage(part, survey));
}

function mayDamage({ step, target }: Part, { shared, unmerged }: Survey): boolean {
  switch (step.type) {
    case "merge": {
      const { ports, containers } = contentsOf(step.patch);
      const mayReplace = reaches(target, unmerged) || JSON.stringify(step.patch.value).includes('"$patch":"replace"');
      return ports || reaches(target, shared) || (containers && mayReplace);
    }
    case "json":
      return step.operations.some(({ address, value }) => mentionsPorts([address, value.value ?? null]));
    case "replace":
      return true;
    default:
      return false;
  }
}

function mentionsPorts(value: Json): boolean {
  return JSON.stringify(value).includes('"ports"');
}
