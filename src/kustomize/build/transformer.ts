/**
 * The function as a transformer of a kustomization. It follows the patches that come before it, and keeps later patches
 * working.
 */

import { dirname } from "node:path";
import type { JsonMap } from "../../base/data.ts";
import { explainError, MissingProgram } from "../../base/errors.ts";
import { inWorkspace } from "../../base/workspace.ts";
import { type FunctionSpec, functionSpecOf } from "../../function/krm/hosts.ts";
import type { Inventory } from "../../function/krm/inventory.ts";
import { fromOriginals, hasOriginals, lacksOriginals } from "../../function/originals.ts";
import type { Outcome } from "../../function/outcome.ts";
import { statesProtocol } from "../../function/ports/entry.ts";
import { entriesOf } from "../../function/ports/port.ts";
import { type MakeExplicit, NO_ORIGINALS, restoreAll } from "../../function/restore.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import { Files } from "../../yaml/read/files.ts";
import type { Source } from "../../yaml/read/source.ts";
import { explicitBelow, LEFT_IMPLICIT } from "../above/give-way.ts";
import { MOVE_TO_TOP } from "../above/harm.ts";
import {
  isSameConfig,
  type OverlayFinder,
  overlaysBelow,
  overlaysOfContainer,
  overlaysOfExec,
} from "../above/overlays.ts";
import { parentBuild } from "../above/parent.ts";
import type { Overlays } from "../above/routes.ts";
import type { Context } from "../follow.ts";
import { followTree, loadAllowedTree } from "../follow.ts";
import { Graph, hasKustomizationName } from "../load/graph.ts";
import { NotListed } from "../load/load.ts";
import { isUrl } from "../load/remote.ts";
import { LOAD_ANYWHERE, PLUGIN_FLAGS } from "../run.ts";
import { IN_COPY } from "../trace/copy.ts";
import { inTime, kustomizationAt, notFollowed, restoreOutput } from "./build.ts";
import { copiedConfigs, fromMount, mountsAround, unreadableTree } from "./mount.ts";

const MOUNT =
  "Mount the tree with kustomize's --mount, and set spec.kustomization to the folder that lists the function";
const LIST = "List the function under `transformers` of a kustomization, not of a Component";
const NAME = "Set spec.kustomization to the folder that lists the function, which cannot be a Component";

/** Restores the items that kustomize sent. `config` is the function's own config. */
export async function restoreAsTransformer(inventory: Inventory, config: JsonMap, sources: Source[]): Promise<Outcome> {
  if (process.env[IN_COPY]) return restoreAll(inventory);
  const { settings } = inventory;
  const { runtime } = functionSpecOf(config);
  const graph = new Graph(new Files());
  const given = folderOf(runtime, settings.kustomization);
  if (given === undefined) return restoreWithoutPatches(inventory, MOUNT);
  const named = runtime === "exec" ? undefined : settings.kustomization;
  const unreadable = named === undefined ? undefined : unreadableTree(given, graph);
  if (unreadable && !hasOriginals(inventory.portResources, inventory.declared)) throw unreadable;
  if (unreadable || graph.kustomizationFiles(given).length === 0) return restoreWithoutPatches(inventory, LIST);

  const { path: folder } = graph.files.find(given);
  const parent = named === undefined ? parentBuild() : undefined;
  const target = parent?.targets.find(
    (candidate) => isUrl(candidate) || graph.kustomizationFiles(candidate).length > 0,
  );
  const mounts = named === undefined ? [] : mountsAround(folder);
  // The real build got this far, so it has the flags that the tree needs. portmend's own second build is given only the
  // flags that it uses.
  const implied = [...LOAD_ANYWHERE, "--enable-helm", ...PLUGIN_FLAGS.slice(0, runtime === "exec" ? 2 : 1)];
  const { edits, findings } = await inWorkspace(async (workspace) => {
    workspace.isForDeploy = true;
    if (parent?.kustomize) workspace.kustomizes = ["kustomize", parent.kustomize];
    const context = { workspace, graph, settings, flags: [...implied, ...(parent?.flags ?? [])] };
    const search =
      named === undefined
        ? overlaysOfExec({ config, folder }, target, context)
        : overlaysOfContainer({ config, folder }, named, mounts, context);
    const overlays = await inTime(search, sources).catch(notSearched);
    // A function in a container cannot know which overlays an earlier function found, so it treats its own
    // kustomization as the top one.
    const findOverlays =
      named === undefined ? overlaysBelow(target, undefined, context) : overlaysBelow(folder, mounts, context);
    const outcome = await restoreFromTree(
      { inventory, config, sources, folder: given, overlays, findOverlays },
      context,
    );
    return { ...outcome, findings: [...outcome.findings, ...unseenFindings(overlays, inventory)] };
  });
  if (named === undefined) return { edits, findings };
  return { edits, findings: fromMount([...findings, ...copiedConfigs(config, folder, mounts, graph)], given) };
}

