/**
 * Has kustomize build a temporary copy of a tree, again if need be, until the output shows the effect of every step.
 */

import { mapAt, repeats } from "../../base/data.ts";
import type { Workspace } from "../../base/workspace.ts";
import { resourcesOf } from "../../function/krm/selection.ts";
import type { Settings } from "../../function/krm/settings.ts";
import { portLists } from "../../function/ports/lists.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import { resourceId } from "../../kubernetes/resource.ts";
import { decode } from "../../yaml/read/bytes.ts";
import { type Field, type Resource, readResources } from "../../yaml/read/resources.ts";
import { Source } from "../../yaml/read/source.ts";
import type { OverlayFinder } from "../above/overlays.ts";
import type { Overlays } from "../above/routes.ts";
import { functionSteps, partsOf, type Tree } from "../load/tree.ts";
import { UNSURE_LIST } from "../replay/state.ts";
import { BuildFailure } from "../run.ts";
import { buildCopy, type Tracing } from "./copy.ts";
import { runFunctions, standInsFor, standInsHold, withLaterSteps } from "./functions.ts";
import { type CopyBuilds, finalData, type Rewrites, THE_END } from "./history.ts";
import { bearsOnPorts, type PortKinds, patchContents } from "./risk.ts";
import { NO_SHORTCUTS, shortcutsFor } from "./shortcuts.ts";
import { type Output, readMarks } from "./snapshots.ts";

export interface TraceOptions {
  flags: string[];
  portKinds: PortKinds;
  settings: Settings;
  /** Skips portmend's own function where it is listed under exec, as kustomize does without --enable-exec. */
  skipsExec?: boolean | undefined;
  findOverlays: OverlayFinder;
  /** Kinds to read in addition to the kinds that bear on ports. */
  moreKinds?: string[] | undefined;
  /** Whether the temporary copy of the tree must be complete, with nothing left out for speed. */
  isExact?: boolean | undefined;
}

export interface Trace extends CopyBuilds {
  /** The built resources that bear on ports, and those of `moreKinds`. */
  resources: Resource[];
  /**
   * kustomize's whole output. The output has portmend's marker fields, unless `tracePlainBuild` built it from the
   * user's own text.
   */
  source: Source;
  /** Findings about the tree, and not about one port list. */
  findings: Finding[];
}

/** One build is enough, unless a patch comes after portmend's own function. */
export async function traceTree(tree: Tree, options: TraceOptions, workspace: Workspace): Promise<Trace> {
  const { flags, portKinds, findOverlays, skipsExec = false } = options;
  const { isForDeploy } = workspace;
  const { podKinds } = portKinds;
  const functions = functionSteps(tree).filter(
    ({ settings, runtime }) => settings.mode !== "check" && !(skipsExec && runtime === "exec"),
  );
  const overlays = new Map<number, Overlays | undefined>();
  for (const layer of tree.layers) {
    for (const { step } of partsOf([layer])) {
      if (step.type === "function" && step.settings.mode === "restore" && functions.includes(step))
        overlays.set(step.id, await findOverlays(step, layer, tree));
    }
  }
  const copyOptions = {
    portKinds,
    followsRules: !isForDeploy,
    read: readerFor(tree, options),
    shortcuts: options.isExact ? NO_SHORTCUTS : shortcutsFor(tree, options.settings, !isForDeploy),
  };
  let used: Rewrites = new Map();
  let actual: Output = new Map();
  let source = new Source("", "");
  let plain: Output | undefined;

  async function build(lastStep: number): Promise<void> {
    const tracing = { ...copyOptions, standIns: standInsFor(used, actual), lastStep };
    const { stdout, origins } = await buildCopy(tree, { flags, tracing }, workspace);
    source = decode(stdout, "kustomize's output");
    const traced = copyOptions.read(source).map((resource) => readMarks(resource, origins));
    actual = new Map(traced.map((item) => [resourceId(item.resource.data), item]));
  }

  try {
    await build(THE_END);
    plain = actual;
  } catch (error) {
    if (!(error instanceof BuildFailure) || functions.length === 0) throw error;
    // A later patch may need a port that a function restores, so build up to each function in turn and apply its edits.
    for (const { id } of functions) {
      await build(id);
      used = runFunctions(functions, { tree, podKinds, actual, plain }, overlays).rewrites;
    }
    await build(THE_END);
  }

  for (let round = 0; ; round++) {
    const { rewrites, refusals } = runFunctions(functions, { tree, podKinds, actual, plain }, overlays);
    const builds = { tree, podKinds, actual, plain, rewrites };
    if (round > functions.length || standInsHold(used, builds)) {
      const resources = Array.from(actual, ([id, traced]) => ({
        ...traced.resource,
        data: finalData(id, traced, rewrites),
      }));
      // During a deploy kustomize has already run the functions, and none of them failed the build.
      const foreseen = isForDeploy ? [] : refusals;
      return { ...builds, resources, source, findings: [...foreseen, ...ignoredPatches(tree, actual, portKinds)] };
    }
    used = plain ? withLaterSteps(rewrites, actual) : rewrites;
    await build(THE_END);
  }
}

export function readerFor(tree: Tree, { settings, portKinds, moreKinds = [] }: TraceOptions): Tracing["read"] {
  const mergesAliases = [settings, ...functionSteps(tree).map((step) => step.settings)].some(
    ({ aliases }) => aliases === "merge",
  );
  const widened: Settings = {
    ...settings,
    podKinds: portKinds.podKinds,
    mode: "check",
    aliases: mergesAliases ? "merge" : "keep",
  };
  const isExtra = ({ data }: Resource): boolean => moreKinds.includes(String(data.kind));
  return (source) => [
    ...resourcesOf([source], widened).filter((resource) => !isExtra(resource)),
    ...readResources(source, { wants: (kind) => moreKinds.includes(kind) }).filter(isExtra),
  ];
}

/**
 * Findings for patches, or containers in patches, that kustomize skips without merging. A skipped patch leaves no step
 * in any port list's history.
 */
function ignoredPatches(tree: Tree, output: Output, portKinds: PortKinds): Finding[] {
  const hits = new Set([...output.values()].flatMap((traced) => traced.hits));
  return partsOf(tree.layers).flatMap((part): Finding[] => {
    const { step } = part;
    if (step.type !== "merge" || !bearsOnPorts(part, portKinds) || !patchContents(step.patch).ports) return [];
    if (step.patch.at("$patch").value === "replace" && !hits.has(step.id)) {
      const message = "kustomize ignores this whole patch, so the ports stay as they were";
      return [{ rule: UNSURE_LIST, message, remedy: "Move `$patch: replace` down to `spec`", place: step.place }];
    }
    return repeatedContainers(step.patch, portKinds);
  });
}

function repeatedContainers(patch: Field, { podKinds }: PortKinds): Finding[] {
  const lists = portLists(mapAt(patch.value), podKinds).filter(({ container }) => container);
  const namesakes = repeats(lists, ({ podSpec, container }) => `${podSpec?.name} ${container}`);
  const ignored = namesakes.flatMap(([, ...later]) => later).filter(({ ports }) => ports.length > 0);
  return ignored.map(({ container, path }) => ({
    rule: UNSURE_LIST,
    message: `this patch lists container ${container} again, and kustomize ignores the repeat and its ports`,
    remedy: "List the container once in the patch",
    place: patch.at(...path).place,
  }));
}
