/**
 * Follows the patches of a tree to learn which ports they intend. `build`, the transformer and `check` all use this.
 */

import { InputError } from "../base/errors.ts";
import type { Workspace } from "../base/workspace.ts";
import type { Restorer } from "../function/krm/inventory.ts";
import type { Settings } from "../function/krm/settings.ts";
import type { Finding, Locator } from "../kubernetes/findings/finding.ts";
import type { Resource } from "../yaml/read/resources.ts";
import type { Graph } from "./load/graph.ts";
import { loadTree, type TreeRequest } from "./load/load.ts";
import { hasCharts, hasPlugins, partsOf, type Tree } from "./load/tree.ts";
import { hasFlag, PLUGIN_FLAGS } from "./run.ts";
import { buildCopy } from "./trace/copy.ts";
import { locatorFrom } from "./trace/places.ts";
import { tracePlainBuild } from "./trace/plain.ts";
import { restorerFrom } from "./trace/restorer.ts";
import { isAtRisk, kindsLeftPortless, portKindsIn } from "./trace/risk.ts";
import { type Trace, type TraceOptions, traceTree } from "./trace/trace.ts";

/** What stays the same for a whole run of portmend. */
export interface Context {
  workspace: Workspace;
  /** Read every file through `graph.files`. */
  graph: Graph;
  settings: Settings;
  /** The flags for `kustomize build`. */
  flags: string[];
  /** The root of the repository, if there is a repository. */
  root?: string;
  /** Whether each kustomization's resources must be what plain kustomize builds from the user's own text. */
  isExact?: boolean;
}

export interface Rendered {
  /** The built resources of the kinds that bear on ports. */
  resources: Resource[];
  /** Gives each port list as the patches intend it. Undefined if no patches were followed. */
  intended: Restorer | undefined;
  /** Finds where the user wrote a value. The place may lie in the workspace, as the clone of a remote base does. */
  locate: Locator;
  /** Findings about no single port list: files that cannot be read, and patches that reach no list. */
  findings: Finding[];
  /** Set only if kustomize built the resources. */
  trace?: Trace;
  /**
   * Whether the resources come from a simplified copy of the tree. `check` may pass a tree on such resources, but must
   * not fail a tree on them.
   */
  tookShortcut?: boolean;
}

/** The result for a tree whose files show that there is no need to build it. */
export const NOT_AT_RISK: Rendered = { resources: [], intended: undefined, locate: () => undefined, findings: [] };

export interface FollowOptions extends Pick<TraceOptions, "skipsExec" | "findOverlays" | "moreKinds"> {
  /** Skips the build if the tree's files show that no patch can damage a port list. */
  onlyAtRisk?: boolean;
  /** The finding for a port list that may be damaged, if the tree's temporary copy builds a different list. */
  unaccounted?: Finding;
}

/** Throws a BuildFailure if kustomize refuses the tree. */
export async function followTree(tree: Tree, context: Context, options: FollowOptions): Promise<Rendered> {
  const { settings, flags, workspace, isExact = false } = context;
  const portKinds = portKindsIn(tree, settings.podKinds);
  const mayDropPorts = (): boolean =>
    !workspace.isForDeploy && partsOf(tree.layers).some((part) => kindsLeftPortless(part).length > 0);
  if (options.onlyAtRisk && !isAtRisk(tree, portKinds) && !mayDropPorts()) return NOT_AT_RISK;
  const traceOptions = { ...options, flags, portKinds, settings, isExact };
  const trace = await (isExact ? tracePlainBuild : traceTree)(tree, traceOptions, workspace);
  return {
    resources: trace.resources,
    intended: restorerFrom(trace, { unaccounted: options.unaccounted }),
    locate: locatorFrom(trace),
    findings: trace.findings,
    trace,
    tookShortcut: !isExact,
  };
}

/** Loads a tree. Throws before any build if the tree lists something that the flags or `requireMore` do not allow. */
export async function loadAllowedTree(
  request: Omit<TreeRequest, "flags" | "buildConfigs">,
  { graph, workspace, flags }: Context,
  requireMore?: (tree: Tree) => void,
): Promise<Tree> {
  function allowed(tree: Tree): Tree {
    requireMore?.(tree);
    requireFlags(tree, flags);
    return tree;
  }
  const buildConfigs = async (configs: Tree): Promise<Buffer> =>
    (await buildCopy(allowed(configs), { flags }, workspace)).stdout;
  return allowed(await loadTree({ ...request, flags, buildConfigs }, graph, workspace));
}

function requireFlags(tree: Tree, flags: string[]): void {
  const helmFlags = hasCharts(tree) && !hasFlag(flags, "enable-helm") ? ["--enable-helm"] : [];
  if (hasPlugins(tree) && !hasFlag(flags, "enable-alpha-plugins")) {
    throw new InputError(
      "kustomize cannot build this: the kustomization has a plugin, which may run any program",
      undefined,
      `Pass ${[...PLUGIN_FLAGS, ...helmFlags].join(" ")} if you trust these files`,
      "plugin flag",
    );
  }
  if (helmFlags.length > 0)
    throw new InputError(
      "kustomize cannot build this: the kustomization has a Helm chart",
      undefined,
      undefined,
      "helm flag",
    );
}
