/** `check` on files and folders: plans the targets, examines them side by side, and makes one report. */
import { statSync } from "node:fs";
import { inParallel } from "../../base/parallel.ts";
import type { Finding } from "../../findings/finding.ts";
import { indexDeployed } from "../../inventory/deployed.ts";
import type { Inventory } from "../../inventory/inventory.ts";
import type { Resource } from "../../manifests/resources.ts";
import { withFixAdvice } from "./curable.ts";
import { foresee } from "./foresee.ts";
import { withoutSkipped } from "./skip.ts";
import type { Examined } from "./targets/examine.ts";
import { examine } from "./targets/examine.ts";
import { LowerLayers } from "./targets/layers.ts";
import { planTargets } from "./targets/plan.ts";
import { earlierAt } from "./targets/since.ts";
import { type Report, Summary } from "./targets/summary.ts";
import type { Context, Target } from "./targets/target.ts";
import { usesAny } from "./targets/uses.ts";

export interface Request {
  /** Real paths of files and folders. */
  paths: string[];
  /** Real paths. In place of the targets of `paths`, checks those of the whole repository that read one of these. */
  affectedBy?: Set<string>;
  /** What is deployed now. */
  against?: Resource[];
  since?: string;
  /** Gets each target once it is done, with the findings that count. They have no place yet: see `locatedIn`. */
  onExamined?(target: Target, examined: Examined): void;
  onProgress?(done: number, total: number): void;
}

export async function checkPaths(request: Request, context: Context): Promise<Report> {
  const { against = [], since } = request;
  const deployed = indexDeployed(against);
  const earlier = since === undefined ? undefined : await earlierAt(since, against, context);
  const targets = await targetsOf(request, context);
  const summary = new Summary(targets, context);
  const layers = new LowerLayers();

  async function foreseen(target: Target, inventory: Inventory): Promise<Finding[]> {
    const before = earlier ? await earlier(target, inventory) : deployed;
    if (!before) summary.addUnforeseen();
    return withoutSkipped(foresee(inventory, before ?? deployed), inventory);
  }

  function finish(target: Target, examined: Examined): void {
    request.onExamined?.(target, examined);
    const isFixable = examined.type === "tree" || (examined.type === "manifests" && !context.piped);
    summary.add(
      target,
      isFixable ? { ...examined, findings: withFixAdvice(examined.findings, examined.inventory) } : examined,
    );
    request.onProgress?.(summary.done, targets.length);
  }

  const tops = targets.filter(({ isDeployed }) => isDeployed);
  await inParallel(tops, async (target) => {
    const examined = await examine(target, context);
    layers.learnFrom(target, examined);
    const applies = "inventory" in examined ? await foreseen(target, examined.inventory) : [];
    finish(target, { ...examined, findings: [...examined.findings, ...applies] });
  });
  const included = targets.filter(({ isDeployed }) => !isDeployed);
  await inParallel(included, async (target) => finish(target, await layers.examine(target, context)));
  return summary.report((target) => layers.explainsFailureOf(target));
}

async function targetsOf({ paths, affectedBy, since }: Request, context: Context): Promise<Target[]> {
  const { root, isGit } = context.repository;
  if (affectedBy) {
    const targets = [...(await planTargets([root, ...paths], false, context)), ...(await excludedTrees(context))];
    return targets.filter(({ uses }) => usesAny(uses, affectedBy));
  }
  // Outside git, the root is only a guess. Files alone are judged as they are, which takes no walk.
  const looksAround = isGit && (since !== undefined || paths.some((path) => statSync(path).isDirectory()));
  return planTargets(paths, looksAround, context);
}

/** They are not checked, but an edit of a file that they read must not harm them. */
async function excludedTrees(context: Context): Promise<Target[]> {
  const { repository, settings } = context;
  if (settings.exclude.length === 0) return [];
  const unfiltered = { ...context, repository: { ...repository, isExcluded: () => false } };
  const targets = await planTargets([repository.root], false, unfiltered);
  return targets.filter(({ recipe }) => recipe.type === "kustomization" && repository.isExcluded(recipe.folder));
}
