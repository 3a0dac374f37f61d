/** Chooses a finding's remedy last, when it is known how its resource is deployed. */

import type { Finding } from "../findings/finding.ts";

const FIRST_ROLLOUT =
  "Client-side apply cannot add a twin and may drop the working one, so for the first rollout apply the deployed " +
  "manifests server-side, unchanged, and then these, server-side too";

export function remedyOf({ rule, remedy = rule.remedy, givesBackTwin, circumstance, deployment }: Finding): string {
  const needsSteps = givesBackTwin && circumstance !== "serverSide";
  const command = deployment?.isFixable && "`portmend check --fix` can make the edit";
  return [remedy, needsSteps && FIRST_ROLLOUT, command].filter(Boolean).join(". ");
}
