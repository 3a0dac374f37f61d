/** Chooses a finding's one remedy last, when it is known how its resource is deployed. */

import { FAILURES } from "../../check/rules/unchecked.ts";
import { stepsFor } from "../../cluster/model/remedies.ts";
import { ALIAS } from "../../function/ports/aliases.ts";
import { LOST_PORT } from "../../function/ports/restore.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";

/** How a report speaks of its own run. */
export interface Wording {
  /** The command that makes the edits, unless this run has just tried. */
  fixCommand?: string | undefined;
}

const ONE_OF_ALIASES = "Keep one entry for that number and protocol in the base, since server-side apply rejects two";
const SAY_METHOD = "Set `spec.upgrade.serverSideApply` in the HelmRelease, since only that tells how Flux applies it";

export function remedyOf(finding: Finding, { fixCommand }: Wording = {}): string {
  const { rule, failure, deployment, circumstance, givesBackTwin, entry } = finding;
  const remedy = finding.remedy ?? (failure ? FAILURES[failure] : rule).remedy;
  // A sync option changes more than ports, so the user is told of it before running the command.
  if (deployment?.isFixable && fixCommand)
    return finding.situation ? `${remedy}. \`${fixCommand}\` adds it` : fixCommand;
  if (rule === LOST_PORT && entry && !givesBackTwin && circumstance === "serverSide")
    return askingAboutUdp(finding, ONE_OF_ALIASES);
  const isUndecided = rule.severity.serverSide && circumstance === "unknownMethod";
  const chosen = isUndecided ? `${remedy}. ${SAY_METHOD}` : remedy;
  return rule === ALIAS ? askingAboutUdp(finding, chosen) : chosen;
}

/** To merge twins whose protocol was forgotten would close the UDP port for good. */
function askingAboutUdp({ mayBeTwins }: Finding, mergeAdvice: string): string {
  if (!mayBeTwins) return mergeAdvice;
  const otherwise = mergeAdvice.replace(/^[A-Z]/, (letter) => letter.toLowerCase());
  return `Was one of the entries meant as UDP? Then add \`protocol: UDP\` to it. If not, ${otherwise}`;
}

/** What the first rollout needs once a twin is back. */
export function rolloutNote({ givesBackTwin, circumstance, deployment }: Finding): string | undefined {
  if (!givesBackTwin || circumstance === "serverSide") return undefined;
  const steps = stepsFor(deployment?.deployer ?? "portmend", "twins");
  return `Client-side apply cannot add a twin and may drop the working port. ${steps}`;
}
