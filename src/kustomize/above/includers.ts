/**
 * Finds every kustomization that includes the function's kustomization, for when the function cannot tell which is
 * being built.
 */

import { constants } from "node:fs";
import { basename, dirname } from "node:path";
import { groupBy } from "../../base/data.ts";
import { InputError } from "../../base/errors.ts";
import { memo, perObject } from "../../base/memo.ts";
import { isDenied, isInside } from "../../base/paths.ts";
import type { Workspace } from "../../base/workspace.ts";
import { type Graph, hasKustomizationName, type Kustomization } from "../load/graph.ts";
import { loadTree } from "../load/load.ts";
import type { Tree } from "../load/tree.ts";
import { PLUGIN_FLAGS } from "../run.ts";
import { buildCopy } from "../trace/copy.ts";
import { MOVE_TO_TOP } from "./harm.ts";
import { type IsOwn, type Overlays, type Route, routesIn } from "./routes.ts";

export interface Search {
  graph: Graph;
  workspace: Workspace;
  /** The flags for `kustomize build`. */
  flags: string[];
}

/** All the kustomizations below the folders that were searched. */
interface Survey {
  all: Kustomization[];
  /** By a kustomization's folder: the kustomizations that list that folder as a resource or a component. */
  users: Map<string, { user: Kustomization }[]>;
  /** A folder or a kustomization file that this process has no permission to read. */
  denied: string | undefined;
}

const surveysOf = perObject((_: Graph) => memo<Survey>());

/** Folders that git ignores are searched too, since kustomize can build them. */
export function surveyOf(roots: string[], graph: Graph): Survey {
  return surveysOf(graph)(roots, () => {
    const walks = roots.map((root) => graph.files.walk(root, (name) => name !== ".git" && name !== "node_modules"));
    const paths = walks.flatMap(({ files }) => files.filter(hasKustomizationName));
    const all = [...new Set(paths.map(dirname))].map((folder) => graph.at(folder));
    const links = all.flatMap((user) => [...user.resources, ...user.components].map(({ path }) => ({ path, user })));
    const unread = paths.filter((path) => graph.at(dirname(path)).failure);
    const denied = [...walks.flatMap(({ unreadable }) => unreadable), ...unread].find((path) =>
      isDenied(path, constants.R_OK),
    );
    return { all, users: groupBy(links, ({ path }) => path), denied };
  });
}

/** The routes from the function in `folder` through each kustomization below `roots`. */
export async function includersOf(folder: string, isOwn: IsOwn, roots: string[], search: Search): Promise<Overlays> {
  const { graph, workspace } = search;
  const { users, denied } = surveyOf(roots, graph);
  const folders = new Set([folder]);
  for (const included of folders) for (const { user } of users.get(included) ?? []) folders.add(user.folder);

  // An overlay that is not being built must neither run a plugin nor keep this build waiting for the network.
  const flags = search.flags.filter((flag) => !PLUGIN_FLAGS.some((name) => flag.startsWith(name)));
  const configs = memo<Promise<Buffer>>();
  const request = {
    flags,
    isOffline: true,
    keeps: ({ path }: { path: string }) => folders.has(path),
    buildConfigs: (tree: Tree) =>
      configs(tree.top.folder, async () => (await buildCopy(tree, { flags }, workspace)).stdout),
  };
  const routes: Route[] = [];
  let unseen: Overlays["unseen"] = denied
    ? { reason: `permission to read ${denied} is denied`, remedy: "Let the function read the whole tree" }
    : undefined;
  for (const top of Array.from(folders, (includer) => graph.at(includer)).filter(({ isComponent }) => !isComponent)) {
    try {
      routes.push(...routesIn(await loadTree({ ...request, kustomizations: [top] }, graph, workspace), isOwn));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      if (isOnlyBroken(top, roots, graph)) continue;
      const reason = `the patches of ${basename(top.folder)} cannot be followed (${error.problem})`;
      unseen ??= { reason, remedy: MOVE_TO_TOP };
    }
  }
  return { routes, isThisBuild: false, unseen };
}

/**
 * Whether the function can read all that kustomize would read. If so, a tree that fails to load cannot be built either.
 */
function isOnlyBroken(top: Kustomization, roots: string[], graph: Graph): boolean {
  const { isComplete, manifests, others } = graph.reads(top);
  const isSeen = (path: string): boolean =>
    roots.some((root) => isInside(root, path)) && !isDenied(path, constants.R_OK);
  return isComplete && [...manifests, ...others].every(isSeen);
}
