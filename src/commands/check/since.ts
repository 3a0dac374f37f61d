/** What each target deployed at an earlier commit. Only a target that the change can affect is built again. */
import { cpSync, existsSync } from "node:fs";
import { join, relative } from "node:path";
import { groupBy, type JsonMap } from "../../base/data.ts";
import { title } from "../../base/metadata.ts";
import { isInside } from "../../base/paths.ts";
import { type Deployed, indexDeployed } from "../../inventory/deployed.ts";
import type { Inventory } from "../../inventory/inventory.ts";
import { isAppliedServerSide } from "../../krm/apply-with.ts";
import type { Resource } from "../../manifests/resources.ts";
import { changedSince, checkOut, commitNamed } from "../../repository/history.ts";
import { examine } from "./examine.ts";
import { planTargets } from "./plan.ts";
import { type Context, folderOf, signatureOf, type Target } from "./target.ts";
import { usesAny } from "./uses.ts";

/** The target's earlier manifests beside what `--against` names. Undefined if they cannot be built. */
export type Earlier = (target: Target, inventory: Inventory) => Promise<Deployed | undefined>;

export async function earlierAt(ref: string, against: Resource[], context: Context): Promise<Earlier> {
  const { repository, workspace } = context;
  const unchanged = indexDeployed(against);
  const commit = await commitNamed(ref, repository, workspace);
  const changed = await changedSince(commit, repository, workspace);
  if (changed.size === 0) return async () => unchanged;

  const then = await checkOut(commit, repository, workspace.folder(), workspace);
  const past: Context = { ...context, repository: then, files: undefined, piped: undefined };
  const pathThen = (path: string): string => join(then.root, relative(repository.root, path));
  const pathNow = (path: string): string => join(repository.root, relative(then.root, path));
  const changedThen = new Set([...changed].map(pathThen));
  const targets = existsSync(then.root) ? await planTargets([then.root], false, past) : [];
  const byId = new Map(targets.map((target) => [target.id, target]));
  const byFolder = groupBy(targets, folderOf);

  /** The commit lacks what git ignores and what a submodule holds, so today's stands in. */
  function fillIn({ uses }: Target): void {
    for (const path of [...uses.layers, ...uses.manifests, ...uses.others]) {
      const isLacking = isInside(repository.root, path) && existsSync(path) && !existsSync(pathThen(path));
      if (isLacking && !changed.has(path)) cpSync(path, pathThen(path), { recursive: true, force: false });
    }
  }

  async function ofTree(target: Target): Promise<Deployed | undefined> {
    const folder = folderOf(target);
    const before = byId.get(target.id) ?? (folder ? byFolder.get(pathThen(folder))?.[0] : undefined);
    if (!before) return unchanged;
    const isSame = signatureOf(before, then) === signatureOf(target, repository);
    if (isSame && !usesAny(target.uses, changed) && !usesAny(before.uses, changedThen)) return unchanged;
    fillIn(target);
    const examined = await examine(before, past, true);
    return "inventory" in examined ? indexDeployed([...against, ...examined.inventory.resources]) : undefined;
  }

  /** Many folders hold namesakes, so a manifest is compared with its own file's, or else with one that left a file. */
  async function ofFiles(target: Target, { resources }: Inventory): Promise<Deployed> {
    const fileOf = ({ piece }: Resource): string => piece.source.file;
    const before = byId.get(target.id)?.uses.manifests ?? [];
    const files = [...new Set([...before, ...[...target.uses.manifests].map(pathThen)])];
    const recipe = {
      type: "manifests" as const,
      files: files.filter((file) => changedThen.has(file) && existsSync(file)),
    };
    const examined = await examine({ ...target, recipe }, past);
    const earlier = "inventory" in examined ? examined.inventory.resources : [];
    const staying = new Set(resources.map((resource) => `${fileOf(resource)} ${title(resource.data)}`));
    const left = earlier.filter((resource) => !staying.has(`${pathNow(fileOf(resource))} ${title(resource.data)}`));
    const moved = indexDeployed([...against, ...left]);
    const byFile = groupBy(earlier, (resource) => pathNow(fileOf(resource)));
    const homes = new Map<JsonMap, string>(resources.map((resource) => [resource.data, fileOf(resource)]));
    const ownIndex = new Map(Array.from(byFile, ([file, own]) => [file, indexDeployed([...against, ...own])]));
    return (manifest) => {
      const file = homes.get(manifest) ?? "";
      if (!changed.has(file)) return unchanged(manifest);
      const own = ownIndex.get(file)?.(manifest) ?? [];
      return own.some((deployment) => deployment.earlier) ? own : moved(manifest);
    };
  }

  return async (target, inventory) => {
    if (inventory.holders.every(({ resource }) => isAppliedServerSide(resource.data, inventory.settings)))
      return unchanged;
    return target.recipe.type === "manifests" ? ofFiles(target, inventory) : ofTree(target);
  };
}
