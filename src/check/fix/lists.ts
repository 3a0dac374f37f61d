/**
 * Pairs each port list in a build's output with the intended ports, and with the places where its entries are written.
 */

import { distinctBy, groupBy } from "../../base/data.ts";
import { formatPlace } from "../../base/errors.ts";
import { perObject } from "../../base/memo.ts";
import type { Inventory, Restorer } from "../../function/krm/inventory.ts";
import type { Settings } from "../../function/krm/settings.ts";
import { fromOriginals } from "../../function/originals.ts";
import { keyOf, numberOf } from "../../function/ports/entry.ts";
import { type PortList, portLists, sameListIn } from "../../function/ports/lists.ts";
import { withExplicitTcp } from "../../function/ports/normalize.ts";
import { keysOf, type Port } from "../../function/ports/port.ts";
import { repairAll } from "../../function/restore.ts";
import { isAppliedServerSide } from "../../kubernetes/apply-method.ts";
import { type Finding, grade } from "../../kubernetes/findings/finding.ts";
import type { PodKind } from "../../kubernetes/kinds.ts";
import { resourceId } from "../../kubernetes/resource.ts";
import { hasCharts } from "../../kustomize/load/tree.ts";
import { align } from "../../kustomize/replay/align.ts";
import type { PatchEntry } from "../../kustomize/replay/state.ts";
import { below, type Operation } from "../../kustomize/replay/steps.ts";
import { type Followed, follow } from "../../kustomize/trace/history.ts";
import { originOf } from "../../kustomize/trace/places.ts";
import type { Trace } from "../../kustomize/trace/trace.ts";
import type { Edit } from "../../yaml/edit/splices.ts";
import { editedData, fieldId } from "../../yaml/edit/write.ts";
import { type Field, fieldOf, type Resource } from "../../yaml/read/resources.ts";
import type { Checked } from "../check.ts";
import { fieldsToNormalize, needsPortEdit } from "../fixable.ts";
import type { Deployable } from "../render/deployable.ts";
import { endsInChart, filesOf } from "../render/stages.ts";

/** One port list in one deployable's output. */
export interface BuiltList {
  /** Identifies the list across builds of the deployable, with or without edits. */
  id: string;
  deployable: Deployable;
  resource: Resource;
  /** Identifies `resource` across builds of the deployable. */
  holder: string;
  /** The manifest that the resource is built from. Undefined if a plugin or a patch created the resource. */
  manifest: Field | undefined;
  list: PortList;
  /** Whether the list is read straight from a plain manifest, without kustomize. */
  isPlain: boolean;
  /** The ports that the list should have after the edits. */
  intended: Port[];
  /** Whether the list has a finding that an edit can remove. */
  isFaulty: boolean;
  /**
   * Identifies where the list is first written. The lists that several overlays build from one base list share a site.
   */
  site: string;
  /** The list in the manifest, before any patch. Undefined if a chart, a plugin or a patch created the list. */
  base: Field | undefined;
  /**
   * What each step of kustomize did to the list. Undefined for a plain manifest, or if portmend could not work that
   * out.
   */
  steps: (Followed & Pick<Trace, "tree" | "resources">) | undefined;
}

export interface Build {
  checked: Checked;
  lists: Map<string, BuiltList>;
  /** What kustomize printed. Undefined if kustomize did not run. */
  output: Pick<Trace, "resources" | "podKinds" | "source"> | undefined;
  /** Whether kustomize's output includes a chart's, which may differ from one build to the next. */
  hasCharts: boolean;
  /** A second build of the same files, made if `hasCharts` is set. */
  again?: Build;
}

/** By deployable id. */
export type Builds = Map<string, Build>;

export function buildOf(checked: Checked): Build {
  const trace = checked.status === "checked" ? checked.rendered.trace : undefined;
  return {
    checked,
    output: trace,
    hasCharts: trace !== undefined && (checked.deployable.reads.hasCharts || hasCharts(trace.tree)),
    lists: new Map(builtLists(checked, trace).map((built) => [built.id, built])),
  };
}

function builtLists(checked: Checked, trace: Trace | undefined): BuiltList[] {
  if (checked.status !== "checked" || endsInChart(checked.deployable)) return [];
  const { deployable, inventory, rendered } = checked;
  const { podKinds, rules, applyWith } = inventory.settings;
  const faults = groupBy(grade(checked.findings, "check", rules).filter(needsPortEdit), ({ resource }) => resource);
  const repairs = groupBy(repairsIn(inventory, rendered.intended), ({ resource }) => resource);
  return inventory.portResources.flatMap(({ resource, lists }) => {
    const repaired = portLists(editedData(resource.data, repairs.get(resource) ?? []), podKinds);
    const origin = trace ? originOf(trace, resource) : resource;
    const [name, holder] = [resourceId(resource.data), holderId(checked, resource)];
    return lists.map((list): BuiltList => {
      const followed = trace && follow(trace, { id: name, list });
      const first = followed?.history[0];
      const base = origin && listIn(origin, first?.before ?? list, podKinds);
      const intended = followed?.replay.replaced ? list.ports : (sameListIn(repaired, list)?.ports ?? []);
      return {
        id: `${holder} ${list.id}`,
        deployable,
        resource,
        holder,
        manifest: origin && fieldOf(origin),
        list,
        isPlain: !trace,
        intended: isAppliedServerSide(resource.data, applyWith) ? withoutLostAliases(intended, list.ports) : intended,
        isFaulty: (faults.get(resource) ?? []).some((finding) => isAbout(list, finding)),
        site: base ? fieldId(base) : `${first ? formatPlace(first.step.place) : name} ${list.id}`,
        base,
        steps: followed && { ...followed, tree: trace.tree, resources: trace.resources },
      };
    });
  });
}

