/** Sets kustomize's list against the one that was meant, and says what differs, where, and how to cure it. */
import type { Note } from "../notes.ts";
import { align } from "../ports/carry.ts";
import { isRejected } from "../ports/conflicts.ts";
import {
  describe,
  describeAll,
  differingFields,
  type Entry,
  entriesOf,
  keyOf,
  numberOf,
  type Port,
  pathOf,
  protocolOf,
  statesProtocol,
} from "../ports/entry.ts";
import type { PortList } from "../ports/locate.ts";
import { isDeletion } from "../ports/merge.ts";
import { markedRemoved } from "../ports/removal.ts";
import { dropRepeats, inTurn, type Mended, renumber } from "../ports/settle.ts";
import type { Replay } from "./replay.ts";

export function putRight(list: PortList, replay: Replay, marks: Set<string>): Mended {
  const removed = new Set(markedRemoved(list.ports, entriesOf(replay.meant), marks));
  const { ports, missing, wrong } = align(
    list.ports,
    replay.meant.filter(({ entry }) => !removed.has(entry)),
  );
  const settled = inTurn(ports, [
    (all) => dropRepeats(all, list.container === undefined),
    (all) => renumber(all, true),
  ]);
  const notes = [
    ...missing.map(({ entry, age }) =>
      age && replay.patchEntries.has(keyOf(entry)) ? ignored(entry, "adds", "added it") : lost(entry),
    ),
    ...wrong.map(({ actual, meant }) => {
      if (!meant) return ignored(actual.entry, "deletes", "deleted it", actual);
      const fields = differingFields(actual.entry, meant).join(" and ");
      return replay.patchEntries.has(keyOf(meant))
        ? ignored(meant, `sets the ${fields} of`, "applied it", actual)
        : lostFields(meant, fields, actual);
    }),
  ];
  if (isRejected(settled.ports, list) && !isRejected(list.ports, list)) {
    const message = `kustomize's list stands, as the API server would reject the one that the patches mean: ${describeAll(entriesOf(settled.ports))}`;
    const remedy = "Give each entry a name and a host port of its own";
    return {
      ports: list.ports,
      notes: [...replay.doubts, { rule: "unsure-list", message, remedy, place: notes[0]?.place }],
    };
  }
  return { ports: settled.ports, notes: [...replay.doubts, ...notes, ...settled.notes] };

  function neighbours(entry: Entry): Port[] {
    return list.ports.filter((port) => numberOf(port.entry) === numberOf(entry));
  }

  /** kustomize gets a number right when every entry on it states its protocol, and has a key of its own. */
  function cure(entry: Entry, patchEntry?: Entry): string {
    const all = [...entriesOf(replay.meant), ...replay.seen].filter((one) => numberOf(one) === numberOf(entry));
    const aliases = entriesOf(replay.meant).filter((one) => keyOf(one) === keyOf(entry));
    if (aliases.length > 1) return `Keep only one of ${describeAll(aliases)}, or deploy with \`portmend build\``;
    const bare = all.find(
      (one) => !statesProtocol(one) && (keyOf(one) !== keyOf(entry) || !patchEntry || replay.seen.includes(one)),
    );
    const edits = [
      patchEntry && !statesProtocol(patchEntry) && `\`protocol: ${protocolOf(entry)}\` to this patch entry`,
      bare && `\`protocol: TCP\` to ${describe(bare)} where it is declared, and in each patch of it`,
    ].filter(Boolean);
    if (edits.length > 0) return `Add ${edits.join(", and ")}`;
    return `State the protocol of every patch entry on ${numberOf(entry)}, and list each key once in a patch`;
  }

  function lost(entry: Entry): Note {
    const culprit = neighbours(entry).find((port) => !statesProtocol(port.entry)) ?? neighbours(entry)[0];
    const message = `kustomize's merge loses ${describe(entry)}`;
    return { rule: "lost-port", message, repair: "restored it", remedy: cure(entry), path: culprit && pathOf(culprit) };
  }

  function lostFields(entry: Entry, fields: string, actual: Port): Note {
    const message = `kustomize's merge loses the ${fields} of ${describe(entry)}`;
    return {
      rule: "lost-field",
      message,
      repair: `restored the ${fields}`,
      remedy: "State the entry in full in the patch",
      path: pathOf(actual),
    };
  }

  function ignored(entry: Entry, verb: string, repair: string, actual?: Port): Note {
    const patch = replay.patchEntries.get(keyOf(entry));
    const message =
      verb === "deletes" && !(patch && isDeletion(patch.entry))
        ? `${describe(entry)} is in kustomize's result, though a patch removed it`
        : `kustomize ignores the patch entry that ${verb} ${describe(entry)}`;
    return {
      rule: "ignored-patch",
      message,
      repair,
      remedy: cure(entry, patch?.entry),
      path: actual && pathOf(actual),
      place: patch?.place,
    };
  }
}
