/** Tells a removal from a loss. */
import { groupBy } from "../base/data.ts";
import {
  describe,
  type Entry,
  entriesOf,
  keyOf,
  nameOf,
  numberOf,
  type Port,
  sameEntry,
  statesProtocol,
} from "./entry.ts";
import { keysOf } from "./match.ts";

/** Whether `portmend.dev/removed` lists the entry: by key, by name, or by its number alone. */
function isMarked(entry: Entry, marks: Set<string>): boolean {
  return [keyOf(entry), numberOf(entry), nameOf(entry) ?? ""].some((mark) => marks.has(mark));
}

/** The originals that are marked as removed, and are not in the list all the same. */
export function markedRemoved(ports: Port[], originals: Entry[], marks: Set<string>): Entry[] {
  const present = new Set(entriesOf(ports).map(describe));
  return originals.filter((original) => isMarked(original, marks) && !present.has(describe(original)));
}

/**
 * The originals that kustomize's merge cannot have lost, given the lists recorded inside it (newest first). A record
 * protects twins, and the merge keeps the last alias and no other.
 */
export function removedSinceRecord(ports: Port[], originals: Entry[], recorded: Entry[][]): Entry[] {
  const keys = keysOf(ports);
  const present = groupBy(entriesOf(ports), numberOf);
  const records = recorded.map((entries) => groupBy(entries, numberOf));
  return originals.filter((original) => {
    const [number, key] = [numberOf(original), keyOf(original)];
    const now = present.get(number) ?? [];
    const then = records.map((record) => record.get(number) ?? []);
    if (!keys.has(key)) {
      const group = then.find((entries) => entries.some((entry) => keyOf(entry) === key));
      return group !== undefined && !onlyLostProtocol(original, group, now);
    }
    const aliases = then.find((entries) => entries.some((entry) => sameAlias(entry, original))) ?? [];
    return isRemovedAlias(
      original,
      aliases.filter((entry) => keyOf(entry) === key),
      now,
    );
  });
}

/** A twin without its protocol may be a deliberate move to TCP, unless TCP is there beside it. */
function onlyLostProtocol(original: Entry, recorded: Entry[], now: Entry[]): boolean {
  const bare = now.some((entry) => !statesProtocol(entry) && [undefined, nameOf(original)].includes(nameOf(entry)));
  const hadTwin = recorded.some((entry) => keyOf(entry) !== keyOf(original));
  return bare && (!hadTwin || now.filter((entry) => keyOf(entry).endsWith("/TCP")).length > 1);
}

function isRemovedAlias(original: Entry, aliases: Entry[], now: Entry[]): boolean {
  const last = aliases.at(-1);
  if (!last || aliases.length < 2 || now.some((entry) => sameAlias(entry, original))) return false;
  const survivor = now.find((entry) => aliases.some((alias) => sameAlias(alias, entry)));
  return !survivor || !sameAlias(survivor, last);
}

function sameAlias(a: Entry, b: Entry): boolean {
  return nameOf(a) === undefined ? sameEntry(a, b) : describe(a) === describe(b);
}
