/**
 * Checks deployables in parallel. A base is built alone only if the builds of its overlays do not settle its findings.
 */

import { distinctBy } from "../base/data.ts";
import { attempt } from "../base/errors.ts";
import { asFinished, inParallel } from "../base/parallel.ts";
import { isPortmend } from "../function/krm/hosts.ts";
import { DROPPED_PORT } from "../function/references/dropped.ts";
import type { Context } from "../kustomize/follow.ts";
import type { Graph } from "../kustomize/load/graph.ts";
import { type Layer, layersIn, partsOf } from "../kustomize/load/tree.ts";
import { BuildFailure } from "../kustomize/run.ts";
import { type Checked, checkOne } from "./check.ts";
import { addsNoStep, type Deployable, plainDeployable } from "./render/deployable.ts";

/** The deployed trees are checked first, since their results decide which bases must also be built alone. */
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

/** Adds to a result the findings about the damage that the next apply would do. */
export type Foresight = (checked: Checked) => Promise<Checked>;

/** Remembers what the deployed trees showed about their bases. Each set holds the folders of kustomizations. */
class Bases {
  /** Bases that at least one tree includes with no PortMend to repair them. */
  readonly #unrepaired = new Set<string>();
  /** Bases of a tree that was not built. */
  readonly #unseen = new Set<string>();
  /** Bases of a tree that was built. */
  readonly #built = new Set<string>();
  /** Bases of a tree that kustomize refused to build. */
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
    // An overlay may give a rule its ports back, so where an overlay was built, that build decides on dropped ports.
    const findings = checked.findings.filter(({ rule }) => !isBuilt || rule !== DROPPED_PORT);
    if (checked.status !== "failed") return isUnrepaired ? { ...checked, findings } : safe;
    // A base that builds only as a part of an overlay is not broken, and the overlay's build has checked its patches.
    return isBuilt ? safe : checked;
  }
}

/**
 * Checks the bases of the trees that `failed`, apart from the bases that are `known` to the run already. A base that
 * cannot be built alone is left out, since the failure of its tree is reported.
 */
export async function checkParts(failed: Deployable[], known: Deployable[], context: Context): Promise<Checked[]> {
  const { graph } = context;
  const taken = new Set(known.filter(addsNoStep).map(({ folder }) => folder));
  const parts = failed.flatMap((tree) => {
    const { controller, apply, namespace } = tree;
    // A tree from another revision is passed over, since its line numbers do not match the work tree's files.
    return (tree.graph ? [] : unrepairedLayers(tree, graph))
      .filter((folder) => !taken.has(folder) && !graph.at(folder).isComponent)
      .map((folder) => plainDeployable({ type: "kustomization", folder }, context))
      .map((part) => ({ ...part, controller, apply, namespace, isDeployed: false }));
  });
  const results = await inParallel(
    distinctBy(parts, ({ id }) => id),
    (part) => checkOne(part, context, true),
  );
  return results.filter(({ status }) => status === "checked");
}

/** The kustomizations of an unbuilt tree, except for those that a kustomization with a PortMend includes. */
function unrepairedLayers({ reads, isRepaired }: Deployable, graph: Graph): string[] {
  const layers = isRepaired ? [] : [...reads.layers];
  const repaired = layers
    .map((folder) => graph.at(folder))
    .filter((node) => graph.transformersOf(node).some((config) => attempt(() => isPortmend(config))))
    .flatMap((node) => [...graph.reads(node).layers].filter((folder) => folder !== node.folder));
  return layers.filter((folder) => !repaired.includes(folder));
}

/**
 * The kustomizations of a built tree that no PortMend repairs. The others need no check of their own, since any damage
 * that a PortMend leaves shows in the build of the deployed tree.
 */
function unrepairedIn(layer: Layer): string[] {
  const parts = partsOf([layer, ...layersIn({ resources: [], components: layer.components })]);
  const isRepaired = parts.some(({ step }) => step.type === "function" && step.settings.mode === "restore");
  return isRepaired ? [] : [layer.folder, ...layersIn(layer).flatMap(unrepairedIn)];
}
