/** Checks deployables side by side, and each base alone where the builds of its overlays leave that open. */

import { asFinished } from "../base/parallel.ts";
import { type Layer, layersIn, partsOf } from "../kustomize/load/tree.ts";
import { BuildFailure } from "../kustomize/run.ts";
import type { Context, Deployable } from "../render/deployable.ts";
import { type Checked, checkOne } from "./check.ts";

/** What is deployed is checked first, since its results decide which bases must also be built alone. */
export async function* checkEach(
  deployables: Deployable[],
  context: Context,
  foresight?: Foresight,
): AsyncGenerator<Checked> {
  const bases = new Bases();
  async function checkDeployed(deployable: Deployable): Promise<Checked> {
    const checked = await checkOne(deployable, context);
    bases.learnFrom(checked);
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
  readonly #built = new Set<string>();
  /** kustomize refused a tree that has these. */
  readonly #suspect = new Set<string>();

  learnFrom(checked: Checked): void {
    const {
      reads: { layers },
      isRepaired,
    } = checked.deployable;
    const tree = checked.status === "checked" ? checked.rendered.trace?.tree : undefined;
    const unrepaired = tree && (isRepaired ? [] : unrepairedIn(tree.top));
    for (const folder of unrepaired ?? layers) this.#unrepaired.add(folder);
    for (const folder of layers) {
      if (tree) this.#built.add(folder);
      if (checked.status === "failed" && checked.error instanceof BuildFailure) this.#suspect.add(folder);
    }
  }

  async check(deployable: Deployable, context: Context): Promise<Checked> {
    const safe: Checked = { deployable, status: "safe", findings: [] };
    if (!this.#unrepaired.has(deployable.folder)) return safe;
    const isBuilt = this.#built.has(deployable.folder);
    const checked = await checkOne(deployable, context, isBuilt || !this.#suspect.has(deployable.folder));
    if (checked.status !== "failed")
      return { ...checked, findings: checked.findings.filter(({ rule }) => rule.fromPatches) };
    // It needs what the layers above it bring, and their build has followed its patches.
    return isBuilt ? safe : checked;
  }
}

/** Whatever a PortMend fails to repair below it shows in the deployed tree's own build. */
function unrepairedIn(layer: Layer): string[] {
  const parts = partsOf([layer, ...layersIn({ resources: [], components: layer.components })]);
  const isRepaired = parts.some(({ step }) => step.type === "function" && step.settings.mode === "restore");
  return isRepaired ? [] : [layer.folder, ...layersIn(layer).flatMap(unrepairedIn)];
}
