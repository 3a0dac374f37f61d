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

/** A shortcut may only pass a tree. With any error or warning, the tree is judged again on plain kustomize's output. */
export async function checkOne(deployable: Deployable, context: Context, onlyAtRisk = false): Promise<Checked> {
  const checked = await judge(deployable, context, onlyAtRisk);
  return isFailedByShortcut(checked, context) ? judge(deployable, { ...context, isExact: true }, onlyAtRisk) : checked;
}

export function isFailedByShortcut(checked: Checked, { isExact, settings }: Context): boolean {
  if (checked.status === "failed") return !isExact && checked.error instanceof BuildFailure;
  return tookShortcut(checked) && grade(checked.findings, "check", settings.rules).some((one) => fails(one, true));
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
    const all = [...rendered.findings, ...ofTree, ...checkAll(inventory, rendered.intended)];
    // Of a base, only what its patches lose is reported.
    const findings = withoutSkipped(all, inventory).filter(({ rule }) => deployable.isDeployed || rule.fromPatches);
    return { deployable, status: "checked", rendered, inventory, findings };
  } catch (error) {
    if (error instanceof NotFollowed) return { ...nothing, status: "skipped", reason: error.problem };
    return { deployable, status: "failed", error, findings: [notChecked(error, declaredAt)] };
  }
}
