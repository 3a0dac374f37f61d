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

export function harmsIn(today: Build, trial: Build): Harm[] {
  const where = `in ${today.target.id}`;
  if (trial.examined.type === "failed") return [{ lists: [], reason: `${today.target.id} would no longer build` }];
  if (!("inventory" in trial.examined && "inventory" in today.examined)) return [];
  const harms: Harm[] = [];
  for (const built of today.lists.values()) {
    const ports = trial.lists.get(built.id)?.list.ports ?? [];
    if (isNoWorse(ports, built)) continue;
    const reason = `${title(built.resource.data)} ${where} would get ${describeAll(entriesOf(ports))}`;
    harms.push({ lists: [built.id], reason });
  }
  const known = faultsOf(today);
  for (const [fault, findings] of faultsOf(trial)) {
    const [{ resource, rule }] = findings;
    if (findings.length <= (known.get(fault)?.length ?? 0)) continue;
    const lists = [...trial.lists.values()].filter((built) => built.resource === resource).map(({ id }) => id);
    harms.push({
      lists,
      reason: `${resource ? title(resource.data) : "the tree"} ${where} would get a finding of ${rule}`,
    });
  }
  if (!equal(withoutPorts(today), withoutPorts(trial)))
    harms.push({ lists: [], reason: `more than ports would change ${where}` });
  return harms;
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

function withoutPorts({ examined }: Build): Json {
  if (examined.type !== "tree") return null;
  const { resources, podKinds, source } = examined.trace;
  const kinds = portKindNames(podKinds);
  const holders = resources.filter(({ data }) => kinds.has(String(data.kind)));
  const stripped = holders.map(({ data }) =>
    portLists(data, podKinds).reduce<Json>((rest, { path }) => withValue(rest, path, undefined) ?? null, data),
  );
  const isOther = (kind = ""): boolean => !kinds.has(kind) && !CONTROLLER_KINDS.includes(kind);
  return [stripped, source.documents.map(({ text }) => text).filter((text) => isOther(plainKind(text)))];
}
