/** The edits that a person would make: stating a protocol, and completing what an entry or a patch leaves out. */

import { groupBy, withField } from "../../base/data.ts";
import { perObject } from "../../base/memo.ts";
import { describe, describeAll } from "../../function/ports/describe.ts";
import {
  differingFields,
  type Entry,
  hasNumber,
  isUnset,
  keyOf,
  numberOf,
  onSameNumber,
  protocolsOf,
  sameEntry,
  statesProtocol,
  twinTest,
  withFieldsOf,
} from "../../function/ports/entry.ts";
import { isServiceList } from "../../function/ports/lists.ts";
import { normalizeEntries, withExplicitTcp } from "../../function/ports/normalize.ts";
import { entriesOf, keysOf, namesOf, numbersOf, type Port, stepOf } from "../../function/ports/port.ts";
import { renumbered, renumberingsIn } from "../../function/ports/repeats.ts";
import { align } from "../../kustomize/replay/align.ts";
import type { PatchEntry } from "../../kustomize/replay/state.ts";
import type { Field } from "../../yaml/read/resources.ts";
import { fieldsToNormalize } from "../fixable.ts";
import {
  type BuiltList,
  canEditBase,
  declarationsOf,
  fragileIn,
  patchEntriesOf,
  patchEntriesOn,
  type Sources,
  sourcesOf,
} from "./lists.ts";
import { deleteProposal, entryProposal, listProposal, type Proposal, portsAt } from "./proposals.ts";

/** The edits for one port number are made or left out together. Those for a whole list have an empty `number`. */
export type NumberEdit = Proposal & { number: string };

function forNumber(number: string, proposals: Proposal[]): NumberEdit[] {
  return proposals.map((proposal) => ({ ...proposal, number }));
}

interface ProtocolEdits {
  proposals: NumberEdit[];
  /** Whose lists the proposals reach. */
  sites: Set<string>;
}

/** The numbers that kustomize gets wrong, or will. Stating a protocol does not bring an alias back. */
export function numbersAtFault({ list, steps }: BuiltList, ports = list.ports): Set<string> {
  const intended = steps && steps.history.length > 0 ? steps.replay.intended : ports;
  const { missing, wrong } = align(ports, intended);
  const keys = keysOf(ports);
  const lostTwins = missing.filter(({ entry }) => !keys.has(keyOf(entry)));
  // The delete that goes beside a renumbering must be able to tell one twin from the other.
  const hasTwin = twinTest(entriesOf(intended));
  const renumbered = renumberingsIn(intended)
    .flatMap((group) => group.slice(0, -1))
    .filter(({ entry }) => hasTwin(entry));
  return numbersOf([...lostTwins, ...wrong.map(({ actual }) => actual), ...fragileIn(ports), ...renumbered]);
}

export function allNumbers({ list, intended, base }: BuiltList): Set<string> {
  return numbersOf([...list.ports, ...intended, ...(base ? portsAt(base) : [])]);
}

/**
 * kustomize matches a patch entry only if it states its protocol as the base does. So the patch follows the base, which
 * others may use too. Only twins need a protocol in the base, then in all its patches, and in their other bases.
 */
export function protocolEdits(
  faulty: BuiltList[],
  numbersIn: (built: BuiltList) => Set<string>,
  sources: Sources,
): ProtocolEdits {
  const protocols: NumberEdit[] = [];
  const sites = new Set(faulty.map(({ site }) => site));
  const explicit = new Set<string>();

  function makeExplicit(site: string, number: string): void {
    if (explicit.has(`${number} ${site}`)) return;
    explicit.add(`${number} ${site}`);
    sites.add(site);
    for (const built of sources.listsAt(site)) {
      protocols.push(...declarationsOf(built).flatMap((field) => forNumber(number, withTcp(field, number))));
      for (const other of agree(built, number, canEditBase(built, sources))) makeExplicit(other, number);
    }
  }

  /** Edits the list's patch entries on that number, and returns the sites that those reach. */
  function agree(built: BuiltList, number: string, isBaseExplicit: boolean): string[] {
    const entries = patchEntriesOn(built, number).filter(({ field }) => sources.canEdit(field));
    return entries.flatMap((patchEntry) => {
      const proposals = agreeing(patchEntry, isBaseExplicit || isDeclaredExplicit(patchEntry, built));
      protocols.push(...forNumber(number, proposals));
      return proposals.length > 0 ? sources.sitesReachedBy(patchEntry.field) : [];
    });
  }

  function renumber(built: BuiltList): NumberEdit[] {
    return renumberingsOf(built).flatMap((renumbering) => {
      const { field, old } = renumbering;
      for (const site of sources.sitesReachedBy(field)) sites.add(site);
      const becomesExplicit = explicit.has(`${numberOf(old)} ${built.site}`) && canEditBase(built, sources);
      return forNumber(numberOf(old), completeRenumbering(renumbering, statesProtocol(old) || becomesExplicit));
    });
  }

  const wanted = faulty.flatMap((built) => Array.from(numbersIn(built), (number) => ({ built, number })));
  for (const { built, number } of wanted) if (twinNumbersOf(built).has(number)) makeExplicit(built.site, number);
  for (const { built, number } of wanted) {
    if (!explicit.has(`${number} ${built.site}`)) for (const site of agree(built, number, false)) sites.add(site);
  }
  const completions = faulty.flatMap((built) => [
    ...renumber(built),
    ...completeRestatements(built),
    ...forNumber("", normalizations(built)),
  ]);
  return { proposals: [...completions, ...protocols].filter(({ field }) => sources.canEdit(field)), sites };
}

