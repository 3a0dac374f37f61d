/** A target is one thing that `check` builds or reads. */
import { join } from "node:path";
import { groupBy } from "../../../base/data.ts";
import type { Place } from "../../../base/errors.ts";
import { slashed } from "../../../base/paths.ts";
import type { Settings } from "../../../krm/settings.ts";
import { Files } from "../../../kustomize/files.ts";
import { kustomizationFiles } from "../../../kustomize/kustomization.ts";
import { homeOf } from "../../../kustomize/places.ts";
import type { Workspace } from "../../../kustomize/workspace.ts";
import { Field } from "../../../manifests/field.ts";
import type { Resource } from "../../../manifests/resources.ts";
import type { Repository } from "../../../repository/repository.ts";
import type { Recipe, Sync } from "../../../repository/sync.ts";
import type { Uses } from "./uses.ts";

export interface Target {
  /** The same in every run, wherever the repository lies. */
  id: string;
  recipe: Recipe;
  /** Where a Flux or Argo CD object deploys it. */
  sync: Sync | undefined;
  /** False for a kustomization that another target includes. Only what its patches lose is reported. */
  isDeployed: boolean;
  /** Whether only controllers deploy it, and these read nothing outside the repository. */
  isConfined: boolean;
  /** Whether only Flux deploys it. Flux loads files from the whole repository, and runs no plugin and no Helm. */
  isUnderFlux: boolean;
  settings: Settings;
  uses: Uses;
}

/** What holds for a whole run. */
export interface Context {
  repository: Repository;
  workspace: Workspace;
  settings: Settings;
  /** kustomize's own. */
  flags: string[];
  /** Every file is read through this. Without it each target reads anew, and no file is held for long. */
  files?: Files;
  /** What was read from stdin. It joins the loose manifests. */
  piped?: Resource[];
}

/** The id of the target that has the manifests that nothing uses. */
export const LOOSE_MANIFESTS = "loose manifests";

export function filesOf({ files }: Context): Files {
  return files ?? new Files();
}

/** One that no Flux or Argo CD object is known to deploy. */
export function plainTarget(recipe: Recipe, uses: Uses, { repository, settings }: Context): Target {
  const id = `${recipe.type} ${slashed(repository.root, recipe.folder) || "."}`;
  return { id, recipe, sync: undefined, isDeployed: true, isConfined: false, isUnderFlux: false, settings, uses };
}

export function addsNoStep({ recipe }: Target): boolean {
  return recipe.type === "kustomization" && !recipe.amendment?.patches.length && !recipe.amendment?.components.length;
}

/** Where a finding about the whole target is told: at its kustomization, unless an object has a share in the build. */
export function placeOfTarget(target: Target): Place {
  const { sync, recipe } = target;
  if (sync && !(addsNoStep(target) && kustomizationFiles(recipe.folder).length > 0)) return sync.place;
  return { file: recipe.type === "chart" ? join(recipe.folder, "Chart.yaml") : homeOf(recipe.folder) };
}

/** Two targets with one signature give the same resources from the same files, and apply them in the same way. */
export function signatureOf({ recipe, sync, isUnderFlux, settings }: Target, { root }: Repository): string {
  const portable = (_: string, value: unknown): unknown => {
    if (value instanceof Field) return [value.value, value.place.file];
    return typeof value === "string" && value.startsWith(root) ? slashed(root, value) : value;
  };
  const isSkipped = recipe.type === "elsewhere" || recipe.type === "plugin";
  return JSON.stringify(isSkipped ? [sync?.name, sync?.place] : [recipe, isUnderFlux, settings.applyWith], portable);
}

/** The first of those with one key. */
export function distinctBy(targets: Target[], keyOf: (target: Target) => string): Target[] {
  return Array.from(groupBy(targets, keyOf).values(), ([first]) => first);
}
