/** The function as a transformer of a kustomization, where it follows the patches before it and keeps those after it working. */

import { dirname } from "node:path";
import { type JsonMap, mapAt } from "../base/data.ts";
import { MissingProgram } from "../base/errors.ts";
import { inWorkspace } from "../base/workspace.ts";
import { fromOriginals, hasOriginals, lacksOriginals } from "../function/originals.ts";
import type { Outcome } from "../function/outcome.ts";
import { type MakeExplicit, NO_ORIGINALS, restoreAll } from "../function/restore.ts";
import { type FunctionSpec, functionSpecOf } from "../krm/hosts.ts";
import type { Inventory } from "../krm/inventory.ts";
import { resourceName } from "../kubernetes/resource.ts";
import { Graph, hasKustomizationName, type Link } from "../kustomize/load/graph.ts";
import type { Part } from "../kustomize/load/instructions.ts";
import { NotListed } from "../kustomize/load/load.ts";
import { isUrl } from "../kustomize/load/remote.ts";
import { builtTargets } from "../kustomize/parent.ts";
import { LOAD_ANYWHERE, PLUGIN_FLAGS } from "../kustomize/run.ts";
import { IN_COPY } from "../kustomize/trace/copy.ts";
import { explicitBelow, partsAfter } from "../kustomize/trace/later-patches.ts";
import { withExplicitTcp } from "../ports/normalize.ts";
import type { Context, Deployable } from "../render/deployable.ts";
import { render, treeOf } from "../render/render.ts";
import { Files } from "../yaml/read/files.ts";
import type { Source } from "../yaml/read/source.ts";
import { deployableAt, inTime, notFollowed, restoreOutput } from "./build.ts";
import { fromMount, unreadableTree } from "./mount.ts";

const MOUNT =
  "Mount the tree with kustomize's --mount, and set spec.kustomization to the folder that lists the function";
const LIST = "List the function under `transformers` of a kustomization, not of a Component";
const NAME = "Set spec.kustomization to the folder that lists the function, which cannot be a Component";
const INSTALL = "Put kustomize on the function's PATH";

/** Restores the items that kustomize sent. `config` is the function's own. */
export async function restoreAsTransformer(inventory: Inventory, config: JsonMap, sources: Source[]): Promise<Outcome> {
  if (process.env[IN_COPY]) return restoreAll(inventory);
  const { settings } = inventory;
  const { runtime } = functionSpecOf(config);
  const graph = new Graph(new Files());
  const folder = folderOf(runtime, settings.kustomization);
  if (folder === undefined) return restoreWithoutPatches(inventory, MOUNT);
  const isNamed = runtime !== "exec" && settings.kustomization !== undefined;
  const unreadable = isNamed ? unreadableTree(folder, graph) : undefined;
  if (unreadable && !hasOriginals(inventory.portResources, inventory.declared)) throw unreadable;
  if (unreadable || graph.kustomizationFiles(folder).length === 0) return restoreWithoutPatches(inventory, LIST);
  // The function would not run without the flags that its tree needs, and the copy gets only those that it uses.
  const flags = [...LOAD_ANYWHERE, "--enable-helm", ...PLUGIN_FLAGS.slice(0, runtime === "exec" ? 2 : 1)];
  const isOwn = (other: JsonMap): boolean => other.kind === config.kind && resourceName(other) === resourceName(config);
  const outcome = await inWorkspace(async (workspace) => {
    const context = { workspace, graph, settings, flags };
    const own = await deployableAt(folder, context);
    let above: Part[] | undefined;
    const makeExplicit: MakeExplicit = (resource, list, ports) =>
      above
        ? explicitBelow(above, settings.podKinds)(resource, list, ports)
        : { ports: withExplicitTcp(ports, "twins"), findings: [] };
    try {
      above = runtime === "exec" ? await inTime(partsAbove(own, isOwn, context), sources) : [];
      const rendered = await inTime(
        render(own, context, { onlyAtRisk: true, isForDeploy: true, endsBefore: isOwn, above }),
        sources,
      );
      return restoreOutput(inventory, rendered, folder, context, makeExplicit);
    } catch (error) {
      if (error instanceof NotListed) return restoreWithoutPatches(inventory, isNamed ? NAME : LIST, makeExplicit);
      if (error instanceof MissingProgram) return restoreWithoutPatches(inventory, INSTALL, makeExplicit);
      return restoreOutput(inventory, notFollowed(error), folder, context, makeExplicit);
    }
  });
  return runtime === "container" ? { ...outcome, findings: fromMount(outcome.findings, folder) } : outcome;
}

/** An exec function starts in the folder of the kustomization that lists it. A container must be told. */
function folderOf(runtime: FunctionSpec["runtime"], named: string | undefined): string | undefined {
  if (runtime === "exec") return ".";
  if (named === undefined) return runtime === undefined ? "." : undefined;
  return hasKustomizationName(named) ? dirname(named) : named;
}

/** The steps that come after the function in the tree that is being built. */
async function partsAbove(own: Deployable, isOwn: (config: JsonMap) => boolean, context: Context): Promise<Part[]> {
  const { graph, workspace } = context;
  const target = builtTargets().find((one) => isUrl(one) || graph.kustomizationFiles(one).length > 0);
  const top = target ? await deployableAt(target, context) : own;
  // Otherwise it runs in kustomize's own clone of a remote base, which has another path here.
  const isLocal = top.reads.layers.has(own.folder);
  const leadsHere = ({ type, path }: Link): boolean =>
    type === "folder" ? !isLocal || graph.reads(graph.at(path)).layers.has(own.folder) : type === "url" && !isLocal;
  const tree = await treeOf(top, context, { keeps: leadsHere });
  return partsAfter(
    tree,
    ({ config }, { folder }) =>
      isOwn(mapAt(config.value)) && (isLocal ? folder === own.folder : workspace.holds(folder)),
  );
}

function restoreWithoutPatches(inventory: Inventory, remedy: string, makeExplicit?: MakeExplicit): Outcome {
  const { edits, findings } = restoreAll(inventory, fromOriginals, makeExplicit);
  if (!lacksOriginals(inventory)) return { edits, findings };
  const message = "cannot see the patches and found no originals, so ports were only normalized";
  return { edits, findings: [...findings, { rule: NO_ORIGINALS, message, remedy }] };
}
