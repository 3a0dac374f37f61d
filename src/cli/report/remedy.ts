/** Chooses the one remedy for a finding. This happens last, when it is known how the resource is deployed. */

import { ALIAS } from "../../function/ports/aliases.ts";
import { LOST_PORT } from "../../function/ports/restore.ts";
import { USE_APPLY } from "../../kubernetes/apply-method.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";

/** The parts of a report's wording that depend on how portmend was run. */
export interface Wording {
  /** The `--fix` command to suggest. Undefined if this run already had `--fix`. */
  fixCommand?: string | undefined;
}

const ONE_OF_ALIASES = "Keep one entry for that number and protocol in the base, since server-side apply rejects two";
const SAY_METHOD =
  "Set `spec.upgrade.serverSideApply` in the HelmRelease, since only that field tells how Flux applies the chart";

export function remedyOf(finding: Finding, { fixCommand }: Wording = {}): string {
  const { rule, remedy = rule.remedy, deployment, circumstance, givesBackTwin, entry } = finding;
  // A sync option affects more than ports, so the remedy names the option before it names the --fix command.
  if (deployment?.isFixable && fixCommand)
    return finding.situation ? `${remedy}. \`${fixCommand}\` adds the annotation` : fixCommand;
  if (rule === LOST_PORT && entry && !givesBackTwin && circumstance === "serverSide")
    return askingAboutUdp(finding, ONE_OF_ALIASES);
  const isUndecided = rule.severity.serverSide && circumstance === "unknownMethod";
  const chosen = isUndecided ? `${remedy}. ${SAY_METHOD}` : remedy;
  return rule === ALIAS ? askingAboutUdp(finding, chosen) : chosen;
}

/** Aliases may be twins whose `protocol: UDP` was forgotten. Merging them would close the UDP port, so ask first. */
function askingAboutUdp({ mayBeTwins }: Finding, mergeAdvice: string): string {
  if (!mayBeTwins) return mergeAdvice;
  const otherwise = mergeAdvice.replace(/^[A-Z]/, (letter) => letter.toLowerCase());
  return `Was one of the entries meant as UDP? Then add \`protocol: UDP\` to it. If not, ${otherwise}`;
}

/** The steps for the first rollout after a twin is restored. */
export function rolloutNote({ givesBackTwin, circumstance, deployment }: Finding): string | undefined {
  if (!givesBackTwin || circumstance === "serverSide") return undefined;
  const steps = deployment?.stepsForTwins ?? USE_APPLY;
  return `Client-side apply cannot add a second protocol to a port number, and may close the working port. ${steps}`;
}
