/** Builds a tree's private copy until that accounts for all of its steps. */

import { mapAt } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import { resourcesOf } from "../inventory/selection.ts";
import { functionSpecOf } from "../krm/function-spec.ts";
import type { Settings } from "../krm/settings.ts";
import type { Resource } from "../manifests/resources.ts";
import { readResources } from "../manifests/resources.ts";
import { Source } from "../manifests/source.ts";
import type { CopyOptions } from "./copy.ts";
import type { RunFunction } from "./functions.ts";
import { runFunctions, standInsFor, standInsHold, withLaterSteps } from "./functions.ts";
import { ignoredPatches } from "./ignored.ts";
import type { Output } from "./output.ts";
import { buildCopy, CopyFailure } from "./output.ts";
import type { Survey } from "./risk.ts";
import type { Rewrites, Sight } from "./sight.ts";
import { finalData, THE_END } from "./sight.ts";
import type { Tree } from "./tree.ts";
import { configOf, functionSettings, functionSteps, hasPlugins } from "./tree.ts";
import type { Workspace } from "./workspace.ts";

export interface TraceOptions {
  flags: string[];
  survey: Survey;
  settings: Settings;
  runFunction: RunFunction;
  /** Without --enable-exec, kustomize skips an exec function. */
  skipsExec?: boolean;
  /** Kinds to read beside those that bear on ports. */
  moreKinds?: string[];
  /** Whether the copy need not prove that the whole tree builds. */
  slim?: boolean;
}

export interface Trace extends Sight {
  /** What the tree builds to, as far as it was read. */
  resources: Resource[];
  /** All of it, with the copy's marks. */
  source: Source;
  /** Those about the tree, not about one list. */
  findings: Finding[];
}

/** One build is enough, unless portmend's own function is listed below a patch. */
export async function traceTree(tree: Tree, options: TraceOptions, workspace: Workspace): Promise<Trace> {
  const { flags, survey, runFunction, skipsExec = false } = options;
  const { podKinds } = survey;
  const functions = functionSteps(tree).filter(
    (step) =>
      configOf(step).mode !== "check" && !(skipsExec && functionSpecOf(mapAt(step.config.value)).runtime === "exec"),
  );
  const copyOptions = { survey, read: readerFor(tree, options), slim: options.slim === true && !hasPlugins(tree) };
  let used: Rewrites = new Map();
  let actual: Output = new Map();
  let source = new Source("", "");
  let plain: Output | undefined;

  async function build(lastStep: number): Promise<void> {
    const plan = { ...copyOptions, standIns: standInsFor(used, actual), lastStep };
    ({ source, output: actual } = await buildCopy(tree, flags, plan, workspace));
  }

  try {
    await build(THE_END);
    plain = actual;
  } catch (error) {
    if (!(error instanceof CopyFailure) || functions.length === 0) throw error;
    // A later patch may need what a function restores, so go up one function at a time.
    for (const { id } of functions) {
      await build(id);
      used = runFunctions(functions, { tree, podKinds, actual, plain }, runFunction).rewrites;
    }
    await build(THE_END);
  }

  for (let builds = 0; ; builds++) {
    const { rewrites, refusals } = runFunctions(functions, { tree, podKinds, actual, plain }, runFunction);
    const sight = { tree, podKinds, actual, plain, rewrites };
    if (builds > functions.length || standInsHold(used, sight)) {
      const resources = Array.from(actual, ([id, traced]) => ({
        ...traced.resource,
        data: finalData(id, traced, rewrites),
      }));
      return { ...sight, resources, source, findings: [...refusals, ...ignoredPatches(tree, actual, survey)] };
    }
    used = plain ? withLaterSteps(rewrites, actual) : rewrites;
    await build(THE_END);
  }
}

function readerFor(tree: Tree, { settings, survey, moreKinds = [] }: TraceOptions): CopyOptions["read"] {
  const mergesAliases = [settings, ...functionSettings(tree)].some(({ aliases }) => aliases === "merge");
  const whole: Settings = {
    ...settings,
    podKinds: survey.podKinds,
    mode: "check",
    aliases: mergesAliases ? "merge" : "keep",
  };
  const isExtra = ({ data }: Resource): boolean => moreKinds.includes(String(data.kind));
  return (source) => [
    ...resourcesOf([source], whole).filter((resource) => !isExtra(resource)),
    ...readResources(source, { wants: (kind) => moreKinds.includes(kind) }).filter(isExtra),
  ];
}
