/** Checks the kustomizations that others include. What became of those others decides what is left to learn. */
import { DAMAGE_RULES } from "../../../findings/damage-rules.ts";
import type { Finding } from "../../../findings/finding.ts";
import type { Part } from "../../../kustomize/instructions.ts";
import { CopyFailure } from "../../../kustomize/output.ts";
import { configOf, type Layer, type Member } from "../../../kustomize/tree.ts";
import { type Examined, examine, SAFE } from "./examine.ts";
import type { Context, Target } from "./target.ts";

/** Each set holds the folders of layers. */
export class LowerLayers {
  /** Some use of these has no PortMend above it. */
  readonly #unrepaired = new Set<string>();
  readonly #built = new Set<string>();
  /** kustomize refused a tree that has these. */
  readonly #suspect = new Set<string>();
  readonly #broken = new Set<string>();

  /** Call this for every deployed target before any layer is examined. */
  learnFrom({ uses }: Target, examined: Examined): void {
    const unrepaired = examined.type === "tree" ? unrepairedIn(examined.trace.tree.top) : uses.layers;
    for (const folder of unrepaired) this.#unrepaired.add(folder);
    for (const folder of uses.layers) {
      if (examined.type === "tree") this.#built.add(folder);
      if (examined.type === "failed" && examined.error instanceof CopyFailure) this.#suspect.add(folder);
    }
  }

  async examine(target: Target, context: Context): Promise<Examined> {
    const { folder } = target.recipe;
    if (!this.#unrepaired.has(folder)) return SAFE;
    const isBuilt = this.#built.has(folder);
    const examined = await examine(target, context, this.#suspect.has(folder) && !isBuilt);
    if (examined.type !== "failed") return { ...examined, findings: examined.findings.filter(isLoss) };
    // It needs what the layers above it bring, and their build has followed its patches.
    if (isBuilt) return SAFE;
    this.#broken.add(folder);
    return examined;
  }

  /** A fault is told once, at the lowest layer that has it. */
  explainsFailureOf({ uses, recipe, isDeployed }: Target): boolean {
    return [...uses.layers].some((folder) => this.#broken.has(folder) && (isDeployed || folder !== recipe.folder));
  }
}

function isLoss({ rule }: Finding): boolean {
  return rule in DAMAGE_RULES && rule !== "fragile-twin";
}

/** Whatever a PortMend fails to repair below it shows in the deployed tree's own build. */
function unrepairedIn(layer: Layer): string[] {
  const components = layersAmong(layer.components);
  const transformers = [layer, ...components].flatMap(({ transformers }) => transformers);
  if (transformers.some(({ parts }) => parts.some(restores))) return [];
  return [layer.folder, ...[...layersAmong(layer.resources), ...components].flatMap(unrepairedIn)];
}

function layersAmong(members: Member[]): Layer[] {
  return members.flatMap((member) => (member.type === "layer" ? [member.layer] : []));
}

function restores({ step }: Part): boolean {
  return step.type === "function" && (configOf(step).mode ?? "restore") === "restore";
}
