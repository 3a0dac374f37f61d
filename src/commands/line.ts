/** The function as one line of a kustomization, where it follows the patches that come before it. */
import { basename, dirname } from "node:path";
import type { JsonMap } from "../base/data.ts";
import { resourceName } from "../base/metadata.ts";
import type { Inventory } from "../inventory/inventory.ts";
import { originalsOf } from "../inventory/originals.ts";
import type { FunctionSpec } from "../krm/function-spec.ts";
import { functionSpecOf } from "../krm/function-spec.ts";
import { LOAD_ANYWHERE } from "../kustomize/flags.ts";
import { KUSTOMIZATION_NAMES, kustomizationFiles } from "../kustomize/kustomization.ts";
import { loadTree, NotListed } from "../kustomize/load.ts";
import { homeOf } from "../kustomize/places.ts";
import { hasCharts, hasPlugins, type Tree } from "../kustomize/tree.ts";
import { inWorkspace, MissingProgram, type Workspace, within } from "../kustomize/workspace.ts";
import type { Source } from "../manifests/source.ts";
import type { Outcome } from "./outcome.ts";
import type { Patches } from "./patches.ts";
import { followPatches, notFollowed, patienceFor, restoreBy } from "./patches.ts";
import { restoreAll } from "./restore/restore.ts";

type Runtime = FunctionSpec["runtime"];

/** Restores the items that kustomize sent. `config` is the function's own. */
export async function restoreUnderKustomize(
  inventory: Inventory,
  config: JsonMap,
  sources: Source[],
): Promise<Outcome> {
  if (process.env.PORTMEND_IN_COPY) return restoreAll(inventory);
  const { settings } = inventory;
  const { runtime } = functionSpecOf(config);
  const folder = folderOf(runtime, settings.kustomization);
  if (folder === undefined || kustomizationFiles(folder).length === 0) {
    return restoreBlind(inventory, runtime === "container" ? MOUNT : LIST);
  }

  async function follow(target: string, workspace: Workspace): Promise<Patches> {
    const isOwn = (other: JsonMap): boolean =>
      other.kind === config.kind && resourceName(other) === resourceName(config);
    const tree = await loadTree({ target, flags: LOAD_ANYWHERE, endsBefore: isOwn }, workspace);
    return followPatches(tree, { flags: impliedFlags(tree, runtime), settings }, workspace);
  }

  try {
    return await inWorkspace(async (workspace) => {
      const patches = await within(patienceFor(sources), follow(folder, workspace));
      return restoreBy(patches, inventory, homeOf(folder), workspace);
    });
  } catch (error) {
    if (error instanceof NotListed) return restoreBlind(inventory, LIST);
    if (error instanceof MissingProgram) return restoreBlind(inventory, INSTALL);
    const { changes, findings } = restoreAll(inventory);
    return { changes, findings: [...notFollowed(error).findings, ...findings] };
  }
}

/** An exec function starts in the folder of the kustomization that lists it. A container must be told. */
function folderOf(runtime: Runtime, named: string | undefined): string | undefined {
  if (runtime === "exec") return ".";
  if (named === undefined) return runtime === undefined ? "." : undefined;
  return KUSTOMIZATION_NAMES.includes(basename(named)) ? dirname(named) : named;
}

/** Nothing tells a function the user's flags, but it would not run had these not been given. */
function impliedFlags(tree: Tree, runtime: Runtime): string[] {
  const pluginFlags = ["--enable-alpha-plugins", ...(runtime === "exec" ? ["--enable-exec"] : [])];
  return [...(hasPlugins(tree) ? pluginFlags : []), ...(hasCharts(tree) ? ["--enable-helm"] : [])];
}

const MOUNT =
  "Mount the tree with kustomize's --mount, and set spec.kustomization to the folder that lists the function";
const LIST = "List the function under `transformers` of a kustomization, not of a Component";
const INSTALL = "Put kustomize on the function's PATH";

function restoreBlind(inventory: Inventory, remedy: string): Outcome {
  const { holders, declared } = inventory;
  const { changes, findings } = restoreAll(inventory);
  const hasPorts = holders.some(({ lists }) => lists.some(({ ports }) => ports.length > 0));
  const hasOriginals = holders.some((holder) =>
    holder.lists.some((list) => originalsOf(holder, list, declared).length > 0),
  );
  if (hasOriginals || !hasPorts) return { changes, findings };
  const message = "cannot see the patches and found no originals, so ports were only normalized";
  return { changes, findings: [...findings, { rule: "no-originals", message, remedy }] };
}
