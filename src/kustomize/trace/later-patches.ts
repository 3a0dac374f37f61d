/**
 * portmend in a lower layer must not switch off the patches above it. kustomize ignores a patch entry that has no
 * protocol once the list states one, so TCP stays implicit on the numbers that such an entry names.
 */

import { equal, get, groupBy, type JsonMap, mapAt, textAt } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import type { Finding } from "../../findings/finding.ts";
import type { MakeExplicit } from "../../function/restore.ts";
import { formerly } from "../../krm/hosts.ts";
import type { PodKind } from "../../kubernetes/kinds.ts";
import { resourceName } from "../../kubernetes/resource.ts";
import { describe, describeAll } from "../../ports/describe.ts";
import { type Entry, numberOf, statesProtocol } from "../../ports/entry.ts";
import { type PortList, portLists, sameListIn } from "../../ports/lists.ts";
import { withExplicitTcp } from "../../ports/normalize.ts";
import { entriesOf, type Port, pathOf } from "../../ports/port.ts";
import type { Part } from "../load/instructions.ts";
import { type FunctionStep, type Layer, layersIn, partsOf, type Tree } from "../load/tree.ts";
import { isDeletion } from "../replay/by-key.ts";
import { IGNORED_PATCH } from "../replay/repair.ts";
import { UNSURE_LIST } from "../replay/state.ts";
import { addressesOf, below, isPosition, type Step } from "../replay/steps.ts";
import { reaches } from "./risk.ts";

/** The steps that come after the function, and that no later run of portmend puts right. */
export function partsAfter(tree: Tree, isOwn: (step: FunctionStep, layer: Layer) => boolean): Part[] {
  const later = new Set<Part>();
  function visit(layer: Layer, enclosing: Part[]): void {
    const reaching = [...enclosing, ...withComponents(layer)];
    for (const { step: own } of partsOf([layer])) {
      if (own.type !== "function" || !isOwn(own, layer)) continue;
      const repairs = reaching.filter(({ step }) => step.type === "function" && step.seesPatches);
      const repairedUpTo = Math.max(own.id, ...repairs.map(({ step }) => step.id));
      for (const part of reaching) if (part.step.id > repairedUpTo) later.add(part);
    }
    for (const below of layersIn(layer)) visit(below, reaching);
  }
  visit(tree.top, []);
  return [...later];
}

function withComponents(layer: Layer): Part[] {
  return [...partsOf([layer]), ...layersIn({ resources: [], components: layer.components }).flatMap(withComponents)];
}

const LIST_ON_TOP = "List portmend under `transformers` of the top kustomization too";

export function explicitBelow(later: Part[], podKinds: PodKind[]): MakeExplicit {
  const mayRename = later.some(
    ({ step, config }) =>
      step.type === "plugin" ||
      get(config, "options", "allowNameChange") === true ||
      addressesOf(step).some((address) => address.join("/") === "metadata/name"),
  );
  return ({ data }, list, ports) => {
    const reaching = later.filter((part) => mayReach(part, data, mayRename));
    const implicit = groupBy(
      reaching.flatMap(({ step }) => implicitEntries(step, data, list, podKinds)),
      ({ entry }) => numberOf(entry),
    );
    const byPosition = reaching.find(({ step }) =>
      addressesOf(step).some((address) => isPosition(below(address, list)?.[0])),
    );
    // A stated protocol changes the order after a merge, which a patch by position depends on.
    const [all, twins] = [withExplicitTcp(ports, byPosition ? "twins" : "all"), withExplicitTcp(ports, "twins")];
    const findings: Finding[] = [];
    const explicit = ports.map((port, i) => {
      const entries = implicit.get(numberOf(port.entry));
      if (!entries) return all[i] ?? port;
      const deletion = entries.find(({ entry }) => isDeletion(entry));
      if (twins[i] !== port) findings.push(twinWarning(port, deletion ?? entries[0]));
      if (!deletion || statesProtocol(port.entry)) return twins[i] ?? port;
      // kustomize ignores such a delete once any entry states a protocol, unless its own has an empty one, which is TCP.
      return { ...port, entry: { ...port.entry, protocol: "" } };
    });
    if (byPosition && !equal(entriesOf(explicit), entriesOf(list.ports))) {
      const message = `this addresses an entry by position, in the list as portmend leaves it in a lower layer: ${describeAll(entriesOf(explicit))}`;
      findings.push({
        rule: UNSURE_LIST,
        message,
        remedy: "Check that it is the right entry, or list portmend in the top kustomization only",
        place: byPosition.step.place,
      });
    }
    return { ports: explicit, findings };
  };
}

/** A selector is kustomize's to judge, so only another kind or a plainly different name rules a resource out. */
function mayReach({ target }: Part, data: JsonMap, mayRename: boolean): boolean {
  if (!reaches(target, new Set([String(data.kind)]))) return false;
  // The layers between may add a prefix or a suffix.
  const name = (textAt(target, "name") ?? "").replace(/^\.\*(.*)\.\*$/, "$1");
  const names = [resourceName(data), ...formerly(data, "Names")];
  return mayRename || !/^[\w.-]+$/.test(name) || names.some((own) => name.includes(own));
}

interface LaterEntry {
  entry: Entry;
  place: Place;
}

/** The entries with no protocol that a merge patch has for this list. */
function implicitEntries(
  step: Step,
  { apiVersion = null, kind = null }: JsonMap,
  list: PortList,
  podKinds: PodKind[],
): LaterEntry[] {
  if (step.type !== "merge") return [];
  const patched = sameListIn(portLists({ ...mapAt(step.patch.value), apiVersion, kind }, podKinds), list);
  const implicit = patched?.ports.filter(({ entry }) => !statesProtocol(entry)) ?? [];
  return implicit.map((port) => ({
    entry: port.entry,
    place: step.patch.at(...(patched?.path ?? []), ...pathOf(port)).place,
  }));
}

function twinWarning(port: Port, { entry, place }: LaterEntry): Finding {
  const message = isDeletion(entry)
    ? `this delete states no protocol, so ${describe(port.entry)} is left without one too, and a merge may drop its twin`
    : `kustomize will ignore this patch entry, because ${describe(port.entry)} must state its protocol to keep its twin`;
  return { rule: IGNORED_PATCH, message, remedy: LIST_ON_TOP, path: pathOf(port), place };
}
