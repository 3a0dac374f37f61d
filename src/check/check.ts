/** Renders deployables side by side, and runs the rules over each. */

import { MissingProgram } from "../base/errors.ts";
import { asFinished } from "../base/parallel.ts";
import { type Finding, located } from "../findings/finding.ts";
import { type Inventory, takeInventory } from "../krm/inventory.ts";
import { type Layer, layersIn, partsOf } from "../kustomize/load/tree.ts";
import { BuildFailure } from "../kustomize/run.ts";
import { type Context, type Deployable, NotFollowed, settingsFor } from "../render/deployable.ts";
import { NOT_AT_RISK, type Rendered } from "../render/render.ts";
import { checkAll, withoutSkipped } from "../rules/check.ts";
import { wrongKustomizations } from "../rules/transformer.ts";
import { NOT_FOLLOWED, notChecked } from "../rules/unchecked.ts";
import { renderDelivered } from "./delivered.ts";

/** The result of checking one deployable. Its findings are not yet placed in the user's files. */
export type Checked = {
  deployable: Deployable;
  findings: Finding[];
} /** It `isUnforeseen` if `--since` could not build it as it was. */ & (
  | { status: "checked"; rendered: Rendered; inventory: Inventory; isUnforeseen?: boolean }
  /** Not built, since its files show that it has nothing to report. */
  | { status: "safe" }
  | { status: "skipped"; reason: string }
  | { status: "failed"; error: unknown }
);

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

export async function checkOne(deployable: Deployable, context: Context, onlyAtRisk = false): Promise<Checked> {
  const { skipped, declaredAt } = deployable;
  const nothing = { deployable, findings: [] };
  if (skipped) return { ...nothing, status: "skipped", reason: skipped.reason };
  try {
    const rendered = await renderDelivered(deployable, context, { onlyAtRisk, unaccounted: NOT_FOLLOWED });
    if (rendered === NOT_AT_RISK) return { ...nothing, status: "safe" };
    const inventory = takeInventory(rendered.resources, settingsFor(deployable, context));
    const ofConfigs = rendered.trace ? wrongKustomizations(rendered.trace.tree) : [];
    const all = [...rendered.findings, ...ofConfigs, ...checkAll(inventory, rendered.intended)];
    const findings = withoutSkipped(all, inventory);
    return { deployable, status: "checked", rendered, inventory, findings };
  } catch (error) {
    if (error instanceof NotFollowed) return { ...nothing, status: "skipped", reason: error.problem };
    return { deployable, status: "failed", error, findings: [notChecked(error, declaredAt)] };
  }
}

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

/** Gives each finding a place in the user's files. What has none, such as a remote base's resource, is reported at the deployable. */
export function placedFindings(checked: Checked, { workspace, graph }: Context): Finding[] {
  const { deployable, findings } = checked;
  const isPlaceless = checked.status === "failed" && checked.error instanceof MissingProgram;
  const isRead = checked.status === "checked" && deployable.stages[0]?.type === "files";
  return located(findings, checked.status === "checked" ? checked.rendered.locate : undefined).map((finding) => {
    const { place } = finding;
    if (isPlaceless || (place && isRead)) return finding;
    const type = place && !workspace.holds(place.file) ? graph.files.find(place.file).type : "missing";
    if (!place || type === "missing") return { ...finding, place: deployable.declaredAt };
    // A fault of a whole folder is reported at its kustomization.
    return type === "folder"
      ? { ...finding, place: { file: graph.kustomizationFiles(place.file)[0] ?? place.file } }
      : finding;
  });
}
