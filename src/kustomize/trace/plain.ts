/**
 * Builds a tree from the user's own text, with nothing added or left out. A second build, which records the port lists
 * at each step, serves only to explain the output of the first.
 */

import { equal, get, type Json } from "../../base/data.ts";
import type { Workspace } from "../../base/workspace.ts";
import { portLists } from "../../function/ports/lists.ts";
import { decode } from "../../yaml/read/bytes.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { functionSteps, type Tree } from "../load/tree.ts";
import { BuildFailure } from "../run.ts";
import { blameAddedPatches } from "./added-patches.ts";
import { buildCopy } from "./copy.ts";
import type { CopyBuilds } from "./history.ts";
import { readerFor, type Trace, type TraceOptions, traceTree } from "./trace.ts";

/**
 * The resources in the result are what plain kustomize builds. A BuildFailure means that plain kustomize refuses the
 * tree.
 */
export async function tracePlainBuild(tree: Tree, options: TraceOptions, workspace: Workspace): Promise<Trace> {
  async function orBlame<Result>(build: (tree: Tree) => Promise<Result>): Promise<Result> {
    try {
      return await build(tree);
    } catch (error) {
      throw (error instanceof BuildFailure && (await blameAddedPatches(tree, build))) || error;
    }
  }
  // If the tree lists a PortMend, `check` does that step in process, and needs portmend's marks on the resources to
  // patch the result into the temporary copy of the tree.
  if (functionSteps(tree).length > 0) return orBlame((candidate) => traceTree(candidate, options, workspace));
  const { stdout } = await orBlame((candidate) => buildCopy(candidate, { flags: options.flags }, workspace));
  const source = decode(stdout, "kustomize's output");
  const resources = readerFor(tree, options)(source);
  const builds = await traceExplaining(resources, tree, options, workspace).catch((error: unknown) => {
    if (!(error instanceof BuildFailure)) throw error;
    return { ...withoutHistory(tree, options), findings: [] };
  });
  return { ...builds, source, resources };
}

/**
 * The port lists of each step may come from a simplified copy of the tree, as long as that copy ends with the same port
 * lists as plain kustomize.
 */
async function traceExplaining(
  plain: Resource[],
  tree: Tree,
  options: TraceOptions,
  workspace: Workspace,
): Promise<Trace> {
  const listsIn = (resources: Resource[]): Json =>
    resources.map(({ data }) =>
      portLists(data, options.portKinds.podKinds).map(({ path }) => get(data, ...path) ?? null),
    );
  const quick = await traceTree(tree, { ...options, isExact: false }, workspace);
  return equal(listsIn(quick.resources), listsIn(plain)) ? quick : traceTree(tree, options, workspace);
}

/**
 * For a tree that kustomize builds without the marks, but refuses with them. Its lists are reported as not followed.
 */
function withoutHistory(tree: Tree, { portKinds: { podKinds } }: TraceOptions): CopyBuilds {
  return { tree, podKinds, actual: new Map(), plain: undefined, rewrites: new Map() };
}
