/** A place that refers to a port, by name or by number. */

import { groupBy, type Path } from "../../base/data.ts";
import { regexMatcher } from "../../base/match.ts";
import { type Memo, memo, perObject } from "../../base/memo.ts";
import type { ReferringField } from "../../kubernetes/kinds.ts";
import { type Entry, nameOf, numberOf, PROTOCOLS, protocolsOf } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import { type Backend, listedWith, type Scope } from "./targets.ts";

export interface Reference {
  /** The field is absent where the reference is its default. */
  path: Path;
  /** Tells it from the other references in the same field, as a Route has one for each of its Services. */
  key?: string | undefined;
  /** As written: a name, a pattern or a number. */
  name: string;
  scope: Scope;
  /** Set where it has a `protocol` field, and so finds only a port of that protocol. */
  protocol?: string | undefined;
  /** The protocol of its traffic, where it has no such field. It then finds a name on any protocol. */
  speaks?: string | undefined;
  /** Where it stands for a range of numbers: the last. */
  endPort?: number | undefined;
  role?: ReferringField["role"];
  /** Set where digits are a name, and says why. */
  isName?: ReferringField["isName"];
  /** It is the number of one of a Service's targets, and its scope holds that Service's endpoints. */
  isTarget?: boolean;
  /** Set for a probe or hook: the list of its container, and its whole pod. */
  probe?: { list: PortList; pod: Backend };
  /** Set where `name` stands for any name that passes this test. */
  pattern?: ((name: string) => boolean) | undefined;
  /** Of several ports with the name in one pod it means the first, as a Service does. Others mean them all. */
  firstOnly?: boolean;
  /** Why it cannot be rewritten, if it cannot. */
  fixed?: string | undefined;
}

export function isNumber(name: string): boolean {
  return /^\d+$/.test(name);
}

export function isByNumber({ name, isName }: Reference): boolean {
  return !isName && isNumber(name);
}

/** Undefined where it takes any protocol, or states none that is valid. */
export function trafficOf({ protocol, speaks }: Reference): string | undefined {
  return PROTOCOLS.find((one) => one === (protocol ?? speaks));
}

/** Whether the entry is surely a port that the reference stands for. */
export function covers(reference: Reference, entry: Entry): boolean {
  const { name, endPort = Number(name), pattern } = reference;
  const traffic = trafficOf(reference);
  if (traffic && !protocolsOf(entry).includes(traffic)) return false;
  if (!isByNumber(reference)) return pattern ? pattern(nameOf(entry) ?? "") : nameOf(entry) === name;
  return Number(name) <= Number(numberOf(entry)) && Number(numberOf(entry)) <= endPort;
}

/** Whether one of a resource's references takes in that entry of the pods that `reference` is about. */
export function isCoveredBeside(reference: Reference, siblings: Reference[], entry: Entry): boolean {
  const near = [nameOf(entry), Number(numberOf(entry)), WIDE].flatMap((port) => byPort(siblings).get(port) ?? []);
  return near.some((sibling) => sibling.scope === reference.scope && covers(sibling, entry));
}

/** Stands for the ranges and patterns, which may take in any port. */
const WIDE = null;

const byPort = perObject((references: Reference[]) =>
  groupBy(references, (reference): string | number | undefined | typeof WIDE => {
    if (reference.endPort || reference.pattern) return WIDE;
    return isByNumber(reference) ? Number(reference.name) : reference.name;
  }),
);

/** The words of a text that could be port names, which those of a URL or a path are not. */
export function namesIn(text: string): string[] {
  return text.match(/(?<![\w./-])[a-z\d][a-z\d-]*(?![\w.-]|:\/)/g) ?? [];
}

/** A regular expression matches a whole name, as in Prometheus. Any name that is written in it counts too. */
export function asPattern(text: string): (name: string) => boolean {
  const written = namesIn(text);
  const matches = regexMatcher(text);
  return (name) => written.includes(name) || matches(name);
}

/** Remembers each answer, so that the pods of a scope are searched once for all the references that are alike. */
export function answeredOnce<Answer>(answer: (reference: Reference) => Answer): (reference: Reference) => Answer {
  const memoOf = perObject<Scope, Memo<Answer>>(memo);
  return (reference) => {
    const { scope, name, protocol = "", pattern, firstOnly = false, fixed = "" } = reference;
    if (pattern) return answer(reference);
    return memoOf(scope)([name, protocol, firstOnly, fixed], () => answer(reference));
  };
}

/**
 * The name that a reference's port has after an entry with several protocols was split. Undefined if the old name still
 * works, or if no one name works in every pod. `formerly` gives a target as it was before the split.
 */
export function nameAfterSplit(reference: Reference, formerly: (target: Backend) => Backend): string | undefined {
  const { name, protocol, scope } = reference;
  if (!protocol || scope.openEnded) return undefined;

  const served = (target: Backend, field: "name" | "number", value: string): Entry | undefined =>
    listedWith(target, field, value).find(({ entry }) => protocolsOf(entry).includes(protocol))?.entry;

  function numberNamed(wanted: string, target: Backend): string | undefined {
    const entry = served(target, "name", wanted);
    return entry && numberOf(entry);
  }

  const reachesAsBefore = (candidate: string, target: Backend): boolean =>
    numberNamed(candidate, target) === numberNamed(name, formerly(target));

  const moved = scope.sure.find((target) => !reachesAsBefore(name, target));
  if (!moved) return undefined;
  const number = numberNamed(name, formerly(moved));
  const successor = number === undefined ? undefined : served(moved, "number", number);
  const renamed = successor && nameOf(successor);
  return renamed && scope.sure.every((target) => reachesAsBefore(renamed, target)) ? renamed : undefined;
}
