/**
 * Finds the ports that merge patches drop from policies and routes, by comparing a resource before and after a patch.
 */

import { get, type Path } from "../../base/data.ts";
import { shortened } from "../../base/text.ts";
import { DROPPED_PORT, droppedBetween, holdersIn, lacksPorts } from "../../function/references/dropped.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import { kindOf, type PortHolders } from "../../kubernetes/kinds.ts";
import { resourceId } from "../../kubernetes/resource.ts";
import { flow, ONE_LINE } from "../../yaml/edit/format.ts";
import type { Field, Resource } from "../../yaml/read/resources.ts";
import type { Step } from "../replay/steps.ts";
import type { CopyBuilds } from "./history.ts";
import { dataBefore, type Traced } from "./snapshots.ts";

export function droppedPorts({ actual, tree }: CopyBuilds): Finding[] {
  return [...actual.values()].flatMap((traced) =>
    traced.hits.length === 0
      ? []
      : (kindOf(traced.resource.data)?.holders ?? []).flatMap((holders) => droppedFrom(traced, holders, tree.steps)),
  );
}

/**
 * Each merge patch replaces the whole list of rules, so the finding points to the last patch, the only one worth
 * editing. The ports may have been dropped by an earlier patch.
 */
function droppedFrom(traced: Traced, holders: PortHolders, steps: Step[]): Finding[] {
  const { resource, hits } = traced;
  const patch = mergePatchesOf(traced, steps).findLast(({ value = null }) => holdersIn(value, holders).length > 0);
  if (!patch) return [];
  const dropped = hits
    .map((step) => droppedBetween(dataBefore(traced, step), patch.value ?? null, holders))
    .findLast((pairs) => pairs.length > 0);
  // A later patch may have given the ports back, or moved the rule.
  const portless = holdersIn(resource.data, holders).filter(lacksPorts);
  const byPath = new Map(portless.map((holder) => [holder.path.join(), holder]));
  const byIdentity = new Map(portless.map((holder) => [holder.identity, holder]));
  return (dropped ?? []).flatMap(({ was, now }): Finding[] => {
    const built = byPath.get(now.path.join()) ?? byIdentity.get(now.identity);
    if (!built) return [];
    const { field, role } = holders;
    const lines = `${field}: ${shortened(flow(was.ports ?? null, ONE_LINE), LONGEST_VALUE)}`;
    const orAllowAll = role === "policy" ? `, or \`${field}: []\` to allow every port` : "";
    return [
      {
        rule: DROPPED_PORT,
        resource,
        path: built.path,
        place: patch.at(...now.path).place,
        message: `this patch replaces the whole list of rules and leaves out \`${field}\`, so ${EFFECTS[role]}`,
        remedy: `Add \`${lines}\` to this rule in the patch${orAllowAll}`,
      },
    ];
  });
}

const EFFECTS = { policy: "the rule allows every port", route: "the rule's traffic reaches no port" };
const LONGEST_VALUE = 1000;

/**
 * The last merge patch that wrote the rule of a policy or a route in which `path` lies. Undefined if no such patch was
 * followed.
 */
export function patchWithRule({ actual, tree }: CopyBuilds, { data }: Resource, path: Path): Field | undefined {
  const traced = actual.get(resourceId(data));
  const toRule = path.slice(0, path.findIndex((step) => typeof step === "number") + 1);
  if (!traced || !kindOf(data)?.holders || toRule.length === 0) return undefined;
  return mergePatchesOf(traced, tree.steps).findLast(({ value }) => get(value, ...toRule) !== undefined);
}

function mergePatchesOf({ hits }: Traced, steps: Step[]): Field[] {
  return hits.map((id) => steps[id - 1]).flatMap((step) => (step?.type === "merge" ? step.patch : []));
}
