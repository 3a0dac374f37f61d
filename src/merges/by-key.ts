/** What a strategic merge patch means for a list, when its entries are matched by key. */
import { groupBy, withField } from "../base/data.ts";
import { type Entry, keyOf, nameOf, numberOf, statesProtocol } from "../ports/entry.ts";
import type { Port } from "../ports/port.ts";
import { entriesOf, withEntries } from "../ports/port.ts";

export interface Merged {
  ports: Port[];
  /** For each entry of the patch, the key that it turned out to mean. */
  meant: Map<Port, string>;
}

export function isDeletion(entry: Entry): boolean {
  return entry.$patch === "delete";
}

/** `age` is given to the entries that the patch adds. */
export function mergeByKey(ports: Port[], patch: Port[], age: number): Merged {
  const byNumber = groupBy(entriesOf(ports), numberOf);
  const stated = new Set(entriesOf(patch).filter(statesProtocol).map(keyOf));
  const meant = new Map(
    patch.map((port) => [port, keyMeant(port.entry, byNumber.get(numberOf(port.entry)) ?? [], stated)]),
  );
  const deleted = new Set([...meant].flatMap(([port, key]) => (isDeletion(port.entry) ? [key] : [])));
  const kept = ports.filter(({ entry }) => !deleted.has(keyOf(entry)));
  const byKey = groupBy(kept, ({ entry }) => keyOf(entry));
  const replaced = new Map<Port, Entry | undefined>();
  const added: Port[] = [];

  for (const [key, edits] of groupBy(
    patch.filter(({ entry }) => !isDeletion(entry)),
    (port) => meant.get(port) ?? "",
  )) {
    const sharers: Port[] = byKey.get(key) ?? [];
    const namesake = (edit: Entry): Port | undefined =>
      sharers.find(({ entry }) => nameOf(edit) && nameOf(entry) === nameOf(edit));
    const named = new Set(entriesOf(edits).map(namesake));
    const others = sharers.filter((port) => !named.has(port));
    for (const edit of entriesOf(edits)) {
      // Of several aliases, kustomize patches the last.
      const target = namesake(edit) ?? others.pop();
      if (target) replaced.set(target, patched(replaced.get(target) ?? target.entry, edit));
      else added.push({ entry: patched({}, edit), index: undefined, origin: { type: "patch", step: age } });
      // One new name for a port that had several is its only name.
      const renamesAll = target && edits.length === 1 && nameOf(edit) && nameOf(target.entry) && !namesake(edit);
      if (renamesAll) for (const alias of others) replaced.set(alias, undefined);
    }
  }
  return { ports: [...withEntries(kept, replaced), ...added], meant };
}

/** No protocol means TCP, unless the number has no TCP entry or the name is another twin's. */
function keyMeant(edit: Entry, onNumber: Entry[], stated: Set<string>): string {
  if (statesProtocol(edit)) return keyOf(edit);
  const candidates = onNumber.filter((entry) => !stated.has(keyOf(entry)));
  const namesake = candidates.find((entry) => nameOf(edit) && nameOf(entry) === nameOf(edit));
  const [only, another] = new Set(onNumber.map(keyOf));
  const isThatEntry = !another && candidates.some((entry) => !nameOf(edit) || !nameOf(entry));
  return namesake ? keyOf(namesake) : ((isThatEntry ? only : undefined) ?? keyOf(edit));
}

/** In a patch, null removes a field. An unstated protocol never changes one. */
function patched(entry: Entry, edit: Entry): Entry {
  const fields = Object.keys(edit).filter(
    (field) => field !== "$patch" && (field !== "protocol" || statesProtocol(edit)),
  );
  return fields.reduce((result, field) => withField(result, field, edit[field] ?? undefined), entry);
}
