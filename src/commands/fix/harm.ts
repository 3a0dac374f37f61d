/** Compares a target's build with edits against today's. It must lose nothing and gain no error, and only ports may change. */
import { equal, groupBy, type Json, withValue } from "../../base/data.ts";
import { title } from "../../base/metadata.ts";
import { DAMAGE_RULES } from "../../findings/damage-rules.ts";
import type { Finding } from "../../findings/finding.ts";
import { fails, grade } from "../../findings/severity.ts";
import { resourceId } from "../../kustomize/output.ts";
import { plainKind } from "../../manifests/split.ts";
import { align } from "../../merges/align.ts";
import { describeAll } from "../../ports/describe.ts";
import { portKindNames } from "../../ports/kinds.ts";
import { portLists } from "../../ports/lists.ts";
import type { Port } from "../../ports/port.ts";
import { entriesOf } from "../../ports/port.ts";
import type { Build, BuiltList } from "./builds.ts";

export interface Harm {
  /** The lists that it is about. None if it is about the whole target. */
  lists: string[];
  reason: string;
}

/** Objects of these kinds hold patches, which may be what is edited. */
const CONTROLLER_KINDS = ["Kustomization", "Application"];

export function harmsIn(today: Build | undefined, trial: Build): Harm[] {
  const { id } = trial.target;
  const toWhole = (reason: string): Harm[] => [{ lists: [], reason }];
  if (!today) return toWhole(`${id} was not built before`);
  if (today.examined.type === "failed") return [];
  if (trial.examined.type === "failed") return toWhole(`${id} would no longer build`);
  if (today.examined.type === "safe") {
    const error = grade(trial.examined.findings, "check").find((finding) => fails(finding));
    return error ? toWhole(`${id} would get a finding of ${error.rule}`) : [];
  }
  if (!("inventory" in trial.examined)) return [];
  return [
    ...worseLists(today, trial),
    ...newFaults(today, trial),
    ...(changesMoreThanPorts(today, trial) ? toWhole(`more than ports would change in ${id}`) : []),
  ];
}

function worseLists(today: Build, trial: Build): Harm[] {
  return [...today.lists.values()].flatMap((built) => {
    const { list, goal = [] } = trial.lists.get(built.id) ?? {};
    const harm = (would: string, ports: Port[]): Harm[] => {
      const reason = `${title(built.resource.data)} in ${today.target.id} ${would} ${describeAll(entriesOf(ports))}`;
      return [{ lists: [built.id], reason }];
    };
    if (!isNoWorse(list?.ports ?? [], built)) return harm("would get", list?.ports ?? []);
    // Otherwise `build`, the function and a second run would go on from another meaning.
    const { missing, wrong } = align(goal, built.goal);
    return missing.length + wrong.length > 0 ? harm("would have patches that mean", goal) : [];
  });
}

function newFaults(today: Build, trial: Build): Harm[] {
  const known = faultsOf(today);
  const grown = [...faultsOf(trial)].filter(([fault, { length }]) => length > (known.get(fault)?.length ?? 0));
  return grown.map(([, [{ resource, rule }]]) => ({
    lists: [...trial.lists.values()].filter((built) => built.resource === resource).map(({ id }) => id),
    reason: `${resource ? title(resource.data) : "the tree"} in ${today.target.id} would get a finding of ${rule}`,
  }));
}

/** Each entry is as it is today or as it is meant, and none that is meant to stay has gone. */
function isNoWorse(ports: Port[], { list, goal }: BuiltList): boolean {
  const unexplained = align(ports, goal).wrong.map(({ actual }) => actual);
  const wrongToday = align(list.ports, goal).wrong.map(({ actual }) => actual);
  const missingToday = new Set(align(list.ports, goal).missing);
  return (
    align(unexplained, wrongToday).wrong.length === 0 &&
    align(ports, goal).missing.every((port) => missingToday.has(port))
  );
}

/** By resource and rule. What the patches lose is judged on the lists themselves. */
function faultsOf({ examined }: Build): Map<string, [Finding, ...Finding[]]> {
  const graded = grade(examined.findings, "check");
  const faults = graded.filter(
    (finding) => finding.rule === "unresolved-name" || (fails(finding) && !(finding.rule in DAMAGE_RULES)),
  );
  return groupBy(faults, ({ resource, rule }) => `${resource && resourceId(resource.data)} ${rule}`);
}

/** A resource that differs from build to build anyway is no evidence. */
function changesMoreThanPorts(today: Build, trial: Build): boolean {
  const [before, after] = [withoutPorts(today), withoutPorts(trial)];
  const again = today.again ? withoutPorts(today.again) : before;
  return before.length !== after.length || before.some((one, i) => !equal(one, after[i]) && equal(one, again[i]));
}

function withoutPorts({ examined }: Build): Json[] {
  if (examined.type !== "tree") return [];
  const { resources, podKinds, source } = examined.trace;
  const kinds = portKindNames(podKinds);
  const holders = resources.filter(({ data }) => kinds.has(String(data.kind)));
  const stripped = holders.map(({ data }) =>
    portLists(data, podKinds).reduce<Json>((rest, { path }) => withValue(rest, path, undefined) ?? null, data),
  );
  const isOther = (kind = ""): boolean => !kinds.has(kind) && !CONTROLLER_KINDS.includes(kind);
  return [...stripped, ...source.documents.map(({ text }) => text).filter((text) => isOther(plainKind(text)))];
}