/**
 * The id of a resource within a deployable. Two plain manifests may have the same name, so their ids include the file.
 */
export function holderId({ deployable }: Checked, { data, document }: Resource): string {
  const file = filesOf(deployable) ? document.source.file : "";
  return `${deployable.id} ${file} ${resourceId(data)}`;
}

/** The edits that `portmend restore` would make, except that TCP is stated only where kustomize needs the protocol. */
export function repairsIn(inventory: Inventory, restorer = fromOriginals): Edit[] {
  const settings: Settings = { ...inventory.settings, explicitProtocols: false, aliases: "keep" };
  const restore: Restorer = (...args) => ({
    ports: withExplicitTcp(restorer(...args).ports, "later twins"),
    findings: [],
  });
  return repairAll({ ...inventory, settings }, restore).edits.filter(({ path }) => path[0] !== "metadata");
}

function listIn(origin: Resource, list: PortList, podKinds: PodKind[]): Field | undefined {
  const written = sameListIn(portLists(origin.data, podKinds), list);
  return written && fieldOf(origin).at(...written.path);
}

function isAbout(list: PortList, { path = [] }: Finding): boolean {
  return list.path.every((step, i) => step === path[i]);
}

/**
 * Server-side apply rejects two entries with the same number and protocol (aliases), so an alias that kustomize loses
 * must not be brought back.
 */
function withoutLostAliases(intended: Port[], actual: Port[]): Port[] {
  const missing = new Set(align(actual, intended).missing);
  const keys = keysOf(intended.filter((port) => !missing.has(port)));
  return intended.filter((port) => !missing.has(port) || !keys.has(keyOf(port.entry)));
}

/**
 * The entries that state no protocol and come after an entry with the same number. At the next merge patch, kustomize
 * would lose that earlier entry.
 */
export function fragileIn(ports: Port[]): Port[] {
  const spelt = withExplicitTcp(ports, "later twins");
  return ports.filter((port, i) => port !== spelt[i]);
}

/** How many faults a list has, so that two trials can be compared. */
export function faultCount(ports: Port[], intended: Port[]): number {
  const { missing, wrong } = align(ports, intended);
  const misspelt = ports.filter(({ entry }) => fieldsToNormalize(entry).length > 0);
  return missing.length + wrong.length + fragileIn(ports).length + misspelt.length;
}

/** Tells a candidate which lists an edit would reach, and which files may be edited. */
export interface Sources {
  listsAt(site: string): BuiltList[];
  /** The sites of all the lists that one entry of a merge patch is merged into. */
  sitesReachedBy(patchEntry: Field): string[];
  canEdit(field: Field): boolean;
}

export function indexSources(lists: BuiltList[], canEdit: Sources["canEdit"]): Sources {
  const bySite = groupBy(lists, ({ site }) => site);
  const uses = lists.flatMap((built) => patchEntriesOf(built).map(({ field }) => ({ field, site: built.site })));
  const byPatchEntry = groupBy(uses, ({ field }) => fieldId(field));
  return {
    listsAt: (site) => bySite.get(site) ?? [],
    sitesReachedBy: (field) => byPatchEntry.get(fieldId(field))?.map(({ site }) => site) ?? [],
    canEdit,
  };
}

export function canEditBase({ base }: BuiltList, { canEdit }: Sources): boolean {
  return base !== undefined && canEdit(base);
}

export function patchEntriesOf({ steps }: BuiltList): PatchEntry[] {
  return steps?.replay.patchEntries ?? [];
}

const patchEntriesByNumber = perObject((built: BuiltList) =>
  groupBy(patchEntriesOf(built), ({ entry }) => numberOf(entry)),
);

export function patchEntriesOn(built: BuiltList, number: string): PatchEntry[] {
  return patchEntriesByNumber(built).get(number) ?? [];
}

/** The lists in the user's files that a built list comes from: in the base, in JSON patches and in merge patches. */
export function sourcesOf(built: BuiltList): Field[] {
  return distinctBy([...declarationsOf(built), ...patchEntriesOf(built).map(({ field }) => field.parent)], fieldId);
}

/** The base's list, and the lists and single entries that JSON patches write into or over that list. */
export function declarationsOf({ base, steps }: BuiltList): Field[] {
  const written = (steps?.history ?? []).flatMap(({ step, after }) =>
    step.type === "json" ? step.operations.flatMap((operation) => writtenBy(operation, after)) : [],
  );
  return base ? [base, ...written] : written;
}

function writtenBy({ address, value }: Operation, list: PortList): Field[] {
  const appendsContainer = address.at(-1) === "-" && address.length === list.path.length - 1;
  if (appendsContainer && value.at("name").text !== list.container) return [];
  const isOnTheWay = below(appendsContainer ? address.slice(0, -1) : address, list) !== undefined;
  return isOnTheWay ? [value.at(...list.path.slice(address.length))] : [];
}
