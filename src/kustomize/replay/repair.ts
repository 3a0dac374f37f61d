/** Compares kustomize's list with the intended one, and says what differs, where, and how to cure it. */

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
  remedy: "State the protocol in the patch entry only if its base does",
  fromPatches: true,
  fix: "list",
  explanation:
    "kustomize matches a patch entry only if it and the base's entry both state a protocol, or both leave it out. " +
    "Otherwise it drops the patch entry and says nothing, so an edit is lost or a deleted port stays open.",
  example: patching(
    serviceWith(["{name: web, port: 80, protocol: TCP}"]),
    serviceWith(["{port: 80, targetPort: 8080}"]),
  ),
};

export const REPLACED_CONTAINER: Rule = {
  id: "replaced-container",
  severity: { restore: "warning", check: "error" },
  meaning: "A patch replaced the container list where it meant to merge, and a container's ports went with it",
  remedy: "Change the container with a JSON patch, which keeps its other fields",
  fromPatches: true,
  explanation:
    "kustomize has no schema for a custom kind, so a patch replaces its whole container list. Whatever the patch " +
    "leaves out of a container is gone, and portmend gives back only the ports.",
  example: patching(rolloutWith("image: app:1", "ports: [{containerPort: 80}]"), rolloutWith("image: app:2")),
};

/** `removed` is what `portmend.dev/removed` lists. */
export function repairFromReplay(list: PortList, replay: Replay, removed: Set<string>): Repair {
  const { ports, missing, wrong } = align(list.ports, withoutRemoved(replay.intended, list.ports, removed));
  const distinct = dropRepeats(ports, isServiceList(list));
  const repair = andThen(distinct, (all) => renumber(all, true));
  // The merge may have lost just the entry that a renumbering replaces.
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
    message: `kustomize's list stands, as the API server would reject the one that the patches mean: ${describeAll(entriesOf(repair.ports))}`,
    remedy: "Give each entry a name of its own, and bind no host port twice",
    place: differences[0]?.place,
  };
  return { ports: list.ports, findings: [...replay.findings, unsure] };
}

/** What the findings about one list look up, since a long list can have one for each entry. */
interface ReplayIndex {
  /** By key. */
  patchEntries: Map<string, PatchEntry[]>;
  intended: Map<string, Entry[]>;
  /** By number: every entry that the list has held, and kustomize's entries, of which those with no protocol are first. */
  seen: Map<string, Entry[]>;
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

/** The patch entry that means one half of a `TCP,UDP`. */
function halfPatched(entry: Entry, { patchEntries }: ReplayIndex): PatchEntry | undefined {
  return halvesOf(entry).flatMap((key) => patchEntries.get(key) ?? [])[0];
}

function unsplitFinding(port: Port, replayed: ReplayIndex): Finding {
  return {
    rule: IGNORED_PATCH,
    message: `kustomize does not apply a patch entry for one protocol to ${describe(port.entry)}`,
    repair: "split it and applied that",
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
    repair: "restored the ports alone",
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
  const related = isImplicitTwin ? { path: pathOf(culprit), says: "its twin states no protocol at" } : undefined;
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

/** kustomize gets a number right when each patch entry states its protocol as the base does, and twins all state theirs. */
function remedyFor(entry: Entry, replayed: ReplayIndex): string {
  if ((replayed.intended.get(keyOf(entry))?.length ?? 0) > 1) {
    return "Add it with a JSON patch after the merge patches, since each merge keeps only the last alias";
  }
  if (replayed.everHadTwin(entry))
    return `State the protocol of each entry on ${numberOf(entry)}, in the base and in every patch`;
  const inPatch = lastPatchEntry(entry, replayed)?.entry;
  const declared = replayed.seen.get(numberOf(entry))?.[0];
  if (!inPatch || !declared || statesProtocol(inPatch) === statesProtocol(declared)) return IGNORED_PATCH.remedy;
  return statesProtocol(declared)
    ? `Add \`protocol: ${protocolOf(entry)}\` to this patch entry`
    : "Remove the protocol from this patch entry, as its base has none";
}
