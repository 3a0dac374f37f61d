/** Puts a list right from its originals. */
import { groupBy, withField } from "../base/data.ts";
import type { Note } from "../findings/catalogue.ts";
import { bindsAlike } from "./conflicts.ts";
import {
  describe,
  differingFields,
  type Entry,
  entriesOf,
  keyOf,
  nameOf,
  numberOf,
  type Port,
  pathOf,
  protocolOf,
  protocolsOf,
  sameEntry,
  statesProtocol,
  withFieldsOf,
} from "./entry.ts";
import type { PortList } from "./locate.ts";
import { matchOriginals, namesOf, putBack } from "./match.ts";
import { markedRemoved, removedSinceRecord } from "./removal.ts";
import { dropRepeats, inTurn, type Mended, renumber } from "./settle.ts";

export interface Knowledge {
  list: Pick<PortList, "container" | "hostNetwork">;
  /** What `portmend.dev/removed` lists. */
  marks: Set<string>;
  /** The list as each record made inside kustomize noted it, newest first. */
  recorded: Entry[][];
}

/** A list under repair. `ports` are private copies, changed in place so that `matches` follows them. */
interface Work {
  ports: Port[];
  originals: Entry[];
  matches: Map<Port, Entry>;
  notes: Note[];
}

export function restore(given: Port[], allOriginals: Entry[], { list, marks, recorded }: Knowledge): Mended {
  const marked = new Set(markedRemoved(given, allOriginals, marks));
  const unmarked = allOriginals.filter((original) => !marked.has(original));
  const removed = new Set(removedSinceRecord(given, unmarked, recorded));
  // Copies, since an alias in the YAML can make two originals one object.
  const originals = unmarked.filter((original) => !removed.has(original)).map((original) => ({ ...original }));
  const ports = given.map((port) => ({ ...port }));
  const work: Work = {
    ports,
    originals,
    matches: matchOriginals(ports, originals),
    notes: removalNotes(given, removed),
  };

  undoOverwrites(work);
  returnFields(work);

  const lost = lostEntries(work, allOriginals.length, list);
  const ranks = new Map(originals.map((original, i) => [original, i]));
  const restored = putBack(ports, originals, work.matches, new Set(lost)).map((port) => {
    const rank = ranks.get(work.matches.get(port) ?? port.entry);
    return { ...port, rank, age: Number(rank === undefined) };
  });

  const settled = inTurn(restored, [
    (all) => dropRepeats(all, list.container === undefined),
    (all) => renumber(all, false),
  ]);
  return { ports: settled.ports, notes: [...work.notes, ...lost.map(lossNote), ...settled.notes] };
}

function missing({ originals, matches }: Work): Entry[] {
  const matched = new Set(matches.values());
  return originals.filter((original) => !matched.has(original));
}

/** A merge by number writes a patch onto the first entry with that number, whichever one the patch meant. */
function undoOverwrites(work: Work): void {
  const { ports, originals, matches, notes } = work;
  const byKey = groupBy(matches, ([port]) => keyOf(port.entry));
  const victims = groupBy(missing(work), numberOf);
  // Every name that the list has had, which spares a long list most of the searches.
  const names = namesOf(ports);
  const isElsewhere = (name: string | undefined, copy: Port): boolean =>
    name !== undefined && names.has(name) && ports.some((port) => port !== copy && nameOf(port.entry) === name);
  for (const copy of ports.filter((port) => !matches.has(port))) {
    const name = nameOf(copy.entry);
    const sharers = byKey.get(keyOf(copy.entry)) ?? [];
    const [meant, itsOriginal] = sharers.find(([port]) => nameOf(port.entry) === name) ?? sharers[0] ?? [];
    if (!meant || !itsOriginal) continue;
    const isCopy = name === nameOf(meant.entry);
    const candidates: Entry[] = victims.get(numberOf(copy.entry)) ?? [];
    const victim = candidates.find((original) => {
      if (isElsewhere(nameOf(original), copy)) return false;
      const cameFirst =
        ports.indexOf(copy) < ports.indexOf(meant) && originals.indexOf(original) < originals.indexOf(itsOriginal);
      return isCopy || (keyOf(original) !== keyOf(copy.entry) && (name === nameOf(original) || cameFirst));
    });
    if (!victim) continue;
    const news = differingFields(copy.entry, itsOriginal);
    const edited = differingFields(copy.entry, victim).filter((field) => news.includes(field) && field in copy.entry);
    meant.entry = withFieldsOf(meant.entry, copy.entry, edited);
    copy.entry = victim;
    names.add(nameOf(victim) ?? "");
    matches.set(copy, victim);
    candidates.splice(candidates.indexOf(victim), 1);
    const message = `${describe(victim)} was overwritten by ${describe(meant.entry)}`;
    notes.push({
      rule: "overwritten-port",
      message,
      repair: "put both right",
      remedy: howToRemove(victim),
      path: pathOf(copy),
    });
  }
}

