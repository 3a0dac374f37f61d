/** Sets kustomize's list against the one that was meant, and says what differs, where, and how to cure it. */

import { RULES } from "../findings/catalogue.ts";
import type { Finding } from "../findings/finding.ts";
import { isRejected } from "../ports/conflicts.ts";
import { describe, describeAll, withRolloutAdvice } from "../ports/describe.ts";
import type { Entry } from "../ports/entry.ts";
import { areTwins, differingFields, halvesOf, keyOf, numberOf, protocolOf, statesProtocol } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import { isServiceList } from "../ports/lists.ts";
import { counterparts, sameList } from "../ports/match.ts";
import type { Port, Repair } from "../ports/port.ts";
import { andThen, entriesOf, numbersOf, patchPlaceOf, pathOf, stepOf } from "../ports/port.ts";
import { withoutRemoved } from "../ports/removal.ts";
import { dropRepeats, renumber } from "../ports/repeats.ts";
import { align } from "./align.ts";
import type { PatchEntry, ReplacedContainer, Replay } from "./replay-state.ts";

/** `removed` is what `portmend.dev/removed` lists. */
export function repairFromReplay(list: PortList, replay: Replay, removed: Set<string>): Repair {
  const { ports, missing, wrong } = align(list.ports, withoutRemoved(replay.meant, list.ports, removed));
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
    ...wrong.flatMap(({ actual, meant }) =>
      isBesideUnsplit(actual) ? [] : wrongFinding(actual, meant?.entry, replay),
    ),
  ];
  if (!isRejected(repair.ports, list) || isRejected(list.ports, list)) {
    return { ports: repair.ports, findings: [...replay.findings, ...differences, ...repair.findings] };
  }
  const unsure: Finding = {
    rule: "unsure-list",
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
    rule: "ignored-patch",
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
  const twin = entries.find((entry) => entries.some((other) => areTwins(entry, other)));
  const { remedy } = RULES["replaced-container"];
  return {
    rule: "replaced-container",
    message: `this patch replaces the container list, so ${container} loses ${describeAll(entries)}${rest}`,
    repair: "restored the ports alone",
    remedy: twin && withRolloutAdvice(remedy, twin, entries),
    place,
  };
}

function missingFinding(port: Port, { ports }: PortList, replay: Replay): Finding {
  const { entry } = port;
  const remedy = withRolloutAdvice(remedyFor(entry, replay), entry, entriesOf(ports));
  const patch = lastPatchEntry(entry, replay);
  if (patch && replay.patchEntries.some(({ step, key }) => step === stepOf(port) && key === keyOf(entry))) {
    const message = `kustomize ignores the patch entry that adds ${describe(entry)}`;
    return { rule: "ignored-patch", message, repair: "added it", remedy, place: patchPlaceOf(port) };
  }
  const neighbours = ports.filter((other) => numberOf(other.entry) === numberOf(entry));
  const culprit = neighbours.find((other) => !statesProtocol(other.entry)) ?? neighbours[0];
  const message = `kustomize's merge loses ${describe(entry)}`;
  return { rule: "lost-port", message, entry, repair: "restored it", remedy, path: culprit && pathOf(culprit) };
}

function wrongFinding(actual: Port, meant: Entry | undefined, replay: Replay): Finding {
  const entry = meant ?? actual.entry;
  const patch = lastPatchEntry(entry, replay);
  const where = { path: pathOf(actual), place: patch?.field.place };
  const ignored = { ...where, rule: "ignored-patch", remedy: remedyFor(entry, replay) } as const;
  if (!meant) {
    return { ...ignored, message: `kustomize keeps ${describe(entry)}, which a patch removes`, repair: "removed it" };
  }
  const fields = differingFields(actual.entry, meant).join(" and ");
  if (patch && !patch.restates) {
    const message = `kustomize ignores the patch entry that sets the ${fields} of ${describe(entry)}`;
    return { ...ignored, message, repair: "applied it" };
  }
  const message = `a patch restates ${describe(entry)} without its ${fields}`;
  return { ...where, rule: "lost-field", message, repair: `restored the ${fields}` };
}

function lastPatchEntry(entry: Entry, { patchEntries }: Replay): PatchEntry | undefined {
  return patchEntries.findLast(({ key }) => key === keyOf(entry));
}

/** kustomize gets a number right when every entry on it, in the base and in the patches, has a stated key of its own. */
function remedyFor(entry: Entry, replay: Replay): string {
  const meant = entriesOf(replay.meant);
  const sharers = meant.filter((one) => keyOf(one) === keyOf(entry));
  if (sharers.length > 1) {
    return "Every merge keeps only the last entry of a key, so add this one with a JSON patch after the merges";
  }
  const isUnspelled = (one: Entry): boolean => numberOf(one) === numberOf(entry) && !statesProtocol(one);
  const edits: string[] = [];
  const inPatch = lastPatchEntry(entry, replay)?.entry;
  if (inPatch && isUnspelled(inPatch)) edits.push(`\`protocol: ${protocolOf(entry)}\` to this patch entry`);
  const declared = [...replay.seen, ...meant.filter((one) => !sharers.includes(one))].find(isUnspelled);
  if (declared)
    edits.push(`\`protocol: TCP\` to ${describe(declared)} where it is declared and wherever it is patched`);
  if (edits.length > 0) return `Add ${edits.join(", and ")}`;
  return `State the protocol of every patch entry on ${numberOf(entry)}, and list each key once in a patch`;
}
