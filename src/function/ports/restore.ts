/** Restores a port list by comparing it with its originals. This is the method when portmend cannot see the patches. */

import { groupBy, withField } from "../../base/data.ts";
import { onDemand } from "../../base/memo.ts";
import { LABEL_PATCH, patching, restoring, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { hostBinding } from "./conflicts.ts";
import { describe, howToRemove } from "./describe.ts";
import {
  areTwins,
  differingFields,
  type Entry,
  fingerprintOf,
  keyOf,
  nameOf,
  numberOf,
  protocolOf,
  protocolsOf,
  statesProtocol,
  twinTest,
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
  meaning: "A merge lost one of two entries that have the same port number",
  remedy:
    "State each entry's protocol in the base and in its patches. If you removed the entry on purpose, list it in " +
    "`portmend.dev/removed`",
  fromPatches: true,
  fix: "list",
  supersedes: ["fragile-twin"],
  explanation:
    "A merge matches port entries by number. When an entry with no protocol is listed after another entry with the " +
    "same number, or two entries share a number and protocol, any patch of the resource drops the earlier entry, " +
    "even a patch that only adds a label.",
  example: patching(serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}"]), LABEL_PATCH),
};

export const LOST_FIELD: Rule = {
  id: "lost-field",
  severity: { restore: "warning", check: "error" },
  meaning: "An entry lost its name or protocol, or was given the name of another entry with the same number",
  remedy: "State the entry's name and protocol in the patch",
  fromPatches: true,
  fix: "list",
  explanation:
    "A tool replaced the port list, or merged it by number, and left out a field of an entry. An entry with no " +
    "protocol is TCP, so a UDP port silently becomes a TCP port.",
  example: restoring(serviceWith(["{name: dns, port: 53, protocol: UDP}"]), serviceWith(["{name: dns, port: 53}"])),
};

export const OVERWRITTEN_PORT: Rule = {
  id: "overwritten-port",
  severity: { restore: "warning", check: "error" },
  meaning: "A merge overwrote an entry with another entry that has the same number",
  remedy: "If you removed the overwritten entry on purpose, list it in `portmend.dev/removed`",
  fromPatches: true,
  fix: "list",
  explanation:
    "A merge by number writes a patch entry into the first entry with that number, even when the patch was meant for " +
    "the second entry. The list then has the second entry twice, and the first entry is gone.",
  example: restoring(
    serviceWith(["{name: dns-tcp, port: 53, protocol: TCP}", "{name: dns, port: 53, protocol: UDP}"]),
    serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns, port: 53, protocol: UDP}"]),
  ),
};

export const REMOVED_PORT: Rule = {
  id: "removed-port",
  severity: { restore: "info", check: "info" },
  meaning: "A patch removed an entry, so portmend does not restore the entry",
  remedy: "To keep the entry, change the patch that removes it",
  fromPatches: true,
  explanation:
    "A `$patch: delete` that states no protocol can make kustomize remove every entry with that number, both TCP " +
    "and UDP. portmend never reopens a number that a patch closed. It reports the removed entry, in case the patch " +
    "was meant for only one protocol.",
  example: patching(
    serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}", "{name: web, port: 80}"]),
    LABEL_PATCH,
    "- patch: '{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {ports: [{port: 53, $patch: delete}]}}'",
  ),
};

/** The evidence that a missing entry was removed on purpose. */
interface Removals {
  /** What `portmend.dev/removed` lists. */
  removed: Set<string>;
  /** The versions of the list that `record` saved during a kustomize build, newest first. */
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
  const hasTwin = twinTest(entriesOf(lost.length > 0 ? ports : []));
  const statedKeys = onDemand(() => new Set(entries.filter(statesProtocol).map(keyOf)));
  for (const { entry } of lost)
    findings.push({ ...lossFinding(entry, hasTwin(entry)), mayBeTwins: !statedKeys().has(keyOf(entry)) });

  const distinct = andThen({ ports: restored, findings }, (repaired) => dropRepeats(repaired, isServiceList(list)));
  return andThen(distinct, (repaired) => renumber(repaired, false));
}

