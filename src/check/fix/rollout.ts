/** Predicts how the edits of `--fix` roll out, since client-side apply can get that change of ports wrong too. */

import { groupBy } from "../../base/data.ts";
import { indexDeployed } from "../../cluster/model/deployed.ts";
import { APPLY_DAMAGE, foresee } from "../../cluster/model/foresee.ts";
import { type Finding, grade } from "../../kubernetes/findings/finding.ts";
import type { Context } from "../../kustomize/follow.ts";
import type { Checked } from "../check.ts";
import { placedFindings } from "../placed.ts";
import { withoutSkipped } from "../rules/check.ts";
import type { ToCheck } from "../since/since.ts";
import { distinct, forReport } from "../summary.ts";
import { type Builds, holderId } from "./lists.ts";
import type { Damaged, SyncForecast } from "./unattended.ts";

/**
 * Predicts Argo CD's sync of a build. The cluster is taken to hold the earlier commit under `--since`, and otherwise
 * the build without edits.
 */
export function syncForecast(today: Builds, { deployables, foresight, readsChange }: ToCheck): SyncForecast {
  const asked = new Set(deployables.map(({ id }) => id));
  return async (checked) => {
    if (checked.status !== "checked" || !isSyncedByArgo(checked) || !checked.deployable.isDeployed) return [];
    const foreseen = asked.has(checked.deployable.id) ? await foresight(checked) : undefined;
    // If `targetRevision` changed, the prediction is for the build of that revision, which no edit of the work tree
    // changes.
    const isOfThisBuild = foreseen?.status === "checked" && foreseen.inventory === checked.inventory;
    const knowsPast = readsChange !== undefined && isOfThisBuild && !foreseen.isUnforeseen;
    const findings = isOfThisBuild ? foreseen.findings.filter(({ rule }) => rule === APPLY_DAMAGE) : [];
    const damaged = new Set(findings.map(({ resource }) => resource));
    const ofEdits = knowsPast ? [] : damageOfEdits(checked, today).filter(({ resource }) => !damaged.has(resource));
    return grade([...findings, ...ofEdits], "check", checked.inventory.settings.rules);
  };
}

/**
 * Warns of the damage that deploying the edits would do, for each deployable that Argo CD does not sync. A person can
 * take the warning's steps before that deploy, so the edits are still made.
 */
export function firstRollout(today: Builds, fixed: Builds, context: Context): Finding[] {
  const attended = [...fixed.values()]
    .map(({ checked }) => checked)
    .filter((checked) => checked.deployable.isDeployed && !isSyncedByArgo(checked));
  return distinct(
    attended.map((checked) => {
      const warnings = damageOfEdits(checked, today).map((finding): Finding => ({ ...finding, circumstance: "fix" }));
      return reported(warnings, checked, context);
    }),
  );
}

/**
 * Reports the damage for which edits were left out. Those edits are in no file, so each finding is placed at the
 * unedited port list.
 */
export function stepsForLeftOut(leftOut: Damaged[], today: Builds, context: Context): Finding[] {
  return distinct(
    leftOut.map(({ built: { deployable, resource }, findings }) => {
      const checked = today.get(deployable.id)?.checked;
      const errors = findings.map(({ path = [], ...finding }) => ({
        ...finding,
        message: `--fix left its edits out, because deploying them would go wrong: ${finding.message}`,
        resource,
        path: path.slice(0, path.lastIndexOf("ports") + 1),
      }));
      return checked ? reported(errors, checked, context) : [];
    }),
  );
}

function isSyncedByArgo(checked: Checked): boolean {
  return checked.status === "checked" && checked.inventory.settings.deployer === "Argo CD";
}

/**
 * What applying the edited build over the unedited build would damage. Resources are paired by `holderId`, since two
 * plain manifests may have the same name.
 */
function damageOfEdits(checked: Checked, today: Builds): Finding[] {
  const before = today.get(checked.deployable.id)?.checked;
  if (before === checked || before?.status !== "checked" || checked.status !== "checked") return [];
  const { inventory } = checked;
  const earlier = groupBy(before.inventory.resources, (resource) => holderId(before, resource));
  const ids = new Map(inventory.resources.map((resource) => [resource.data, holderId(checked, resource)]));
  const findings = foresee(inventory, (manifest) =>
    indexDeployed(earlier.get(ids.get(manifest) ?? "") ?? [])(manifest),
  );
  return withoutSkipped(findings, inventory);
}

function reported(findings: Finding[], checked: Checked, context: Context): Finding[] {
  const deployment = { isFixable: false, builtIn: [] };
  return placedFindings({ ...checked, findings }, context).map((finding) => forReport(finding, deployment, context));
}
