/** Builds or reads one target, and runs the rules over it. */
import type { Finding } from "../../../findings/finding.ts";
import { located } from "../../../findings/finding.ts";
import { type Inventory, takeInventory } from "../../../inventory/inventory.ts";
import { hasAliases, resourcesOf } from "../../../inventory/selection.ts";
import { hasFlag } from "../../../kustomize/flags.ts";
import { locatorFrom } from "../../../kustomize/places.ts";
import { isAtRisk, surveyOf } from "../../../kustomize/risk.ts";
import type { Resource } from "../../../manifests/resources.ts";
import type { RecipeOf } from "../../../repository/sync.ts";
import { checkAll } from "../check.ts";
import { withoutSkipped } from "../skip.ts";
import { isLibrary, renderChart, templateOf } from "./chart.ts";
import { notChecked } from "./failure.ts";
import { objectsIn } from "./syncs.ts";
import { type Context, filesOf, LOOSE_MANIFESTS, placeOfTarget, type Target } from "./target.ts";
import { type CheckedTree, checkTree, flagsFor, treeOf } from "./tree.ts";

/** Its findings are not yet placed in the user's files: see `locatedIn`. */
export type Examined = { findings: Finding[] } & (
  | ({ type: "tree" } & CheckedTree)
  | { type: "manifests"; inventory: Inventory; unread: number }
  | { type: "chart"; inventory: Inventory; folder: string }
  /** Not built, since its files show that it has nothing to report. */
  | { type: "safe" }
  | { type: "skipped" }
  | { type: "failed"; error: unknown }
);

export const SAFE: Examined = { type: "safe", findings: [] };
const SKIPPED: Examined = { type: "skipped", findings: [] };

/** A kustomization that is not deployed is built only if it is at risk, or with `mustBuild`. */
export async function examine(target: Target, context: Context, mustBuild = false): Promise<Examined> {
  const { recipe } = target;
  try {
    switch (recipe.type) {
      case "kustomization":
        return await examineTree(target, recipe, context, mustBuild);
      case "chart":
        return await examineChart(target, recipe, context);
      case "manifests":
        return examineManifests(target, recipe.files, context);
      default:
        return SKIPPED;
    }
  } catch (error) {
    return { type: "failed", error, findings: [notChecked(error, placeOfTarget(target))] };
  }
}

async function examineTree(
  target: Target,
  recipe: RecipeOf<"kustomization">,
  context: Context,
  mustBuild: boolean,
): Promise<Examined> {
  const { settings, isDeployed } = target;
  const tree = await treeOf(target, recipe, context);
  if (!isDeployed && !mustBuild && !isAtRisk(tree, surveyOf(tree, settings.podKinds))) return SAFE;
  const checked = await checkTree(tree, { flags: flagsFor(target, context), settings }, context.workspace);
  return { type: "tree", ...checked, findings: withoutSkipped(checked.findings, checked.inventory) };
}

async function examineChart(
  { settings }: Target,
  { folder, release }: RecipeOf<"chart">,
  context: Context,
): Promise<Examined> {
  if (!hasFlag(context.flags, "enable-helm")) return SKIPPED;
  if (isLibrary(folder, context)) return SAFE;
  const inventory = takeInventory(resourcesOf([await renderChart(folder, release, context)], settings), settings);
  return { type: "chart", inventory, folder, findings: withoutSkipped(checkAll(inventory), inventory) };
}

/** The files are one input, so that references reach across them. One that cannot be read is left out of it. */
function examineManifests({ id, settings }: Target, files: string[], context: Context): Examined {
  const failures = new Map<string, Finding>();
  function read(file: string, aliases: "keep" | "merge"): Resource[] {
    try {
      const source = filesOf(context).read(file, "kubectl");
      const resources = resourcesOf([source], { ...settings, aliases });
      // A broken Flux or Argo CD object, or a malformed annotation, shows only when it is read.
      objectsIn(source);
      withoutSkipped([], takeInventory(resources, settings));
      return resources;
    } catch (error) {
      failures.set(file, notChecked(error, { file }));
      return [];
    }
  }
  const piped = id === LOOSE_MANIFESTS ? (context.piped ?? []) : [];
  const own = files.flatMap((file) => read(file, settings.aliases));
  const enough = hasAliases([...piped, ...own], settings.podKinds) ? files.flatMap((file) => read(file, "merge")) : own;
  const inventory = takeInventory([...piped, ...enough], settings);
  const findings = [...failures.values(), ...withoutSkipped(checkAll(inventory), inventory)];
  return { type: "manifests", inventory, unread: failures.size, findings };
}

/** Gives each finding about a resource the real path and the line at fault. */
export function locatedIn(examined: Examined, findings: Finding[]): Finding[] {
  if (examined.type === "tree") return located(findings, locatorFrom(examined.trace));
  if (examined.type === "chart") return located(findings, (resource) => templateOf(resource, examined.folder));
  return located(findings);
}
