/** The edits that a person would make by hand: stating a protocol, and completing a patch entry that omits fields. */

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

/** The edits for one port number are made or left out together. An edit for a whole list has an empty `number`. */
export type NumberEdit = Proposal & { number: string };

function forNumber(number: string, proposals: Proposal[]): NumberEdit[] {
  return proposals.map((proposal) => ({ ...proposal, number }));
}

interface ProtocolEdits {
  proposals: NumberEdit[];
  /** The `site` of every list that the proposals can change. */
  sites: Set<string>;
}

/**
 * The port numbers whose entries `--fix` tries to repair by editing protocols: those that kustomize builds wrong, or
 * that the next merge patch would damage. A lost entry does not count if the list still has its number and protocol
 * under another name (an alias), since no edit of a protocol brings that entry back.
 */
export function numbersAtFault({ list, steps }: BuiltList, ports = list.ports): Set<string> {
  const intended = steps && steps.history.length > 0 ? steps.replay.intended : ports;
  const { missing, wrong } = align(ports, intended);
  const keys = keysOf(ports);
  const lostTwins = missing.filter(({ entry }) => !keys.has(keyOf(entry)));
  // A renumbered twin needs a protocol too, so that the `$patch: delete` for its old number spares the other twin.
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
 * kustomize matches a patch entry to a base entry only if both state a protocol or both omit it. The patch is normally
 * edited to agree with the base, since other overlays may use the base. Only for twins does the base get a protocol.
 * Then every patch of that base needs the protocol, and so does every other base that those patches apply to.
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

  /** Makes the patch entries on a number agree with the base. Returns the sites that the edited entries apply to. */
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

/** The port numbers that have twins at any step of the list's build. */
const twinNumbersOf = perObject(({ list, intended, steps }: BuiltList): Set<string> => {
  const byNumber = groupBy([...entriesOf([...list.ports, ...intended]), ...(steps?.replay.seen ?? [])], numberOf);
  return new Set(
    [...byNumber].flatMap(([number, same]) => (new Set(same.flatMap(protocolsOf)).size > 1 ? number : [])),
  );
});

const entriesOfList = perObject(entriesOf);

/** Whether the entry that a patch entry is meant to change states its protocol before that patch runs. */
function isDeclaredExplicit({ entry, key, step }: PatchEntry, built: BuiltList): boolean {
  const before = built.steps?.history.findLast((transition) => transition.step.id <= step)?.before.ports ?? [];
  const declared =
    onSameNumber(entriesOfList(before), entry).findLast((other) => keyOf(other) === key) ??
    patchEntriesOn(built, numberOf(entry)).find((other) => other.key === key)?.entry;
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
      entryProposal(field, `removed the protocol from the patch entry for ${key}, as the base states none`, (old) =>
        withField(old, "protocol", undefined),
      ),
    ];
  const protocol = key.slice(key.lastIndexOf("/") + 1);
  return [
    entryProposal(field, `stated the protocol of ${key}`, (old) => (statesProtocol(old) ? old : { ...old, protocol })),
    ...alsoDeletes.map((twin) => deleteProposal(field.parent, twin, true)),
  ];
}

/** An entry of a merge patch that is meant to give an existing entry a new port number. */
interface Renumbering {
  field: Field;
  old: Entry;
  entry: Entry;
  /** Whether the old entry has an alias, which a `$patch: delete` for the old entry would remove too. */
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

/**
 * To renumber a port, a patch must repeat the old entry's other fields and delete the old entry. The delete states a
 * protocol only if the old entry does, or else kustomize would not match the two.
 */
function completeRenumbering({ field, old, entry, hasAlias }: Renumbering, isOldExplicit: boolean): Proposal[] {
  const whole = renumbered(old, entry);
  const deletion = hasAlias ? [] : [deleteProposal(field.parent, old, isOldExplicit)];
  if (sameEntry(whole, entry)) return deletion;
  const says = `copied the missing fields from the old entry ${keyOf(old)} to the patch entry for ${describe(whole)}`;
  return [entryProposal(field, says, (written) => ({ ...whole, ...written })), ...deletion];
}

/** Where kustomize replaces the whole list with a patch's list, the patch must state every field of each entry. */
function completeRestatements(built: BuiltList): NumberEdit[] {
  const restatements = patchEntriesOf(built).filter(({ restates }) => restates);
  return restatements.flatMap(({ entry, field, key }) => {
    const whole = onSameNumber(entriesOfList(built.intended), entry).find((other) => keyOf(other) === key);
    if (!whole) return [];
    const fields = differingFields(entry, whole).filter((name) => isUnset(entry[name]));
    const says = `stated the ${fields.join(" and ")} of ${describe(whole)}`;
    const completion = entryProposal(field, says, (written) => withFieldsOf(written, whole, fields));
    return forNumber(numberOf(entry), fields.length > 0 ? [completion] : []);
  });
}

/** Corrects quoted numbers, lower-case protocols and `TCP,UDP` in every file that the list's entries come from. */
function normalizations(built: BuiltList): Proposal[] {
  const update = (ports: Port[]): Port[] =>
    normalizeEntries(ports, isServiceList(built.list), () => namesOf(ports)).ports;
  return sourcesOf(built).flatMap((field) => {
    const irregular = entriesOf(portsAt(field)).filter(
      (entry) => hasNumber(entry) && fieldsToNormalize(entry).length > 0,
    );
    return irregular.length > 0
      ? [listProposal(field, `rewrote ${describeAll(irregular)} in the form that the API server accepts`, update)]
      : [];
  });
}
