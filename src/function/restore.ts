/** Restores and then normalizes every port list of an input. */

import { onDemand } from "../base/memo.ts";
import { KUSTOMIZE_BUILD, serviceWith, transformerIn } from "../kubernetes/findings/examples.ts";
import { about, circumstanceOf, type Finding } from "../kubernetes/findings/finding.ts";
import type { Rule } from "../kubernetes/findings/rule.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { removeRecord } from "./krm/annotations.ts";
import { upstreamTest } from "./krm/hosts.ts";
import type { Inventory, PortResource, Restorer } from "./krm/inventory.ts";
import { mistakesIn } from "./krm/mistakes.ts";
import { mergeAliases } from "./merge.ts";
import { fromOriginals, originalsOf } from "./originals.ts";
import type { Outcome } from "./outcome.ts";
import { aliasFindings } from "./ports/aliases.ts";
import { conflicts } from "./ports/conflicts.ts";
import { nameOf, statesProtocol } from "./ports/entry.ts";
import { isServiceList, type PortList } from "./ports/lists.ts";
import { type ExplicitTcp, normalizeEntries, withExplicitTcp } from "./ports/normalize.ts";
import { andThen, entriesOf, namesOf, type Port, type Repair } from "./ports/port.ts";
import { editsOf, followSplits, type Renamed, type RepairedList, renameFinding } from "./renames.ts";
import { staleWarnings, withoutStranding } from "./stale.ts";

export const NO_ORIGINALS: Rule = {
  id: "no-originals",
  severity: { restore: "info" },
  meaning:
    "The function could not read the kustomization and was given no originals (port lists from before the patches), " +
    "so it only normalized the ports",
  remedy: "Let the function read the kustomization, or give the function originals",
  explanation:
    "kustomize gives a function each port list only after the patches. To find out what was lost, the function must " +
    "read the kustomization, or be given the originals: the list as it was before the patches.",
  example: {
    files: {
      "app.yaml": serviceWith(["{name: web, port: 80}"]),
      "kustomization.yaml": "resources: [app.yaml]\ncomponents: [ports]\n",
      "ports/kustomization.yaml":
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\ntransformers: [ports.yaml]\n",
      "ports/ports.yaml": transformerIn("restore"),
    },
    command: KUSTOMIZE_BUILD,
  },
};

export const UPSTREAM_PACKAGE: Rule = {
  id: "upstream-package",
  severity: { restore: "info" },
  meaning: "In a kpt package with an upstream, portmend added `protocol: TCP` only where two protocols share a number",
  remedy: "Set `explicitProtocols: true` to add `protocol: TCP` to every entry that states no protocol",
  explanation:
    "`kpt pkg update` treats an entry that gains `protocol: TCP` as a different entry, and drops upstream's changes " +
    "to the entry.",
  example: {
    files: {
      "app.yaml": serviceWith(["{name: web, port: 80}"]),
      Kptfile: "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {name: app}\nupstream: {type: git}\n",
    },
    command: "portmend Kptfile app.yaml",
  },
};

/**
 * Adds `protocol: TCP` to a list's entries, for a caller that must also consider the patches that run after the
 * function.
 */
export type MakeExplicit = (resource: Resource, list: PortList, ports: Port[], explicit: ExplicitTcp) => Repair;

/**
 * Repairs every list, and reports the clashes and stale references that remain. The function, `restore` and `build` all
 * call this.
 */
export function restoreAll(inventory: Inventory, restorer?: Restorer, makeExplicit?: MakeExplicit): Outcome {
  const { edits, findings, lists, renames } = repairAll(inventory, restorer, makeExplicit);
  return { edits, findings: [...findings, ...lists.flatMap(clashesLeft), ...staleWarnings(inventory, lists, renames)] };
}

