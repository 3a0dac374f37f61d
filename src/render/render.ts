/** The one way from a Deployable to its resources, the ports that are intended for them, and their places. */

import { get, type JsonMap, type Path } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import type { Finding, Locator } from "../findings/finding.ts";
import { type Restorer, takeInventory } from "../krm/inventory.ts";
import { gitOpsResources, hasAliases, resourcesOf } from "../krm/selection.ts";
import type { Settings } from "../krm/settings.ts";
import { isAppliedServerSide } from "../kubernetes/apply-method.ts";
import { isService } from "../kubernetes/kinds.ts";
import { annotationText } from "../kubernetes/resource.ts";
import { overlaysInTree } from "../kustomize/above/overlays.ts";
import { loadTree, type TreeRequest } from "../kustomize/load/load.ts";
import type { Tree } from "../kustomize/load/tree.ts";
import { hasFlag, LOAD_ANYWHERE } from "../kustomize/run.ts";
import { buildCopy } from "../kustomize/trace/copy.ts";
import { locatorFrom, originOf } from "../kustomize/trace/places.ts";
import { tracePlainBuild } from "../kustomize/trace/plain.ts";
import { restorerFrom } from "../kustomize/trace/restorer.ts";
import { isAtRisk, portKindsIn } from "../kustomize/trace/risk.ts";
import { type Trace, type TraceOptions, traceTree } from "../kustomize/trace/trace.ts";
import { withoutSkipped } from "../rules/check.ts";
import { notChecked } from "../rules/unchecked.ts";
import { placeOf, type Resource, readResources } from "../yaml/read/resources.ts";
import { requireBuildable } from "./buildable.ts";
import { isLibrary, type RenderedChart, renderChart } from "./chart.ts";
import {
  addsNoStep,
  type Context,
  type Deployable,
  NotFollowed,
  type Stage,
  settingsFor,
  WITHOUT_HELM,
} from "./deployable.ts";
import { capabilityFlags } from "./helm.ts";
import { withKnownFields } from "./known-fields.ts";

export interface Rendered {
  /** As far as they bear on ports. */
  resources: Resource[];
  /** Gives each list as its patches mean it. Undefined where there are none. */
  intended: Restorer | undefined;
  /** Where the user wrote a value. It may lie in the workspace, as a remote base does. */
  locate: Locator;
  /** About the whole: files that cannot be read, and patches that reach no list. */
  findings: Finding[];
  /** Where kustomize built it. */
  trace?: Trace;
  /** Whether its resources come from a rewritten copy, which is good enough only to pass a tree. */
  tookShortcut?: boolean;
}

export interface RenderOptions
  extends Partial<Pick<TraceOptions, "skipsExec" | "findOverlays" | "moreKinds" | "isForDeploy">>,
    Pick<TreeRequest, "endsBefore"> {
  /** Spares a kustomization its build where its files show that no patch can damage a list. */
  onlyAtRisk?: boolean;
  /** What to say of a list that may be damaged, where the private copy does not account for it. */
  unaccounted?: Finding;
}

/** What a deployable renders to when its files show that there is no need to build it. */
export const NOT_AT_RISK: Rendered = { resources: [], intended: undefined, locate: () => undefined, findings: [] };

/** Throws an InputError if it cannot be built or followed: a BuildFailure if kustomize refuses it. */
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

/** Argo CD can apply a few fields to a Service that something else made. Such a manifest says nothing of the ports. */
function isPartialService(data: JsonMap, deployable: Deployable, context: Context): boolean {
  if (!context.root || !isService(data) || get(data, "spec", "ports")) return false;
  const options = annotationText(data, "argocd.argoproj.io/sync-options") ?? "";
  const allowsPartial = deployable.allowsPartial || options.includes("Validate=false");
  return allowsPartial && isAppliedServerSide(data, settingsFor(deployable, context).applyWith);
}

/** The tree of its kustomization stages. `input` is the output of the stage before those. */
export async function treeOf(
  deployable: Deployable,
  context: Context,
  more: Pick<TreeRequest, "input" | "endsBefore"> = {},
): Promise<Tree> {
  const { graph, workspace, root } = context;
  const { stages, controller } = deployable;
  const flags = flagsFor(deployable, context);
  const request: TreeRequest = {
    ...more,
    kustomizations: stages.flatMap((stage) =>
      stage.type === "kustomization" ? graph.at(stage.folder, stage.additions) : [],
    ),
    flags,
    confine: controller && root,
    async buildConfigs(tree) {
      requireBuildable(tree, deployable, flags);
      return (await buildCopy(tree, { flags }, workspace)).stdout;
    },
  };
  const tree = await loadTree(request, graph, workspace);
  requireBuildable(tree, deployable, flags);
  const isRewritten = controller === "Flux" && stages.some((stage) => "additions" in stage);
  return isRewritten ? withKnownFields(tree) : tree;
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
  const {
    onlyAtRisk,
    endsBefore,
    unaccounted,
    findOverlays = overlaysInTree(context, !addsNoStep(deployable)),
  } = options;
  const settings = settingsFor(deployable, context);
  const tree = await treeOf(deployable, context, { input: chart?.output, endsBefore });
  const portKinds = portKindsIn(tree, settings.podKinds);
  if (onlyAtRisk && !isAtRisk(tree, portKinds)) return NOT_AT_RISK;
  const { isExact = false } = context;
  const trace = await (isExact ? tracePlainBuild : traceTree)(
    tree,
    { ...options, flags: flagsFor(deployable, context), portKinds, settings, findOverlays, isExact },
    context.workspace,
  );
  const inTree = locatorFrom(trace);
  function locate(resource: Resource, path: Path, missing?: JsonMap): Place | undefined {
    const place = inTree(resource, path, missing);
    return chart && place?.file === chart.output ? chart.templateOf(originOf(trace, resource) ?? resource) : place;
  }
  return {
    resources: trace.resources,
    intended: restorerFrom(trace, { unaccounted }),
    locate,
    findings: trace.findings,
    trace,
    tookShortcut: !isExact,
  };
}

/** The files are one input, so that references reach across them. One that cannot be read is left out of it. */
function renderFiles(
  { files, piped = [] }: Extract<Stage, { type: "files" }>,
  settings: Settings,
  { graph }: Context,
): Rendered {
  const failures = new Map<string, Finding>();
  function read(file: string, aliases: Settings["aliases"]): Resource[] {
    try {
      const source = graph.files.read(file, "kubectl");
      const resources = resourcesOf([source], { ...settings, aliases });
      // A broken Flux or Argo CD object, or a malformed annotation, shows only when it is read.
      gitOpsResources(source);
      withoutSkipped([], takeInventory(resources, settings));
      return resources;
    } catch (error) {
      failures.set(file, notChecked(error, { file }));
      return [];
    }
  }
  const own = files.flatMap((file) => read(file, settings.aliases));
  const enough = hasAliases([...piped, ...own], settings.podKinds) ? files.flatMap((file) => read(file, "merge")) : own;
  return { resources: [...piped, ...enough], intended: undefined, locate: placeOf, findings: [...failures.values()] };
}