/** Restores each entry's lost protocol or name, and the name of an entry that was given its twin's name. */
function returnFields({ ports, pairs }: Work): Finding[] {
  const survivors = new Set(entriesOf([...pairs.values()]).map((entry) => `${numberOf(entry)} ${nameOf(entry) ?? ""}`));
  const isMisnamed = (port: Port): boolean => {
    const name = nameOf(port.entry);
    const original = pairs.get(port)?.entry;
    if (!original || name === nameOf(original)) return false;
    return name === undefined || survivors.has(`${numberOf(original)} ${name}`);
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
      message: `${describe(port.entry)} lost its ${fields}, and became ${describe(was)}`,
      repair: `restored the ${fields}`,
      remedy: howToRemove(original),
      isAssumed: true,
      path: pathOf(port),
    });
  }
  return findings;
}

/** The originals to put back: the missing twins and aliases whose number is still in the list. */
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

  /**
   * Returns a test of whether an original can be put back beside `sharers`. The sharers are entries of the list that
   * have the original's number, and all have one protocol.
   */
  function roomBeside(sharers: [Entry, ...Entry[]]): (original: Entry) => boolean {
    const [first] = sharers;
    const allowsAlias = !service && !sharers.some(hasNewName);
    const fingerprints = onDemand(() => new Set(sharers.map(fingerprintOf)));
    const bindings = onDemand(() => new Set(sharers.flatMap((entry) => hostBinding(entry, list.hostNetwork) ?? [])));
    return (original) => {
      if (!protocolsOf(first).some((protocol) => protocolsOf(original).includes(protocol))) return true;
      const isAlias = keyOf(first) === keyOf(original) && !fingerprints().has(fingerprintOf(original));
      return allowsAlias && isAlias && !bindings().has(hostBinding(original, list.hostNetwork) ?? "");
    };
  }

  const missing = missingOriginals(work);
  const roomTests = new Map<string, ((original: Entry) => boolean)[]>();
  for (const number of numbersOf(missing)) {
    const onNumber: Port[] = byNumber.get(number) ?? [];
    // A port is restored only on a number that is still in use. An entry that moved here from another number does not
    // count as a use.
    if (!onNumber.some((port) => pairs.has(port) || hasNewName(port.entry))) continue;
    roomTests.set(number, Array.from(groupBy(entriesOf(onNumber), keyOf).values(), roomBeside));
  }

  const lost: Port[] = [];
  for (const original of missing) {
    const name = nameOf(original.entry);
    // A name must stay unique. And the only port of a Service cannot come back without a name, because a Service with
    // two ports must name both.
    if (name === undefined ? service && originalCount === 1 : names.has(name)) continue;
    if (!roomTests.get(numberOf(original.entry))?.every((hasRoom) => hasRoom(original.entry))) continue;
    if (name !== undefined) names.add(name);
    lost.push(original);
  }
  return lost;
}

function lossFinding(entry: Entry, givesBackTwin: boolean): Finding {
  return {
    rule: LOST_PORT,
    entry,
    message: `${describe(entry)} is missing, probably because a merge matched ports by number`,
    repair: "restored it",
    remedy: howToRemove(entry),
    isAssumed: true,
    givesBackTwin,
  };
}

/**
 * Reports the entries that were removed on purpose, unless the whole number is gone or the entry only moved to another
 * number.
 */
function removalFindings(ports: Port[], deleted: Port[]): Finding[] {
  const numbers = numbersOf(ports);
  const names = namesOf(ports);
  return entriesOf(deleted)
    .filter((entry) => numbers.has(numberOf(entry)) && !names.has(nameOf(entry) ?? ""))
    .map((entry) => ({
      rule: REMOVED_PORT,
      message: `${describe(entry)} was removed on purpose after the list was recorded, so it is not restored`,
      entry,
    }));
}

/**
 * A list under repair. `ports` are copies of the input's ports. They are changed in place, so they stay valid as keys
 * of `pairs`.
 */
interface Work {
  ports: Port[];
  originals: Port[];
  /** Maps each port to its original. */
  pairs: Map<Port, Port>;
}

/** The originals that are paired with no port. */
function missingOriginals({ originals, pairs }: Work): Port[] {
  const paired = new Set(pairs.values());
  return originals.filter((original) => !paired.has(original));
}

