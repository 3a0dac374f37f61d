/** Puts into words what an apply would do to a port list. */

import { repeats } from "../../base/data.ts";
import { shortened } from "../../base/text.ts";
import { hostBinding } from "../../function/ports/conflicts.ts";
import { describeAll } from "../../function/ports/describe.ts";
import { differingFields, type Entry, keyOf, nameOf, numberOf } from "../../function/ports/entry.ts";
import { isServiceList } from "../../function/ports/lists.ts";
import { nodePortKey, withDefaults } from "./api-server.ts";
import { type Apply, type ApplyResult, findByKey, pairsOf, wrongNumbers } from "./apply.ts";

/** The damage as a phrase that follows "would", such as "close 53/UDP". Empty if the list comes out right. */
export function describeDamage(apply: Apply, { entries = [], refusal }: ApplyResult): string {
  if (refusal) return `be rejected, since ${reasonFor(refusal, entries, apply)}`;
  const wrong = wrongNumbers(entries, apply);
  const isWrong = (entry: Entry): boolean => wrong.has(numberOf(entry));
  const [intended, actual] = [apply.manifest.filter(isWrong), entries.filter(isWrong)];
  const pairs = new Map([...pairsOf(actual, intended)].filter(([found, entry]) => keyOf(found) === keyOf(entry)));
  const matched = new Set(pairs.values());
  const lost = intended.filter((entry) => !matched.has(entry));
  const isOpen = (entry: Entry): boolean => findByKey(apply.live, entry) !== undefined;
  const changed = [...pairs].flatMap(([found, entry]) => {
    const fields = differingFields(found, withDefaults(entry)).filter(
      (field) => field !== "nodePort" || entry.nodePort,
    );
    return fields.length > 0 ? [{ entry, fields }] : [];
  });
  const fields = [...new Set(changed.flatMap((change) => change.fields))].map((field) => shortened(field));
  const clause = (verb: string, affected: Entry[], ending = ""): string[] =>
    affected.length > 0 ? [`${verb} ${describeAll(affected)}${ending}`] : [];
  return [
    ...clause("close", lost.filter(isOpen)),
    ...clause(
      "not open",
      lost.filter((entry) => !isOpen(entry)),
    ),
    ...clause(
      "leave",
      actual.filter((entry) => !pairs.has(entry)),
      " in the list",
    ),
    ...clause(
      "give",
      changed.map(({ entry }) => entry),
      ` the wrong ${fields.join(" and ")}`,
    ),
  ].join(", and ");
}

function reasonFor(refusal: NonNullable<ApplyResult["refusal"]>, entries: Entry[], { list }: Apply): string {
  if (refusal === "may not be changed") return "the ports of a Pod or a Job cannot be changed";
  if (refusal === "doesn't match $setElementOrder")
    return "a client-side patch cannot change entries on one number that have another port between them";
  if (refusal === "Required value")
    return entries.length === 0 ? "no port would be left" : "one of several ports would have no name";
  const clashes: [string, (entry: Entry) => string | undefined][] = [
    ["name", nameOf],
    isServiceList(list)
      ? ["number and protocol", keyOf]
      : ["host port", (entry) => hostBinding(entry, list.hostNetwork)],
    ["nodePort", nodePortKey],
  ];
  const reasons = clashes.flatMap(([field, claimOf]) =>
    repeats(entries, claimOf)
      .slice(0, 1)
      .map((group) => `${describeAll(group)} would have the same ${field}`),
  );
  return reasons[0] ?? "the list would be invalid";
}
