/**
 * The function in a base must not switch off the patches of the overlays. kustomize ignores a patch entry with no
 * protocol once the list states a protocol, so TCP stays implicit wherever such a patch entry needs that.
 */

import { groupBy } from "../../base/data.ts";
import { describe } from "../../function/ports/describe.ts";
import { numberOf, statesProtocol } from "../../function/ports/entry.ts";
import { type ExplicitTcp, withExplicitTcp } from "../../function/ports/normalize.ts";
import { entriesOf, numbersOf, type Port, pathOf, type Repair } from "../../function/ports/port.ts";
import type { MakeExplicit } from "../../function/restore.ts";
import { serviceWith, transformerIn } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import type { PodKind } from "../../kubernetes/kinds.ts";
import { harmAbove, LIST_ON_TOP } from "./harm.ts";
import { deleteWorks, isImplicitDelete, type LaterEntry, type LaterPatches, laterPatchesOf } from "./later-patches.ts";
import type { Overlays } from "./routes.ts";

export const LEFT_IMPLICIT: Rule = {
  id: "left-implicit",
  severity: { restore: "warning" },
  meaning: "The function left TCP implicit, so that kustomize still applies the patches of an overlay",
  remedy: LIST_ON_TOP,
  explanation:
    "kustomize ignores a delete that states no protocol once the list states a protocol, and the port stays open. " +
    "So a function in a base adds no protocol if an overlay has such a delete, or if it cannot see every overlay.",
  example: {
    files: {
      "base/app.yaml": serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}"]),
      "base/kustomization.yaml": "resources: [app.yaml]\ntransformers: [../ports]\n",
      "ports/kustomization.yaml": "resources: [ports.yaml]\n",
      "ports/ports.yaml": transformerIn("restore"),
      "prod/kustomization.yaml": "resources: [../base]\npatches: [{path: patch.yaml}]\n",
      "prod/patch.yaml": serviceWith(["{port: 53, $patch: delete}"]),
    },
    command: "kustomize build --enable-alpha-plugins --enable-exec prod",
  },
};

export function explicitBelow(overlays: Overlays, podKinds: PodKind[]): MakeExplicit {
  return ({ data }, list, ports, explicit) => {
    const above = laterPatchesOf(overlays.routes, data, list, podKinds);
    // Stating a protocol changes the order of entries after a merge, and a patch by position depends on that order.
    const isCautious = overlays.unseen !== undefined || above.some(({ byPosition }) => byPosition);
    const leeway: Leeway = { explicit: isCautious ? "twins" : explicit, isThisBuild: overlays.isThisBuild };
    const chosen = explicit === "none" ? { ports, findings: [] } : giveWay(ports, list.ports, above, leeway);
    // The function fails only if it had to choose between several builds. A single build is no worse than without
    // portmend.
    const hasChosen = explicit !== "none" && !(overlays.isThisBuild && above.length === 1);
    const harm = harmAbove({ data, given: list.ports, ports: chosen.ports, above, hasChosen });
    return { ports: chosen.ports, findings: [...chosen.findings, ...harm] };
  };
}

interface Leeway extends Pick<Overlays, "isThisBuild"> {
  /** Which entries get `protocol: TCP`, unless a patch needs them to state no protocol. */
  explicit: ExplicitTcp;
}

/** `given` is the list as kustomize sent it, and `ports` the same list repaired. */
function giveWay(ports: Port[], given: Port[], above: LaterPatches[], { explicit, isThisBuild }: Leeway): Repair {
  const implicit = above.flatMap(({ entries }) => entries).filter(({ entry }) => !statesProtocol(entry));
  const deletes = deletesToSpare(implicit, ports, given);
  const numbers = numbersOf(ports);
  const deletedOn = above.map(
    ({ entries }) =>
      new Set(entries.filter((later) => later.isSure && isImplicitDelete(later)).map(({ number }) => number)),
  );
  const isNeverDeployed = ({ number }: LaterEntry): boolean =>
    isThisBuild && numbers.has(number) && deletedOn.every((deleted) => deleted.has(number));
  const needsWholeList = deletes.find((later) => !isNeverDeployed(later));
  if (needsWholeList) {
    const message = "this delete states no protocol, so portmend adds no protocol to the base's port list";
    const findings = entriesOf(ports).every(statesProtocol) ? [] : [leftImplicit(message, needsWholeList)];
    return { ports, findings };
  }

  const [usual, twins] = [withExplicitTcp(ports, explicit), withExplicitTcp(ports, "twins")];
  const edited = new Set(implicit.map(({ number }) => number));
  const deleted = groupBy(deletes, ({ number }) => number);
  const findings: Finding[] = [];
  const chosen = ports.map((port, i) => {
    const [deletion] = deleted.get(numberOf(port.entry)) ?? [];
    if (!deletion) return (edited.has(numberOf(port.entry)) ? twins[i] : usual[i]) ?? port;
    const message =
      `this delete states no protocol, so portmend adds none to ${describe(port.entry)}, ` +
      "and a merge may drop the other entry on that number";
    if (twins[i] !== port) findings.push({ ...leftImplicit(message, deletion), path: pathOf(port) });
    return port;
  });
  return { ports: readyFor(deletes, chosen, given), findings };
}

/**
 * The deletes with no protocol that must keep working. A delete is left out if no spelling of the list would let it
 * work, or if it is probably meant for another list.
 */
function deletesToSpare(implicit: LaterEntry[], ports: Port[], given: Port[]): LaterEntry[] {
  const numbers = numbersOf(ports);
  const implicitNumbers = numbersOf(ports.filter(({ entry }) => !statesProtocol(entry)));
  return implicit
    .filter(isImplicitDelete)
    .filter((deletion) =>
      numbers.has(deletion.number)
        ? implicitNumbers.has(deletion.number) || deleteWorks(deletion, given)
        : deletion.isSure,
    );
}

/** Writes `protocol: ""`, which means TCP, on the entries that the deletes are then sure to remove. */
function readyFor(deletes: LaterEntry[], ports: Port[], given: Port[]): Port[] {
  if (deletes.length === 0) return ports;
  const numbersWhere = (test: (deletion: LaterEntry) => boolean): Set<string> =>
    new Set(deletes.filter(test).map(({ number }) => number));
  const withBlanks = (list: Port[], numbers: Set<string>): Port[] =>
    list.map((port) =>
      numbers.has(numberOf(port.entry)) && !statesProtocol(port.entry)
        ? { ...port, entry: { ...port.entry, protocol: "" } }
        : port,
    );
  const trial = withBlanks(
    ports,
    numbersWhere(() => true),
  );
  // An overlay's patch deletes this port number. A twin that portmend restored would survive that patch and keep the
  // number open, so the twin is taken out again.
  const closing = numbersWhere((deletion) => deleteWorks(deletion, given) && !deleteWorks(deletion, trial));
  const kept = ports.filter(({ entry }) => !(statesProtocol(entry) && closing.has(numberOf(entry))));
  const failing = numbersWhere((deletion) => !deleteWorks(deletion, trial) && !closing.has(deletion.number));
  return withBlanks(
    kept,
    numbersWhere(({ number }) => !failing.has(number)),
  );
}

function leftImplicit(message: string, { field }: LaterEntry): Finding {
  return { rule: LEFT_IMPLICIT, message, place: field.place };
}
