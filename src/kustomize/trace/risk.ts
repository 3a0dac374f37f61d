/** Tells from a tree's files alone which steps can reach a port list, and whether any step can damage a list. */

import { get, type Json, type JsonMap, textAt } from "../../base/data.ts";
import { regexMatcher } from "../../base/match.ts";
import { portLists } from "../../function/ports/lists.ts";
import { numbersOf } from "../../function/ports/port.ts";
import { holdersIn, lacksPorts } from "../../function/references/dropped.ts";
import {
  holdersOfKind,
  isKnownToKustomize,
  kindNames,
  POD_KINDS,
  type PodKind,
  portKindNames,
} from "../../kubernetes/kinds.ts";
import { type Field, readResources } from "../../yaml/read/resources.ts";
import type { Part } from "../load/instructions.ts";
import { functionSteps, hasCharts, hasOwnSchema, hasPlugins, partsOf, type Tree } from "../load/tree.ts";
import { type Address, addressesOf, nearPorts } from "../replay/steps.ts";

export interface PortKinds {
  podKinds: PodKind[];
  /** The names of the kinds that hold ports. */
  kinds: Set<string>;
  /** The kinds of which the tree may have a resource. */
  present: Set<string>;
  /** The kinds of which the tree may have a resource with twins or aliases. */
  shared: Set<string>;
  /** The kinds in the tree for which kustomize has no merge keys, so that a merge patch replaces their lists whole. */
  unmerged: Set<string>;
}

export function portKindsIn(tree: Tree, given: PodKind[]): PortKinds {
  const podKinds = [
    ...given,
    ...functionSteps(tree).flatMap(({ settings }) => settings.podKinds.filter((kind) => !POD_KINDS.includes(kind))),
  ];
  const kinds = portKindNames(podKinds);
  const portResources = tree.steps.length === 0 ? [] : portResourcesIn(tree, podKinds);
  if (!portResources) return { podKinds, kinds, present: kinds, shared: kinds, unmerged: kinds };
  const kindsOf = (resources: JsonMap[]): Set<string> => new Set(resources.map(({ kind }) => String(kind)));
  const sharesNumber = (data: JsonMap): boolean =>
    portLists(data, podKinds).some(({ ports }) => numbersOf(ports).size < ports.length);
  return {
    podKinds,
    kinds,
    present: kindsOf(portResources),
    shared: kindsOf(portResources.filter(sharesNumber)),
    unmerged: kindsOf(portResources.filter((data) => !surelyMerges(data, tree))),
  };
}

/** Whether kustomize knows the merge keys of this resource's lists. */
export function surelyMerges(data: JsonMap, tree: Tree): boolean {
  return isKnownToKustomize(data) && !hasOwnSchema(tree);
}

/**
 * The resources with ports in the tree's files. Undefined if the steps may meet resources or ports that the files do
 * not show.
 */
function portResourcesIn(tree: Tree, podKinds: PodKind[]): JsonMap[] | undefined {
  const hasOriginals = functionSteps(tree).some(({ settings }) => settings.originals.length > 0);
  if (hasPlugins(tree) || hasCharts(tree) || hasOriginals || partsOf(tree.layers).some(changesKind)) return undefined;
  const kinds = portKindNames(podKinds);
  const paths = new Set(
    tree.layers
      .flatMap(({ resources }) => resources)
      .flatMap((member) => (member.type === "file" ? [member.path] : [])),
  );
  const resources = [...paths].flatMap((path) =>
    readResources(tree.files.read(path), { wants: (kind) => kinds.has(kind) }),
  );
  return resources.map(({ data }) => data).filter(({ kind }) => kinds.has(String(kind)));
}

function changesKind({ step, config }: Part): boolean {
  if (step.type === "merge") return get(config, "options", "allowKindChange") === true;
  return addressesOf(step).some(([field]) => field === "kind" || field === "apiVersion");
}

/** The `kinds` that a patch's target selects. The target's kind is a regular expression. */
export function kindsReached(target: JsonMap, kinds: Set<string>): string[] {
  const kind = textAt(target, "kind");
  if (!kind) return [...kinds];
  return [...kinds].filter(/\W/.test(kind) ? regexMatcher(kind) : (name) => name === kind);
}

export function reaches(target: JsonMap, kinds: Set<string>): boolean {
  return kindsReached(target, kinds).length > 0;
}

export function bearsOnPorts({ step, target }: Part, { kinds, podKinds }: PortKinds): boolean {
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
      return step.settings.mode !== "check";
    default:
      return true;
  }
}

/** Whether a merge patch has ports, containers or removals in it, at any depth. */
export function patchContents(patch: Field): { ports: boolean; containers: boolean; removals: boolean } {
  const text = JSON.stringify(patch.value);
  return {
    ports: text.includes('"ports":'),
    containers: /"(?:initC|c)ontainers":/.test(text),
    removals: /"\$patch":|:null|:\[\]/.test(text),
  };
}

const KINDS_WITH_RULES = new Set(kindNames(({ holders }) => holders));

/** The kinds of policies and routes for which a merge patch states a rule or a backend with no port. */
export function kindsLeftPortless({ step, target }: Part): string[] {
  if (step.type !== "merge") return [];
  return kindsReached(target, KINDS_WITH_RULES).filter((kind) =>
    holdersOfKind(kind).some((holders) => holdersIn(step.patch.value ?? null, holders).some(lacksPorts)),
  );
}

/**
 * Whether a step only merges entries into lists. portmend can work out the result of a plain merge, so the build need
 * not save that result.
 */
export function isPlainMerge({ step, target }: Part, { unmerged }: PortKinds): boolean {
  if (step.type !== "merge") return false;
  const { ports, containers, removals } = patchContents(step.patch);
  return !removals && !((ports || containers) && reaches(target, unmerged));
}

/** Whether any step may damage a port list. If not, kustomize's lists are certain to be the intended ones. */
export function isAtRisk(tree: Tree, portKinds: PortKinds): boolean {
  return partsOf(tree.layers).some((part) => bearsOnPorts(part, portKinds) && mayDamage(part, portKinds));
}

function mayDamage({ step, target }: Part, { shared, unmerged }: PortKinds): boolean {
  switch (step.type) {
    case "merge": {
      const { ports, containers } = patchContents(step.patch);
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
