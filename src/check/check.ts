/** Renders one deployable, and runs the rules over its resources. */

import { type Inventory, takeInventory } from "../function/krm/inventory.ts";
import { type Finding, fails, grade } from "../kubernetes/findings/finding.ts";
import { wrongKustomizations } from "../kustomize/build/wrong-kustomization.ts";
import { type Context, NOT_AT_RISK, type Rendered } from "../kustomize/follow.ts";
import { BuildFailure } from "../kustomize/run.ts";
import { droppedPorts } from "../kustomize/trace/dropped-ports.ts";
import { renderDelivered } from "./delivered.ts";
import { type Deployable, NotFollowed, settingsFor } from "./render/deployable.ts";
import { checkAll, withoutSkipped } from "./rules/check.ts";
import { NOT_FOLLOWED, notChecked } from "./rules/unchecked.ts";

/**
 * The result of checking one deployable. Its findings are not yet placed in the user's files. `isUnforeseen` is set if
 * the deployable did not build at the commit of `--since`, so that the effect of its apply is unknown.
 */
export type Checked = {
  deployable: Deployable;
  findings: Finding[];
} & (
  | { status: "checked"; rendered: Rendered; inventory: Inventory; isUnforeseen?: boolean }
  /** The deployable was not built, because its files show that there is nothing to report. */
  | { status: "safe" }
  | { status: "skipped"; reason: string }
  | { status: "failed"; error: unknown }
);

/**
 * For speed, the first build takes shortcuts: it builds a rewritten copy of the tree, which may lack the large schemas.
 * That build is trusted only if it finds nothing wrong. If it fails, or gives an error or a warning, the tree is
 * checked again on the output of plain kustomize.
 */
export async function checkOne(deployable: Deployable, context: Context, onlyAtRisk = false): Promise<Checked> {
  const checked = await judge(deployable, context, onlyAtRisk);
  return isFailedByShortcut(checked, context) ? judge(deployable, { ...context, isExact: true }, onlyAtRisk) : checked;
}

/**
 * Whether the result is a failure that may come from building a rewritten copy of the tree, and not from the user's
 * files. The caller must then check again with `isExact`, which builds the files as they are written.
 */
export function isFailedByShortcut(checked: Checked, { isExact, settings }: Context): boolean {
  if (checked.status === "failed") return !isExact && checked.error instanceof BuildFailure;
  return (
    tookShortcut(checked) && grade(checked.findings, "check", settings.rules).some((finding) => fails(finding, true))
  );
}

export function tookShortcut(checked: Checked): boolean {
  return checked.status === "checked" && checked.rendered.tookShortcut === true;
}

async function judge(deployable: Deployable, context: Context, onlyAtRisk: boolean): Promise<Checked> {
  const { skipped, declaredAt } = deployable;
  const nothing = { deployable, findings: [] };
  if (skipped) return { ...nothing, status: "skipped", reason: skipped.reason };
  try {
    const rendered = await renderDelivered(deployable, context, { onlyAtRisk, unaccounted: NOT_FOLLOWED });
    if (rendered === NOT_AT_RISK) return { ...nothing, status: "safe" };
    const inventory = takeInventory(rendered.resources, settingsFor(deployable, context));
    const ofTree = rendered.trace ? [...wrongKustomizations(rendered.trace.tree), ...droppedPorts(rendered.trace)] : [];
    const found = [...rendered.findings, ...ofTree, ...checkAll(inventory, rendered.intended)];
    // A base is not deployed by itself, so only the damage that its patches do is reported.
    const findings = withoutSkipped(found, inventory).filter(({ rule }) => deployable.isDeployed || rule.fromPatches);
    return { deployable, status: "checked", rendered, inventory, findings };
  } catch (error) {
    if (error instanceof NotFollowed) return { ...nothing, status: "skipped", reason: error.problem };
    return { deployable, status: "failed", error, findings: [notChecked(error, declaredAt)] };
  }
}
