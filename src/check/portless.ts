/** Tells from a kustomization's files alone that it has nothing to do with ports, and so need not be built. */

import { mapAt, textAt } from "../base/data.ts";
import { attempt } from "../base/errors.ts";
import { PREFIX } from "../function/krm/annotations.ts";
import { gitOpsResources } from "../function/krm/selection.ts";
import { kindNames } from "../kubernetes/kinds.ts";
import { hasPlainlyValidPatches } from "../kustomize/load/patch-text.ts";
import type { Source } from "../yaml/read/source.ts";
import { plainKind } from "../yaml/read/split.ts";
import type { Deployable } from "./render/deployable.ts";
import { kustomizationOf } from "./render/stages.ts";
import type { Plan } from "./repository/plan.ts";

/** Anything that may give a workload a port or a probe, or make a resource another kind. An escape may hide any of these. */
const PORT_WORDS = /port|probe|lifecycle|clientConfig|allowKindChange|["' ]\/kind\b|\\[xu]/i;

export function isPortless(deployable: Deployable, { context: { graph, settings }, gitOps }: Plan): boolean {
  const { reads } = deployable;
  const top = kustomizationOf(deployable);
  if (!top || !reads.isComplete || reads.hasCharts || gitOps.isUnbuilt(deployable)) return false;
  const { files } = graph;
  // One that seems to make nothing at all may have misspelt `resources`.
  const generates = (folder: string): boolean =>
    /generator/iu.test(Object.keys(mapAt(graph.at(folder).file?.value)).join());
  if (reads.manifests.size === 0 && ![...reads.layers].some(generates)) return false;
  const workloads = new Set(settings.podKinds.map(({ kind }) => kind));
  const others = new Set(kindNames((kind) => !kind.podSpec && !kind.gitOps));
  const verdicts = Array.from(
    reads.manifests,
    (file) => attempt(() => verdictOn(files.read(file), workloads, others)) ?? "has ports",
  );
  // A tree that is broken may have more files than can be seen.
  if (verdicts.includes("has ports") || [...reads.layers].some((folder) => graph.at(folder).failure)) return false;
  const added = Object.values(top.additions?.entries ?? {}).flat();
  const texts = [
    ...added.map(({ value }) => JSON.stringify(value)),
    ...[...reads.others]
      .filter((path) => files.real("file", path))
      .map((file) => attempt(() => files.read(file).text) ?? ""),
  ];
  const hasWorkload = verdicts.includes("has a workload");
  if (texts.some((text) => (hasWorkload ? PORT_WORDS : KIND_WORDS).test(text))) return false;
  const nodes = [graph.at(top.folder, top.additions), ...Array.from(reads.layers, (one) => graph.at(one))];
  return [...new Set(nodes)].every((node) => hasPlainlyValidPatches(node, graph));
}

const KIND_WORDS = /allowKindChange|["' ]\/kind\b|PortMend|\\[xu]/i;

function verdictOn(
  source: Source,
  workloads: Set<string>,
  others: Set<string>,
): "has ports" | "has a workload" | "neither" {
  // Planning has followed its Flux and Argo CD objects, unless this throws because one cannot be read.
  gitOpsResources(source);
  let hasWorkload = false;
  for (const document of source.documents) {
    const { text } = document;
    const kind = plainKind(text) ?? textAt(document.data, "kind");
    if (!kind || kind.endsWith("List") || text.includes(PREFIX)) return "has ports";
    // A definition has a port only in its conversion webhook, which a patch may add.
    const isDefinition = kind === "CustomResourceDefinition";
    if (isDefinition ? text.includes("clientConfig") : others.has(kind)) return "has ports";
    if (workloads.has(kind) && PORT_WORDS.test(text)) return "has ports";
    hasWorkload ||= isDefinition || workloads.has(kind);
  }
  return hasWorkload ? "has a workload" : "neither";
}