/**
 * A merge by number wrote a patch into the first entry with that number, although the patch was for a later entry. The
 * first entry became a `copy` of the later entry.
 */
interface Overwrite {
  copy: Port;
  /** The port that the patch was intended for. */
  target: Port;
  targetOriginal: Port;
}

/**
 * Finds and undoes overwrites. The sign of an overwrite is a port that has no original, but has the same number and
 * protocol as a port that has an original, while another original on that number is missing.
 */
function undoOverwrites(work: Work): Finding[] {
  const { ports, originals, pairs } = work;
  const copies = ports.filter((port) => !pairs.has(port));
  const missingByNumber = groupBy(copies.length > 0 ? missingOriginals(work) : [], ({ entry }) => numberOf(entry));
  if (missingByNumber.size === 0) return [];
  const keyAndName = ({ entry }: Port): string => `${keyOf(entry)} ${nameOf(entry) ?? ""}`;
  const pairsByKey = groupBy(pairs, ([port]) => keyOf(port.entry));
  const pairsByName = groupBy(pairs, ([port]) => keyAndName(port));
  const positions = new Map([ports, originals].flatMap((list) => list.map((port, i) => [port, i] as const)));
  const precedes = (a: Port, b: Port): boolean => (positions.get(a) ?? 0) < (positions.get(b) ?? 0);
  const nameCounts = new Map<string | undefined, number>();
  function countNames(counted: Port[], change: number): void {
    for (const name of entriesOf(counted).map(nameOf)) nameCounts.set(name, (nameCounts.get(name) ?? 0) + change);
  }
  countNames(ports, 1);

  function wasOverwritten(original: Port, { copy, target, targetOriginal }: Overwrite): boolean {
    const [name, copyName] = [nameOf(original.entry), nameOf(copy.entry)];
    const isElsewhere = name !== undefined && (nameCounts.get(name) ?? 0) > (name === copyName ? 1 : 0);
    if (isElsewhere) return false;
    if (copyName === nameOf(target.entry)) return true;
    const isInPlace = name === copyName || (precedes(copy, target) && precedes(original, targetOriginal));
    return isInPlace && areTwins(original.entry, copy.entry);
  }

  const findings: Finding[] = [];
  for (const copy of copies) {
    const [first] = pairsByKey.get(keyOf(copy.entry)) ?? [];
    if (!first) continue;
    // `pairsByName` can be out of date only for the first entry with this key, which an earlier round may have renamed.
    const mayBeNamesakes = [first, ...(pairsByName.get(keyAndName(copy))?.slice(0, 2) ?? [])];
    const [target, targetOriginal] =
      mayBeNamesakes.find(([port]) => nameOf(port.entry) === nameOf(copy.entry)) ?? first;
    const overwrite = { copy, target, targetOriginal };
    const candidates: Port[] = missingByNumber.get(numberOf(copy.entry)) ?? [];
    const victim = candidates.find((original) => wasOverwritten(original, overwrite));
    if (!victim) continue;

    countNames([copy, target], -1);
    findings.push(undoOverwrite(victim, overwrite));
    countNames([copy, target], 1);
    pairs.set(copy, victim);
    candidates.splice(candidates.indexOf(victim), 1);
  }
  return findings;
}

/**
 * Turns the copy back into the `victim` that it overwrote. A field of the copy that matches neither original came from
 * the patch, so that field moves to the patch's intended target.
 */
function undoOverwrite(victim: Port, { copy, target, targetOriginal }: Overwrite): Finding {
  const changed = new Set(differingFields(copy.entry, targetOriginal.entry).filter((field) => field in copy.entry));
  const patched = differingFields(copy.entry, victim.entry).filter((field) => changed.has(field));
  target.entry = withFieldsOf(target.entry, copy.entry, patched);
  copy.entry = victim.entry;
  return {
    rule: OVERWRITTEN_PORT,
    message: `${describe(victim.entry)} was overwritten by ${describe(target.entry)}`,
    repair: "repaired both entries",
    remedy: howToRemove(victim.entry),
    isAssumed: true,
    givesBackTwin: areTwins(victim.entry, target.entry),
    path: pathOf(copy),
  };
}
