/** Puts a list right from its originals. */
import { groupBy, withField } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import { bindsAlike } from "./conflicts.ts";
import { describe, howToRemove, withRolloutAdvice } from "./describe.ts";
import {
  differingFields,
  type Entry,
  keyOf,
  nameOf,
  numberOf,
  protocolOf,
  protocolsOf,
  sameEntry,
  statesProtocol,
} from "./entry.ts";
import { isServiceList, type PortList } from "./lists.ts";
import { counterparts, putBack } from "./match.ts";
import { undoOverwrites } from "./overwrites.ts";
import { andThen, asOriginals, entriesOf, namesOf, numbersOf, type Port, pathOf, type Repair } from "./port.ts";
import { removedSinceRecord, withoutRemoved } from "./removal.ts";
import { dropRepeats, renumber } from "./repeats.ts";
import { missing, type Work } from "./work.ts";

/** What shows that an entry went on purpose. */
export interface Removals {
  /** What `portmend.dev/removed` lists. */
  removed: Set<string>;
  /** The list as each record made inside kustomize noted it, newest first. */
  recorded: Entry[][];
}

export function restore(list: PortList, entries: Entry[], { removed, recorded }: Removals): Repair {
  const unlisted = withoutRemoved(asOriginals(entries), list.ports, removed);
  const deleted = new Set(removedSinceRecord(unlisted, list.ports, recorded));
  const originals = unlisted.filter((original) => !deleted.has(original));
  const ports = list.ports.map((port): Port => ({ ...port, origin: { type: "patch", step: 1 } }));
  const work: Work = { ports, originals, pairs: counterparts(ports, originals) };

  const findings = [...removalFindings(list.ports, [...deleted]), ...undoOverwrites(work), ...returnFields(work)];
  const lost = lostEntries(work, list, entries.length);
  const restored = putBack(ports, originals, work.pairs, new Set(lost));
  findings.push(...lost.map(({ entry }) => lossFinding(entry, ports)));

  const distinct = andThen({ ports: restored, findings }, (all) => dropRepeats(all, isServiceList(list)));
  return andThen(distinct, (all) => renumber(all, false));
}

/** Gives back a lost protocol, a lost name, and the name of an entry that carries its twin's. */
function returnFields({ ports, pairs }: Work): Finding[] {
  const survivors = groupBy(entriesOf([...pairs.values()]), numberOf);
  const isMisnamed = (port: Port): boolean => {
    const name = nameOf(port.entry);
    const original = pairs.get(port)?.entry;
    if (!original || name === nameOf(original)) return false;
    return name === undefined || (survivors.get(numberOf(original)) ?? []).some((other) => nameOf(other) === name);
  };
  const misnamed = new Set(ports.filter(isMisnamed));
  const taken = namesOf(ports.filter((port) => !misnamed.has(port)));

  const findings: Finding[] = [];
  for (const [port, { entry: original }] of pairs) {
    const was = port.entry;
    if (misnamed.has(port) && !taken.has(nameOf(original) ?? "")) {
      port.entry = withField(port.entry, "name", original.name);
    }
    if (!statesProtocol(was) && protocolOf(original) !== "TCP") {
      port.entry = withField(port.entry, "protocol", original.protocol);
    }
    if (port.entry === was) continue;
    const fields = differingFields(was, port.entry).join(" and ");
    findings.push({
      rule: "lost-field",
      message: `${describe(port.entry)} lost its ${fields}, and reads ${describe(was)}`,
      repair: `restored the ${fields}`,
      remedy: howToRemove(original),
      path: pathOf(port),
    });
  }
  return findings;
}

/** The missing twins and aliases whose number is still in the list. */
function lostEntries(work: Work, list: PortList, originalCount: number): Port[] {
  const { ports, originals, pairs } = work;
  const service = isServiceList(list);
  const names = namesOf(ports);
  const originalNames = namesOf(originals);
  const byNumber = groupBy(ports, (port) => numberOf(port.entry));

  function hasNewName(entry: Entry): boolean {
    const name = nameOf(entry);
    return name !== undefined && !originalNames.has(name);
  }

  function leavesRoom(entry: Entry, original: Entry): boolean {
    if (!protocolsOf(entry).some((protocol) => protocolsOf(original).includes(protocol))) return true;
    const isAlias = !service && keyOf(entry) === keyOf(original) && !sameEntry(entry, original);
    return isAlias && !hasNewName(entry) && !bindsAlike(entry, original, list.hostNetwork);
  }

  const lost: Port[] = [];
  for (const original of missing(work)) {
    const name = nameOf(original.entry);
    const onNumber: Port[] = byNumber.get(numberOf(original.entry)) ?? [];
    // An entry that moved here from another number does not keep this one alive.
    if (!onNumber.some((port) => pairs.has(port) || hasNewName(port.entry))) continue;
    // A Service's one unnamed port can have no twin, as two ports need names.
    if (name === undefined ? service && originalCount === 1 : names.has(name)) continue;
    if (!onNumber.every(({ entry }) => leavesRoom(entry, original.entry))) continue;
    if (name !== undefined) names.add(name);
    lost.push(original);
  }
  return lost;
}

function lossFinding(entry: Entry, survivors: Port[]): Finding {
  return {
    rule: "lost-port",
    entry,
    message: `${describe(entry)} is missing, and a merge by number would explain it`,
    repair: "restored it",
    remedy: withRolloutAdvice(howToRemove(entry), entry, entriesOf(survivors)),
  };
}

/** A number that is gone, or an entry that moved, needs no word. */
function removalFindings(ports: Port[], deleted: Port[]): Finding[] {
  const numbers = numbersOf(ports);
  const names = namesOf(ports);
  return entriesOf(deleted)
    .filter((entry) => numbers.has(numberOf(entry)) && !names.has(nameOf(entry) ?? ""))
    .map((entry) => ({
      rule: "removed-port",
      message: `${describe(entry)} was removed on purpose after the record, and stays out`,
    }));
}
