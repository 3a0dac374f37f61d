/** A reference is a field that names a port or gives its number, such as a Service's targetPort or a probe's port. */

import { groupBy, type Path } from "../../base/data.ts";
import { regexMatcher } from "../../base/match.ts";
import { type Memo, memo, perObject } from "../../base/memo.ts";
import type { ReferringField } from "../../kubernetes/kinds.ts";
import { type Entry, nameOf, numberOf, PROTOCOLS, protocolsOf } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import { type Backend, listedWith, type Scope } from "./targets.ts";

export interface Reference {
  /** The field's path. The resource lacks the field if the reference is a default, such as a webhook's 443. */
  path: Path;
  /**
   * Distinguishes references that share one field: a Route's port is one reference for each of the Route's Services.
   */
  key?: string | undefined;
  /** The value as written: a name, a pattern or a number. */
  name: string;
  scope: Scope;
  /** Set if the reference has a `protocol` field, and so matches only a port with that protocol. */
  protocol?: string | undefined;
  /**
   * The protocol of the traffic, for a reference with no `protocol` field. Such a reference matches a name on any
   * protocol.
   */
  speaks?: string | undefined;
  /** The last number, if the reference is a range. */
  endPort?: number | undefined;
  role?: ReferringField["role"];
  /** Set if a value made of digits is a name and not a number. Says whether that is always so, or only in quotes. */
  isName?: ReferringField["isName"];
  /**
   * Whether the number means a Service's targetPort, as in an OpenShift Route. `scope` then holds the Service's
   * endpoints.
   */
  isTarget?: boolean;
  /** Set for a probe or lifecycle hook: the port list of its container, and the whole pod. */
  probe?: { list: PortList; pod: Backend };
  /** Set if `name` is a pattern. Tests whether a port's name matches. */
  pattern?: ((name: string) => boolean) | undefined;
  /** If a pod has several ports with the name, a Service uses only the first. Other references use them all. */
  firstOnly?: boolean;
  /** Why portmend cannot rewrite the reference. Undefined if it can. */
  fixed?: string | undefined;
}

export function isNumber(name: string): boolean {
  return /^\d+$/.test(name);
}

export function isByNumber({ name, isName }: Reference): boolean {
  return !isName && isNumber(name);
}

/**
 * The protocol of the reference's traffic. Undefined if the reference accepts any protocol, or states an invalid one.
 */
export function trafficOf({ protocol, speaks }: Reference): string | undefined {
  return PROTOCOLS.find((valid) => valid === (protocol ?? speaks));
}

/** Whether the reference certainly matches the entry, by protocol and by name, pattern, number or range. */
export function covers(reference: Reference, entry: Entry): boolean {
  const { name, endPort = Number(name), pattern } = reference;
  const traffic = trafficOf(reference);
  if (traffic && !protocolsOf(entry).includes(traffic)) return false;
  if (!isByNumber(reference)) return pattern ? pattern(nameOf(entry) ?? "") : nameOf(entry) === name;
  return Number(name) <= Number(numberOf(entry)) && Number(numberOf(entry)) <= endPort;
}

/**
 * Whether one of `siblings`, the references of the same resource, has the same scope as `reference` and covers `entry`.
 */
export function isCoveredBeside(reference: Reference, siblings: Reference[], entry: Entry): boolean {
  const near = [nameOf(entry), Number(numberOf(entry)), WIDE].flatMap((port) => byPort(siblings).get(port) ?? []);
  return near.some((sibling) => sibling.scope === reference.scope && covers(sibling, entry));
}

/** The key under which `byPort` groups ranges and patterns, which may cover any port. */
const WIDE = null;

const byPort = perObject((references: Reference[]) =>
  groupBy(references, (reference): string | number | undefined | typeof WIDE => {
    if (reference.endPort || reference.pattern) return WIDE;
    return isByNumber(reference) ? Number(reference.name) : reference.name;
  }),
);

/** The words of a text that could be port names. The parts of a URL or a path are left out. */
export function namesIn(text: string): string[] {
  return text.match(/(?<![\w./-])[a-z\d][a-z\d-]*(?![\w.-]|:\/)/g) ?? [];
}

/**
 * Makes a test from a regular expression, which must match the whole name, as in Prometheus. A name that appears
 * literally in the expression passes too.
 */
export function asPattern(text: string): (name: string) => boolean {
  const written = namesIn(text);
  const matches = regexMatcher(text);
  return (name) => written.includes(name) || matches(name);
}

/** Caches `answer`, so that the pods of a scope are searched only once for all equal references. */
export function answeredOnce<Answer>(answer: (reference: Reference) => Answer): (reference: Reference) => Answer {
  const memoOf = perObject<Scope, Memo<Answer>>(memo);
  return (reference) => {
    const { scope, name, protocol = "", pattern, firstOnly = false, fixed = "" } = reference;
    if (pattern) return answer(reference);
    return memoOf(scope)([name, protocol, firstOnly, fixed], () => answer(reference));
  };
}

/**
 * The name that the reference must use after an entry with several protocols was split. Undefined if the old name still
 * works, or if no single name works in every pod. `formerly` gives a target as it was before the split.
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
