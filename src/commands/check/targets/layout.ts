/** What some folders hold, and what uses what. */
import { groupBy } from "../../../base/data.ts";
import { KUSTOMIZATION_NAMES } from "../../../kustomize/kustomization.ts";
import { contentsOf } from "../../../repository/contents.ts";
import { findSyncs } from "./syncs.ts";
import { type Context, filesOf, plainTarget, type Target } from "./target.ts";
import { type Uses, UsesIndex } from "./uses.ts";

/** Nothing that is excluded is listed. Every target still counts as deployed. */
export interface Layout {
  kustomizations: Target[];
  syncs: Target[];
  charts: Target[];
  /** The manifests that mean something on their own: no patch, and no part of a Component. */
  manifests: string[];
  /** The syncs and topmost kustomizations that deploy a manifest or a kustomization's folder. */
  deployersOf(path: string): Target[];
}

export async function layoutOf(paths: string[], context: Context): Promise<Layout> {
  const { repository } = context;
  const contents = contentsOf(repository, new Set(paths), KUSTOMIZATION_NAMES);
  const index = new UsesIndex(repository, () => filesOf(context));
  const isKept = (path: string): boolean => !repository.isExcluded(path);
  const targetsIn = (folders: Set<string>, type: "kustomization" | "chart"): Target[] =>
    [...folders].sort().map((folder) => plainTarget({ type, folder }, index.of({ type, folder }), context));

  const layers = targetsIn(contents.kustomizations, "kustomization");
  const components = layers.filter(({ recipe }) => index.isComponent(recipe.folder));
  const kustomizations = layers.filter(({ recipe }) => !index.isComponent(recipe.folder) && isKept(recipe.folder));
  const manifests = [...contents.manifests].filter(isKept).sort();
  const tops = notIncluded(kustomizations, kustomizations);
  const syncs = await findSyncs(manifests, tops, index, context);
  const parts = new Set([
    ...[...layers, ...syncs].flatMap(({ uses }) => [...uses.others]),
    ...components.flatMap(({ uses }) => [...uses.manifests]),
  ]);
  return {
    kustomizations,
    syncs: syncs.filter(({ recipe }) => isKept(recipe.folder)),
    charts: targetsIn(contents.charts, "chart").filter(({ recipe }) => isKept(recipe.folder)),
    manifests: manifests.filter((file) => !parts.has(file)),
    deployersOf: usersIn([...syncs, ...notIncluded(tops, syncs)], (uses) => [...uses.layers, ...uses.manifests]),
  };
}

/** Those that none of `others` includes. Two that include each other both stay, so that the fault is found. */
export function notIncluded(kustomizations: Target[], others: Target[]): Target[] {
  const usersOf = usersIn(others, ({ layers }) => layers);
  return kustomizations.filter(({ recipe, uses }) =>
    usersOf(recipe.folder).every((user) => !user.sync && uses.layers.has(user.recipe.folder)),
  );
}

function usersIn(targets: Target[], pathsOf: (uses: Uses) => Iterable<string>): (path: string) => Target[] {
  const pairs = targets.flatMap((target) => Array.from(pathsOf(target.uses), (path) => ({ path, target })));
  const byPath = groupBy(pairs, ({ path }) => path);
  return (path) => byPath.get(path)?.map(({ target }) => target) ?? [];
}
