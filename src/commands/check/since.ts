/** What each target deployed at an earlier commit. Only a target that the change can affect is built there. */
import { existsSync } from "node:fs";
import { groupBy } from "../../base/data.ts";
import { title } from "../../base/metadata.ts";
import { type Deployed, indexDeployed } from "../../inventory/deployed.ts";
import type { Inventory } from "../../inventory/inventory.ts";
import { isAppliedServerSide } from "../../krm/apply-with.ts";
import type { Resource } from "../../manifests/resources.ts";
import { checkOut, type Past } from "../../repository/past.ts";
import { examine } from "./examine.ts";
import { planTargets } from "./plan.ts";
import { type Context, plainTarget, signatureOf, type Target } from "./target.ts";
import { usesAny, usesOfFiles } from "./uses.ts";

/** What a target's resources would be applied over. Undefined if its earlier manifests cannot be built. */
export type Earlier = (target: Target, inventory: Inventory) => Promise<Deployed | undefined>;

/** `against` is what else is known to be deployed, such as live objects. */
export async function earlierAt(ref: string, against: Resource[], now: Context): Promise<Earlier> {
  const unchanged = indexDeployed(against);
  const past = await checkOut(ref, now.repository, now.workspace);
  const then: Context = { ...now, repository: past.repository, files: undefined, piped: undefined };
  const targets = past.changed.size > 0 ? await planTargets([past.repository.root], false, then) : [];
  const predecessorsOf = indexPredecessors(targets, past);
  const changedThen = new Set([...past.changed].map(past.pathThen));
  const looseThen = targets.flatMap(({ recipe }) => (recipe.type === "manifests" ? recipe.files : []));
  const changedLoose = looseThen.filter((file) => changedThen.has(file));

  async function resourcesThen(target: Target): Promise<Resource[] | undefined> {
    const examined = await examine(target, then, true);
    return "inventory" in examined ? examined.inventory.resources : undefined;
  }

  async function readThen(files: string[]): Promise<Resource[]> {
    const recipe = { type: "manifests", folder: past.repository.root, files } as const;
    return (await resourcesThen(plainTarget(recipe, usesOfFiles(files), then))) ?? [];
  }

  async function ofTree(target: Target): Promise<Deployed | undefined> {
    const { uses } = target;
    const predecessors = predecessorsOf(target);
    const isAffected = (before: Target): boolean =>
      signatureOf(before, past.repository) !== signatureOf(target, now.repository) || usesAny(before.uses, changedThen);
    if (!usesAny(uses, past.changed) && !predecessors.some(isAffected)) return unchanged;

    for (const path of [...uses.manifests, ...uses.others]) past.fillIn(path);
    // A new kustomization may take up manifests that were applied as they are.
    const earlier = await readThen(looseThen.filter((file) => uses.manifests.has(past.pathNow(file))));
    for (const before of predecessors) {
      const resources = await resourcesThen(before);
      if (!resources) return undefined;
      earlier.push(...resources);
    }
    return indexDeployed([...against, ...earlier]);
  }

  async function ofFiles({ uses }: Target, { resources }: Inventory): Promise<Deployed> {
    const edited = [...uses.manifests].filter((file) => past.changed.has(file)).map(past.pathThen);
    const deleted = changedLoose.filter((file) => !existsSync(past.pathNow(file)));
    const earlier = await readThen([...edited.filter(existsSync), ...deleted]);
    return byFile(resources, earlier, against, past);
  }

  return async (target, inventory) => {
    const { holders, settings } = inventory;
    if (holders.every(({ resource }) => isAppliedServerSide(resource.data, settings))) return unchanged;
    return target.recipe.type === "manifests" ? ofFiles(target, inventory) : ofTree(target);
  };
}

/** The same target, or else one of its folder, or else those whose folder is gone, since it may have been renamed. */
function indexPredecessors(targets: Target[], past: Past): (target: Target) => Target[] {
  const built = targets.filter(({ recipe }) => recipe.type === "kustomization" || recipe.type === "chart");
  const byId = groupBy(built, ({ id }) => id);
  const byFolder = groupBy(built, ({ recipe }) => past.pathNow(recipe.folder));
  const gone = built.filter(({ recipe, isDeployed }) => isDeployed && !existsSync(past.pathNow(recipe.folder)));
  return ({ id, recipe }) =>
    byId.get(id) ?? byFolder.get(recipe.folder)?.slice(0, 1) ?? gone.filter((one) => one.recipe.type === recipe.type);
}

/** Many folders hold namesakes, so a manifest is compared with its own file's, or else with one that left a file. */
function byFile(resources: Resource[], earlier: Resource[], against: Resource[], past: Past): Deployed {
  const fileOf = ({ piece }: Resource): string => piece.source.file;
  const staying = new Set(resources.map((resource) => `${past.pathThen(fileOf(resource))} ${title(resource.data)}`));
  const moved = earlier.filter((resource) => !staying.has(`${fileOf(resource)} ${title(resource.data)}`));
  const indexOf = (some: Resource[]): Deployed => indexDeployed([...against, ...some]);
  const [unchanged, amongMoved] = [indexOf([]), indexOf(moved)];
  const inFile = new Map(Array.from(groupBy(earlier, fileOf), ([file, own]) => [past.pathNow(file), indexOf(own)]));
  const files = new Map(resources.map((resource) => [resource.data, fileOf(resource)]));
  return (manifest) => {
    const file = files.get(manifest) ?? "";
    if (!past.changed.has(file)) return unchanged(manifest);
    const own = inFile.get(file)?.(manifest) ?? [];
    return own.some((deployment) => deployment.earlier) ? own : amongMoved(manifest);
  };
}
