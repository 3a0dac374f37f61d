/** Chooses a finding's one remedy last, when it is known how its resource is deployed. */

import { sep } from "node:path";
import { stepsFor } from "../apply/remedies.ts";
import type { Place } from "../base/errors.ts";
import type { Finding } from "../findings/finding.ts";
import { ALIAS } from "../ports/aliases.ts";
import { LOST_PORT } from "../ports/restore.ts";
import { NOT_CHECKED } from "../rules/unchecked.ts";

/** How a report speaks of its own run. */
export interface Wording {
  /** The command that makes the edits, unless this run has just tried. */
  fixCommand?: string | undefined;
}

const ONE_OF_ALIASES = "Keep one entry for that number and protocol in the base, since server-side apply rejects two";
const SAY_METHOD = "Set `spec.upgrade.serverSideApply` in the HelmRelease, since only that tells how Flux applies it";

export function remedyOf(finding: Finding, { fixCommand }: Wording = {}): string {
  const { rule, remedy = rule.remedy, deployment, circumstance, givesBackTwin, entry } = finding;
  const { isFixable, builtIn = [] } = deployment ?? {};
  // A sync option changes more than ports, so the user is told of it before running the command.
  if (isFixable && fixCommand) return finding.situation ? `${remedy}. \`${fixCommand}\` adds it` : fixCommand;
  if (rule === NOT_CHECKED)
    return withExclusion(remedy, builtIn.length > 0 ? builtIn : finding.place ? [finding.place] : []);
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

/** A base that is excluded is still built as part of its overlays, so it is those that must be named. */
function withExclusion(remedy: string, places: Place[]): string {
  const paths = places.map(({ file }) => file);
  const outermost = [...new Set(paths)].filter((path) => !paths.some((other) => path.startsWith(`${other}${sep}`)));
  if (outermost.length === 0 || outermost.includes(".")) return remedy;
  const more = outermost.length > 3 ? ` and ${outermost.length - 3} more` : "";
  return `${remedy}, or list ${outermost.slice(0, 3).join(", ")}${more} under \`exclude\``;
}

/** What the first rollout needs once a twin is back. */
export function rolloutNote({ givesBackTwin, circumstance, deployment }: Finding): string | undefined {
  if (!givesBackTwin || circumstance === "serverSide") return undefined;
  const steps = stepsFor(deployment?.deployer ?? "portmend", "twins");
  return `Client-side apply cannot add a twin and may drop the working port. ${steps}`;
}
