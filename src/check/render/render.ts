/** Renders a Deployable into its resources, the ports that its patches intend, and their places in the user's files. */

import { get, type JsonMap } from "../../base/data.ts";
import { InputError } from "../../base/errors.ts";
import { takeInventory } from "../../function/krm/inventory.ts";
import { gitOpsResources, hasAliases, resourcesOf } from "../../function/krm/selection.ts";
import type { Settings } from "../../function/krm/settings.ts";
import { isAppliedServerSide } from "../../kubernetes/apply-method.ts";
import type { Finding, Locator } from "../../kubernetes/findings/finding.ts";
import { isService } from "../../kubernetes/kinds.ts";
import { annotationText } from "../../kubernetes/resource.ts";
import { overlaysInTree } from "../../kustomize/above/overlays.ts";
import {
  type Context,
  type FollowOptions,
  followTree,
  loadAllowedTree,
  NOT_AT_RISK,
  type Rendered,
} from "../../kustomize/follow.ts";
import type { TreeRequest } from "../../kustomize/load/load.ts";
import { functionSteps, hasCharts, hasPlugins, type Tree } from "../../kustomize/load/tree.ts";
import { hasFlag, LOAD_ANYWHERE } from "../../kustomize/run.ts";
import { originOf } from "../../kustomize/trace/places.ts";
import { placeOf, type Resource, readResources } from "../../yaml/read/resources.ts";
import { withoutSkipped } from "../rules/check.ts";
import { notChecked } from "../rules/unchecked.ts";
import { isLibrary, type RenderedChart, renderChart } from "./chart.ts";
import { addsNoStep, type Deployable, type FilesStage, NotFollowed, settingsFor, WITHOUT_HELM } from "./deployable.ts";
import { capabilityFlags } from "./helm.ts";
import { withKnownFields } from "./known-fields.ts";

export type RenderOptions = Pick<FollowOptions, "onlyAtRisk" | "unaccounted" | "moreKinds">;

/** Throws an InputError if the deployable cannot be rendered. If kustomize refuses the tree, that is a BuildFailure. */
export async function render(deployable: Deployable, run: Context, options: RenderOptions = {}): Promise<Rendered> {
  if (deployable.failure) throw deployable.failure;
  const context = deployable.graph ? { ...run, graph: deployable.graph } : run;
  const rendered = await renderStages(deployable, context, options);
  const isWhole = ({ data }: Resource): boolean => !isPartialService(data, deployable, context);
  return rendered.resources.every(isWhole) ? rendered : { ...rendered, resources: rendered.resources.filter(isWhole) };
}

async function renderStages(deployable: Deployable, context: Context, options: RenderOptions): Promise<Rendered> {
  const { files } = context.graph;
  const settings = settingsFor(deployable, context);
  const [first, next] = deployable.stages;
  if (first?.type === "files") return renderFiles(first, settings, context);
  if (first?.type !== "chart") return renderTree(deployable, undefined, context, options);
  if (!hasFlag(context.flags, "enable-helm")) throw new NotFollowed(WITHOUT_HELM);
  if ("folder" in first && isLibrary(first.folder, files)) return NOT_AT_RISK;
  const chart = await renderChart(first, deployable, context);
  if (next) return renderTree(deployable, chart, context, options);
  const output = files.read(chart.output, "kubectl");
  const { moreKinds = [] } = options;
  const isExtra = ({ data }: Resource): boolean => moreKinds.includes(String(data.kind));
  const resources = [
    ...resourcesOf([output], settings).filter((resource) => !isExtra(resource)),
    ...readResources(output, { wants: (kind) => moreKinds.includes(kind) }).filter(isExtra),
  ];
  return { resources, intended: undefined, locate: chart.templateOf, findings: [] };
}

/**
 * Argo CD can apply a few fields to a Service that something else created. That manifest has no ports, and is valid.
 */
