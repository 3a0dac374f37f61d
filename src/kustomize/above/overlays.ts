/**
 * Finds the overlays of the function's kustomization: from the parent process, in the mount, or in the git repository.
 */

import { statSync } from "node:fs";
import { basename, dirname, join, posix, relative, sep } from "node:path";
import { type JsonMap, mapAt } from "../../base/data.ts";
import { workTreeOf } from "../../base/git.ts";
import { memo, perObject } from "../../base/memo.ts";
import { resourceName } from "../../kubernetes/resource.ts";
import { type Graph, hasKustomizationName, type Link } from "../load/graph.ts";
import { loadTree } from "../load/load.ts";
import { fetchEntry } from "../load/remote.ts";
import type { FunctionStep, Layer, Tree } from "../load/tree.ts";
import { buildCopy } from "../trace/copy.ts";
import { includersOf, type Search } from "./includers.ts";
import { type IsOwn, type Overlays, routesIn } from "./routes.ts";

/** A function's config, and the kustomization that lists it. */
export interface Listing {
  config: JsonMap;
  /** The real path of that kustomization's folder. */
  folder: string;
}

export function isSameConfig(a: JsonMap, b: JsonMap): boolean {
  return a.kind === b.kind && resourceName(a) === resourceName(b);
}

/** An exec function knows its config and its folder. If a tree includes that folder twice, both uses match. */
function isListedAs({ config, folder }: Listing): IsOwn {
  return (step, layer) => layer.folder === folder && isSameConfig(mapAt(step.config.value), config);
}

/** The overlays of an exec function. `target` is what the parent kustomize is building, if that is known. */
export async function overlaysOfExec(listing: Listing, target: string | undefined, search: Search): Promise<Overlays> {
  const routes = target === undefined ? [] : await routesTo(target, listing, search);
  if (routes.length > 0) return { routes, isThisBuild: true };
  const repository = repositoryOf(listing.folder);
  const overlays = await includersOf(listing.folder, isListedAs(listing), repository ? [repository] : [], search);
  const unseen = {
    reason: "portmend cannot tell which kustomization is being built, and has no git repository to search",
    remedy: "Build inside a git repository",
  };
  return repository ? overlays : { ...overlays, unseen };
}

async function routesTo(target: string, listing: Listing, search: Search): Promise<Overlays["routes"]> {
  const { graph, workspace, flags } = search;
  const link = graph.link(".", target, { file: target });
  const top = graph.at(link.type === "url" ? await fetchEntry(link, graph.files, workspace) : link.path);
  const clone = cloneHolding(listing.folder);
  const isRemote = clone !== undefined || workspace.holds(listing.folder);
  const leadsHere = ({ type, path }: Link): boolean =>
    isRemote ? type !== "file" : type === "folder" && graph.reads(graph.at(path)).layers.has(listing.folder);
  const buildConfigs = async (tree: Tree): Promise<Buffer> => (await buildCopy(tree, { flags }, workspace)).stdout;
  const tree = await loadTree({ kustomizations: [top], flags, keeps: leadsHere, buildConfigs }, graph, workspace);
  // portmend's clone of a remote base has a different path than kustomize's clone, in which the function runs.
  return routesIn(tree, (step, layer) => {
    const ownClone = clone && workspace.folderHolding(layer.folder);
    const folder = clone && ownClone ? join(ownClone, relative(clone, listing.folder)) : listing.folder;
    return isListedAs({ ...listing, folder })(step, layer);
  });
}

/** The temporary folder into which kustomize has cloned a remote base, if the folder lies in one. */
function cloneHolding(folder: string): string | undefined {
  const repository = outermostWorkTree(folder);
  return repository && /^kustomize-\d+$/.test(basename(repository)) ? repository : undefined;
}

/**
 * The repository to search for overlays. The clone of a remote base is not searched, since its overlays lie elsewhere.
 */
function repositoryOf(folder: string): string | undefined {
  return cloneHolding(folder) ? undefined : outermostWorkTree(folder);
}

