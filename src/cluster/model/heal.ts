/** What a live list should be, where client-side apply's merge by number explains the difference. */

import { groupBy, type Json, type JsonMap, withField } from "../../base/data.ts";
import { knownKey } from "../../function/ports/conflicts.ts";
import {
  differingFields,
  type Entry,
  identityOf,
  nameOf,
  numberOf,
  onSameNumber,
  withFieldsOf,
} from "../../function/ports/entry.ts";
import type { PortList } from "../../function/ports/lists.ts";
import { sameList } from "../../function/ports/match.ts";
import { asOriginals, entriesOf } from "../../function/ports/port.ts";
import { withoutRemoved } from "../../function/ports/removal.ts";
import { isDefault, updated } from "./api-server.ts";
import { findEqual, pairsOf } from "./apply.ts";
import {
  type Cause,
  causeOfField,
  type Evidence,
  explainedNumbers,
  isLostInMerge,
  isStray,
  type OnNumber,
} from "./blame.ts";

interface LiveList extends Evidence {
  list: PortList;
  spec: JsonMap;
  live: Entry[];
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

/** What is known of a list once its live and intended entries are paired. */
interface Comparison {
  list: PortList;
  onNumberOf(entry: Entry): OnNumber;
  names: MovedNames;
  /** Live entries that the manifest lacks, and that go. */
  strays: Set<Entry>;
  /** The live entries that stay, by their nodePort. */
  byNodePort: Map<Json | undefined, Entry[]>;
}

/** What becomes of one intended entry: the `healed` one that is written, and what is reported of it. */
type Verdict = Partial<Record<"healed" | "kept" | "edited" | "missing", Entry>>;

const HEALTHY: Healing = { entries: undefined, isAssumed: false, kept: [], missing: [], moved: [], edited: [] };

export function heal(liveList: LiveList): Healing {
  if (isPlainlyHealthy(liveList)) return HEALTHY;
  const { list, live, lastApply } = liveList;
  const intended = intendedEntries(liveList);
  const counterparts = pairsOf(live, intended);
  const explained = lastApply ? explainedNumbers(lastApply, live, intended) : new Set<string>();
  const onNumberOf = indexByNumber(liveList, intended, counterparts, explained);
  const names = movedNames(live, intended, (entry) => onNumberOf(entry).isSure);

  const unpaired = live.filter((entry) => !counterparts.has(entry));
  const strays = new Set(
    unpaired.filter((entry) => names.returning.has(nameOf(entry)) || isStray(entry, onNumberOf(entry))),
  );
  const others = unpaired.filter((entry) => !strays.has(entry));
  const staying = live.filter((entry) => !strays.has(entry));
  const byNodePort = groupBy(staying, ({ nodePort }) => nodePort);
  const verdicts = intended.map((written) => verdictOn(written, { list, onNumberOf, names, strays, byNodePort }));
  const all = (role: keyof Verdict): Entry[] =>
    verdicts.map((verdict) => verdict[role]).filter((entry) => entry !== undefined);

  // In the manifest's order, or the next apply would find something to change.
  const entries = [...all("healed"), ...others];
  const changed = [...absentFrom(live, entries), ...absentFrom(entries, live)];
  return {
    entries: sameList(asOriginals(entries), asOriginals(live)) ? undefined : entries,
    isAssumed: changed.some((entry) => !explained.has(numberOf(entry))),
    kept: absentFrom(names.moved, [...others, ...all("kept")]),
    missing: all("missing"),
    moved: names.moved,
    edited: all("edited"),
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

function indexByNumber(
  { live, manifest, authorOf, lastApply, reopen }: LiveList,
  intended: Entry[],
  counterparts: Map<Entry, Entry>,
  explained: Set<string>,
): Comparison["onNumberOf"] {
  const pairs = new Map(Array.from(counterparts, ([found, written]) => [written, found]));
  return (entry) => {
    const number = numberOf(entry);
    const entries = { intended: onSameNumber(intended, entry), present: onSameNumber(live, entry) };
    return { manifest, authorOf, lastApply, reopen, pairs, ...entries, isSure: reopen || explained.has(number) };
  };
}

function verdictOn(written: Entry, comparison: Comparison): Verdict {
  const { list, onNumberOf, names } = comparison;
  const on = onNumberOf(written);
  const found = on.pairs.get(written);
  if (!found) {
    const comesBack = isLostInMerge(on) && !names.staying.has(nameOf(written));
    return comesBack ? { healed: withNodePort(written, comparison, on) } : { missing: written };
  }
  const fieldsByCause = groupBy(differences(found, written, list), (field) => {
    const ofMovedName = field === "name" ? causeOfName(found, written, names) : undefined;
    return ofMovedName ?? causeOfField(field, found, written, on);
  });
  const healed = withFieldsOf(found, written, fieldsByCause.get("merge") ?? []);
  if (fieldsByCause.has("unknown")) return { healed, edited: found };
  return fieldsByCause.has("hand edit") ? { healed, kept: found } : { healed };
}

function differences(found: Entry, written: Entry, list: PortList): string[] {
  return differingFields(found, written).filter((field) => field in written || !isDefault(found, field, list));
}

/**
 * An entry that comes back takes the nodePort of one that makes way for it, or its twin's, as on a create. Where none
 * is free, or it moves back to an empty number, the server gives it one.
 */
function withNodePort(written: Entry, { strays, byNodePort }: Comparison, { present }: OnNumber): Entry {
  const isUsedElsewhere = ({ nodePort }: Entry): boolean =>
    (byNodePort.get(nodePort) ?? []).some((entry) => !present.includes(entry));
  const replaced = present.filter((entry) => strays.has(entry));
  const giver = [...replaced, ...present].find((entry) => entry.nodePort && !isUsedElsewhere(entry));
  return withField(written, "nodePort", written.nodePort ?? giver?.nodePort);
}

function absentFrom(list: Entry[], entries: Entry[]): Entry[] {
  return entries.filter((entry) => !findEqual(list, entry));
}

/** Names that a live list has on another number than the manifest. Each later apply then repeats them. */
interface MovedNames {
  /** The live entries whose name stays where it is. */
  moved: Entry[];
  staying: Set<string | undefined>;
  returning: Set<string | undefined>;
}

function movedNames(live: Entry[], intended: Entry[], returns: (entry: Entry) => boolean): MovedNames {
  const numbers = new Map(intended.filter(nameOf).map((entry) => [nameOf(entry), numberOf(entry)]));
  const displaced = live.filter(
    (entry) => numbers.has(nameOf(entry)) && numbers.get(nameOf(entry)) !== numberOf(entry),
  );
  const moved = displaced.filter((entry) => !returns(entry));
  return { moved, staying: new Set(moved.map(nameOf)), returning: new Set(displaced.filter(returns).map(nameOf)) };
}

/** A name cannot be on two entries, so it stays or returns on both of its numbers at once. */
function causeOfName(found: Entry, written: Entry, { staying, returning }: MovedNames): Cause | undefined {
  if (staying.has(nameOf(written))) return "hand edit";
  return returning.has(nameOf(written)) || returning.has(nameOf(found)) ? "merge" : undefined;
}
