/** Checks deployables side by side, and each base alone where the builds of its overlays leave that open. */

import { distinctBy } from "../base/data.ts";
import { attempt } from "../base/errors.ts";
import { asFinished, inParallel } from "../base/parallel.ts";
import { isPortmend } from "../function/krm/hosts.ts";
import type { Context } from "../kustomize/follow.ts";
import type { Graph } from "../kustomize/load/graph.ts";
import { type Layer, layersIn, partsOf } from "../kustomize/load/tree.ts";
import { BuildFailure } from "../kustomize/run.ts";
import { type Checked, checkOne } from "./check.ts";
import { addsNoStep, type Deployable, plainDeployable } from "./render/deployable.ts";

/** What is deployed is checked first, since its results decide which bases must also be built alone. */
export async function* checkEach(
  deployables: Deployable[],
  context: Context,
  foresight?: Foresight,
): AsyncGenerator<Checked> {
  const bases = new Bases();
  async function checkDeployed(deployable: Deployable): Promise<Checked> {
    const checked = await checkOne(deployable, context);
    bases.learnFrom(checked, context.graph);
    return foresight ? foresight(checked) : checked;
  }
  yield* asFinished(
    deployables.filter(({ isDeployed }) => isDeployed),
    checkDeployed,
  );
  yield* asFinished(
    deployables.filter(({ isDeployed }) => !isDeployed),
    (base) => bases.check(base, context),
  );
}

/** Adds what the next apply would do. */
export type Foresight = (checked: Checked) => Promise<Checked>;

/** The kustomizations that others include. Each set holds folders. */
class Bases {
  /** Some use of these has no PortMend above it. */
  readonly #unrepaired = new Set<string>();
  /** A tree that was not built has these. */
  readonly #unseen = new Set<string>();
  readonly #built = new Set<string>();
  /** kustomize refused a tree that has these. */
  readonly #suspect = new Set<string>();

  learnFrom(checked: Checked, graph: Graph): void {
    const { deployable } = checked;
    const tree = checked.status === "checked" ? checked.rendered.trace?.tree : undefined;
    const unrepaired = tree && !deployable.isRepaired ? unrepairedIn(tree.top) : unrepairedLayers(deployable, graph);
    for (const folder of unrepaired) this.#unrepaired.add(folder);
    for (const folder of deployable.reads.layers) {
      (tree ? this.#built : this.#unseen).add(folder);
      if (checked.status === "failed" && checked.error instanceof BuildFailure) this.#suspect.add(folder);
    }
  }

  async check(deployable: Deployable, context: Context): Promise<Checked> {
    const safe: Checked = { deployable, status: "safe", findings: [] };
    const isUnrepaired = this.#unrepaired.has(deployable.folder);
    if (!isUnrepaired && !this.#unseen.has(deployable.folder)) return safe;
    const isBuilt = this.#built.has(deployable.folder);
    const checked = await checkOne(deployable, context, isBuilt || !this.#suspect.has(deployable.folder));
    if (checked.status !== "failed") return isUnrepaired ? asBase(checked) : safe;
    // It needs what the layers above it bring, and their build has followed its patches.
    return isBuilt ? safe : checked;
  }
}

/** A base is not deployed as it is, so only what its patches do counts. */
function asBase(checked: Checked): Checked {
  return { ...checked, findings: checked.findings.filter(({ rule }) => rule.fromPatches) };
}

/**
 * Checks the kustomizations that trees which failed include, where the run does not have them anyway. One that cannot
 * be built alone is left out, since its tree is reported.
 */
export async function checkParts(failed: Deployable[], known: Deployable[], context: Context): Promise<Checked[]> {
  const { graph } = context;
  const taken = new Set(known.filter(addsNoStep).map(({ folder }) => folder));
  const parts = failed.flatMap((tree) => {
    const { controller, apply, namespace } = tree;
    // The lines of another revision are not the work tree's.
    return (tree.graph ? [] : unrepairedLayers(tree, graph))
      .filter((folder) => !taken.has(folder) && !graph.at(folder).isComponent)
      .map((folder) => plainDeployable({ type: "kustomization", folder }, context))
      .map((part) => ({ ...part, controller, apply, namespace, isDeployed: false }));
  });
  const all = await inParallel(
    distinctBy(parts, ({ id }) => id),
    (part) => checkOne(part, context, true),
  );
  return all.filter(({ status }) => status === "checked").map(asBase);
}

/** For a tree that was not built: its kustomizations, less those below a layer that lists a PortMend. */
function unrepairedLayers({ reads, isRepaired }: Deployable, graph: Graph): string[] {
  const layers = isRepaired ? [] : [...reads.layers];
  const repaired = layers
    .map((folder) => graph.at(folder))
    .filter((node) => graph.transformersOf(node).some((config) => attempt(() => isPortmend(config))))
    .flatMap((node) => [...graph.reads(node).layers].filter((folder) => folder !== node.folder));
  return layers.filter((folder) => !repaired.includes(folder));
}

/** Whatever a PortMend fails to repair below it shows in the deployed tree's own build. */
function unrepairedIn(layer: Layer): string[] {
  const parts = partsOf([layer, ...layersIn({ resources: [], components: layer.components })]);
  const isRepaired = parts.some(({ step }) => step.type === "function" && step.settings.mode === "restore");
  return isRepaired ? [] : [layer.folder, ...layersIn(layer).flatMap(unrepairedIn)];
}