/** Gives back a lost protocol, a lost name, and the name of an entry that carries its twin's. */
function returnFields({ ports, matches, notes }: Work): void {
  const survivors = groupBy(matches.values(), numberOf);
  const misnamed = new Set(
    [...matches].flatMap(([port, original]) => {
      const name = nameOf(port.entry);
      const isTwins = survivors.get(numberOf(original))?.some((other) => nameOf(other) === name);
      return name !== nameOf(original) && (name === undefined || isTwins) ? [port] : [];
    }),
  );
  const taken = namesOf(ports.filter((port) => !misnamed.has(port)));
  for (const [port, original] of matches) {
    const was = port.entry;
    if (misnamed.has(port) && !taken.has(nameOf(original) ?? ""))
      port.entry = withField(port.entry, "name", original.name);
    if (!statesProtocol(was) && protocolOf(original) !== "TCP")
      port.entry = withField(port.entry, "protocol", original.protocol);
    if (port.entry === was) continue;
    const fields = differingFields(was, port.entry).join(" and ");
    notes.push({
      rule: "lost-field",
      message: `${describe(port.entry)} lost its ${fields}, and reads ${describe(was)}`,
      repair: `restored the ${fields}`,
      remedy: howToRemove(original),
      path: pathOf(port),
    });
  }
}

/** The missing twins and aliases whose number is still in the list. */
function lostEntries(work: Work, listLength: number, { container, hostNetwork }: Knowledge["list"]): Entry[] {
  const service = container === undefined;
  const { ports, originals, matches } = work;
  const names = namesOf(ports);
  const originalNames = new Set(originals.map(nameOf));
  const byNumber = groupBy(ports, (port) => numberOf(port.entry));
  const hasNewName = (entry: Entry): boolean => nameOf(entry) !== undefined && !originalNames.has(nameOf(entry));
  return missing(work).filter((original) => {
    const name = nameOf(original);
    const onNumber = byNumber.get(numberOf(original)) ?? [];
    // An entry that moved here from another number does not keep this one alive.
    if (!onNumber.some((port) => matches.has(port) || hasNewName(port.entry))) return false;
    // A Service's one unnamed port can have no twin, as two ports need names.
    if (name === undefined ? service && listLength === 1 : names.has(name)) return false;
    const sharers = entriesOf(onNumber).filter((entry) =>
      protocolsOf(entry).some((p) => protocolsOf(original).includes(p)),
    );
    const leavesRoom = (entry: Entry): boolean =>
      keyOf(entry) === keyOf(original) &&
      !hasNewName(entry) &&
      !sameEntry(entry, original) &&
      !service &&
      !bindsAlike(entry, original, hostNetwork);
    if (!sharers.every(leavesRoom)) return false;
    if (name !== undefined) names.add(name);
    return true;
  });
}

function howToRemove(entry: Entry): string {
  return `If that was on purpose, list ${nameOf(entry) ?? keyOf(entry)} in the portmend.dev/removed annotation`;
}

function lossNote(entry: Entry): Note {
  const message = `${describe(entry)} is missing, and a merge by number would explain it`;
  return { rule: "lost-port", message, repair: "restored it", remedy: howToRemove(entry) };
}

/** A number that is gone, or an entry that moved, needs no word. */
function removalNotes(ports: Port[], removed: Set<Entry>): Note[] {
  const numbers = new Set(entriesOf(ports).map(numberOf));
  const names = namesOf(ports);
  return [...removed]
    .filter((entry) => numbers.has(numberOf(entry)) && !names.has(nameOf(entry) ?? ""))
    .map((entry) => ({
      rule: "removed-port",
      message: `${describe(entry)} was removed on purpose after the record, and stays out`,
    }));
}