/** At any time in the list's history. */
const twinNumbersOf = perObject(({ list, intended, steps }: BuiltList): Set<string> => {
  const byNumber = groupBy([...entriesOf([...list.ports, ...intended]), ...(steps?.replay.seen ?? [])], numberOf);
  return new Set(
    [...byNumber].flatMap(([number, same]) => (new Set(same.flatMap(protocolsOf)).size > 1 ? number : [])),
  );
});

const entriesOfList = perObject(entriesOf);

/** Whether the entry that a patch entry is for states its protocol where it first appears. */
function isDeclaredExplicit({ entry, key, step }: PatchEntry, built: BuiltList): boolean {
  const before = built.steps?.history.findLast((transition) => transition.step.id <= step)?.before.ports ?? [];
  const declared =
    onSameNumber(entriesOfList(before), entry).findLast((one) => keyOf(one) === key) ??
    patchEntriesOn(built, numberOf(entry)).find((one) => one.key === key)?.entry;
  return declared === undefined || statesProtocol(declared) || !key.endsWith("/TCP");
}

function withTcp(field: Field, number: string): Proposal[] {
  const isImplicit = ({ entry }: Port): boolean => numberOf(entry) === number && !statesProtocol(entry);
  if (!portsAt(field).some(isImplicit)) return [];
  const update = (ports: Port[]): Port[] =>
    ports.flatMap((port) => (isImplicit(port) ? withExplicitTcp([port], "all") : port));
  return [listProposal(field, `stated the protocol of ${number}/TCP`, update)];
}

function agreeing({ entry, field, key, alsoDeletes }: PatchEntry, isExplicit: boolean): Proposal[] {
  if (statesProtocol(entry) === isExplicit) return [];
  if (!isExplicit)
    return [
      entryProposal(field, `took the protocol off ${key}, as its base has none`, (old) =>
        withField(old, "protocol", undefined),
      ),
    ];
  const protocol = key.slice(key.lastIndexOf("/") + 1);
  return [
    entryProposal(field, `stated the protocol of ${key}`, (old) => (statesProtocol(old) ? old : { ...old, protocol })),
    ...alsoDeletes.map((twin) => deleteProposal(field.parent, twin, true)),
  ];
}

/** An entry of a merge patch that gives an older entry a new number. */
interface Renumbering {
  field: Field;
  old: Entry;
  entry: Entry;
  /** Whether the old entry has an alias, which a delete would take with it. */
  hasAlias: boolean;
}

function renumberingsOf(built: BuiltList): Renumbering[] {
  const found: Renumbering[] = [];
  const keys = keysOf(built.intended);
  for (const [first, ...later] of renumberingsIn(built.steps?.replay.intended ?? [])) {
    let old = first.entry;
    for (const port of later) {
      const { entry } = port;
      const written = patchEntriesOn(built, numberOf(entry)).find(
        ({ step, key }) => step === stepOf(port) && key === keyOf(entry),
      );
      if (written) found.push({ field: written.field, old, entry, hasAlias: keys.has(keyOf(old)) });
      const whole = renumbered(old, entry);
      old = sameEntry(whole, entry) ? entry : whole;
    }
  }
  return found;
}

/** A new number needs the fields that the old entry had, and a delete that states a protocol only if that entry does. */
function completeRenumbering({ field, old, entry, hasAlias }: Renumbering, isOldExplicit: boolean): Proposal[] {
  const whole = renumbered(old, entry);
  const deletion = hasAlias ? [] : [deleteProposal(field.parent, old, isOldExplicit)];
  if (sameEntry(whole, entry)) return deletion;
  const says = `gave ${describe(whole)} the fields of ${keyOf(old)}`;
  return [entryProposal(field, says, (written) => ({ ...whole, ...written })), ...deletion];
}

/** A patch that takes the place of the list must state each entry in full. */
function completeRestatements(built: BuiltList): NumberEdit[] {
  const restatements = patchEntriesOf(built).filter(({ restates }) => restates);
  return restatements.flatMap(({ entry, field, key }) => {
    const whole = onSameNumber(entriesOfList(built.intended), entry).find((one) => keyOf(one) === key);
    if (!whole) return [];
    const fields = differingFields(entry, whole).filter((name) => isUnset(entry[name]));
    const says = `stated the ${fields.join(" and ")} of ${describe(whole)}`;
    const completion = entryProposal(field, says, (written) => withFieldsOf(written, whole, fields));
    return forNumber(numberOf(entry), fields.length > 0 ? [completion] : []);
  });
}

/** Quoted numbers, lower-case protocols and `TCP,UDP`, wherever this list's entries are written. */
function normalizations(built: BuiltList): Proposal[] {
  const update = (ports: Port[]): Port[] =>
    normalizeEntries(ports, isServiceList(built.list), () => namesOf(ports)).ports;
  return sourcesOf(built).flatMap((field) => {
    const irregular = entriesOf(portsAt(field)).filter(
      (entry) => hasNumber(entry) && fieldsToNormalize(entry).length > 0,
    );
    return irregular.length > 0
      ? [listProposal(field, `wrote ${describeAll(irregular)} as the API server takes it`, update)]
      : [];
  });
}
