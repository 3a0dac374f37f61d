/**
 * Compares a deployable's build with edits against today's. It must lose nothing and gain no error, and only ports and
 * the sync option `ServerSideApply` may change.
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
  /** The lists that it is about. None if it is about the whole deployable. */
  lists: string[];
  reason: string;
}

/** Objects of these kinds hold patches, which may be what is edited. */
const CONTROLLER_KINDS = kindNames(({ gitOps }) => gitOps === "deploys");

export function regressionsIn(today: Build | undefined, trial: Build): Regression[] {
  const { id } = trial.checked.deployable;
  const toWhole = (reason: string): Regression[] => [{ lists: [], reason }];
  if (!today) return toWhole(`${id} was not built before`);
  if (today.checked.status === "failed") return [];
  if (trial.checked.status === "failed") return toWhole(`${id} would no longer build`);
  if (today.checked.status === "safe") {
    const error = grade(trial.checked.findings, "check").find((finding) => fails(finding));
    return error ? toWhole(`${id} would get a finding of ${error.rule.id}`) : [];
  }
  if (trial.checked.status !== "checked") return [];
  return [
    ...worseLists(today, trial),
    ...newFaults(today, trial),
    ...(changesMoreThanPorts(today, trial) ? toWhole(`more than ports would change in ${id}`) : []),
  ];
}

function worseLists(today: Build, trial: Build): Regression[] {
  return [...today.lists.values()].flatMap((built) => {
    const { list, intended = [] } = trial.lists.get(built.id) ?? {};
    const regression = (would: string, ports: Port[]): Regression[] => {
      const reason = `${title(built.resource.data)} in ${today.checked.deployable.id} ${would} ${describeAll(entriesOf(ports))}`;
      return [{ lists: [built.id], reason }];
    };
    if (!isNoWorse(list?.ports ?? [], built)) return regression("would get", list?.ports ?? []);
    // Otherwise `build`, the function and a second run would read the patches as intending other ports.
    const { missing, wrong } = align(intended, built.intended);
    return missing.length + wrong.length > 0 ? regression("would have patches that mean", intended) : [];
  });
}

function newFaults(today: Build, trial: Build): Regression[] {
  const known = faultsOf(today);
  const grown = [...faultsOf(trial)].filter(([fault, { length }]) => length > (known.get(fault)?.length ?? 0));
  return grown.map(([, [{ resource, rule }]]) => ({
    lists: [...trial.lists.values()].filter((built) => built.resource === resource).map(({ id }) => id),
    reason: `${resource ? title(resource.data) : "the tree"} in ${today.checked.deployable.id} would get a finding of ${rule.id}`,
  }));
}

/** Each entry is as it is today or as it is intended, and no intended entry has gone. */
function isNoWorse(ports: Port[], { list, intended }: BuiltList): boolean {
  const unexplained = align(ports, intended).wrong.map(({ actual }) => actual);
  const wrongToday = align(list.ports, intended).wrong.map(({ actual }) => actual);
  const missingToday = new Set(align(list.ports, intended).missing);
  return (
    align(unexplained, wrongToday).wrong.length === 0 &&
    align(ports, intended).missing.every((port) => missingToday.has(port))
  );
}

/** By resource and rule. What the patches lose is judged on the lists themselves. */
function faultsOf({ checked }: Build): Map<string, [Finding, ...Finding[]]> {
  const graded = grade(checked.findings, "check");
  const faults = graded.filter(
    (finding) =>
      finding.rule.breaksReference || finding.rule === UNSURE_LIST || (fails(finding) && !finding.rule.fromPatches),
  );
  return groupBy(faults, ({ resource, rule }) => `${resource && resourceId(resource.data)} ${rule.id}`);
}

/** A resource that differs from build to build anyway is no evidence. */
function changesMoreThanPorts(today: Build, trial: Build): boolean {
  const [before, after] = [withoutPorts(today), withoutPorts(trial)];
  const again = today.again ? withoutPorts(today.again) : before;
  return before.length !== after.length || before.some((one, i) => !equal(one, after[i]) && equal(one, again[i]));
}

function withoutPorts({ trace }: Build): Json[] {
  if (!trace) return [];
  const { resources, podKinds, source } = trace;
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
