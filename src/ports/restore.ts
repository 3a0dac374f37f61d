import { groupBy, withField } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import type { Rule } from "../findings/rule.ts";
import { bindsAlike } from "./conflicts.ts";
import { describe, howToRemove } from "./describe.ts";
import {
  areTwins,
  differingFields,
  type Entry,
  hasTwinIn,
  keyOf,
  nameOf,
  numberOf,
  protocolOf,
  protocolsOf,
  sameEntry,
  statesProtocol,
  withFieldsOf,
} from "./entry.ts";
import { isServiceList, type PortList } from "./lists.ts";
import { counterparts, putBack } from "./match.ts";
import { andThen, asOriginals, entriesOf, namesOf, numbersOf, type Port, pathOf, type Repair } from "./port.ts";
import { removedSinceRecord, withoutRemoved } from "./removal.ts";
import { dropRepeats, renumber } from "./repeats.ts";

export const LOST_PORT: Rule = {
  id: "lost-port",
  severity: { restore: "warning", check: "error" },
  meaning: "A merge lost a twin or an alias",
  remedy: "State each entry's protocol. If the entry went on purpose, list it in `portmend.dev/removed`",
  fromPatches: true,
  fix: "list",
  supersedes: ["fragile-twin"],
};

export const LOST_FIELD: Rule = {
  id: "lost-field",
  severity: { restore: "warning", check: "error" },
  meaning: "An entry lost its name or protocol, or carries its twin's name",
  remedy: "State the entry in full in the patch",
  fromPatches: true,
  fix: "list",
};

export const OVERWRITTEN_PORT: Rule = {
  id: "overwritten-port",
  severity: { restore: "warning", check: "error" },
  meaning: "A merge overwrote an entry with its twin or alias",
  remedy: "If the entry went on purpose, list it in `portmend.dev/removed`",
  fromPatches: true,
  fix: "list",
};

export const REMOVED_PORT: Rule = {
  id: "removed-port",
  severity: { restore: "info", check: "info" },
  meaning: "An entry looks lost, but a patch removed it, so it stays out",
  remedy: "To keep it, take it out of the patch that removes it",
  fromPatches: true,
};

/** Puts a list right from its originals. */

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
      rule: LOST_FIELD,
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
    rule: LOST_PORT,
    entry,
    message: `${describe(entry)} is missing, and a merge by number would explain it`,
    repair: "restored it",
    remedy: howToRemove(entry),
    givesBackTwin: hasTwinIn(entry, entriesOf(survivors)),
  };
}

/** A number that is gone, or an entry that moved, needs no word. */
function removalFindings(ports: Port[], deleted: Port[]): Finding[] {
  const numbers = numbersOf(ports);
  const names = namesOf(ports);
  return entriesOf(deleted)
    .filter((entry) => numbers.has(numberOf(entry)) && !names.has(nameOf(entry) ?? ""))
    .map((entry) => ({
      rule: REMOVED_PORT,
      message: `${describe(entry)} was removed on purpose after the record, and stays out`,
      entry,
    }));
}

/** A list under repair. `ports` are private copies, changed in place so that `pairs` follows them. */
interface Work {
  ports: Port[];
  originals: Port[];
  /** Each port's original. */
  pairs: Map<Port, Port>;
}

/** The originals that no port is. */
export function missing({ originals, pairs }: Work): Port[] {
  const paired = new Set(pairs.values());
  return originals.filter((original) => !paired.has(original));
}

/** A merge by number writes a patch onto the first entry with that number, whichever one the patch meant. */

/** A port that is no original, and has the key of one that is. */
interface Overwrite {
  copy: Port;
  /** The port that the patch was meant for. */
  meant: Port;
  meantOriginal: Port;
}

export function undoOverwrites(work: Work): Finding[] {
  const { ports, pairs } = work;
  const findings: Finding[] = [];
  const pairsByKey = groupBy(pairs, ([port]) => keyOf(port.entry));
  const missingByNumber = groupBy(missing(work), ({ entry }) => numberOf(entry));
  // Every name that the list has had, which spares a long list most of the searches.
  const names = namesOf(ports);
  const isElsewhere = (name: string | undefined, copy: Port): boolean =>
    name !== undefined && names.has(name) && ports.some((port) => port !== copy && nameOf(port.entry) === name);

  for (const copy of ports.filter((port) => !pairs.has(port))) {
    const sharers = pairsByKey.get(keyOf(copy.entry));
    if (!sharers) continue;
    const [meant, meantOriginal] = sharers.find(([port]) => nameOf(port.entry) === nameOf(copy.entry)) ?? sharers[0];
    const overwrite = { copy, meant, meantOriginal };
    const candidates: Port[] = missingByNumber.get(numberOf(copy.entry)) ?? [];
    const victim = candidates.find((one) => !isElsewhere(nameOf(one.entry), copy) && isVictim(one, overwrite, work));
    if (!victim) continue;

    findings.push(putBothRight(victim, overwrite));
    names.add(nameOf(victim.entry) ?? "");
    pairs.set(copy, victim);
    candidates.splice(candidates.indexOf(victim), 1);
  }
  return findings;
}

function isVictim(original: Port, { copy, meant, meantOriginal }: Overwrite, { ports, originals }: Work): boolean {
  const name = nameOf(copy.entry);
  if (name === nameOf(meant.entry)) return true;
  if (!areTwins(original.entry, copy.entry)) return false;
  if (name === nameOf(original.entry)) return true;
  return ports.indexOf(copy) < ports.indexOf(meant) && originals.indexOf(original) < originals.indexOf(meantOriginal);
}

/** The patch set the fields that the copy has from neither original. */
function putBothRight(victim: Port, { copy, meant, meantOriginal }: Overwrite): Finding {
  const news = differingFields(copy.entry, meantOriginal.entry).filter((field) => field in copy.entry);
  const patched = differingFields(copy.entry, victim.entry).filter((field) => news.includes(field));
  meant.entry = withFieldsOf(meant.entry, copy.entry, patched);
  copy.entry = victim.entry;
  return {
    rule: OVERWRITTEN_PORT,
    message: `${describe(victim.entry)} was overwritten by ${describe(meant.entry)}`,
    repair: "put both right",
    remedy: howToRemove(victim.entry),
    givesBackTwin: areTwins(victim.entry, meant.entry),
    path: pathOf(copy),
  };
}
