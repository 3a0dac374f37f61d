/** Where a built list's entries are written, and which other lists those places reach. */
import { groupBy } from "../../base/data.ts";
import { fieldId } from "../../manifests/drafts.ts";
import type { Field } from "../../manifests/field.ts";
import { below } from "../../merges/address.ts";
import type { PatchEntry } from "../../merges/replay-state.ts";
import type { Operation } from "../../merges/steps.ts";
import type { PortList } from "../../ports/lists.ts";
import type { BuiltList } from "./builds.ts";

/** What a cure may look at and write to. */
export interface Scope {
  listsAt(site: string): BuiltList[];
  /** The sites of all lists that a merge patch's entry reaches. */
  sitesReachedBy(patchEntry: Field): string[];
  canEdit(field: Field): boolean;
}

export function scopeOf(lists: BuiltList[], canEdit: Scope["canEdit"]): Scope {
  const bySite = groupBy(lists, ({ site }) => site);
  const uses = lists.flatMap((built) => patchEntriesOf(built).map(({ field }) => ({ field, site: built.site })));
  const byPatchEntry = groupBy(uses, ({ field }) => fieldId(field));
  return {
    listsAt: (site) => bySite.get(site) ?? [],
    sitesReachedBy: (field) => byPatchEntry.get(fieldId(field))?.map(({ site }) => site) ?? [],
    canEdit,
  };
}

export function canEditBase({ base }: BuiltList, { canEdit }: Scope): boolean {
  return base !== undefined && canEdit(base);
}

export function patchEntriesOf({ steps }: BuiltList): PatchEntry[] {
  return steps?.replay.patchEntries ?? [];
}

/** The lists in the user's files that this one is built from. */
export function sourcesOf(built: BuiltList): Field[] {
  return [...declarationsOf(built), ...patchEntriesOf(built).map(({ field }) => field.parent)];
}

/** The base's list, and the lists and entries that JSON patches write in its place. */
export function declarationsOf({ base, steps }: BuiltList): Field[] {
  const written = (steps?.history ?? []).flatMap(({ step, after }) =>
    step.type === "json" ? step.operations.flatMap((operation) => writtenBy(operation, after)) : [],
  );
  return base ? [base, ...written] : written;
}

function writtenBy({ address, value }: Operation, list: PortList): Field[] {
  const appendsContainer = address.at(-1) === "-" && address.length === list.path.length - 1;
  if (appendsContainer && value.at("name").text !== list.container) return [];
  const isOnTheWay = below(appendsContainer ? address.slice(0, -1) : address, list) !== undefined;
  return isOnTheWay ? [value.at(...list.path.slice(address.length))] : [];
}
