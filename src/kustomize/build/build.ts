/** `portmend build`: runs the user's kustomize, follows the patches meanwhile, and repairs the ports in the output. */

import { readdirSync, realpathSync } from "node:fs";
import { isAbsolute, join, relative } from "node:path";
import { explainError, type Place } from "../../base/errors.ts";
import { isInside } from "../../base/paths.ts";
import type { Run } from "../../base/processes.ts";
import { inWorkspace, within } from "../../base/workspace.ts";
import { type Inventory, takeInventory } from "../../function/krm/inventory.ts";
import { resourcesOf } from "../../function/krm/selection.ts";
import type { Settings } from "../../function/krm/settings.ts";
import type { Outcome } from "../../function/outcome.ts";
import { type MakeExplicit, restoreAll } from "../../function/restore.ts";
import { located } from "../../kubernetes/findings/finding.ts";
import { decode, readSource } from "../../yaml/read/bytes.ts";
import { Files } from "../../yaml/read/files.ts";
import type { Source } from "../../yaml/read/source.ts";
import { overlaysInTree } from "../above/overlays.ts";
import { type Context, followTree, loadAllowedTree, NOT_AT_RISK, type Rendered } from "../follow.ts";
import { Graph, type Kustomization } from "../load/graph.ts";
import { fetchEntry } from "../load/remote.ts";
import { UNSURE_LIST } from "../replay/state.ts";
import { hasFlag, runKustomize } from "../run.ts";
import { timeoutFor } from "../trace/copy.ts";

interface BuildRequest {
  target: string;
  flags: string[];
  /** One file for each resource, as `-o DIR` gives. */
  asFiles: boolean;
  /** Whether there is a terminal, on which git may ask for a password. */
  mayPrompt: boolean;
  /** Builds with kubectl's own kustomize, even where PATH has another. */
  usesKubectl?: boolean;
}

interface BuildResult extends Outcome {
  run: Run;
  /** kustomize's own output. Empty if kustomize failed. */
  sources: Source[];
}

export function build(request: BuildRequest, settings: Settings): Promise<BuildResult> {
  const { target, flags, asFiles, mayPrompt, usesKubectl } = request;
  return inWorkspace(async (workspace) => {
    workspace.isForDeploy = true;
    if (usesKubectl) workspace.kustomizes = ["kubectl"];
    const folder = asFiles ? workspace.folder() : undefined;
    const real = runKustomize(workspace, [target, ...flags, ...(folder ? ["-o", folder] : [])], { mayPrompt });
    const context = { workspace, graph: new Graph(new Files()), settings, flags };
    async function follow(): Promise<Rendered> {
      const kustomization = await kustomizationAt(target, context);
      const { isComplete, hasCharts } = context.graph.reads(kustomization);
      // Wait for the real build first: a plugin may not be safe to run twice at once, and a chart need not be pulled
      // twice.
      const mayRunPrograms =
        (!isComplete || hasCharts) && ["enable-alpha-plugins", "enable-helm"].some((flag) => hasFlag(flags, flag));
      if (mayRunPrograms && (await real).code !== 0) return NOT_AT_RISK;
      return followTree(await loadAllowedTree({ kustomizations: [kustomization] }, context), context, {
        onlyAtRisk: true,
        skipsExec: !hasFlag(flags, "enable-exec"),
        findOverlays: overlaysInTree(context, false),
      });
    }
    const following = follow().catch(notFollowed);
    const run = await real;
    if (run.code !== 0) return { run, sources: [], edits: [], findings: [] };
    const sources = folder
      ? readdirSync(folder).map((name) => readSource(join(folder, name)))
      : [decode(run.stdout, "kustomize's output")];
    const inventory = takeInventory(resourcesOf(sources, settings), settings);
    const rendered = await inTime(following, sources).catch(notFollowed);
    return { run, sources, ...restoreOutput(inventory, rendered, target, context) };
  });
}

/** `target` is what `kustomize build` takes: a folder, or a remote base. */
export async function kustomizationAt(target: string, { graph, workspace }: Context): Promise<Kustomization> {
  const link = graph.link(".", target, { file: target });
  const folder = link.type === "url" ? await fetchEntry(link, graph.files, workspace) : link.path;
  return graph.at(folder);
}

/**
 * Limits the time for `work`, so that portmend's own second build, if it hangs, does not hold up a deploy. The limit
 * grows with the size of `sources`, the real output.
 */
export function inTime<Result>(work: Promise<Result>, sources: Source[]): Promise<Result> {
  return within(
    timeoutFor(sources.reduce((sum, { text }) => sum + text.length, 0)),
    work,
    "portmend's second build of the tree",
  );
}

/**
 * Turns any error into a warning, since a build that works without portmend must go on. The warning names a bug in
 * portmend as a bug.
 */
export function notFollowed(error: unknown): Rendered {
  const message =
    "kustomize's port lists are left unrepaired, and may be damaged, " +
    `because the patches could not be followed: ${explainError(error)}`;
  return { ...NOT_AT_RISK, findings: [{ rule: UNSURE_LIST, message }] };
}

/**
 * Restores kustomize's real output. A finding with no place in the user's files, such as one in a chart's resource, is
 * reported at `target`.
 */
export function restoreOutput(
  inventory: Inventory,
  rendered: Rendered,
  target: string,
  { graph, workspace }: Context,
  makeExplicit?: MakeExplicit,
): Outcome {
  const { edits, findings } = restoreAll(inventory, rendered.intended, makeExplicit);
  const cwd = realpathSync(".");
  function forUser(place: Place | undefined): Place {
    if (!place || workspace.holds(place.file)) return { file: graph.kustomizationFiles(target)[0] ?? target };
    return isAbsolute(target) && !isInside(cwd, place.file) ? place : { ...place, file: relative(cwd, place.file) };
  }
  const placed = located([...rendered.findings, ...findings], rendered.locate);
  return { edits, findings: placed.map((finding) => ({ ...finding, place: forUser(finding.place) })) };
}
