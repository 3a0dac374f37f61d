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

/** What is known about how a live list came to differ from its manifest. */
export interface Evidence {
  /** The manifest's entries as they are written, with no server defaults. */
  manifest: Entry[];
  authorOf: Authorship;
  /** What the last apply did. It is known only if the user gives the manifests from before that apply. */
  lastApply?: LastApply | undefined;
  /** `--reopen`: the user wants a difference undone even if it may be a hand edit. */
  reopen: boolean;
}

/**
 * What is known about one port number, to decide whether client-side apply damaged it: its entries in the manifest, and
 * in the live object (`present`).
 */
export interface OnNumber extends Evidence {
  intended: Entry[];
  present: Entry[];
  /** Maps each intended entry to the live entry that stands for the same port. */
  pairs: Map<Entry, Entry>;
  /** True if the last apply explains the differences on this number, or if the user passed `--reopen`. */
  isSure: boolean;
}

/** Why a live field differs from the manifest. `heal` undoes only what a merge caused. */
export type Cause = "merge" | "hand edit" | "unknown";

export function causeOfField(field: string, found: Entry, written: Entry, on: OnNumber): Cause {
  const { manifest, authorOf, lastApply, isSure, reopen } = on;
  // A field that is gone has no author. In that case `isOthers` below asks who added the entry.
  const author = authorOf(found, field);
  // A changed protocol closes the manifest's port, so it is reported even if someone else changed it.
  if (author === "other" && field === "protocol") return reopen ? "merge" : "unknown";
  if (author === "other" || (!author && isOthers(found, on))) return "hand edit";
  if (isSure && lastApply && hasValueOf(lastApply.left, found, field)) return "merge";
  if (isAlone(on)) return "hand edit";
  const isCopiedFromTwin = field in found && hasValueOf(on.intended, found, field);
  if (author === "deployer" || reopen || isCopiedFromTwin) return "merge";
  if (lastApply) return "unknown";
  // Client-side apply puts every edit into the first entry on a number, so later entries keep stale values.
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
 * Whether a merge by number removed the intended entries that are missing on this number. A merge that loses entries
 * leaves one survivor. If the last apply is known and does not explain the loss, the survivor must be garbled to prove
 * that an older apply did the damage.
 */
export function isLostInMerge(on: OnNumber): boolean {
  const isSurvivor = (written: Entry): boolean => {
    const found = on.pairs.get(written);
    if (!found || isOthers(found, on)) return false;
    return !on.lastApply || identityOf(found) !== identityOf(written);
  };
  return on.isSure || on.intended.some(isSurvivor);
}

/** Whether the deployer left behind a live entry that the manifest lacks: a garbled copy, or a twin left open. */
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
  /** The port numbers on which `left` differs from the manifest. */
  wrong: Set<string>;
  isRejected: boolean;
}

/** Stands for an apply that does not merge by number, such as a server-side apply, and so explains no difference. */
export const HARMLESS: LastApply = { earlier: [], left: [], wrong: new Set(), isRejected: false };

/** `applies` are for all the lists of one object, since the server accepts or rejects an object as a whole. */
export function lastAppliesOf(applies: Apply[]): LastApply[] {
  const outcomes = applies.map(applyClientSide);
  const isRejected = outcomes.some(({ refusal }) => refusal);
  return applies.map((apply, i) => {
    const left = (isRejected ? undefined : outcomes[i]?.entries) ?? apply.live;
    return { earlier: apply.earlier, left, wrong: wrongNumbers(left, apply), isRejected };
  });
}

/** The port numbers that the last apply left wrong, and that nobody has changed since. */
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
  // If part of a rejected change is live, the change arrived some other way, and the missing ports were closed later.
  return new Set(isRejected && explained.length < wrong.size ? [] : explained);
}
