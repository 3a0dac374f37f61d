/** Carries entries and changes between kustomize's list and the intended list. */

import { differingFields, identityOf, keyOf, withFieldsOf } from "../../function/ports/entry.ts";
import { isServiceList, type PortList } from "../../function/ports/lists.ts";
import { counterparts, putBack } from "../../function/ports/match.ts";
import type { Origin, Port } from "../../function/ports/port.ts";

/**
 * Takes `actual` as the new intended list. An entry keeps the origin that it had in `intended`, and a new entry gets
 * `origin`.
 */
export function rebased(actual: Port[], intended: Port[], origin: Origin): Port[] {
  const known = counterparts(actual, intended);
  return actual.map((port) => ({ ...port, origin: known.get(port)?.origin ?? origin }));
}

/**
 * Applies the changes between `before` and `after` to `intended`. If the changes add an entry that kustomize had lost,
 * the new entry replaces the lost entry.
 */
export function withChanges(intended: Port[], before: PortList, after: Port[], origin: Origin): Port[] {
  const earlier = counterparts(after, before.ports);
  const later = new Map([...earlier].map(([now, was]) => [was, now]));
  const actual = counterparts(intended, before.ports);
  const added = after.filter((port) => !earlier.has(port)).map((port) => ({ ...port, origin }));
  const identity = ({ entry }: Port): string => (isServiceList(before) ? keyOf(entry) : identityOf(entry));
  const arrived = new Set(after.map(identity));
  for (const port of before.ports) arrived.delete(identity(port));
  const kept = intended.flatMap((port) => {
    const was = actual.get(port);
    if (!was) return arrived.has(identity(port)) ? [] : [port];
    const now = later.get(was)?.entry;
    return now ? [{ ...port, entry: withFieldsOf(port.entry, now, differingFields(was.entry, now)) }] : [];
  });
  return [...kept, ...added];
}

interface Alignment {
  /** The intended entries, in the order and the spelling of the actual list. */
  ports: Port[];
  missing: Port[];
  /** Actual entries that should be different, each with its intended entry, or should be gone, with none. */
  wrong: { actual: Port; intended: Port | undefined }[];
}

export function align(actual: Port[], intended: Port[]): Alignment {
  const pairs = counterparts(actual, intended);
  const corrected = new Map<Port, Port>();
  const wrong: Alignment["wrong"] = [];
  for (const port of actual) {
    const counterpart = pairs.get(port);
    const fields = counterpart ? differingFields(port.entry, counterpart.entry) : [];
    if (!counterpart || fields.length > 0) wrong.push({ actual: port, intended: counterpart });
    if (counterpart)
      corrected.set({ ...port, entry: withFieldsOf(port.entry, counterpart.entry, fields) }, counterpart);
  }
  const paired = new Set(pairs.values());
  const missing = intended.filter((port) => !paired.has(port));
  return { ports: putBack([...corrected.keys()], intended, corrected, new Set(missing)), missing, wrong };
}
