/** Chooses the targets of some paths. What no other target of the run includes counts as deployed. */
import { basename, dirname } from "node:path";
import { withAncestors } from "../../../base/paths.ts";
import { KUSTOMIZATION_NAMES } from "../../../kustomize/kustomization.ts";
import { type Layout, layoutOf, notIncluded } from "./layout.ts";
import {
  addsNoStep,
  type Context,
  distinctBy,
  LOOSE_MANIFESTS,
  plainTarget,
  signatureOf,
  type Target,
} from "./target.ts";
import { usesOfFiles } from "./uses.ts";

/** With `looksAround`, the rest of the repository tells how the paths are used. Every path is a real one. */
export async function planTargets(paths: string[], looksAround: boolean, context: Context): Promise<Target[]> {
  const layout = await layoutOf(looksAround ? [context.repository.root, ...paths] : paths, context);
  const isNamed = scopeOf(paths);
  const isWanted = ({ recipe, sync }: Target): boolean =>
    isNamed(recipe.folder) || (sync !== undefined && isNamed(sync.place.file));
  const syncs = distinctBy(layout.syncs.filter(isWanted), (target) => signatureOf(target, context.repository));
  const kustomizations = layout.kustomizations.filter(isWanted);

  const used = new Set([...kustomizations, ...syncs].flatMap(({ uses }) => [...uses.manifests, ...uses.others]));
  const loose = layout.manifests.filter((file) => isNamed(file) && !used.has(file));
  // kustomize keeps a chart in its chart home, or in a folder for its version there.
  const isRendered = ({ recipe }: Target): boolean =>
    withAncestors(recipe.folder)
      .slice(0, 3)
      .some((folder) => used.has(folder));
  return [
    ...looseTargets(loose, layout, context),
    ...syncs,
    ...treeTargets(kustomizations, syncs, layout),
    ...layout.charts.filter((chart) => isWanted(chart) && !isRendered(chart)),
  ];
}

/** A kustomization file stands for its own folder, and not for those below. */
function scopeOf(paths: string[]): (path: string) => boolean {
  const named = new Set(paths);
  const folders = new Set(paths.filter((path) => KUSTOMIZATION_NAMES.includes(basename(path))).map(dirname));
  return (path) => folders.has(path) || withAncestors(path).some((one) => named.has(one));
}

function treeTargets(kustomizations: Target[], syncs: Target[], { deployersOf }: Layout): Target[] {
  const deployed = new Set(notIncluded(kustomizations, [...kustomizations, ...syncs]));
  const builtAlike = new Set(syncs.filter(addsNoStep).map(({ recipe }) => recipe.folder));
  return kustomizations
    .filter(({ recipe }) => !builtAlike.has(recipe.folder))
    .map((target) => ({ ...deployedBy(target, deployersOf(target.recipe.folder)), isDeployed: deployed.has(target) }));
}

/** A sync that is no target of this run may still tell how some of the files are applied. */
function looseTargets(files: string[], { deployersOf }: Layout, context: Context): Target[] {
  const targetOf = (some: string[]): Target =>
    plainTarget({ type: "manifests", folder: context.repository.root, files: some }, usesOfFiles(some), context);
  const serverSide = files.filter((file) => allAre(deployersOf(file), isServerSide));
  const rest = files.filter((file) => !allAre(deployersOf(file), isServerSide));
  const targets = rest.length > 0 || context.piped ? [{ ...targetOf(rest), id: LOOSE_MANIFESTS }] : [];
  if (serverSide.length > 0) targets.push(deployedBy(targetOf(serverSide), serverSide.flatMap(deployersOf)));
  return targets;
}

/** A part is built and applied in the way that all those who deploy it agree on. */
function deployedBy(target: Target, deployers: Target[]): Target {
  return {
    ...target,
    isConfined: allAre(deployers, ({ isConfined }) => isConfined),
    isUnderFlux: allAre(deployers, ({ isUnderFlux }) => isUnderFlux),
    settings: allAre(deployers, isServerSide) ? { ...target.settings, applyWith: "server" } : target.settings,
  };
}

function allAre(deployers: Target[], test: (deployer: Target) => boolean): boolean {
  return deployers.length > 0 && deployers.every(test);
}

function isServerSide({ settings }: Target): boolean {
  return settings.applyWith === "server";
}
