/** `check` on files and folders: plans the targets, examines them side by side, and makes one report. */
import { statSync } from "node:fs";
import { inParallel } from "../../base/parallel.ts";
import { DAMAGE_RULES } from "../../findings/damage-rules.ts";
import type { Finding } from "../../findings/finding.ts";
import { indexDeployed } from "../../inventory/deployed.ts";
import type { Part } from "../../kustomize/instructions.ts";
import { CopyFailure } from "../../kustomize/output.ts";
import { configOf, type Layer } from "../../kustomize/tree.ts";
import type { Resource } from "../../manifests/resources.ts";
import { type Examined, examine, locatedIn } from "./examine.ts";
import { foresee } from "./foresee.ts";
import { planTargets } from "./plan.ts";
import { earlierAt } from "./since.ts";
import { withoutSkipped } from "./skip.ts";
import { type Report, Summary } from "./summary.ts";
import { type Context, folderOf, type Target } from "./target.ts";
import { usesAny } from "./uses.ts";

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

  async function foreseen(target: Target, examined: Examined): Promise<Finding[]> {
    if (!("inventory" in examined)) return [];
    const before = earlier ? await earlier(target, examined.inventory) : deployed;
    if (!before) summary.addUnforeseen();
    return withoutSkipped(foresee(examined.inventory, before ?? deployed), examined.inventory);
  }

  function finish(target: Target, examined: Examined, findings: Finding[]): void {
    request.onExamined?.(target, { ...examined, findings });
    summary.add(target, examined, locatedIn(examined, findings));
    request.onProgress?.(summary.done, targets.length);
  }

  // What became of the trees above a layer decides what is still to learn from the layer itself.
  const built = new Set<string>();
  const unrepaired = new Set<string>();
  const refused = new Set<string>();
  await inParallel(
    targets.filter(({ isDeployed }) => isDeployed),
    async (target) => {
      const examined = await examine(target, context);
      const { layers } = target.uses;
      for (const folder of examined.type === "tree" ? unrepairedLayers(examined.trace.tree.top) : layers)
        unrepaired.add(folder);
      if (examined.type === "tree") for (const folder of layers) built.add(folder);
      if (examined.type === "failed" && examined.error instanceof CopyFailure)
        for (const folder of layers) refused.add(folder);
      finish(target, examined, [...examined.findings, ...(await foreseen(target, examined))]);
    },
  );
  await inParallel(
    targets.filter(({ isDeployed }) => !isDeployed),
    async (target) => {
      const folder = folderOf(target) ?? "";
      const mayBeAtFault = refused.has(folder) && !built.has(folder);
      const result = unrepaired.has(folder) ? await examine(target, context, mayBeAtFault) : SAFE;
      // A layer may need what those above it bring, and they have shown that it builds.
      const examined = result.type === "failed" && built.has(folder) ? SAFE : result;
      finish(target, examined, examined.type === "failed" ? examined.findings : examined.findings.filter(isLoss));
    },
  );
  return summary.report();
}

const SAFE: Examined = { type: "safe", findings: [] };

async function targetsOf({ paths, affectedBy, since }: Request, context: Context): Promise<Target[]> {
  const { root, isGit } = context.repository;
  if (affectedBy) {
    const targets = await planTargets([root, ...paths], false, context);
    return targets.filter(({ uses }) => usesAny(uses, affectedBy));
  }
  // Outside git, the root is only a guess. Files alone are judged as they are, which takes no walk.
  const looksAround = isGit && (since !== undefined || paths.some((path) => statSync(path).isDirectory()));
  return planTargets(paths, looksAround, context);
}

function isLoss({ rule }: Finding): boolean {
  return rule in DAMAGE_RULES && rule !== "fragile-twin";
}

/** The folders of the layers whose losses no listed PortMend makes good. */
function unrepairedLayers(layer: Layer): string[] {
  const restores = ({ step }: Part): boolean =>
    step.type === "function" && step.sees && (configOf(step).mode ?? "restore") === "restore";
  if (layer.transformers.some(({ parts }) => parts.some(restores))) return [];
  const below = [...layer.resources, ...layer.components].flatMap((member) =>
    member.type === "layer" ? [member.layer] : [],
  );
  return [layer.folder, ...below.flatMap(unrepairedLayers)];
}