/** The overlays of a base in a submodule lie in the repository around it. A submodule's `.git` is a file. */
function outermostWorkTree(folder: string): string | undefined {
  const workTree = workTreeOf(folder);
  const isSubmodule = workTree && dirname(workTree) !== workTree && statSync(join(workTree, ".git")).isFile();
  return (isSubmodule && outermostWorkTree(dirname(workTree))) || workTree;
}

/** A container can recognize itself only by its config. `named` is that config's `spec.kustomization`. */
function isContainer(config: JsonMap, named: string): IsOwn {
  return (step) => step.settings.kustomization === named && isSameConfig(mapAt(step.config.value), config);
}

/** Cached, since each overlay of a base asks for the same search. */
const searchesIn = perObject((_: Graph) => memo<Promise<Overlays>>());

/**
 * The overlays of a container whose `spec.kustomization` is `named`. `mounts` are the folders that the container sees.
 */
export function overlaysOfContainer(
  listing: Listing,
  named: string,
  mounts: string[],
  search: Search,
): Promise<Overlays> {
  return searchesIn(search.graph)([listing.folder, resourceName(listing.config), named, mounts], () =>
    includersOf(listing.folder, isContainer(listing.config, named), mounts, search),
  );
}

/** Gives the overlays that a function in a tree would find when it runs. Undefined if the function cannot search. */
export type OverlayFinder = (step: FunctionStep, layer: Layer, tree: Tree) => Promise<Overlays | undefined>;

/**
 * For `check` and `build`, which load the whole tree. `hasAdditions` is whether Flux or Argo CD adds to the top
 * kustomization.
 */
export function overlaysInTree(search: Search, hasAdditions: boolean): OverlayFinder {
  return async (step, layer, tree) => {
    const routes = routesIn(tree, isListedAs(listingOf(step, layer)));
    if (step.runtime !== "container") return { routes, isThisBuild: true };
    const found = await overlaysOfListedContainer(step, layer, tree, search);
    // Argo CD writes its own patches into the kustomization that it builds, so a function in a container sees those
    // patches.
    const isSeen = hasAdditions && found?.routes.some(({ layers }) => layers.at(-1)?.folder === tree.top.folder);
    return found && isSeen ? { ...found, routes: [...found.routes, ...routes] } : found;
  };
}

/** For the functions that come before the running function in its tree. `mounts` are known only inside a container. */
export function overlaysBelow(target: string | undefined, mounts: string[] | undefined, search: Search): OverlayFinder {
  return (step, layer, tree) =>
    step.runtime === "container"
      ? overlaysOfListedContainer(step, layer, tree, search, mounts)
      : overlaysOfExec(listingOf(step, layer), target, search);
}

function listingOf({ config }: FunctionStep, { folder }: Layer): Listing {
  return { config: mapAt(config.value), folder };
}

async function overlaysOfListedContainer(
  step: FunctionStep,
  layer: Layer,
  tree: Tree,
  search: Search,
  mounts?: string[],
): Promise<Overlays | undefined> {
  const named = step.settings.kustomization;
  if (named === undefined) return undefined;
  const [route] = routesIn(tree, (other) => other === step);
  // A Component's config names the kustomization that lists the Component.
  const listing = listingOf(step, route?.layers.find(({ folder }) => !search.graph.at(folder).isComponent) ?? layer);
  return overlaysOfContainer(listing, named, mounts ?? [likelyMount(listing.folder, named)], search);
}

/**
 * Guesses which folder of the host is mounted, given that the container sees `folder` at the path `named`. The first
 * part of `named` is taken for the mount point.
 */
function likelyMount(folder: string, named: string): string {
  const names = posix.resolve("/", named).split("/").slice(2);
  if (hasKustomizationName(named)) names.pop();
  const repository = workTreeOf(folder);
  // A tree that is mounted at its own path does not show how much of that path is mounted.
  if (folder.split(sep).slice(2).join() === names.join() && names.length > 1) return repository ?? dirname(folder);
  let mount = folder;
  while (mount !== repository && names.pop() === basename(mount)) mount = dirname(mount);
  return mount;
}
