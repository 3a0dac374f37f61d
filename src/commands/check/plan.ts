/** Works out the targets of some paths: what there is, what uses what, and so what is deployed. */
import { statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { groupBy } from "../../base/data.ts";
import { slashed, withAncestors } from "../../base/paths.ts";
import { KUSTOMIZATION_NAMES } from "../../kustomize/kustomization.ts";
import { contentsOf } from "../../repository/contents.ts";
import type { Recipe } from "../../repository/sync.ts";
import { findSyncs } from "./syncs.ts";
import { type Context, filesOf, folderOf, LOOSE_MANIFESTS, type Target } from "./target.ts";
import { type Uses, UsesIndex } from "./uses.ts";

/** With `looksAround`, the rest of the repository tells how the paths are used. Every path is a real one. */
export async function planTargets(paths: string[], looksAround: boolean, context: Context): Promise<Target[]> {
  const { repository, settings } = context;
  const { root, isExcluded } = repository;
  const contents = contentsOf(repository, new Set(looksAround ? [root, ...paths] : paths), KUSTOMIZATION_NAMES);
  const index = new UsesIndex(repository, () => filesOf(context));
  const isWanted = scopeOf(paths, context);
  const plain = (id: string, recipe: Recipe): Target => ({
    id,
    recipe,
    sync: undefined,
    isDeployed: true,
    isUnderFlux: false,
    settings,
    uses: index.of(recipe),
  });
  const inFolder = (type: "kustomization" | "chart", folder: string): Target =>
    plain(`${type} ${slashed(root, folder) || "."}`, { type, folder });

  const everyLayer = [...contents.kustomizations].sort().map((folder) => inFolder("kustomization", folder));
  const isComponent = (target: Target): boolean => index.isComponent(folderOf(target) ?? "");
  const kustomizations = everyLayer.filter((target) => !isComponent(target) && !isExcluded(folderOf(target) ?? ""));
  const tops = withIncluders(kustomizations, kustomizations).filter(({ isDeployed }) => isDeployed);
  const manifests = [...contents.manifests].filter((file) => !isExcluded(file)).sort();
  const allSyncs = await findSyncs(manifests, tops, index, context);
  const deployers = [...allSyncs, ...withIncluders(tops, allSyncs).filter(({ isDeployed }) => isDeployed)];
  const deployersOf = usersIn(deployers, ({ layers, manifests }) => [...layers, ...manifests]);

  const syncs = allSyncs.flatMap((target) => wantedOf(target, isWanted, context) ?? []);
  const wanted = kustomizations.filter((target) => isWanted(folderOf(target) ?? ""));
  const builtAlike = new Set(syncs.filter(addsNothing).map(folderOf));
  const trees = withIncluders(wanted, [...wanted, ...syncs])
    .filter((target) => !builtAlike.has(folderOf(target)))
    .map((target) => deployedBy(target, deployersOf(folderOf(target) ?? "")));

  // A patch is never judged alone, whoever uses it. A manifest is, unless a target of this run deploys it.
  const patches = new Set([...everyLayer, ...allSyncs].flatMap(({ uses }) => [...uses.others]));

  const used = new Set(
    [...wanted, ...syncs, ...everyLayer.filter(isComponent)].flatMap(({ uses }) => [...uses.manifests]),
  );
  const loose = manifests.filter((file) => isWanted(file) && !patches.has(file) && !used.has(file));
  const byApply = groupBy(loose, (file) => isServerSide(deployersOf(file)));
  const [clientSide = [], serverSide = []] = [byApply.get(false), byApply.get(true)];
  const serverSideTarget = plain(`${LOOSE_MANIFESTS} applied server-side`, { type: "manifests", files: serverSide });

  const rendered = new Set([...wanted, ...syncs].flatMap(({ uses }) => [...uses.others]));
  const charts = [...contents.charts].filter(
    (folder) =>
      isWanted(folder) &&
      !rendered.has(folder) &&
      !rendered.has(dirname(folder)) &&
      !rendered.has(dirname(dirname(folder))),
  );
  return [
    ...(clientSide.length > 0 || context.piped
      ? [plain(LOOSE_MANIFESTS, { type: "manifests", files: clientSide })]
      : []),
    ...(serverSide.length > 0 ? [deployedBy(serverSideTarget, deployersOf(serverSide[0] ?? ""))] : []),
    ...syncs,
    ...trees,
    ...charts.map((folder) => inFolder("chart", folder)),
  ];
}

/** A kustomization file stands for its own folder, and not for those below. */
function scopeOf(paths: string[], { repository }: Context): (path: string) => boolean {
  const isKustomization = (path: string): boolean =>
    KUSTOMIZATION_NAMES.includes(basename(path)) && statSync(path).isFile();
  const named = new Set(paths);
  const folders = new Set(paths.filter(isKustomization).map((file) => dirname(file)));
  return (path) =>
    (folders.has(path) || withAncestors(path).some((one) => named.has(one))) && !repository.isExcluded(path);
}

/** A sync is wanted for its object, or for the folder that it deploys. */
function wantedOf(target: Target, isWanted: (path: string) => boolean, { repository }: Context): Target | undefined {
  const { sync, recipe } = target;
  const folder = folderOf(target);
  if (folder && repository.isExcluded(folder)) return undefined;
  const holdsWanted =
    recipe.type === "manifests" ? recipe.files.length > 0 && recipe.files.every(isWanted) : folder && isWanted(folder);
  return holdsWanted || (sync && isWanted(sync.place.file)) ? target : undefined;
}

function usersIn(targets: Target[], pathsOf: (uses: Uses) => Iterable<string>): (path: string) => Target[] {
  const pairs = targets.flatMap((target) => Array.from(pathsOf(target.uses), (path) => ({ path, target })));
  const byPath = groupBy(pairs, ({ path }) => path);
  return (path) => byPath.get(path)?.map(({ target }) => target) ?? [];
}

/** Marks those that one of `others` includes as not deployed. Two that include each other both are, and both fail. */
function withIncluders(kustomizations: Target[], others: Target[]): Target[] {
  const usersOf = usersIn(others, ({ layers }) => layers);
  return kustomizations.map((target) => {
    const isAbove = (user: Target): boolean => user.sync !== undefined || !target.uses.layers.has(folderOf(user) ?? "");
    return { ...target, isDeployed: !usersOf(folderOf(target) ?? "").some(isAbove) };
  });
}

function addsNothing({ recipe }: Target): boolean {
  return recipe.type === "kustomization" && !recipe.amendment?.patches.length && !recipe.amendment?.components.length;
}

function isServerSide(deployers: Target[]): boolean {
  return deployers.length > 0 && deployers.every(({ settings }) => settings.applyWith === "server");
}

/** A part is built and applied in the way that all those who deploy it agree on. */
function deployedBy(target: Target, deployers: Target[]): Target {
  return {
    ...target,
    isUnderFlux: deployers.length > 0 && deployers.every(({ isUnderFlux }) => isUnderFlux),
    settings: isServerSide(deployers) ? { ...target.settings, applyWith: "server" } : target.settings,
  };
}
