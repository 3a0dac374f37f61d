/** Predicts what the overlays' patches will do wrong with the port list that the function in their base outputs. */

import { distinctBy, equal, groupBy, type JsonMap } from "../../base/data.ts";
import { describe } from "../../function/ports/describe.ts";
import { areTwins, keyOf, numberOf, statesProtocol } from "../../function/ports/entry.ts";
import { droppedByMerge } from "../../function/ports/fragile.ts";
import { entriesOf, type Port, pathOf } from "../../function/ports/port.ts";
import { LOST_PORT } from "../../function/ports/restore.ts";
import { LABEL_PATCH, serviceWith, transformerIn } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { isKnownToKustomize } from "../../kubernetes/kinds.ts";
import { isDeletion } from "../replay/by-key.ts";
import { IGNORED_PATCH } from "../replay/repair.ts";
import { seesRepairedList } from "../trace/history.ts";
import { deleteWorks, isImplicitDelete, type LaterEntry, type LaterPatches } from "./later-patches.ts";

export const LIST_ON_TOP = "List the function in the top kustomization too";
export const MOVE_TO_TOP =
  "Move the function to the top: list it in each kustomization that is built, and not in their base";

export const CONFLICTING_OVERLAYS: Rule = {
  id: "conflicting-overlays",
  severity: { restore: "error", check: "error" },
  meaning: "The function is listed in a base, and no single port list suits all the overlays of that base",
  remedy: MOVE_TO_TOP,
  explanation:
    "When the function runs in a container, it cannot tell which overlay is being built, so it outputs the same " +
    "list for every overlay. A delete with no protocol works only if the list leaves the protocol out. But then any " +
    "patch can make kustomize drop one of two entries that share a number. So either one overlay keeps a port that " +
    "it deletes, or another overlay loses a port that it needs.",
  example: {
    files: {
      "base/app.yaml": serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}"]),
      "base/kustomization.yaml": "resources: [app.yaml]\ntransformers: [ports.yaml]\n",
      "base/ports.yaml": transformerIn("restore", "container: {image: portmend}", "kustomization: /repo/base"),
      "prod/kustomization.yaml": "resources: [../base]\npatches: [{path: patch.yaml}]\n",
      "prod/patch.yaml": LABEL_PATCH,
      "stage/kustomization.yaml": "resources: [../base]\npatches: [{path: patch.yaml}]\n",
      "stage/patch.yaml": serviceWith(["{port: 53, $patch: delete}"]),
    },
    command: "portmend check .",
  },
};

interface ListBelow {
  data: JsonMap;
  /** The list as kustomize sent it to the function. */
  given: Port[];
  /** The list as the function outputs it. */
  ports: Port[];
  /** The later patches on each route. */
  above: LaterPatches[];
  /** Whether the function had to choose one list for several routes. Harm to a route is then a conflict of overlays. */
  hasChosen: boolean;
}

/** Many overlays may have the same fault, so each rule is reported only once for a port. */
export function harmAbove(below: ListBelow): Finding[] {
  const { data, ports, above } = below;
  const dropped = droppedByMerge(ports);
  const byNumber = groupBy(ports, ({ entry }) => numberOf(entry));
  const atRisk = isKnownToKustomize(data) ? above.filter(({ losesNothing }) => !losesNothing) : [];
  const findings = [
    ...reopened(below),
    ...atRisk.flatMap((later) => [...lostAt(later, dropped, below), ...ignoredAt(later, byNumber, below)]),
    ...shifted(below),
  ];
  return distinctBy(findings, ({ rule, key }) => `${rule.id} ${key}`);
}

