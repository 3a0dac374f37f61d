/** Compares kustomize's list with the intended list, and reports what differs, where, and how to fix it. */

import { groupBy } from "../../base/data.ts";
import { isRejected } from "../../function/ports/conflicts.ts";
import { describe, describeAll } from "../../function/ports/describe.ts";
import {
  areTwins,
  differingFields,
  type Entry,
  halvesOf,
  keyOf,
  numberOf,
  protocolOf,
  statesProtocol,
  twinTest,
} from "../../function/ports/entry.ts";
import { isServiceList, type PortList } from "../../function/ports/lists.ts";
import { counterparts, sameList } from "../../function/ports/match.ts";
import {
  andThen,
  entriesOf,
  numbersOf,
  type Port,
  patchPlaceOf,
  pathOf,
  type Repair,
  stepOf,
} from "../../function/ports/port.ts";
import { withoutRemoved } from "../../function/ports/removal.ts";
import { dropRepeats, renumber } from "../../function/ports/repeats.ts";
import { LOST_FIELD, LOST_PORT } from "../../function/ports/restore.ts";
import { patching, rolloutWith, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { align } from "./align.ts";
import { type PatchEntry, type ReplacedContainer, type Replay, UNSURE_LIST } from "./state.ts";

export const IGNORED_PATCH: Rule = {
  id: "ignored-patch",
  severity: { restore: "warning", check: "error" },
  meaning: "kustomize ignores a patch entry that adds, edits or deletes a port",
  remedy: "Spell the protocol in the patch entry as the base's entry does: stated in both, or left out of both",
  fromPatches: true,
  fix: "list",
  explanation:
    "kustomize matches a patch entry to the base's entry only if both state a protocol, or both leave it out. " +
    "Otherwise kustomize drops the patch entry and says nothing, so an edit is lost or a deleted port stays open.",
  example: patching(
    serviceWith(["{name: web, port: 80, protocol: TCP}"]),
    serviceWith(["{port: 80, targetPort: 8080}"]),
  ),
};

export const REPLACED_CONTAINER: Rule = {
  id: "replaced-container",
  severity: { restore: "warning", check: "error" },
  meaning: "A patch replaced the container list instead of merging into it, and a container lost its ports",
  remedy: "Change the container with a JSON patch, which keeps the container's other fields",
  fromPatches: true,
  explanation:
    "kustomize has no schema for a custom kind, so a patch replaces the whole container list. Whatever the patch " +
    "leaves out of a container is gone, and portmend restores only the ports.",
  example: patching(rolloutWith("image: app:1", "ports: [{containerPort: 80}]"), rolloutWith("image: app:2")),
};

/** `removed` is what `portmend.dev/removed` lists. */
export function repairFromReplay(list: PortList, replay: Replay, removed: Set<string>): Repair {
  const { ports, missing, wrong } = align(list.ports, withoutRemoved(replay.intended, list.ports, removed));
  const distinct = dropRepeats(ports, isServiceList(list));
  const repair = andThen(distinct, (entries) => renumber(entries, true));
  // If the merge lost only the entry that a renumbering replaces, kustomize's list is already right.
  if (sameList(repair.ports, list.ports)) return { ports: list.ports, findings: replay.findings };
  const replayed = indexReplay(list, replay);
  const unsplit = list.ports.filter(({ entry }) => halfPatched(entry, replayed));
  const unsplitNumbers = numbersOf(unsplit);
  const isBesideUnsplit = ({ entry }: Port): boolean => unsplitNumbers.has(numberOf(entry));
  const differences = [
    ...unsplit.map((port) => unsplitFinding(port, replayed)),
    ...missingFindings(
      missing.filter((port) => !isBesideUnsplit(port)),
      list,
      replay.replaced,
      replayed,
    ),
    ...wrong.flatMap(({ actual, intended }) =>
      isBesideUnsplit(actual) ? [] : wrongFinding(actual, intended?.entry, replayed),
    ),
  ];
  if (!isRejected(repair.ports, list) || isRejected(list.ports, list)) {
    return { ports: repair.ports, findings: [...replay.findings, ...differences, ...repair.findings] };
  }
  const unsure: Finding = {
    rule: UNSURE_LIST,
    message:
      "kustomize's port list is left unrepaired, since the API server would reject the list " +
      `that the patches intend: ${describeAll(entriesOf(repair.ports))}`,
    remedy: "Give each port a name of its own, and bind no host port twice",
    place: differences[0]?.place,
  };
  return { ports: list.ports, findings: [...replay.findings, unsure] };
}

/** Lookup tables for the findings about one list, since a long list can have a finding for each entry. */
interface ReplayIndex {
  /** This table and `intended` are keyed by number and protocol. */
  patchEntries: Map<string, PatchEntry[]>;
  intended: Map<string, Entry[]>;
  /** By number: every entry that the list has held. */
  seen: Map<string, Entry[]>;
  /** By number: the entries of kustomize's list. An entry that states no protocol comes first. */
  actual: Map<string, Port[]>;
  hasTwin(entry: Entry): boolean;
  everHadTwin(entry: Entry): boolean;
}

function indexReplay({ ports }: PortList, { patchEntries, intended, seen }: Replay): ReplayIndex {
  const isImplicit = (entry: Entry): boolean => !statesProtocol(entry);
  return {
    patchEntries: groupBy(patchEntries, ({ key }) => key),
    intended: groupBy(entriesOf(intended), keyOf),
    seen: groupBy(seen, numberOf),
    actual: groupBy([...ports.filter(({ entry }) => isImplicit(entry)), ...ports], ({ entry }) => numberOf(entry)),
    hasTwin: twinTest(entriesOf(ports)),
    everHadTwin: twinTest([...seen, ...entriesOf(intended)]),
  };
}

/** The patch entry that is for one protocol of a `TCP,UDP` entry. */
function halfPatched(entry: Entry, { patchEntries }: ReplayIndex): PatchEntry | undefined {
  return halvesOf(entry).flatMap((key) => patchEntries.get(key) ?? [])[0];
}

function unsplitFinding(port: Port, replayed: ReplayIndex): Finding {
  return {
    rule: IGNORED_PATCH,
    message: `${describe(port.entry)} lists several protocols, so kustomize ignores a patch for just one of them`,
    repair: "wrote one entry for each protocol, and applied the patch entry",
    remedy: "Declare one entry for each protocol",
    path: pathOf(port),
    place: halfPatched(port.entry, replayed)?.field.place,
  };
}

function missingFindings(
  missing: Port[],
  list: PortList,
  replaced: Replay["replaced"],
  replayed: ReplayIndex,
): Finding[] {
  const pairs = counterparts(missing, replaced?.ports ?? []);
  const others = missing.filter((port) => !pairs.has(port)).map((port) => missingFinding(port, replayed));
  if (!replaced || pairs.size === 0) return others;
  const entries = entriesOf(missing.filter((port) => pairs.has(port)));
  return [replacedFinding(entries, list, replaced), ...others];
}

function replacedFinding(entries: Entry[], { container }: PortList, { place, fields }: ReplacedContainer): Finding {
  const rest = fields.length > 0 ? `, and also its ${fields.join(", ")}` : "";
  return {
    rule: REPLACED_CONTAINER,
    message: `this patch replaces the container list, so ${container} loses ${describeAll(entries)}${rest}`,
    repair: "restored only the ports",
    givesBackTwin: entries.some(twinTest(entries)),
    place,
  };
}

function missingFinding(port: Port, replayed: ReplayIndex): Finding {
  const { entry } = port;
  const advice = { remedy: remedyFor(entry, replayed), givesBackTwin: replayed.hasTwin(entry) };
  if (replayed.patchEntries.get(keyOf(entry))?.some(({ step }) => step === stepOf(port))) {
    const message = `kustomize ignores the patch entry that adds ${describe(entry)}`;
    return { rule: IGNORED_PATCH, message, repair: "added it", ...advice, place: patchPlaceOf(port) };
  }
  const culprit = replayed.actual.get(numberOf(entry))?.[0];
  const message = `kustomize drops ${describe(entry)}`;
  const isImplicitTwin = culprit && areTwins(entry, culprit.entry) && !statesProtocol(culprit.entry);
  const related = isImplicitTwin
    ? { path: pathOf(culprit), says: `${describe(culprit.entry)} states no protocol at` }
    : undefined;
  return {
    rule: LOST_PORT,
    message,
    entry,
    repair: "restored it",
    ...advice,
    mayBeTwins: culprit !== undefined && ![entry, culprit.entry].some(statesProtocol),
    related,
    path: culprit && pathOf(culprit),
  };
}

function wrongFinding(actual: Port, intended: Entry | undefined, replayed: ReplayIndex): Finding {
  const entry = intended ?? actual.entry;
  const patch = lastPatchEntry(entry, replayed);
  const where = { path: pathOf(actual), place: patch?.field.place };
  const ignored = { ...where, rule: IGNORED_PATCH, remedy: remedyFor(entry, replayed) } as const;
  if (!intended) {
    return { ...ignored, message: `kustomize keeps ${describe(entry)}, which a patch removes`, repair: "removed it" };
  }
  const fields = differingFields(actual.entry, intended).join(" and ");
  if (patch && !patch.restates) {
    const message = `kustomize ignores the patch entry that sets the ${fields} of ${describe(entry)}`;
    return { ...ignored, message, repair: "applied it" };
  }
  const message = `a patch restates ${describe(entry)} without its ${fields}`;
  return { ...where, rule: LOST_FIELD, message, repair: `restored the ${fields}` };
}

function lastPatchEntry(entry: Entry, { patchEntries }: ReplayIndex): PatchEntry | undefined {
  return patchEntries.get(keyOf(entry))?.at(-1);
}

/**
 * kustomize merges a number correctly if each patch entry spells its protocol as the base does, and every twin states
 * its protocol.
 */
function remedyFor(entry: Entry, replayed: ReplayIndex): string {
  if ((replayed.intended.get(keyOf(entry))?.length ?? 0) > 1) {
    return (
      "Add this entry with a JSON patch after the merge patches, " +
      "since a merge keeps only the last entry with the same number and protocol"
    );
  }
  if (replayed.everHadTwin(entry))
    return `State the protocol of each entry on ${numberOf(entry)}, in the base and in every patch`;
  const inPatch = lastPatchEntry(entry, replayed)?.entry;
  const declared = replayed.seen.get(numberOf(entry))?.[0];
  if (!inPatch || !declared || statesProtocol(inPatch) === statesProtocol(declared)) return IGNORED_PATCH.remedy;
  return statesProtocol(declared)
    ? `Add \`protocol: ${protocolOf(entry)}\` to this patch entry`
    : "Remove the protocol from this patch entry, since the base's entry states none";
}