function isPartialService(data: JsonMap, deployable: Deployable, context: Context): boolean {
  if (!context.root || !isService(data) || get(data, "spec", "ports")) return false;
  const options = annotationText(data, "argocd.argoproj.io/sync-options") ?? "";
  const allowsPartial = deployable.allowsPartial || options.includes("Validate=false");
  return allowsPartial && isAppliedServerSide(data, settingsFor(deployable, context).applyWith);
}

/** Loads the tree of the deployable's kustomization stages. `input` is the file with the output of a chart stage. */
export async function treeOf(
  deployable: Deployable,
  context: Context,
  more: Pick<TreeRequest, "input"> = {},
): Promise<Tree> {
  const { stages, controller } = deployable;
  const kustomizations = stages.flatMap((stage) =>
    stage.type === "kustomization" ? context.graph.at(stage.folder, stage.additions) : [],
  );
  const tree = await loadAllowedTree(
    { ...more, kustomizations, confine: controller && context.root },
    { ...context, flags: flagsFor(deployable, context) },
    controller === "Flux" ? requireBuildableByFlux : undefined,
  );
  const isRewritten = controller === "Flux" && stages.some((stage) => "additions" in stage);
  return isRewritten ? withKnownFields(tree) : tree;
}

function requireBuildableByFlux(tree: Tree): void {
  if (!hasPlugins(tree) && functionSteps(tree).length === 0 && !hasCharts(tree)) return;
  throw new InputError(
    "Flux cannot build this kustomization, which lists a plugin or a Helm chart. Flux runs neither in a build",
    undefined,
    "Take the plugin out of the tree, and deploy a chart with a HelmRelease",
  );
}

function flagsFor({ controller, stages: [first] }: Deployable, { flags }: Context): string[] {
  if (controller === "Flux") return LOAD_ANYWHERE;
  const cluster = first?.type === "kustomization" && hasFlag(flags, "enable-helm") ? first.cluster : undefined;
  return [...flags, ...capabilityFlags(cluster, "helm-")];
}

async function renderTree(
  deployable: Deployable,
  chart: RenderedChart | undefined,
  context: Context,
  options: RenderOptions,
): Promise<Rendered> {
  const tree = await treeOf(deployable, context, { input: chart?.output });
  const rendered = await followTree(
    tree,
    { ...context, settings: settingsFor(deployable, context), flags: flagsFor(deployable, context) },
    { ...options, findOverlays: overlaysInTree(context, !addsNoStep(deployable)) },
  );
  const { trace } = rendered;
  if (!chart || !trace) return rendered;
  const locate: Locator = (resource, path, missing) => {
    const place = rendered.locate(resource, path, missing);
    return place?.file === chart.output ? chart.templateOf(originOf(trace, resource) ?? resource) : place;
  };
  return { ...rendered, locate };
}

/**
 * Reads plain manifests as one input, so that a reference in one file finds a port in another. A file that cannot be
 * read is left out, and gets a finding.
 */
function renderFiles({ files, piped = [] }: FilesStage, settings: Settings, { graph }: Context): Rendered {
  const failures = new Map<string, Finding>();
  function read(file: string, aliases: Settings["aliases"]): Resource[] {
    try {
      const source = graph.files.read(file, "kubectl");
      const resources = resourcesOf([source], { ...settings, aliases });
      // These two calls are made only to throw on a broken Flux or Argo CD object, or on a malformed annotation.
      gitOpsResources(source);
      withoutSkipped([], takeInventory(resources, settings));
      return resources;
    } catch (error) {
      failures.set(file, notChecked(error, { file }));
      return [];
    }
  }
  const firstRead = files.flatMap((file) => read(file, settings.aliases));
  // The advice on entries that repeat a number and protocol comes from a trial run with `aliases: merge`, and that run
  // needs more kinds of resources to be read.
  const needsMore = hasAliases([...piped, ...firstRead], settings.podKinds);
  const fromFiles = needsMore ? files.flatMap((file) => read(file, "merge")) : firstRead;
  return {
    resources: [...piped, ...fromFiles],
    intended: undefined,
    locate: placeOf,
    findings: [...failures.values()],
  };
}
