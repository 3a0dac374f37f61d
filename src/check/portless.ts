/** Tells from the files alone that a kustomization has nothing to do with ports, and so need not be built. */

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

/**
 * Words with which a patch may give a workload a port or a probe, or change a resource's kind. YAML's hexadecimal
 * escapes match too, since an escape can spell any word.
 */
const PORT_WORDS = /port|probe|lifecycle|clientConfig|allowKindChange|["' ]\/kind\b|\\[xu]/i;

export function isPortless(deployable: Deployable, { context: { graph, settings }, gitOps }: Plan): boolean {
  const { reads } = deployable;
  const top = kustomizationOf(deployable);
  if (!top || !reads.isComplete || reads.hasCharts || gitOps.isUnbuilt(deployable)) return false;
  const { files } = graph;
  // A tree with no manifest and no generator may have misspelt `resources`, so kustomize must judge the tree.
  const generates = (folder: string): boolean =>
    /generator/iu.test(Object.keys(mapAt(graph.at(folder).file?.value)).join());
  if (reads.manifests.size === 0 && ![...reads.layers].some(generates)) return false;
  const workloads = new Set(settings.podKinds.map(({ kind }) => kind));
  const otherPortKinds = new Set(kindNames((kind) => !kind.podSpec && !kind.gitOps));
  const verdicts = Array.from(
    reads.manifests,
    (file) => attempt(() => verdictOn(files.read(file), workloads, otherPortKinds)) ?? "has ports",
  );
  // A kustomization that failed to load may list more files than are known here.
  if (verdicts.includes("has ports") || [...reads.layers].some((folder) => graph.at(folder).failure)) return false;
  const added = Object.values(top.additions?.entries ?? {}).flat();
  const texts = [
    ...added.map(({ value }) => JSON.stringify(value)),
    ...[...reads.others].filter((path) => files.real("file", path)).map((file) => files.textOrEmpty(file)),
  ];
  const hasWorkload = verdicts.includes("has a workload");
  if (texts.some((text) => (hasWorkload ? PORT_WORDS : KIND_WORDS).test(text))) return false;
  const nodes = [graph.at(top.folder, top.additions), ...Array.from(reads.layers, (folder) => graph.at(folder))];
  return [...new Set(nodes)].every((node) => hasPlainlyValidPatches(node, graph));
}

/** In a tree with no workload, only a change of kind or a PortMend can bear on ports. */
const KIND_WORDS = /allowKindChange|["' ]\/kind\b|PortMend|\\[xu]/i;

function verdictOn(
  source: Source,
  workloads: Set<string>,
  otherPortKinds: Set<string>,
): "has ports" | "has a workload" | "neither" {
  // Throws if a Flux or Argo CD object in the file cannot be read, so that the tree is checked. The plan has already
  // followed the readable objects.
  gitOpsResources(source);
  let hasWorkload = false;
  for (const document of source.documents) {
    const { text } = document;
    const kind = plainKind(text) ?? textAt(document.data, "kind");
    if (!kind || kind.endsWith("List") || text.includes(PREFIX)) return "has ports";
    // A CustomResourceDefinition has a port only in its conversion webhook, which a patch may add.
    const isDefinition = kind === "CustomResourceDefinition";
    if (isDefinition ? text.includes("clientConfig") : otherPortKinds.has(kind)) return "has ports";
    if (workloads.has(kind) && PORT_WORDS.test(text)) return "has ports";
    hasWorkload ||= isDefinition || workloads.has(kind);
  }
  return hasWorkload ? "has a workload" : "neither";
}