/** A repair can add an entry that states its protocol, and so switch off a delete that works without portmend. */
function reopened({ data, given, ports, above }: ListBelow): Finding[] {
  const deletes = isKnownToKustomize(data) ? above.flatMap(({ entries }) => entries.filter(isImplicitDelete)) : [];
  const numbers = new Set(entriesOf(ports).map(numberOf));
  const isClosedEarly = ({ number }: LaterEntry): boolean =>
    !numbers.has(number) && given.some(({ entry }) => numberOf(entry) === number);
  return deletes
    .filter(
      (deletion) =>
        (deletion.isSure || numbers.has(deletion.number)) &&
        deleteWorks(deletion, given) &&
        !deleteWorks(deletion, ports),
    )
    .filter((deletion) => !isClosedEarly(deletion))
    .map(({ number, field }) => ({
      rule: CONFLICTING_OVERLAYS,
      message: `kustomize would ignore this delete of ${number} once portmend has repaired the list in the base`,
      key: number,
      place: field.place,
    }));
}

function lostAt({ merge, entries }: LaterPatches, dropped: Map<Port, Port>, below: ListBelow): Finding[] {
  if (!merge || dropped.size === 0) return [];
  const deleted = new Set(
    entries
      .filter(({ entry }) => isDeletion(entry))
      .map((deletion) => (isImplicitDelete(deletion) ? deletion.number : keyOf(deletion.entry))),
  );
  return [...dropped].flatMap(([port, match]): Finding[] => {
    const { entry } = port;
    if (deleted.has(numberOf(entry)) || deleted.has(keyOf(entry))) return [];
    const where = { key: keyOf(entry), path: pathOf(port), place: merge.place };
    const loss = `kustomize will drop ${describe(entry)} at this patch`;
    if (!below.hasChosen || !areTwins(entry, match.entry))
      return [
        { ...where, rule: LOST_PORT, message: `${loss}, which is applied after portmend has run`, remedy: LIST_ON_TOP },
      ];
    const deletion = below.above.flatMap((later) => later.entries).find(isImplicitDelete);
    const message = `${loss}, because a delete in an overlay needs ${describe(match.entry)} to state no protocol`;
    return [{ ...where, rule: CONFLICTING_OVERLAYS, message, cause: deletion?.field.place }];
  });
}

/**
 * kustomize ignores a patch entry unless the patch entry and the list's entry both state a protocol, or both omit it.
 */
function ignoredAt({ entries }: LaterPatches, byNumber: Map<string, Port[]>, { hasChosen }: ListBelow): Finding[] {
  const closed = new Set(entries.filter(isImplicitDelete).map(({ number }) => number));
  // Only the first patch entry for each number and protocol is judged, since that patch entry may change the port that
  // later patch entries meet.
  return distinctBy(entries, ({ entry }) => keyOf(entry)).flatMap(({ entry, number, field, isSure }): Finding[] => {
    const onNumber = isSure ? (byNumber.get(number) ?? []) : [];
    const implicit = onNumber.find((port) => !statesProtocol(port.entry));
    const isStated = statesProtocol(entry);
    const port = isStated ? implicit : implicit ? undefined : onNumber.at(-1);
    if (!port || (isStated && (keyOf(entry) !== keyOf(port.entry) || closed.has(number)))) return [];
    const [listed, patched] = isStated ? ["no protocol", "one"] : ["its protocol", "none"];
    const message =
      "kustomize will ignore this patch entry, " +
      `because ${describe(port.entry)} states ${listed} and the patch entry states ${patched}`;
    const where = { message, key: number, path: pathOf(port), place: field.place };
    const staysOpen = hasChosen && isStated && isDeletion(entry);
    return [
      staysOpen ? { ...where, rule: CONFLICTING_OVERLAYS } : { ...where, rule: IGNORED_PATCH, remedy: LIST_ON_TOP },
    ];
  });
}

/** Warns of a later patch by position, if the function changes the list. */
function shifted({ given, ports, above }: ListBelow): Finding[] {
  const step = above.find(({ byPosition }) => byPosition)?.byPosition;
  if (!step || equal(entriesOf(ports), entriesOf(given))) return [];
  return [seesRepairedList(step, ports)];
}
