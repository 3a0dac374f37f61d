/** Works out the repaired form of a live port list, by undoing what client-side apply's merge by number did. */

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
  /** The repaired list. Undefined if the live list needs no patch. */
  entries: Entry[] | undefined;
  /** Whether the repair goes beyond what the last apply is known to have done. */
  isAssumed: boolean;
  /** Live entries that differ from the manifest and are kept, since someone other than the deployer wrote them. */
  kept: Entry[];
  // The next three may be hand edits, so they are reported and not repaired.
  /** Intended entries that are not live. */
  missing: Entry[];
  /** Live entries whose name the manifest has on another number. */
  moved: Entry[];
  /** Live entries with a field that differs from the manifest for an unknown reason. */
  edited: Entry[];
}

/** What is known of a list once its live and intended entries are paired. */
interface Comparison {
  list: PortList;
  onNumberOf(entry: Entry): OnNumber;
  names: MovedNames;
  /** Live entries that the manifest lacks, and that the repair removes. */
  strays: Set<Entry>;
  /** The live entries that stay, by their nodePort. */
  byNodePort: Map<Json | undefined, Entry[]>;
}

/** The outcome for one intended entry. `healed` goes into the repaired list, and the other roles are reported. */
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
  const foreign = unpaired.filter((entry) => !strays.has(entry));
  const staying = live.filter((entry) => !strays.has(entry));
  const byNodePort = groupBy(staying, ({ nodePort }) => nodePort);
  const verdicts = intended.map((written) => verdictOn(written, { list, onNumberOf, names, strays, byNodePort }));
  const entriesWith = (role: keyof Verdict): Entry[] =>
    verdicts.map((verdict) => verdict[role]).filter((entry) => entry !== undefined);

  // Keep the manifest's order, or the next apply would find something to change.
  const entries = [...entriesWith("healed"), ...foreign];
  const changed = [...absentFrom(live, entries), ...absentFrom(entries, live)];
  return {
    entries: sameList(asOriginals(entries), asOriginals(live)) ? undefined : entries,
    isAssumed: changed.some((entry) => !explained.has(numberOf(entry))),
    kept: absentFrom(names.moved, [...foreign, ...entriesWith("kept")]),
    missing: entriesWith("missing"),
    moved: names.moved,
    edited: entriesWith("edited"),
  };
}

/** A shortcut, since a large cluster has thousands of lists: most share no number and match their manifest. */
function isPlainlyHealthy({ live, manifest, lastApply }: LiveList): boolean {
  if (lastApply?.wrong.size || new Set(live.map(numberOf)).size < live.length) return false;
  return String(live.map(identityOf)) === String(manifest.map(identityOf));
}

/**
 * The manifest's entries as the server would store them. A Service type that was changed by hand may allow no nodePort.
 */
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
 * Chooses the nodePort of a restored entry: the nodePort of the stray entry that it replaces, or else its twin's, as
 * when a Service is created. If neither is free, or the number has no live entry, the server allocates a nodePort.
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

/**
 * Port names that the live list has on a different number than the manifest does. Every later apply would put such a
 * name into the list twice.
 */
interface MovedNames {
  /** The live entries that keep a moved name, since the repair leaves that name where it is. */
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

/** A name must be unique in its list. So a moved name is repaired on both of its numbers, or on neither. */
function causeOfName(found: Entry, written: Entry, { staying, returning }: MovedNames): Cause | undefined {
  if (staying.has(nameOf(written))) return "hand edit";
  return returning.has(nameOf(written)) || returning.has(nameOf(found)) ? "merge" : undefined;
}
