/** Sets kustomize's list against the one that was meant, and says what differs, where, and how to cure it. */

import type { Finding } from "../findings/finding.ts";
import { align } from "../merges/carry.ts";
import { isRejected } from "../ports/conflicts.ts";
import { describe, describeAll } from "../ports/describe.ts";
import { differingFields, type Entry, keyOf, numberOf, protocolOf, statesProtocol } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import type { Port, Repair } from "../ports/port.ts";
import { andThen, entriesOf, pathOf } from "../ports/port.ts";
import { withoutRemoved } from "../ports/removal.ts";
import { dropRepeats, renumber } from "../ports/repeats.ts";
import type { Replay } from "./passage.ts";

export function putRight(list: PortList, replay: Replay, marks: Set<string>): Repair {
  const { ports, missing, wrong } = align(list.ports, withoutRemoved(replay.meant, list.ports, marks));
  const settled = andThen(dropRepeats(ports, list.container === undefined), (all) => renumber(all, true));
  const findings = [
    ...missing.map((port) => missingNote(port, list, replay)),
    ...wrong.map(({ actual, meant }) => wrongNote(actual, meant?.entry, replay)),
  ];
  if (isRejected(settled.ports, list) && !isRejected(list.ports, list)) {
    const message = `kustomize's list stands, as the API server would reject the one that the patches mean: ${describeAll(entriesOf(settled.ports))}`;
    const remedy = "Give each entry a name of its own, and bind no host port twice";
    return {
      ports: list.ports,
      findings: [...replay.doubts, { rule: "unsure-list", message, remedy, place: findings[0]?.place }],
    };
  }
  return { ports: settled.ports, findings: [...replay.doubts, ...findings, ...settled.findings] };
}

function missingNote({ entry, origin }: Port, { ports }: PortList, replay: Replay): Finding {
  const patch = origin.type === "patch" && origin.step ? replay.patchEntries.get(keyOf(entry)) : undefined;
  const remedy = cure(entry, replay);
  if (patch) {
    return {
      rule: "ignored-patch",
      message: `kustomize ignores the patch entry that adds ${describe(entry)}`,
      repair: "added it",
      remedy,
      place: patch.place,
    };
  }
  const neighbours = ports.filter((port) => numberOf(port.entry) === numberOf(entry));
  const culprit = neighbours.find((port) => !statesProtocol(port.entry)) ?? neighbours[0];
  return {
    rule: "lost-port",
    message: `kustomize's merge loses ${describe(entry)}`,
    repair: "restored it",
    remedy,
    path: culprit && pathOf(culprit),
  };
}

function wrongNote(actual: Port, meant: Entry | undefined, replay: Replay): Finding {
  const entry = meant ?? actual.entry;
  const patch = replay.patchEntries.get(keyOf(entry));
  const about = {
    rule: "ignored-patch",
    remedy: cure(entry, replay),
    path: pathOf(actual),
    place: patch?.place,
  } as const;
  if (!meant)
    return { ...about, message: `kustomize keeps ${describe(entry)}, which a patch removes`, repair: "removed it" };
  const fields = differingFields(actual.entry, meant).join(" and ");
  if (patch && !patch.restates) {
    return {
      ...about,
      message: `kustomize ignores the patch entry that sets the ${fields} of ${describe(entry)}`,
      repair: "applied it",
    };
  }
  const message = `a patch restates ${describe(entry)} without its ${fields}`;
  return {
    ...about,
    rule: "lost-field",
    message,
    repair: `restored the ${fields}`,
    remedy: "State the entry in full in the patch",
  };
}

/** kustomize gets a number right when every entry on it, in the base and in the patches, has a stated key of its own. */
function cure(entry: Entry, { meant, seen, patchEntries }: Replay): string {
  const aliases = entriesOf(meant).filter((one) => keyOf(one) === keyOf(entry));
  if (aliases.length > 1) return `Keep only one of ${describeAll(aliases)}`;
  const isBare = (one: Entry): boolean => numberOf(one) === numberOf(entry) && !statesProtocol(one);
  const patch = patchEntries.get(keyOf(entry))?.entry;
  const bare = [...seen, ...entriesOf(meant).filter((one) => keyOf(one) !== keyOf(entry))].find(isBare);
  const edits = [
    patch && isBare(patch) && `\`protocol: ${protocolOf(entry)}\` to this patch entry`,
    bare && `\`protocol: TCP\` to ${describe(bare)} where it is declared and wherever it is patched`,
  ].filter(Boolean);
  return edits.length > 0
    ? `Add ${edits.join(", and ")}`
    : `State the protocol of every patch entry on ${numberOf(entry)}, and list each key once in a patch`;
}
