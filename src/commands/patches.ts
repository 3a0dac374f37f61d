/** Restores kustomize's output from what its patches mean. `build` and the function under kustomize share this. */

import { messageOf } from "../base/errors.ts";
import type { Finding } from "../findings/finding.ts";
import { located } from "../findings/finding.ts";
import type { Inventory } from "../inventory/inventory.ts";
import { inUsersFiles, locatorFrom } from "../kustomize/places.ts";
import { restorerFrom } from "../kustomize/restorer.ts";
import { isAtRisk, surveyOf } from "../kustomize/risk.ts";
import type { Trace, TraceOptions } from "../kustomize/trace.ts";
import { traceTree } from "../kustomize/trace.ts";
import type { Tree } from "../kustomize/tree.ts";
import { membersOf } from "../kustomize/tree.ts";
import type { Workspace } from "../kustomize/workspace.ts";
import type { Source } from "../manifests/source.ts";
import type { Outcome } from "./outcome.ts";
import { restoreAll } from "./restore/restore.ts";
import { transform } from "./transform.ts";

/** What could be learnt of a tree's patches. */
export interface Patches {
  /** Undefined when nothing is at risk, or when they could not be followed. */
  trace: Trace | undefined;
  findings: Finding[];
}

export async function followPatches(
  tree: Tree,
  options: Pick<TraceOptions, "flags" | "settings" | "skipsExec">,
  workspace: Workspace,
): Promise<Patches> {
  const survey = surveyOf(tree, options.settings.podKinds);
  const trace = isAtRisk(tree, survey)
    ? await traceTree(tree, { ...options, survey, runFunction: transform, slim: true }, workspace)
    : undefined;
  return { trace, findings: [...unseenBases(tree), ...(trace?.findings ?? [])] };
}

export function unseenBases(tree: Tree): Finding[] {
  const message = "`kustomize localize` cannot bring in this remote base, so what its own patches lose stays lost";
  const remedy = "Install a current kustomize, give its own remote bases a ?ref=, or vendor it";
  return membersOf(tree).flatMap((member): Finding[] =>
    member.type === "unseen" ? [{ rule: "unsure-list", message, remedy, place: member.place }] : [],
  );
}

/** Whatever went wrong, a build that works without portmend goes on. */
export function notFollowed(error: unknown): Patches {
  const message = `kustomize's lists stand, and may be damaged: its patches could not be followed: ${messageOf(error)}`;
  return { trace: undefined, findings: [{ rule: "unsure-list", message }] };
}

/** How many seconds a copy may take before it counts as hung. A large one takes a few for each megabyte. */
export function patienceFor(sources: Source[]): number {
  const megabytes = sources.reduce((sum, { text }) => sum + text.length, 0) / 2 ** 20;
  return 40 + 60 * megabytes;
}

export function restoreBy(
  { trace, findings: general }: Patches,
  inventory: Inventory,
  home: string,
  workspace: Workspace,
): Outcome {
  const { changes, findings } = restoreAll(inventory, trace && restorerFrom(trace, inventory));
  const placed = located([...general, ...findings], trace ? locatorFrom(trace) : () => undefined);
  return { changes, findings: inUsersFiles(placed, home, workspace) };
}
