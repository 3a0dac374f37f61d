/** A place that names a port. */

import type { Path } from "../base/data.ts";
import { regexMatcher } from "../base/match.ts";
import { type Memo, memo } from "../base/memo.ts";
import { type Entry, nameOf, numberOf, protocolsOf } from "../ports/entry.ts";
import { type Backend, entriesIn, type Scope } from "./targets.ts";

export interface Reference {
  path: Path;
  /** As written: a name, a pattern or a number. */
  name: string;
  scope: Scope;
  /** Set where the name resolves only within a protocol. */
  protocol?: string | undefined;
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

/** The words of a text that could be port names, which those of a URL or a path are not. */
export function namesIn(text: string): string[] {
  return text.match(/(?<![\w./-])[a-z\d][a-z\d-]*(?![\w.-]|:\/)/g) ?? [];
}

/** A regular expression matches a whole name, as in Prometheus. Any name that it spells out counts too. */
export function asPattern(text: string): (name: string) => boolean {
  const written = namesIn(text);
  const matches = regexMatcher(text);
  return (name) => written.includes(name) || matches(name);
}

/** Many references ask the same of one scope, whose pods are then gone through once. */
export function answeredOnce<Answer>(answer: (reference: Reference) => Answer): (reference: Reference) => Answer {
  const memos = new WeakMap<Scope, Memo<Answer>>();
  return (reference) => {
    const { scope, name, protocol = "", pattern, firstOnly = false, fixed = "" } = reference;
    if (pattern) return answer(reference);
    const remembered = memos.get(scope) ?? memo<Answer>();
    memos.set(scope, remembered);
    return remembered([name, protocol, firstOnly, fixed], () => answer(reference));
  };
}

/** Points a reference at the name that its port has after an entry with several protocols was split. */

/** Undefined when the reference reaches what it did, or no one name would. `formerly` gives a target's old entries. */
export function nameAfterSplit(reference: Reference, formerly: (target: Backend) => Entry[]): string | undefined {
  const { name, protocol, scope } = reference;
  if (!protocol || scope.openEnded) return undefined;

  const served = (entries: Entry[]): Entry[] => entries.filter((entry) => protocolsOf(entry).includes(protocol));

  function numberNamed(wanted: string, entries: Entry[]): string | undefined {
    const entry = served(entries).find((one) => nameOf(one) === wanted);
    return entry && numberOf(entry);
  }

  const reachesAsBefore = (candidate: string, target: Backend): boolean =>
    numberNamed(candidate, entriesIn(target)) === numberNamed(name, formerly(target));

  const moved = scope.sure.find((target) => !reachesAsBefore(name, target));
  if (!moved) return undefined;
  const number = numberNamed(name, formerly(moved));
  const heir = served(entriesIn(moved)).find((entry) => numberOf(entry) === number);
  const renamed = heir && nameOf(heir);
  return renamed && scope.sure.every((target) => reachesAsBefore(renamed, target)) ? renamed : undefined;
}
