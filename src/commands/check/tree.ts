/** Checks one kustomization, with one run of kustomize: the private copy's output stands for the real one. */
import { relative } from "node:path";
import { InputError } from "../../base/errors.ts";
import type { Finding } from "../../findings/finding.ts";
import { located } from "../../findings/finding.ts";
import type { Inventory } from "../../inventory/inventory.ts";
import { takeInventory } from "../../inventory/inventory.ts";
import type { Settings } from "../../krm/settings.ts";
import { inUsersFiles, locatorFrom } from "../../kustomize/places.ts";
import { surveyOf } from "../../kustomize/risk.ts";
import { restorerFrom } from "../../kustomize/sight.ts";
import type { Trace } from "../../kustomize/trace.ts";
import { traceTree } from "../../kustomize/trace.ts";
import type { Tree } from "../../kustomize/tree.ts";
import type { Workspace } from "../../kustomize/workspace.ts";
import { unseenBases } from "../patches.ts";
import { transform } from "../transform.ts";
import { checkAll } from "./check.ts";

export interface CheckedTree {
  trace: Trace;
  inventory: Inventory;
  /** Not yet placed in the user's files: see `placed`. */
  findings: Finding[];
}

export interface TreeOptions {
  flags: string[];
  settings: Settings;
  /** Kinds that `trace.resources` must hold beside those that bear on ports. */
  moreKinds?: string[];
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
  const trace = await traceTree(tree, { ...options, survey, runFunction: transform }, workspace);
  const inventory = takeInventory(trace.resources, settings);
  const unseen = unseenBases(tree).map((finding): Finding => ({ ...finding, rule: "not-checked" }));
  return {
    trace,
    inventory,
    findings: [...unseen, ...trace.findings, ...checkAll(inventory, restorerFrom(trace, inventory))],
  };
}

/** Points findings about a tree's output at the user's files. */
export function placed(findings: Finding[], trace: Trace, home: string, workspace: Workspace): Finding[] {
  return inUsersFiles(located(findings, locatorFrom(trace)), home, workspace);
}
