/** What each target deployed at an earlier commit. Only a target that the change can affect is built there. */
import { existsSync } from "node:fs";
import { sep } from "node:path";
import { groupBy } from "../../../base/data.ts";
import { title } from "../../../base/metadata.ts";
import { type Deployed, indexDeployed } from "../../../inventory/deployed.ts";
import type { Inventory } from "../../../inventory/inventory.ts";
import { isAppliedServerSide } from "../../../krm/apply-with.ts";
import type { Resource } from "../../../manifests/resources.ts";
import { checkOut, type Past } from "../../../repository/past.ts";
import { examine } from "./examine.ts";
import { attempt } from "./failure.ts";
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
  const predecessorOf = indexPredecessors(targets, past);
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
    const before = predecessorOf(target);
    const wasOtherwise =
      before &&
      (signatureOf(before, past.repository) !== signatureOf(target, now.repository) ||
        usesAny(before.uses, changedThen));
    if (!wasOtherwise && !usesAny(uses, past.changed)) return unchanged;

    for (const path of [...uses.manifests, ...uses.others]) attempt(() => past.fillIn(path));
    // A new kustomization may take up manifests that were applied as they are.
    const takenUp = await readThen(looseThen.filter((file) => uses.manifests.has(past.pathNow(file))));
    const built = before ? await resourcesThen(before) : [];
    return built && indexDeployed([...against, ...takenUp, ...built]);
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

/** The same target, or else one of its folder, or else the one whose folder may have been renamed to it. */
function indexPredecessors(targets: Target[], past: Past): (target: Target) => Target | undefined {
  const folderOf = ({ recipe }: Target): string => past.pathNow(recipe.folder);
  const built = targets.filter(({ recipe }) => recipe.type === "kustomization" || recipe.type === "chart");
  const byId = groupBy(built, ({ id }) => id);
  const byFolder = groupBy(built, folderOf);
  const gone = built.filter((target) => target.isDeployed && !existsSync(folderOf(target)));

  function renamedTo(folder: string): Target | undefined {
    const names = new Set(folder.split(sep));
    const byLikeness = groupBy(
      gone,
      (target) =>
        folderOf(target)
          .split(sep)
          .filter((name) => names.has(name)).length,
    );
    const [closest, another] = byLikeness.get(Math.max(...byLikeness.keys())) ?? [];
    return another ? undefined : closest;
  }

  return ({ id, recipe }) => (byId.get(id) ?? byFolder.get(recipe.folder))?.[0] ?? renamedTo(recipe.folder);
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
