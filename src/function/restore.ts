/** Restores, then normalizes, every list of an input. */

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
  meaning: "Under kustomize, the function could not see the tree and found no originals, so it only normalized",
  remedy: "Let it see the tree, or give it originals",
  explanation:
    "The function sees only the list as it is after the patches. To know what was lost it needs the kustomization, or" +
    " the list as it was.",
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
  meaning: "In a kpt package with an upstream, TCP was made explicit only on twins",
  remedy: "Set `explicitProtocols: true` to state it everywhere",
  explanation:
    "To `kpt pkg update`, an entry that gains `protocol: TCP` is another entry, and upstream's changes to it are " +
    "dropped.",
  example: {
    files: {
      "app.yaml": serviceWith(["{name: web, port: 80}"]),
      Kptfile: "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {name: app}\nupstream: {type: git}\n",
    },
    command: "portmend Kptfile app.yaml",
  },
};

/** Decides which entries of a list get `protocol: TCP`, where that depends on the patches that are still to come. */
export type MakeExplicit = (resource: Resource, list: PortList, ports: Port[], explicit: ExplicitTcp) => Repair;

/** The function, `restore` and `build`: the repairs, and the clashes that are left after them. */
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
  // TCP is made explicit after the merge, which must see where a protocol was left out.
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
  const all = portResource.lists.map((list) => ({ list, restored: restorer(portResource, list, declared) }));
  // A new name is unique in the pod, as the API server warns of one that two containers use.
  const taken = onDemand(() => namesOf(all.flatMap(({ restored }) => restored.ports)));
  return all.map(({ list, restored }) => {
    const repair = settings.normalizes
      ? andThen(restored, (own) => normalizeEntries(own, isServiceList(list), taken))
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
    "TCP is made explicit only on twins, because `kpt pkg update` drops upstream changes to an entry that differs in that",
};