export function repairAll(
  inventory: Inventory,
  restorer = fromOriginals,
  makeExplicit?: MakeExplicit,
): Outcome & { lists: RepairedList[]; renames: Renamed[] } {
  const { resources, portResources, settings } = inventory;
  const repaired = portResources.flatMap((portResource) => restoreAndNormalize(portResource, restorer, inventory));
  const { lists: restored, findings: stranded } = withoutStranding(inventory, repaired);
  const split = { lists: restored, renames: followSplits(inventory, restored) };
  // Aliases are merged before TCP is made explicit, because the merge must see which entries state no protocol.
  const { lists: merged, renames } = settings.aliases === "merge" ? mergeAliases(inventory, split) : split;
  const { lists, findings: ofProtocols } = withProtocols(inventory, merged, makeExplicit);
  const inLists = lists.flatMap(({ resource, list, findings }) =>
    about(resource, list.path, findings).map((finding) => ({
      ...finding,
      circumstance: circumstanceOf(resource.data, settings.applyWith),
    })),
  );
  const findings = [...inLists, ...stranded, ...renames.map(renameFinding), ...mistakesIn(inventory), ...ofProtocols];
  return { edits: [...editsOf(lists, renames), ...resources.flatMap(removeRecord)], findings, lists, renames };
}

function withProtocols(
  { resources, settings }: Inventory,
  implicit: RepairedList[],
  makeExplicit: MakeExplicit | undefined,
): { lists: RepairedList[]; findings: Finding[] } {
  const tracksUpstream = upstreamTest(resources.map(({ data }) => data));
  function explicitIn({ data }: Resource): ExplicitTcp {
    if (settings.explicitProtocols !== undefined) return settings.explicitProtocols ? "all" : "none";
    return tracksUpstream(data) ? "twins" : "all";
  }
  const lists = implicit.map((repaired) => {
    const { resource, list } = repaired;
    const explicit = explicitIn(resource);
    if (!makeExplicit) return { ...repaired, ports: withExplicitTcp(repaired.ports, explicit) };
    return { ...repaired, ...andThen(repaired, (ports) => makeExplicit(resource, list, ports, explicit)) };
  });
  const isLeftImplicit = ({ resource, ports }: RepairedList): boolean =>
    explicitIn(resource) === "twins" && !entriesOf(ports).every(statesProtocol);
  return { lists, findings: lists.some(isLeftImplicit) ? [UPSTREAM] : [] };
}

function restoreAndNormalize(
  portResource: PortResource,
  restorer: Restorer,
  { declared, settings }: Inventory,
): RepairedList[] {
  const restoredLists = portResource.lists.map((list) => ({ list, restored: restorer(portResource, list, declared) }));
  // A name made by a split must be unique in the whole pod, because the API server warns when two containers use the
  // same port name.
  const taken = onDemand(() => namesOf(restoredLists.flatMap(({ restored }) => restored.ports)));
  return restoredLists.map(({ list, restored }) => {
    const repair = settings.normalizes
      ? andThen(restored, (ports) => normalizeEntries(ports, isServiceList(list), taken))
      : restored;
    const former = [...(restored.former ?? []), ...originalsOf(portResource, list, declared).flat()];
    return { resource: portResource.resource, list, before: restored.ports, ...repair, former };
  });
}

function clashesLeft({ resource, list, ports, before, former = [], findings, unrenumbered }: RepairedList): Finding[] {
  const superseded = new Set(findings.flatMap(({ rule }) => rule.supersedes ?? []));
  const unexplained = unrenumbered ? ports.filter(({ entry }) => !unrenumbered.has(nameOf(entry) ?? "")) : ports;
  const clashes = [
    ...conflicts(unexplained, isServiceList(list)),
    ...aliasFindings({ ...list, ports }, [...entriesOf(before), ...former]),
  ];
  return about(
    resource,
    list.path,
    clashes.filter(({ rule }) => !superseded.has(rule.id)),
  );
}

const UPSTREAM: Finding = {
  rule: UPSTREAM_PACKAGE,
  message:
    "portmend adds `protocol: TCP` only where two protocols share a number, because `kpt pkg update` drops " +
    "upstream's changes to an entry that gains a protocol",
};
