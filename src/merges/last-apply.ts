/** What the last apply left in a list, worked out from the manifests before and after it. */
import { type Entry, identityOf, numberOf } from "../ports/entry.ts";
import { type Apply, applyClientSide, wrongNumbers } from "./apply.ts";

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
