/** Sets kustomize's list against the one that was meant, and says what differs, where, and how to cure it. */

import { patching, rolloutWith, serviceWith } from "../../findings/examples.ts";
import type { Finding } from "../../findings/finding.ts";
import type { Rule } from "../../findings/rule.ts";
import { isRejected } from "../../ports/conflicts.ts";
import { describe, describeAll } from "../../ports/describe.ts";
import {
  areTwins,
  differingFields,
  type Entry,
  halvesOf,
  hasTwinIn,
  keyOf,
  numberOf,
  protocolOf,
  statesProtocol,
} from "../../ports/entry.ts";
import { isServiceList, type PortList } from "../../ports/lists.ts";
import { counterparts, sameList } from "../../ports/match.ts";
import {
  andThen,
  entriesOf,
  numbersOf,
  type Port,
  patchPlaceOf,
  pathOf,
  type Repair,
  stepOf,
} from "../../ports/port.ts";
import { withoutRemoved } from "../../ports/removal.ts";
import { dropRepeats, renumber } from "../../ports/repeats.ts";
import { LOST_FIELD, LOST_PORT } from "../../ports/restore.ts";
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
  const unsplit = list.ports.filter(({ entry }) => halfPatched(entry, replay));
  const isBesideUnsplit = ({ entry }: Port): boolean => numbersOf(unsplit).has(numberOf(entry));
  const differences = [
    ...unsplit.map((port) => unsplitFinding(port, replay)),
    ...missingFindings(
      missing.filter((port) => !isBesideUnsplit(port)),
      list,
      replay,
    ),
    ...wrong.flatMap(({ actual, intended }) =>
      isBesideUnsplit(actual) ? [] : wrongFinding(actual, intended?.entry, replay),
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

/** The patch entry that means one half of a `TCP,UDP`. */
function halfPatched(entry: Entry, { patchEntries }: Replay): PatchEntry | undefined {
  return patchEntries.find(({ key }) => halvesOf(entry).includes(key));
}

function unsplitFinding(port: Port, replay: Replay): Finding {
  return {
    rule: IGNORED_PATCH,
    message: `kustomize does not apply a patch entry for one protocol to ${describe(port.entry)}`,
    repair: "split it and applied that",
    remedy: "Declare one entry for each protocol",
    path: pathOf(port),
    place: halfPatched(port.entry, replay)?.field.place,
  };
}

function missingFindings(missing: Port[], list: PortList, replay: Replay): Finding[] {
  const { replaced } = replay;
  const pairs = counterparts(missing, replaced?.ports ?? []);
  const others = missing.filter((port) => !pairs.has(port)).map((port) => missingFinding(port, list, replay));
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
    givesBackTwin: entries.some((entry) => hasTwinIn(entry, entries)),
    place,
  };
}

function missingFinding(port: Port, { ports }: PortList, replay: Replay): Finding {
  const { entry } = port;
  const advice = { remedy: remedyFor(entry, replay), givesBackTwin: hasTwinIn(entry, entriesOf(ports)) };
  const patch = lastPatchEntry(entry, replay);
  if (patch && replay.patchEntries.some(({ step, key }) => step === stepOf(port) && key === keyOf(entry))) {
    const message = `kustomize ignores the patch entry that adds ${describe(entry)}`;
    return { rule: IGNORED_PATCH, message, repair: "added it", ...advice, place: patchPlaceOf(port) };
  }
  const neighbours = ports.filter((other) => numberOf(other.entry) === numberOf(entry));
  const culprit = neighbours.find((other) => !statesProtocol(other.entry)) ?? neighbours[0];
  const message = `kustomize drops ${describe(entry)}`;
  const isImplicitTwin = culprit && areTwins(entry, culprit.entry) && !statesProtocol(culprit.entry);
  const related = isImplicitTwin ? { path: pathOf(culprit), says: "its twin states no protocol at" } : undefined;
  return {
    rule: LOST_PORT,
    message,
    entry,
    repair: "restored it",
    ...advice,
    related,
    path: culprit && pathOf(culprit),
  };
}

function wrongFinding(actual: Port, intended: Entry | undefined, replay: Replay): Finding {
  const entry = intended ?? actual.entry;
  const patch = lastPatchEntry(entry, replay);
  const where = { path: pathOf(actual), place: patch?.field.place };
  const ignored = { ...where, rule: IGNORED_PATCH, remedy: remedyFor(entry, replay) } as const;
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

function lastPatchEntry(entry: Entry, { patchEntries }: Replay): PatchEntry | undefined {
  return patchEntries.findLast(({ key }) => key === keyOf(entry));
}

/** kustomize gets a number right when each patch entry states its protocol as the base does, and twins all state theirs. */
function remedyFor(entry: Entry, replay: Replay): string {
  const onNumber = [...replay.seen, ...entriesOf(replay.intended)].filter((one) => numberOf(one) === numberOf(entry));
  if (entriesOf(replay.intended).filter((one) => keyOf(one) === keyOf(entry)).length > 1) {
    return "Add it with a JSON patch after the merge patches, since each merge keeps only the last alias";
  }
  if (hasTwinIn(entry, onNumber))
    return `State the protocol of each entry on ${numberOf(entry)}, in the base and in every patch`;
  const inPatch = lastPatchEntry(entry, replay)?.entry;
  const declared = replay.seen.find((one) => numberOf(one) === numberOf(entry));
  if (!inPatch || !declared || statesProtocol(inPatch) === statesProtocol(declared)) return IGNORED_PATCH.remedy;
  return statesProtocol(declared)
    ? `Add \`protocol: ${protocolOf(entry)}\` to this patch entry`
    : "Remove the protocol from this patch entry, as its base has none";
}
