/** Points a reference at the name that its port has after aliases were merged or an entry was split. */
import { title } from "../base/metadata.ts";
import { type Entry, nameOf, numberOf, protocolsOf } from "../ports/entry.ts";
import type { Reference } from "./find.ts";
import { entriesIn, type Target } from "./targets.ts";

/** A target's entries before the change. */
type Formerly = (target: Target) => Entry[];

/** Undefined when the reference reaches what it did. */
type Followed = { name: string } | { conflict: string } | undefined;

function resolve(entries: Entry[], name: string, protocol: string | undefined): Entry | undefined {
  return entries.find((entry) => nameOf(entry) === name && (!protocol || protocolsOf(entry).includes(protocol)));
}

/** Many references ask the same of one array of pods, which is then gone through once. */
export function follower(formerly: Formerly): (reference: Reference) => Followed {
  const answers = new Map<Target[], Map<string, Followed>>();
  return (reference) => {
    const { targets, name, protocol, openEnded } = reference;
    const known = answers.get(targets) ?? new Map<string, Followed>();
    const question = `${name} ${protocol} ${openEnded}`;
    if (!known.has(question)) answers.set(targets, known.set(question, follow(reference, formerly)));
    return known.get(question);
  };
}

function follow({ name, protocol, targets, openEnded }: Reference, formerly: Formerly): Followed {
  const reaches = (candidate: string, target: Target): boolean => {
    const [before, after] = [
      resolve(formerly(target), name, protocol),
      resolve(entriesIn(target), candidate, protocol),
    ];
    return (before && numberOf(before)) === (after && numberOf(after));
  };
  const moved = targets.find((target) => !reaches(name, target));
  const old = moved && resolve(formerly(moved), name, protocol);
  if (!old) return undefined;
  const heir = entriesIn(moved).find(
    (entry) => numberOf(entry) === numberOf(old) && protocolsOf(entry).includes(protocol ?? protocolsOf(old).join()),
  );
  const renamed = heir && nameOf(heir);
  if (!renamed) return undefined;
  if (openEnded) return { conflict: "it may also select pods that are not in the input" };
  const other = targets.find((target) => !reaches(renamed, target));
  return other
    ? { conflict: `it also selects ${title(other.data)}, where ${renamed} is not that port` }
    : { name: renamed };
}
