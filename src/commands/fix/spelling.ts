/** The edits that a person would make: a protocol in the base and in each patch that must agree with it. */
import { groupBy, withField } from "../../base/data.ts";
import { fieldId } from "../../manifests/drafts.ts";
import type { Field } from "../../manifests/field.ts";
import { below } from "../../merges/address.ts";
import { align } from "../../merges/align.ts";
import type { PatchEntry } from "../../merges/replay-state.ts";
import { describe, describeAll } from "../../ports/describe.ts";
import type { Entry } from "../../ports/entry.ts";
import {
  areTwins,
  differingFields,
  hasNumber,
  isUnset,
  keyOf,
  numberOf,
  protocolOf,
  sameEntry,
  statesProtocol,
  withFieldsOf,
} from "../../ports/entry.ts";
import { respell, spellTcp } from "../../ports/normalize.ts";
import type { Port } from "../../ports/port.ts";
import { entriesOf, keysOf, namesOf, numbersOf, stepOf } from "../../ports/port.ts";
import { renumbered, renumberingsIn } from "../../ports/repeats.ts";
import { misspeltFields } from "../check/curable.ts";
import type { BuiltList } from "./builds.ts";
import { fragileIn } from "./builds.ts";
import type { SourceEdit } from "./edits.ts";
import { appendEdit, entryEdit, portsAt } from "./edits.ts";

/** What a plan may look at and write to. */
export interface Scope {
  bySite: Map<string, BuiltList[]>;
  /** By the id of a merge patch's entry, the lists that it reaches. */
  byPatchEntry: Map<string, BuiltList[]>;
  canEdit(field: Field): boolean;
}

export function scopeOf(lists: BuiltList[], canEdit: Scope["canEdit"]): Scope {
  const reached = lists.flatMap((built) => patchEntriesOf(built).map(({ field }) => ({ id: fieldId(field), built })));
  const byPatchEntry = Array.from(
    groupBy(reached, ({ id }) => id),
    ([id, own]): [string, BuiltList[]] => [id, own.map(({ built }) => built)],
  );
  return { bySite: groupBy(lists, ({ site }) => site), byPatchEntry: new Map(byPatchEntry), canEdit };
}

function patchEntriesOf({ steps }: BuiltList): PatchEntry[] {
  return steps?.replay.patchEntries ?? [];
}

export interface Spelling {
  edits: SourceEdit[];
  /** Whose lists the edits reach. */
  sites: Set<string>;
}

/** The numbers that kustomize gets wrong, or will. No spelling brings an alias back. */
export function numbersAtFault({ list, steps }: BuiltList, ports = list.ports): Set<string> {
  const meant = steps && steps.history.length > 0 ? steps.replay.meant : ports;
  const { missing, wrong } = align(ports, meant);
  const keys = keysOf(ports);
  const lostTwins = missing.filter(({ entry }) => !keys.has(keyOf(entry)));
  // The delete that goes beside a renumbering must be able to tell one twin from the other.
  const hasTwin = ({ entry }: Port): boolean => meant.some((other) => areTwins(entry, other.entry));
  const renumbered = renumberingsIn(meant)
    .flatMap((group) => group.slice(0, -1))
    .filter(hasTwin);
  return numbersOf([...lostTwins, ...wrong.map(({ actual }) => actual), ...fragileIn(ports), ...renumbered]);
}

export function allNumbers({ list, goal, base }: BuiltList): Set<string> {
  return numbersOf([...list.ports, ...goal, ...(base?.ports ?? [])]);
}

/** Once a number is spelt in one place, it must be in its base, in that base's other patches, and in their other bases. */
export function spellingFor(faulty: BuiltList[], numbersIn: (built: BuiltList) => Set<string>, scope: Scope): Spelling {
  const edits: SourceEdit[] = [];
  const spelt = new Map<string, Set<string>>(faulty.map(({ site }) => [site, new Set()]));

  function spell(site: string, number: string): void {
    const numbers = spelt.get(site) ?? new Set();
    if (numbers.has(number)) return;
    spelt.set(site, numbers.add(number));
    for (const built of scope.bySite.get(site) ?? []) {
      edits.push(...writtenLists(built).flatMap((field) => withTcp(field, number)));
      for (const patchEntry of patchEntriesOf(built).filter(({ entry }) => numberOf(entry) === number)) {
        const own = scope.canEdit(patchEntry.field) ? agreeing(patchEntry, built, scope) : [];
        edits.push(...own);
        if (own.length > 0)
          for (const other of scope.byPatchEntry.get(fieldId(patchEntry.field)) ?? []) spell(other.site, number);
      }
    }
  }

  for (const built of faulty) for (const number of numbersIn(built)) spell(built.site, number);
  const completions = faulty.flatMap((built) => [
    ...renumberings(built, spelt.get(built.site) ?? new Set(), scope),
    ...restatements(built),
    ...respellings(built),
  ]);
  return {
    edits: [...completions, ...edits].filter(({ field }) => scope.canEdit(field)),
    sites: new Set(spelt.keys()),
  };
}

