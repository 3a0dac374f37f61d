/** Builds a tree with the user's kustomize, and beside it follows the patches. */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../base/errors.ts";
import { takeInventory } from "../inventory/inventory.ts";
import { resourcesOf } from "../inventory/selection.ts";
import type { Settings } from "../krm/settings.ts";
import { hasFlag } from "../kustomize/flags.ts";
import { loadTree } from "../kustomize/load.ts";
import { homeOf } from "../kustomize/places.ts";
import type { Run } from "../kustomize/processes.ts";
import { hasCharts, hasPlugins } from "../kustomize/tree.ts";
import { inWorkspace, within } from "../kustomize/workspace.ts";
import { decode, readSource } from "../manifests/files.ts";
import type { Source } from "../manifests/source.ts";
import type { Outcome } from "./outcome.ts";
import type { Patches } from "./patches.ts";
import { followPatches, notFollowed, patienceFor, restoreBy } from "./patches.ts";

export interface BuildRequest {
  target: string;
  flags: string[];
  /** One file for each resource, as `-o DIR` gives. */
  asFiles: boolean;
  /** Whether there is a terminal, on which git may ask for a password. */
  mayPrompt: boolean;
}

export interface Built extends Outcome {
  run: Run;
  /** kustomize's own output; none if it failed. */
  sources: Source[];
}

export function build({ target, flags, asFiles, mayPrompt }: BuildRequest, settings: Settings): Promise<Built> {
  return inWorkspace(async (workspace) => {
    const folder = asFiles ? workspace.folder() : undefined;
    const real = workspace.build([target, ...flags, ...(folder ? ["-o", folder] : [])], { mayPrompt });

    async function follow(): Promise<Patches> {
      const tree = await loadTree({ target, flags }, workspace);
      // The copy may load files from anywhere, so a plugin runs there only once the real build has allowed it. And a
      // chart need not be pulled twice.
      const mustWait = hasPlugins(tree) || hasCharts(tree);
      if (mustWait && (await real).code !== 0) throw new InputError("the tree does not build");
      return followPatches(tree, { flags, settings, skipsExec: !hasFlag(flags, "enable-exec") }, workspace);
    }

    const following = follow().catch(notFollowed);
    const run = await real;
    if (run.code !== 0) return { run, sources: [], changes: [], findings: [] };
    const sources = folder
      ? readdirSync(folder).map((name) => readSource(join(folder, name)))
      : [decode(run.stdout, "kustomize's output")];
    const inventory = takeInventory(resourcesOf(sources, settings), settings);
    const patches = await within(patienceFor(sources), following).catch(notFollowed);
    return { run, sources, ...restoreBy(patches, inventory, homeOf(target), workspace) };
  });
}
