/** Points a reference at the name that its port has after an entry with several protocols was split. */
import { type Entry, nameOf, numberOf, protocolsOf } from "../ports/entry.ts";
import type { Reference } from "./reference.ts";
import { entriesIn, type Target } from "./targets.ts";

/** Undefined when the reference reaches what it did, or no one name would. `formerly` gives a target's old entries. */
export function nameAfterSplit(reference: Reference, formerly: (target: Target) => Entry[]): string | undefined {
  const { name, protocol, scope } = reference;
  if (!protocol || scope.openEnded) return undefined;

  const served = (entries: Entry[]): Entry[] => entries.filter((entry) => protocolsOf(entry).includes(protocol));

  function numberNamed(wanted: string, entries: Entry[]): string | undefined {
    const entry = served(entries).find((one) => nameOf(one) === wanted);
    return entry && numberOf(entry);
  }

  const reachesAsBefore = (candidate: string, target: Target): boolean =>
    numberNamed(candidate, entriesIn(target)) === numberNamed(name, formerly(target));

  const moved = scope.sure.find((target) => !reachesAsBefore(name, target));
  if (!moved) return undefined;
  const number = numberNamed(name, formerly(moved));
  const heir = served(entriesIn(moved)).find((entry) => numberOf(entry) === number);
  const renamed = heir && nameOf(heir);
  return renamed && scope.sure.every((target) => reachesAsBefore(renamed, target)) ? renamed : undefined;
}
