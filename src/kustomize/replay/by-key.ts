/** Merges a strategic merge patch into a port list as its author meant: with entries matched by number and protocol. */

import { distinctBy, groupBy, withFields } from "../../base/data.ts";
import { type Entry, keyOf, nameOf, numberOf, statesProtocol } from "../../function/ports/entry.ts";
import { entriesOf, type Port, withEntries } from "../../function/ports/port.ts";

interface Merged {
  ports: Port[];
  /** For each entry of the patch, the number and protocol of the list entry that it edits, adds or deletes. */
  keys: Map<Port, string>;
}

export function isDeletion(entry: Entry): boolean {
  return entry.$patch === "delete";
}

/** An entry that the patch adds keeps the origin that it has in `patch`. */
export function mergeByKey(ports: Port[], patch: Port[]): Merged {
  const intendedKey = keyFinder(entriesOf(ports), entriesOf(patch));
  const keys = new Map(patch.map((edit) => [edit, intendedKey(edit.entry)]));
  const deleted = new Set(patch.filter(({ entry }) => isDeletion(entry)).map((edit) => keys.get(edit)));
  const kept = ports.filter(({ entry }) => !deleted.has(keyOf(entry)));
  const byKey = groupBy(kept, ({ entry }) => keyOf(entry));
  const writes = patch.filter(({ entry }) => !isDeletion(entry));
  const replaced = new Map<Port, Entry | undefined>();
  const added: Port[] = [];

  for (const [key, edits] of groupBy(writes, (edit) => keys.get(edit) ?? "")) {
    const sharers: Port[] = byKey.get(key) ?? [];
    const byName = groupBy(sharers, ({ entry }) => nameOf(entry));
    const namesakeOf = (edit: Entry): Port | undefined => (nameOf(edit) ? byName.get(nameOf(edit))?.[0] : undefined);
    const named = new Set(entriesOf(edits).map(namesakeOf));
    const others = sharers.filter((port) => !named.has(port));
    for (const { entry: edit, origin } of joined(edits)) {
      // Of several aliases, kustomize patches the last.
      const target = namesakeOf(edit) ?? others.pop();
      if (target) replaced.set(target, patched(replaced.get(target) ?? target.entry, edit));
      else added.push({ entry: patched({}, edit), index: undefined, origin });
      // A patch that gives a port with several aliases one new name replaces all the old names.
      const renamesAll = target && edits.length === 1 && nameOf(edit) && nameOf(target.entry) && !namesakeOf(edit);
      if (renamesAll) for (const alias of others) replaced.set(alias, undefined);
    }
  }
  return { ports: [...withEntries(kept, replaced), ...added], keys };
}

const ALIAS_FIELDS = ["name", "hostIP", "hostPort"];

/**
 * Combines a patch's entries for one number and protocol. Two entries stay apart only if their names or host bindings
 * differ.
 */
function joined(edits: Port[]): Port[] {
  const tellsAllApart = (field: string): boolean =>
    new Set(edits.flatMap(({ entry }) => (entry[field] ? [entry[field]] : []))).size === edits.length;
  if (edits.length < 2 || ALIAS_FIELDS.some(tellsAllApart)) return edits;
  const result: Port[] = [];
  for (const edit of edits) {
    const agrees = ({ entry }: Port): boolean =>
      ALIAS_FIELDS.every((field) => !edit.entry[field] || (entry[field] ?? edit.entry[field]) === edit.entry[field]);
    const same = result.find(agrees);
    if (same) same.entry = { ...same.entry, ...edit.entry };
    else result.push({ ...edit });
  }
  return result;
}

/**
 * Finds the key (number and protocol) that a patch entry means. A patch entry with no protocol means TCP, with two
 * exceptions. It means the list entry that has the same number and name. Failing that, it means the only protocol that
 * the list has on that number, unless the two entries have different names.
 */
function keyFinder(entries: Entry[], patch: Entry[]): (edit: Entry) => string {
  const stated = new Set(patch.filter(statesProtocol).map(keyOf));
  const keysByNumber = groupBy(distinctBy(entries, keyOf), numberOf);
  const candidates = entries.filter((entry) => !stated.has(keyOf(entry)));
  const byNumber = groupBy(candidates, numberOf);
  const byName = groupBy(candidates, (entry) => `${numberOf(entry)} ${nameOf(entry) ?? ""}`);
  return (edit) => {
    if (statesProtocol(edit)) return keyOf(edit);
    const [number, name] = [numberOf(edit), nameOf(edit)];
    const namesake = name && byName.get(`${number} ${name}`)?.[0];
    if (namesake) return keyOf(namesake);
    if (keysByNumber.get(number)?.length !== 1) return keyOf(edit);
    // A different name shows that the patch adds a TCP twin. A list entry without a name is edited instead.
    const [only] = (name ? byName.get(`${number} `) : byNumber.get(number)) ?? [];
    return keyOf(only ?? edit);
  };
}

/** In a patch, null removes a field. A patch entry that states no protocol leaves the entry's protocol as it is. */
function patched(entry: Entry, edit: Entry): Entry {
  const fields = Object.keys(edit).filter(
    (field) => field !== "$patch" && (field !== "protocol" || statesProtocol(edit)),
  );
  return withFields(
    entry,
    fields.map((field) => [field, edit[field] ?? undefined]),
  );
}
