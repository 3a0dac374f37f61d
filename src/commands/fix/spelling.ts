/** The edits that a person would make: a protocol in the base and in each patch that must agree with it. */
import { withField } from "../../base/data.ts";
import type { Field } from "../../manifests/field.ts";
import { align } from "../../merges/align.ts";
import type { PatchEntry } from "../../merges/replay-state.ts";
import { areTwins, keyOf, numberOf, statesProtocol } from "../../ports/entry.ts";
import { spellTcp } from "../../ports/normalize.ts";
import type { Port } from "../../ports/port.ts";
import { entriesOf, keysOf, numbersOf } from "../../ports/port.ts";
import { renumberingsIn } from "../../ports/repeats.ts";
import type { BuiltList } from "./builds.ts";
import { fragileIn } from "./builds.ts";
import { completeRenumbering, completeRestatements, renumberingsOf, respellings } from "./completions.ts";
import type { SourceEdit } from "./edits.ts";
import { deleteEdit, entryEdit, portsAt } from "./edits.ts";
import type { Scope } from "./scope.ts";
import { canEditBase, declarationsOf, patchEntriesOf } from "./scope.ts";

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
  return numbersOf([...list.ports, ...goal, ...(base ? portsAt(base) : [])]);
}

/** Once a number is spelt in one place, it must be in its base, in that base's other patches, and in their other bases. */
export function spellingFor(faulty: BuiltList[], numbersIn: (built: BuiltList) => Set<string>, scope: Scope): Spelling {
  const protocols: SourceEdit[] = [];
  const sites = new Set(faulty.map(({ site }) => site));
  const spelt = new Set<string>();

  function spell(site: string, number: string): void {
    if (spelt.has(`${number} ${site}`)) return;
    spelt.add(`${number} ${site}`);
    sites.add(site);
    for (const built of scope.listsAt(site)) {
      protocols.push(...declarationsOf(built).flatMap((field) => withTcp(field, number)));
      for (const patchEntry of patchEntriesOf(built).filter(({ entry }) => numberOf(entry) === number)) {
        const edits = scope.canEdit(patchEntry.field) ? agreeing(patchEntry, built, scope) : [];
        if (edits.length === 0) continue;
        protocols.push(...edits);
        for (const other of scope.sitesReachedBy(patchEntry.field)) spell(other, number);
      }
    }
  }

  function renumber(built: BuiltList): SourceEdit[] {
    return renumberingsOf(built).flatMap((renumbering) => {
      const { field, old } = renumbering;
      for (const site of scope.sitesReachedBy(field)) sites.add(site);
      const getsSpelt = spelt.has(`${numberOf(old)} ${built.site}`) && canEditBase(built, scope);
      return completeRenumbering(renumbering, statesProtocol(old) || getsSpelt);
    });
  }

  for (const built of faulty) {
    for (const number of numbersIn(built)) spell(built.site, number);
  }
  const completions = faulty.flatMap((built) => [
    ...renumber(built),
    ...completeRestatements(built),
    ...respellings(built),
  ]);
  return { edits: [...completions, ...protocols].filter(({ field }) => scope.canEdit(field)), sites };
}

function withTcp(field: Field, number: string): SourceEdit[] {
  const isUnspelled = ({ entry }: Port): boolean => numberOf(entry) === number && !statesProtocol(entry);
  if (!portsAt(field).some(isUnspelled)) return [];
  const update = (ports: Port[]): Port[] =>
    ports.flatMap((port) => (isUnspelled(port) ? spellTcp([port], "all") : port));
  return [{ field, update, says: `stated the protocol of ${number}/TCP` }];
}

/** Where the base is not the user's to edit, the patch goes by the base's spelling. */
function agreeing({ entry, field, key, alsoDeletes }: PatchEntry, built: BuiltList, scope: Scope): SourceEdit[] {
  const originals = entriesOf(built.steps?.history[0]?.before.ports ?? []);
  const isBaseUnspelled = originals.some((original) => keyOf(original) === key && !statesProtocol(original));
  if (isBaseUnspelled && !canEditBase(built, scope)) {
    const says = `took the protocol off ${key}, as its base has none`;
    return statesProtocol(entry) ? [entryEdit(field, says, (old) => withField(old, "protocol", undefined))] : [];
  }
  if (statesProtocol(entry)) return [];
  const protocol = key.slice(key.lastIndexOf("/") + 1);
  return [
    entryEdit(field, `stated the protocol of ${key}`, (old) => (statesProtocol(old) ? old : { ...old, protocol })),
    ...alsoDeletes.map((twin) => deleteEdit(field.parent, twin, true)),
  ];
}