/** An exec function starts in the folder of the kustomization that lists it. A container must be told that folder. */
function folderOf(runtime: FunctionSpec["runtime"], named: string | undefined): string | undefined {
  if (runtime === "exec") return ".";
  if (named === undefined) return runtime === undefined ? "." : undefined;
  return hasKustomizationName(named) ? dirname(named) : named;
}

interface TransformerRun {
  inventory: Inventory;
  config: JsonMap;
  sources: Source[];
  folder: string;
  overlays: Overlays;
  findOverlays: OverlayFinder;
}

async function restoreFromTree(run: TransformerRun, context: Context): Promise<Outcome> {
  const { inventory, config, sources, folder, overlays, findOverlays } = run;
  const { podKinds, kustomization } = inventory.settings;
  const makeExplicit = explicitBelow(overlays, podKinds);
  const endsBefore = (other: JsonMap): boolean => isSameConfig(other, config);
  try {
    const kustomizations = [await kustomizationAt(folder, context)];
    const rendering = loadAllowedTree({ kustomizations, endsBefore }, context).then((tree) =>
      followTree(tree, context, { onlyAtRisk: true, findOverlays }),
    );
    return restoreOutput(inventory, await inTime(rendering, sources), folder, context, makeExplicit);
  } catch (error) {
    if (error instanceof NotListed) return restoreWithoutPatches(inventory, kustomization ? NAME : LIST, makeExplicit);
    if (!(error instanceof MissingProgram))
      return restoreOutput(inventory, notFollowed(error), folder, context, makeExplicit);
    return restoreWithoutPatches(
      inventory,
      `Install the program that portmend needs to follow the patches: ${error.problem}`,
      makeExplicit,
    );
  }
}

function restoreWithoutPatches(inventory: Inventory, remedy: string, makeExplicit?: MakeExplicit): Outcome {
  const { edits, findings } = restoreAll(inventory, fromOriginals, makeExplicit);
  if (!lacksOriginals(inventory)) return { edits, findings };
  const message =
    "portmend can see neither the patches nor the unpatched ports, so it only normalized how protocols are written";
  return { edits, findings: [...findings, { rule: NO_ORIGINALS, message, remedy }] };
}

/** Turns any error into a reason for a warning, since a build that works without portmend must go on. */
function notSearched(error: unknown): Overlays {
  const reason = `the overlays could not be read (${explainError(error)})`;
  return { routes: [], isThisBuild: false, unseen: { reason, remedy: MOVE_TO_TOP } };
}

function unseenFindings({ unseen }: Overlays, { portResources, settings }: Inventory): Finding[] {
  const isExplicit = portResources.every(({ lists }) =>
    lists.every(({ ports }) => entriesOf(ports).every(statesProtocol)),
  );
  if (!unseen || isExplicit || settings.explicitProtocols === false) return [];
  const message =
    "TCP is made explicit only on ports that share a number, " +
    `since an overlay's patch may need the protocol left out: ${unseen.reason}`;
  return [{ rule: LEFT_IMPLICIT, message, remedy: unseen.remedy }];
}
