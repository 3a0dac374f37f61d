/** Checks one kustomization, with one run of kustomize: the private copy's output stands for the real one. */
import { relative } from "node:path";
import { InputError } from "../../../base/errors.ts";
import type { Finding } from "../../../findings/finding.ts";
import type { Inventory } from "../../../inventory/inventory.ts";
import { takeInventory } from "../../../inventory/inventory.ts";
import type { Settings } from "../../../krm/settings.ts";
import { LOAD_ANYWHERE } from "../../../kustomize/flags.ts";
import { isEmpty, kustomizationFiles } from "../../../kustomize/kustomization.ts";
import { loadTree } from "../../../kustomize/load.ts";
import { checkingRestorer } from "../../../kustomize/restorer.ts";
import { surveyOf } from "../../../kustomize/risk.ts";
import type { Trace } from "../../../kustomize/trace.ts";
import { traceTree } from "../../../kustomize/trace.ts";
import { functionSteps, hasCharts, hasPlugins, type Tree } from "../../../kustomize/tree.ts";
import type { Workspace } from "../../../kustomize/workspace.ts";
import type { RecipeOf } from "../../../repository/sync.ts";
import { unseenBases } from "../../patches.ts";
import { transform } from "../../transform.ts";
import { checkAll } from "../check.ts";
import { withLeastSchema } from "./schema.ts";
import { type Context, filesOf, type Target } from "./target.ts";

export interface CheckedTree {
  trace: Trace;
  inventory: Inventory;
  /** Not yet placed in the user's files. */
  findings: Finding[];
}

export interface TreeOptions {
  flags: string[];
  settings: Settings;
  /** Kinds that `trace.resources` must hold beside those that bear on ports. */
  moreKinds?: string[];
}

export function flagsFor({ isUnderFlux }: Target, { flags }: Context): string[] {
  return isUnderFlux ? LOAD_ANYWHERE : flags;
}

export async function treeOf(
  target: Target,
  { folder, amendment }: RecipeOf<"kustomization">,
  context: Context,
): Promise<Tree> {
  const { sync, isConfined, isUnderFlux } = target;
  const files = filesOf(context);
  // Unlike kustomize, Flux takes a kustomization whose resources are all commented out.
  const isHollow = sync?.controller === "Flux" && kustomizationFiles(folder).some((file) => isEmpty(file, files));
  const request = {
    target: folder,
    flags: flagsFor(target, context),
    files,
    amendment: amendment && isHollow ? { ...amendment, resources: [] } : amendment,
    confine: isConfined ? context.repository.root : undefined,
  };
  const tree = await loadTree(request, context.workspace);
  if (isUnderFlux && (hasPlugins(tree) || functionSteps(tree).length > 0 || hasCharts(tree))) {
    throw new InputError("Flux cannot build this: it lists a plugin or a Helm chart, and Flux runs neither");
  }
  return tree;
}

/** Throws an InputError if the tree cannot be built or followed: a CopyFailure if kustomize refuses it. */
export async function checkTree(tree: Tree, options: TreeOptions, workspace: Workspace): Promise<CheckedTree> {
  const { flags, settings } = options;
  const [outside] = tree.outside;
  if (outside && !flags.join(" ").includes("LoadRestrictionsNone")) {
    throw new InputError(
      `it loads ${relative(tree.top.folder, outside)} from outside its folder, which needs --load-restrictor LoadRestrictionsNone`,
    );
  }
  const survey = surveyOf(tree, settings.podKinds);
  const trace = await traceTree(
    withLeastSchema(tree, survey, workspace),
    { ...options, survey, runFunction: transform },
    workspace,
  );
  const inventory = takeInventory(trace.resources, settings);
  const unseen = unseenBases(tree).map((finding): Finding => ({ ...finding, rule: "not-checked" }));
  return {
    trace,
    inventory,
    findings: [...unseen, ...trace.findings, ...checkAll(inventory, checkingRestorer(trace, inventory))],
  };
}
