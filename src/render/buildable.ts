import { InputError } from "../base/errors.ts";
import { functionSteps, hasCharts, hasPlugins, type Tree } from "../kustomize/load/tree.ts";
import { hasFlag, PLUGIN_FLAGS } from "../kustomize/run.ts";
import type { Deployable } from "./deployable.ts";

/** Throws if the tree has a plugin or a chart that may not be run. No build is needed to tell that. */
export function requireBuildable(tree: Tree, { controller }: Deployable, flags: string[]): void {
  if (controller === "Flux" && (hasPlugins(tree) || functionSteps(tree).length > 0 || hasCharts(tree))) {
    throw new InputError(
      "Flux cannot build this: it lists a plugin or a Helm chart, and Flux runs neither",
      undefined,
      "Take the plugin out of the tree, and deploy a chart with a HelmRelease",
    );
  }
  const helmFlags = hasCharts(tree) && !hasFlag(flags, "enable-helm") ? ["--enable-helm"] : [];
  if (hasPlugins(tree) && !hasFlag(flags, "enable-alpha-plugins")) {
    throw new InputError(
      "kustomize cannot build this: it has a plugin, which may run any program",
      undefined,
      `Pass ${[...PLUGIN_FLAGS, ...helmFlags].join(" ")} if you trust these files`,
      "plugin flag",
    );
  }
  if (helmFlags.length > 0)
    throw new InputError("kustomize cannot build this: it has a Helm chart", undefined, undefined, "helm flag");
}