/** The lists in the user's files that this one is built from. */
export function sourcesOf(built: BuiltList): Field[] {
  return [...writtenLists(built), ...patchEntriesOf(built).map(({ field }) => field.parent)];
}

/** The base's list, and the entries that JSON patches write into it. */
function writtenLists({ base, steps }: BuiltList): Field[] {
  const values = (steps?.history ?? []).flatMap(({ step, after }) =>
    step.type === "json"
      ? step.operations.filter(({ address }) => below(address, after)).map(({ value }) => value)
      : [],
  );
  const lists = values.map((value) => (value.at("ports").value === undefined ? value : value.at("ports")));
  return [...(base ? [base.field] : []), ...lists];
}

function withTcp(field: Field, number: string): SourceEdit[] {
  const isUnspelled = ({ entry }: Port): boolean => numberOf(entry) === number && !statesProtocol(entry);
  if (!portsAt(field).some(isUnspelled)) return [];
  const update = (ports: Port[]): Port[] =>
    ports.flatMap((port) => (isUnspelled(port) ? spellTcp([port], "all") : port));
  return [{ field, update, says: `stated the protocol of ${number}/TCP` }];
}

/** Where the base is not the user's to edit, the patch goes by the base's spelling. */
function agreeing(
  { entry, field, key, alsoDeletes }: PatchEntry,
  { base, steps }: BuiltList,
  { canEdit }: Scope,
): SourceEdit[] {
  const originals = entriesOf(steps?.history[0]?.before.ports ?? []);
  const staysUnspelled =
    !(base && canEdit(base.field)) && originals.some((one) => keyOf(one) === key && !statesProtocol(one));
  if (staysUnspelled) {
    const says = `took the protocol off ${key}, as its base has none`;
    return statesProtocol(entry) ? [entryEdit(field, says, (old) => withField(old, "protocol", undefined))] : [];
  }
  if (statesProtocol(entry)) return [];
  const protocol = key.slice(key.lastIndexOf("/") + 1);
  return [
    entryEdit(field, `stated the protocol of ${key}`, (old) => (statesProtocol(old) ? old : { ...old, protocol })),
    ...alsoDeletes.map((twin) => deletion(field.parent, twin, true)),
  ];
}

function deletion(list: Field, entry: Entry, withProtocol: boolean): SourceEdit {
  const address = withFieldsOf({}, entry, ["port", "containerPort"]);
  const protocol = withProtocol && { protocol: protocolOf(entry) };
  return appendEdit(list, `added a delete of ${describe(entry)}`, { ...address, ...protocol, $patch: "delete" });
}

/** A new number needs a delete of the old one beside it, and the fields that the old entry had. */
function renumberings(built: BuiltList, spelt: Set<string>, { canEdit }: Scope): SourceEdit[] {
  const edits: SourceEdit[] = [];
  const isBaseSpelt = (entry: Entry): boolean =>
    spelt.has(numberOf(entry)) && built.base !== undefined && canEdit(built.base.field);
  for (const [first, ...later] of renumberingsIn(built.steps?.replay.meant ?? [])) {
    let old = first.entry;
    for (const port of later) {
      const field = patchEntriesOf(built).find(
        ({ step, key }) => step === stepOf(port) && key === keyOf(port.entry),
      )?.field;
      const whole = renumbered(old, port.entry);
      if (field && !sameEntry(whole, port.entry)) {
        edits.push(
          entryEdit(field, `gave ${describe(whole)} the fields of ${keyOf(old)}`, (entry) => ({ ...whole, ...entry })),
        );
      }
      if (field) edits.push(deletion(field.parent, old, statesProtocol(old) || isBaseSpelt(old)));
      old = sameEntry(whole, port.entry) ? port.entry : whole;
    }
  }
  return edits;
}

/** A patch that takes the place of the list must state each entry in full. */
function restatements(built: BuiltList): SourceEdit[] {
  return patchEntriesOf(built).flatMap(({ entry, field, key, restates }) => {
    const whole = entriesOf(built.goal).find((one) => restates && keyOf(one) === key);
    const fields = whole ? differingFields(entry, whole).filter((name) => isUnset(entry[name])) : [];
    if (!whole || fields.length === 0) return [];
    return [
      entryEdit(field, `stated the ${fields.join(" and ")} of ${describe(whole)}`, (old) =>
        withFieldsOf(old, whole, fields),
      ),
    ];
  });
}

/** Quoted numbers, lower-case protocols and `TCP,UDP`, wherever this list's entries are written. */
function respellings(built: BuiltList): SourceEdit[] {
  const update = (ports: Port[]): Port[] =>
    respell(ports, built.list.container === undefined, () => namesOf(ports)).ports;
  return sourcesOf(built).flatMap((field) => {
    const misspelt = entriesOf(portsAt(field)).filter((entry) => hasNumber(entry) && misspeltFields(entry).length > 0);
    return misspelt.length > 0
      ? [{ field, update, says: `wrote ${describeAll(misspelt)} as the API server takes it` }]
      : [];
  });
}
