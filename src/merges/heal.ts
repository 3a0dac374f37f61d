/** What a live list should be, where client-side apply's merge by number explains the difference. */
import { groupBy, type JsonMap, withField } from "../base/data.ts";
import { knownKey } from "../ports/conflicts.ts";
import { differingFields, type Entry, identityOf, nameOf, numberOf, withFieldsOf } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import { sameList } from "../ports/match.ts";
import { asOriginals, entriesOf } from "../ports/port.ts";
import { withoutRemoved } from "../ports/removal.ts";
import { isDefault, updated } from "./api-server.ts";
import { finderIn, pairsOf } from "./apply.ts";
import { type Evidence, isLostInMerge, isStray, judgeField, type OnNumber, type Verdict } from "./blame.ts";
import { explainedNumbers } from "./last-apply.ts";

export interface LiveList extends Evidence {
  list: PortList;
  spec: JsonMap;
  live: Entry[];
  manifest: Entry[];
  /** What `portmend.dev/removed` lists. */
  removed: Set<string>;
}

export interface Healing {
  /** Undefined when the live list can stay. */
  entries: Entry[] | undefined;
  /** Whether the repair goes beyond what the last apply is known to have done. */
  isAssumed: boolean;
  /** Live entries that stay other than the manifest has them, as someone else's work. */
  kept: Entry[];
  /** What may be a hand edit, and stays: intended entries that are gone, and live ones that moved or changed. */
  missing: Entry[];
  moved: Entry[];
  edited: Entry[];
}

/** Names that the live list has on another number than the manifest. Each later apply then repeats them. */
interface MovedNames {
  staying: Set<string | undefined>;
  returning: Set<string | undefined>;
}

const HEALTHY: Healing = { entries: undefined, isAssumed: false, kept: [], missing: [], moved: [], edited: [] };

export function heal(subject: LiveList): Healing {
  if (isPlainlyHealthy(subject)) return HEALTHY;
  const { list, live, lastApply, reopen } = subject;
  const intended = intendedEntries(subject);
  const counterparts = pairsOf(live, intended);
  const pairs = new Map(Array.from(counterparts, ([found, wanted]) => [wanted, found]));
  const explained = lastApply ? explainedNumbers(lastApply, live, intended) : new Set();
  const [wantedOn, presentOn] = [groupBy(intended, numberOf), groupBy(live, numberOf)];
  const beside = (entry: Entry): OnNumber => ({
    ...subject,
    wanted: wantedOn.get(numberOf(entry)) ?? [],
    present: presentOn.get(numberOf(entry)) ?? [],
    pairs,
    isSure: reopen || explained.has(numberOf(entry)),
  });

  const displaced = onOtherNumbers(live, intended);
  const moved = displaced.filter((entry) => !beside(entry).isSure);
  const names: MovedNames = {
    staying: new Set(moved.map(nameOf)),
    returning: new Set(displaced.filter((entry) => beside(entry).isSure).map(nameOf)),
  };
  const unwanted = live.filter((entry) => !counterparts.has(entry));
  const strays = unwanted.filter((entry) => names.returning.has(nameOf(entry)) || isStray(entry, beside(entry)));
  const others = unwanted.filter((entry) => !strays.includes(entry));

  const own: Entry[] = [];
  const left: Record<"kept" | "edited" | "missing", Entry[]> = { kept: [...others], edited: [], missing: [] };
  for (const wanted of intended) {
    const [found, on] = [pairs.get(wanted), beside(wanted)];
    if (found) {
      const verdicts = groupBy(differences(found, wanted, list), (field) => {
        return (field === "name" && judgeName(found, wanted, names)) || judgeField(field, found, wanted, on);
      });
      own.push(withFieldsOf(found, wanted, verdicts.get("damage") ?? []));
      if (verdicts.has("edited")) left.edited.push(found);
      else if (verdicts.has("kept")) left.kept.push(found);
    } else if (isLostInMerge(on) && !names.staying.has(nameOf(wanted))) own.push(withNodePort(wanted, strays, on));
    else left.missing.push(wanted);
  }

  // In the manifest's order, or the next apply would find something to change.
  const entries = [...own, ...others];
  const changed = [...absentFrom(live, entries), ...absentFrom(entries, live)];
  return {
    ...left,
    entries: sameList(asOriginals(entries), asOriginals(live)) ? undefined : entries,
    isAssumed: changed.some((entry) => !explained.has(numberOf(entry))),
    kept: absentFrom(moved, left.kept),
    moved,
  };
}

/** Most lists share no number and are all there, and a large cluster has thousands. */
function isPlainlyHealthy({ live, manifest, lastApply }: LiveList): boolean {
  if (lastApply?.wrong.size || new Set(live.map(numberOf)).size < live.length) return false;
  return String(live.map(identityOf)) === String(manifest.map(identityOf));
}

/** As the server would store them. A Service whose type was changed by hand may take no nodePort. */
function intendedEntries({ manifest, live, removed, spec }: LiveList): Entry[] {
  const entries = entriesOf(withoutRemoved(asOriginals(manifest), asOriginals(live), removed));
  return updated(entries.filter(knownKey), [], spec);
}

function onOtherNumbers(live: Entry[], intended: Entry[]): Entry[] {
  const numbers = new Map(intended.map((entry) => [nameOf(entry), numberOf(entry)]));
  return live.filter((entry) => nameOf(entry) && (numbers.get(nameOf(entry)) ?? numberOf(entry)) !== numberOf(entry));
}

function differences(found: Entry, wanted: Entry, list: PortList): string[] {
  return differingFields(found, wanted).filter((field) => field in wanted || !isDefault(found, field, list));
}

/** A name cannot be on two entries, so it stays or returns on both of its numbers at once. */
function judgeName(found: Entry, wanted: Entry, { staying, returning }: MovedNames): Verdict | undefined {
  if (staying.has(nameOf(wanted))) return "kept";
  return returning.has(nameOf(wanted)) || returning.has(nameOf(found)) ? "damage" : undefined;
}

/**
 * An entry that comes back takes the nodePort of one that makes way for it, or its twin's, as on a create. One that
 * moves back to an empty number gets its own from the server, by its name.
 */
function withNodePort(wanted: Entry, strays: Entry[], { present }: OnNumber): Entry {
  const replaced = strays.filter((entry) => present.includes(entry));
  return withField(wanted, "nodePort", [wanted, ...replaced, ...present].find(({ nodePort }) => nodePort)?.nodePort);
}

function absentFrom(list: Entry[], entries: Entry[]): Entry[] {
  const find = finderIn(list);
  return entries.filter((entry) => !find(entry));
}
