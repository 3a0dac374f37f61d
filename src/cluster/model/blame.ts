/** Decides, for the entries on one number of a live list, which differences client-side apply is to blame for. */

import {
  type Entry,
  identityOf,
  keyOf,
  nameOf,
  numberOf,
  onSameNumber,
  sameEntry,
} from "../../function/ports/entry.ts";
import { withDefaults } from "./api-server.ts";
import { type Apply, type Authorship, applyClientSide, hasValueOf, wrongNumbers } from "./apply.ts";

export interface Evidence {
  /** As written, with no defaults. */
  manifest: Entry[];
  authorOf: Authorship;
  /** Known only with the manifests from before it. */
  lastApply?: LastApply | undefined;
  /** The user says that what may be a hand edit is damage too. */
  reopen: boolean;
}

export interface OnNumber extends Evidence {
  intended: Entry[];
  present: Entry[];
  /** For each intended entry, the live one that it is. */
  pairs: Map<Entry, Entry>;
  /** The last apply explains this number, or the user says to reopen. */
  isSure: boolean;
}

/** Why a live field differs from the manifest. Only the work of a merge is undone. */
export type Cause = "merge" | "hand edit" | "unknown";

export function causeOfField(field: string, found: Entry, written: Entry, on: OnNumber): Cause {
  const { manifest, authorOf, lastApply, isSure, reopen } = on;
  // A field that is gone has no author, so the author of its entry answers for it.
  const author = authorOf(found, field);
  // A new protocol closes the manifest's port, so it is reported whoever set it.
  if (author === "other" && field === "protocol") return reopen ? "merge" : "unknown";
  if (author === "other" || (!author && isOthers(found, on))) return "hand edit";
  if (isSure && lastApply && hasValueOf(lastApply.left, found, field)) return "merge";
  if (isAlone(on)) return "hand edit";
  const isCopiedFromTwin = field in found && hasValueOf(on.intended, found, field);
  if (author === "deployer" || reopen || isCopiedFromTwin) return "merge";
  if (lastApply) return "unknown";
  // Every edit goes to the first entry on a number, so the others keep old values in place of those that are stated.
  const isStated = onSameNumber(manifest, written).some(
    (entry) => identityOf(entry) === identityOf(written) && entry[field],
  );
  const isStale = found !== on.present[0] && isStated;
  return isStale || field === "protocol" || !(field in found) ? "merge" : "unknown";
}

function isOthers(entry: Entry, { authorOf }: OnNumber): boolean {
  return authorOf(entry, "protocol") === "other";
}

/** A merge by number does no harm to an entry that is alone on its number and has the right protocol. */
function isAlone({ intended, present }: OnNumber): boolean {
  return intended.length === 1 && present.length === 1 && new Set([...intended, ...present].map(keyOf)).size === 1;
}

/**
 * Whether a merge took the intended entries that are gone. It leaves one of them behind. Where the last apply is known
 * and does not explain the loss, only a garbled survivor shows that an older one does.
 */
export function isLostInMerge(on: OnNumber): boolean {
  const isSurvivor = (written: Entry): boolean => {
    const found = on.pairs.get(written);
    if (!found || isOthers(found, on)) return false;
    return !on.lastApply || identityOf(found) !== identityOf(written);
  };
  return on.isSure || on.intended.some(isSurvivor);
}

/** Whether a live entry that the manifest lacks is the deployer's: a garbled copy, or a twin that was left open. */
export function isStray(entry: Entry, on: OnNumber): boolean {
  const { intended, pairs, lastApply, isSure, authorOf } = on;
  if (isOthers(entry, on)) return false;
  const wasApplied = onSameNumber((lastApply ?? HARMLESS).earlier, entry).some(
    (was) => identityOf(withDefaults(was)) === identityOf(entry),
  );
  if (intended.length === 0) return wasApplied && isSure;
  const isOneShort = intended.some((other) => !pairs.has(other));
  const isCopyOf = (other: Entry): boolean =>
    (nameOf(entry) ? nameOf(entry) === nameOf(other) : sameEntry(entry, other)) ||
    (isOneShort && keyOf(entry) === keyOf(other));
  return wasApplied || authorOf(entry, "protocol") === "deployer" || intended.some(isCopyOf);
}

/** What the last apply left in a list, worked out from the manifests before and after it. */
export interface LastApply {
  earlier: Entry[];
  left: Entry[];
  /** The numbers that it left other than the manifest has them. */
  wrong: Set<string>;
  isRejected: boolean;
}

/** An apply that does not merge by number, such as a server-side one, explains no difference. */
export const HARMLESS: LastApply = { earlier: [], left: [], wrong: new Set(), isRejected: false };

/** `applies` are those of one object, which the server takes or refuses whole. */
export function lastAppliesOf(applies: Apply[]): LastApply[] {
  const outcomes = applies.map(applyClientSide);
  const isRejected = outcomes.some(({ refusal }) => refusal);
  return applies.map((apply, i) => {
    const left = (isRejected ? undefined : outcomes[i]?.entries) ?? apply.live;
    return { earlier: apply.earlier, left, wrong: wrongNumbers(left, apply), isRejected };
  });
}

/** The numbers that the last apply left wrong, and that are still as it left them. */
export function explainedNumbers(
  { left, wrong, isRejected }: LastApply,
  live: Entry[],
  intended: Entry[],
): Set<string> {
  const [then, now] = [new Set(left.map(identityOf)), new Set(live.map(identityOf))];
  const changedSince = [...left, ...intended].filter(
    (entry) => then.has(identityOf(entry)) !== now.has(identityOf(entry)),
  );
  const touched = new Set(changedSince.map(numberOf));
  const explained = [...wrong].filter((number) => !touched.has(number));
  // If part of a rejected change is there, the change got through some other way, and the rest was closed since.
  return new Set(isRejected && explained.length < wrong.size ? [] : explained);
}
