/** What a strategic merge patch means for a list, when its entries are matched by key. */

import { groupBy, withField } from "../../base/data.ts";
import { type Entry, keyOf, nameOf, numberOf, statesProtocol } from "../../ports/entry.ts";
import { entriesOf, type Port, withEntries } from "../../ports/port.ts";

export interface Merged {
  ports: Port[];
  /** For each entry of the patch, the key that it turned out to mean. */
  keys: Map<Port, string>;
}

export function isDeletion(entry: Entry): boolean {
  return entry.$patch === "delete";
}

/** An entry that the patch adds keeps the origin that it has there. */
export function mergeByKey(ports: Port[], patch: Port[]): Merged {
  const byNumber = groupBy(entriesOf(ports), numberOf);
  const stated = new Set(entriesOf(patch).filter(statesProtocol).map(keyOf));
  const keys = new Map(
    patch.map((edit) => [edit, keyMeant(edit.entry, byNumber.get(numberOf(edit.entry)) ?? [], stated)]),
  );
  const deleted = new Set(patch.filter(({ entry }) => isDeletion(entry)).map((edit) => keys.get(edit)));
  const kept = ports.filter(({ entry }) => !deleted.has(keyOf(entry)));
  const byKey = groupBy(kept, ({ entry }) => keyOf(entry));
  const writes = patch.filter(({ entry }) => !isDeletion(entry));
  const replaced = new Map<Port, Entry | undefined>();
  const added: Port[] = [];

  for (const [key, edits] of groupBy(writes, (edit) => keys.get(edit) ?? "")) {
    const sharers: Port[] = byKey.get(key) ?? [];
    const namesakeOf = (edit: Entry): Port | undefined => sharers.find(({ entry }) => isNamesake(edit, entry));
    const named = new Set(entriesOf(edits).map(namesakeOf));
    const others = sharers.filter((port) => !named.has(port));
    for (const { entry: edit, origin } of joined(edits)) {
      // Of several aliases, kustomize patches the last.
      const target = namesakeOf(edit) ?? others.pop();
      if (target) replaced.set(target, patched(replaced.get(target) ?? target.entry, edit));
      else added.push({ entry: patched({}, edit), index: undefined, origin });
      // One new name for a port that had several is its only name.
      const renamesAll = target && edits.length === 1 && nameOf(edit) && nameOf(target.entry) && !namesakeOf(edit);
      if (renamesAll) for (const alias of others) replaced.set(alias, undefined);
    }
  }
  return { ports: [...withEntries(kept, replaced), ...added], keys };
}

/** A patch that lists a key again means another entry only if it gives another name or host binding. */
function joined([first, ...rest]: Port[]): Port[] {
  if (!first) return [];
  const agrees = ({ entry }: Port): boolean =>
    ["name", "hostIP", "hostPort"].every(
      (field) => !entry[field] || (first.entry[field] ?? entry[field]) === entry[field],
    );
  const same = rest.find(agrees);
  if (!same) return [first, ...joined(rest)];
  return joined([{ ...first, entry: { ...first.entry, ...same.entry } }, ...rest.filter((port) => port !== same)]);
}

function isNamesake(edit: Entry, entry: Entry): boolean {
  return nameOf(edit) !== undefined && nameOf(entry) === nameOf(edit);
}

/** No protocol means TCP, unless the number has no TCP entry or the name is another twin's. */
function keyMeant(edit: Entry, onNumber: Entry[], stated: Set<string>): string {
  if (statesProtocol(edit)) return keyOf(edit);
  const candidates = onNumber.filter((entry) => !stated.has(keyOf(entry)));
  const namesake = candidates.find((entry) => isNamesake(edit, entry));
  if (namesake) return keyOf(namesake);
  const hasOneKey = new Set(onNumber.map(keyOf)).size === 1;
  const only = candidates.find((entry) => hasOneKey && (!nameOf(edit) || !nameOf(entry)));
  return keyOf(only ?? edit);
}

/** In a patch, null removes a field. An unstated protocol never changes one. */
function patched(entry: Entry, edit: Entry): Entry {
  const fields = Object.keys(edit).filter(
    (field) => field !== "$patch" && (field !== "protocol" || statesProtocol(edit)),
  );
  return fields.reduce((result, field) => withField(result, field, edit[field] ?? undefined), entry);
}
