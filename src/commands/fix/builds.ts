/** Builds the targets of `check`, and sets each of their lists beside its goal and its source. */
import { groupBy } from "../../base/data.ts";
import { formatPlace } from "../../base/errors.ts";
import type { Finding } from "../../findings/finding.ts";
import { grade } from "../../findings/severity.ts";
import type { Inventory, Restorer } from "../../inventory/inventory.ts";
import { originalsOf, restoreFrom } from "../../inventory/originals.ts";
import { isAppliedServerSide } from "../../krm/apply-with.ts";
import type { Settings } from "../../krm/settings.ts";
import { resourceId } from "../../kustomize/output.ts";
import { originOf } from "../../kustomize/places.ts";
import { restorerFrom } from "../../kustomize/restorer.ts";
import type { Followed } from "../../kustomize/sight.ts";
import { follow, withChangesMade } from "../../kustomize/sight.ts";
import type { Trace } from "../../kustomize/trace.ts";
import { fieldId } from "../../manifests/drafts.ts";
import { type Field, fieldOf } from "../../manifests/field.ts";
import type { Change, Resource } from "../../manifests/resources.ts";
import { placeOf } from "../../manifests/resources.ts";
import { align } from "../../merges/align.ts";
import { keyOf } from "../../ports/entry.ts";
import type { PodKind } from "../../ports/kinds.ts";
import type { PortList } from "../../ports/lists.ts";
import { portLists, sameListIn } from "../../ports/lists.ts";
import { spellTcp } from "../../ports/normalize.ts";
import type { Port } from "../../ports/port.ts";
import { keysOf } from "../../ports/port.ts";
import { isCurable, misspeltFields } from "../check/curable.ts";
import type { Request } from "../check/paths.ts";
import { checkPaths } from "../check/paths.ts";
import type { Examined } from "../check/targets/examine.ts";
import type { Report } from "../check/targets/summary.ts";
import type { Context, Target } from "../check/targets/target.ts";
import { repairAll } from "../restore/restore.ts";

/** One list in one target's output. */
export interface BuiltList {
  /** The same in every build of that target. */
  id: string;
  target: Target;
  resource: Resource;
  list: PortList;
  /** What it should be after the edits. */
  goal: Port[];
  /** Whether it has a finding that an edit can cure. */
  isFaulty: boolean;
  /** The same for all lists that are built from one in the files. */
  site: string;
  /** That list, unless a chart, a plugin or a patch made it. */
  base: Field | undefined;
  /** Undefined for a plain manifest, and where the steps could not be followed. */
  steps: (Followed & { trace: Trace }) | undefined;
}

export interface Build {
  target: Target;
  examined: Examined;
  lists: Map<string, BuiltList>;
  /** A second build of the same files, where that may differ. */
  again?: Build;
}

/** By target id. */
export type Builds = Map<string, Build>;

export async function buildTargets(request: Request, context: Context): Promise<{ builds: Builds; report: Report }> {
  const builds: Build[] = [];
  function onExamined(target: Target, examined: Examined): void {
    const lists = new Map(listsOf(target, examined).map((built) => [built.id, built]));
    builds.push({ target, examined, lists });
  }
  const report = await checkPaths({ ...request, onExamined }, context);
  // They finish in any order, and the edits must not depend on that.
  builds.sort((a, b) => (a.target.id < b.target.id ? -1 : 1));
  return { builds: new Map(builds.map((build) => [build.target.id, build])), report };
}

function listsOf(target: Target, examined: Examined): BuiltList[] {
  if (examined.type !== "tree" && examined.type !== "manifests") return [];
  const { inventory } = examined;
  const { podKinds } = inventory.settings;
  const trace = examined.type === "tree" ? examined.trace : undefined;
  const curable = grade(examined.findings, "check", target.settings.rules).filter((one) => isCurable(one, inventory));
  const faults = groupBy(curable, ({ resource }) => resource);
  const repairs = groupBy(repairsIn(inventory, trace && restorerFrom(trace, inventory)), ({ resource }) => resource);

  return inventory.holders.flatMap(({ resource, lists }) => {
    const repaired = portLists(withChangesMade(resource.data, repairs.get(resource) ?? []), podKinds);
    const isServerSide = isAppliedServerSide(resource.data, target.settings);
    const origin = trace ? originOf(trace, resource) : resource;
    // Loose manifests may be namesakes.
    const name = trace ? resourceId(resource.data) : `${placeOf(resource).file} ${resourceId(resource.data)}`;
    return lists.map((list): BuiltList => {
      const followed = trace && follow(trace, { id: name, list });
      const first = followed?.history[0];
      const base = origin && listIn(origin, first?.before ?? list, podKinds);
      const meant = followed?.replay.replaced ? list.ports : (sameListIn(repaired, list)?.ports ?? []);
      return {
        id: `${target.id} ${name} ${list.id}`,
        target,
        resource,
        list,
        goal: isServerSide ? withoutLostAliases(meant, list.ports) : meant,
        isFaulty: (faults.get(resource) ?? []).some((finding) => isAbout(list, finding)),
        site: base ? fieldId(base) : `${first ? formatPlace(first.step.place) : name} ${list.id}`,
        base,
        steps: followed && { ...followed, trace },
      };
    });
  });
}

function listIn(origin: Resource, list: PortList, podKinds: PodKind[]): Field | undefined {
  const written = sameListIn(portLists(origin.data, podKinds), list);
  return written && fieldOf(origin).at(...written.path);
}

function isAbout(list: PortList, { path = [] }: Finding): boolean {
  return list.path.every((step, i) => step === path[i]);
}

/** What restore would change, with TCP spelt out only where kustomize needs it. */
export function repairsIn(inventory: Inventory, restorer?: Restorer): Change[] {
  const settings: Settings = { ...inventory.settings, explicitProtocols: false, aliases: "keep" };
  const restore: Restorer = (holder, list) => {
    const { ports } =
      restorer?.(holder, list) ?? restoreFrom(originalsOf(holder, list, inventory.declared), holder, list);
    return { ports: spellTcp(ports, "later twins"), findings: [] };
  };
  return repairAll({ ...inventory, settings }, restore).changes.filter(({ path }) => path[0] !== "metadata");
}

function withoutLostAliases(meant: Port[], actual: Port[]): Port[] {
  const { missing } = align(actual, meant);
  const kept = meant.filter((port) => !missing.includes(port));
  const keys = keysOf(kept);
  return meant.filter((port) => !missing.includes(port) || !keys.has(keyOf(port.entry)));
}

/** The entries that state no protocol and follow their twin. */
export function fragileIn(ports: Port[]): Port[] {
  const spelt = spellTcp(ports, "later twins");
  return ports.filter((port, i) => port !== spelt[i]);
}

/** How far a list is from its goal. */
export function faultCount(ports: Port[], goal: Port[]): number {
  const { missing, wrong } = align(ports, goal);
  const misspelt = ports.filter(({ entry }) => misspeltFields(entry).length > 0);
  return missing.length + wrong.length + fragileIn(ports).length + misspelt.length;
}
