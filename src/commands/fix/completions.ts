/** The edits that complete what an entry or a patch leaves out. */

import type { Field } from "../../manifests/field.ts";
import { describe, describeAll } from "../../ports/describe.ts";
import type { Entry } from "../../ports/entry.ts";
import { differingFields, hasNumber, isUnset, keyOf, sameEntry, withFieldsOf } from "../../ports/entry.ts";
import { isServiceList } from "../../ports/lists.ts";
import { respell } from "../../ports/normalize.ts";
import type { Port } from "../../ports/port.ts";
import { entriesOf, keysOf, namesOf, stepOf } from "../../ports/port.ts";
import { renumbered, renumberingsIn } from "../../ports/repeats.ts";
import { misspeltFields } from "../check/curable.ts";
import type { BuiltList } from "./builds.ts";
import type { SourceEdit } from "./edits.ts";
import { deleteEdit, entryEdit, portsAt } from "./edits.ts";
import { patchEntriesOf, sourcesOf } from "./scope.ts";

/** An entry of a merge patch that gives an older entry a new number. */
export interface Renumbering {
  field: Field;
  old: Entry;
  entry: Entry;
  /** Whether the old entry has an alias, which a delete would take with it. */
  hasAlias: boolean;
}

export function renumberingsOf(built: BuiltList): Renumbering[] {
  const found: Renumbering[] = [];
  const keys = keysOf(built.goal);
  for (const [first, ...later] of renumberingsIn(built.steps?.replay.meant ?? [])) {
    let old = first.entry;
    for (const port of later) {
      const { entry } = port;
      const written = patchEntriesOf(built).find(({ step, key }) => step === stepOf(port) && key === keyOf(entry));
      if (written) found.push({ field: written.field, old, entry, hasAlias: keys.has(keyOf(old)) });
      const whole = renumbered(old, entry);
      old = sameEntry(whole, entry) ? entry : whole;
    }
  }
  return found;
}

/** A new number needs the fields that the old entry had, and a delete beside it that is spelt as that entry is. */
export function completeRenumbering({ field, old, entry, hasAlias }: Renumbering, isOldSpelt: boolean): SourceEdit[] {
  const whole = renumbered(old, entry);
  const deletion = hasAlias ? [] : [deleteEdit(field.parent, old, isOldSpelt)];
  if (sameEntry(whole, entry)) return deletion;
  const says = `gave ${describe(whole)} the fields of ${keyOf(old)}`;
  return [entryEdit(field, says, (written) => ({ ...whole, ...written })), ...deletion];
}

/** A patch that takes the place of the list must state each entry in full. */
export function completeRestatements(built: BuiltList): SourceEdit[] {
  const restatements = patchEntriesOf(built).filter(({ restates }) => restates);
  return restatements.flatMap(({ entry, field, key }) => {
    const whole = entriesOf(built.goal).find((one) => keyOf(one) === key);
    if (!whole) return [];
    const fields = differingFields(entry, whole).filter((name) => isUnset(entry[name]));
    const says = `stated the ${fields.join(" and ")} of ${describe(whole)}`;
    return fields.length > 0 ? [entryEdit(field, says, (written) => withFieldsOf(written, whole, fields))] : [];
  });
}

/** Quoted numbers, lower-case protocols and `TCP,UDP`, wherever this list's entries are written. */
export function respellings(built: BuiltList): SourceEdit[] {
  const update = (ports: Port[]): Port[] => respell(ports, isServiceList(built.list), () => namesOf(ports)).ports;
  return sourcesOf(built).flatMap((field) => {
    const misspelt = entriesOf(portsAt(field)).filter((entry) => hasNumber(entry) && misspeltFields(entry).length > 0);
    return misspelt.length > 0
      ? [{ field, update, says: `wrote ${describeAll(misspelt)} as the API server takes it` }]
      : [];
  });
}
