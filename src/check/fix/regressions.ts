/**
 * Compares a deployable's build with edits to its build without them. The edits must lose no port and add no error, and
 * may change only ports and the sync option `ServerSideApply`.
 */

import { equal, groupBy, type Json, withValue } from "../../base/data.ts";
import { describeAll } from "../../function/ports/describe.ts";
import { portLists } from "../../function/ports/lists.ts";
import { entriesOf, type Port } from "../../function/ports/port.ts";
import { type Finding, fails, grade } from "../../kubernetes/findings/finding.ts";
import { kindNames, portKindNames } from "../../kubernetes/kinds.ts";
import { resourceId, title } from "../../kubernetes/resource.ts";
import { align } from "../../kustomize/replay/align.ts";
import { UNSURE_LIST } from "../../kustomize/replay/state.ts";
import { plainKind } from "../../yaml/read/split.ts";
import type { Build, BuiltList } from "./lists.ts";
import { otherSyncOptions, SYNC_OPTIONS_PATH } from "./sync-option.ts";

export interface Regression {
  /** The ids of the lists that got worse. Empty if the regression concerns the whole deployable. */
  lists: string[];
  reason: string;
}

/** Flux and Argo CD objects hold patches that `--fix` may edit, so a change in these kinds is no regression. */
const CONTROLLER_KINDS = kindNames(({ gitOps }) => gitOps === "deploys");

export function regressionsIn(today: Build | undefined, trial: Build): Regression[] {
  const { id } = trial.checked.deployable;
  const toWhole = (reason: string): Regression[] => [{ lists: [], reason }];
  if (!today) return toWhole(`${id} has no build without the edit to compare with`);
  if (today.checked.status === "failed") return [];
  if (trial.checked.status === "failed") return toWhole(`${id} would no longer build`);
  if (today.checked.status === "safe") {
    const error = grade(trial.checked.findings, "check").find((finding) => fails(finding));
    return error ? toWhole(`${id} would get a new ${error.rule.id} finding`) : [];
  }
  if (trial.checked.status !== "checked") return [];
  return [
    ...worseLists(today, trial),
    ...newFaults(today, trial),
    ...(changesMoreThanPorts(today, trial) ? toWhole(`the edit would change more than ports in ${id}`) : []),
  ];
}

function worseLists(today: Build, trial: Build): Regression[] {
  return [...today.lists.values()].flatMap((built) => {
    const { list, intended = [] } = trial.lists.get(built.id) ?? {};
    const regression = (would: string, ports: Port[]): Regression[] => {
      const subject = `${title(built.resource.data)} in ${today.checked.deployable.id}`;
      return [{ lists: [built.id], reason: `${subject} ${would} ${describeAll(entriesOf(ports))}` }];
    };
    if (!isNoWorse(list?.ports ?? [], built)) return regression("would end up with the ports", list?.ports ?? []);
    // The ports that the patches intend must not change either, or `portmend build`, the KRM function and a second
    // `--fix` would produce different ports than before.
    const { missing, wrong } = align(intended, built.intended);
    return missing.length + wrong.length > 0
      ? regression("would no longer be patched to the same ports, but to", intended)
      : [];
  });
}

function newFaults(today: Build, trial: Build): Regression[] {
  const { id: deployableId } = today.checked.deployable;
  const known = faultsOf(today);
  const grown = [...faultsOf(trial)].filter(([fault, { length }]) => length > (known.get(fault)?.length ?? 0));
  return grown.map(([, [{ resource, rule }]]) => ({
    lists: [...trial.lists.values()].filter((built) => built.resource === resource).map(({ id }) => id),
    reason: `${resource ? title(resource.data) : "a resource"} in ${deployableId} would get a new ${rule.id} finding`,
  }));
}

/** Whether each entry is either unchanged or as intended, and no intended entry is newly missing. */
function isNoWorse(ports: Port[], { list, intended }: BuiltList): boolean {
  const unexplained = align(ports, intended).wrong.map(({ actual }) => actual);
  const wrongToday = align(list.ports, intended).wrong.map(({ actual }) => actual);
  const missingToday = new Set(align(list.ports, intended).missing);
  return (
    align(unexplained, wrongToday).wrong.length === 0 &&
    align(ports, intended).missing.every((port) => missingToday.has(port))
  );
}

/** The findings that an edit must not add to, by resource and rule. `worseLists` judges the ports that patches lose. */
function faultsOf({ checked }: Build): Map<string, [Finding, ...Finding[]]> {
  const graded = grade(checked.findings, "check");
  const faults = graded.filter(
    (finding) =>
      finding.rule.breaksReference || finding.rule === UNSURE_LIST || (fails(finding) && !finding.rule.fromPatches),
  );
  return groupBy(faults, ({ resource, rule }) => `${resource && resourceId(resource.data)} ${rule.id}`);
}

/**
 * Ignores a resource that already differs between two builds without edits, as when a chart renders a random password.
 */
function changesMoreThanPorts(today: Build, trial: Build): boolean {
  const [before, after] = [withoutPorts(today), withoutPorts(trial)];
  const again = today.again ? withoutPorts(today.again) : before;
  return (
    before.length !== after.length ||
    before.some((resource, i) => !equal(resource, after[i]) && equal(resource, again[i]))
  );
}

function withoutPorts({ output }: Build): Json[] {
  if (!output) return [];
  const { resources, podKinds, source } = output;
  const kinds = portKindNames(podKinds);
  const portResources = resources.filter(({ data }) => kinds.has(String(data.kind)));
  const stripped = portResources.map(({ data }) =>
    portLists(data, podKinds).reduce<Json>(
      (rest, { path }) => withValue(rest, path, undefined) ?? null,
      withValue(data, SYNC_OPTIONS_PATH, otherSyncOptions(data)) ?? null,
    ),
  );
  const isOther = (kind = ""): boolean => !kinds.has(kind) && !CONTROLLER_KINDS.includes(kind);
  return [...stripped, ...source.documents.map(({ text }) => text).filter((text) => isOther(plainKind(text)))];
}
