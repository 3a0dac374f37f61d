/** Decides for each live object what is wrong with it, and whether a patch can put it right. */
import { get, groupBy, type JsonMap, listAt, mapAt, textAt, withValue } from "../../base/data.ts";
import { isKind, resourceName, statedNamespace } from "../../base/metadata.ts";
import type { RuleId } from "../../findings/catalogue.ts";
import { fails, grade } from "../../findings/severity.ts";
import { appliesOf, authorsIn, isMergedByNumber } from "../../inventory/applies.ts";
import { type Declarations, entriesFor } from "../../inventory/declared.ts";
import type { Deployed } from "../../inventory/deployed.ts";
import { type Holder, type Inventory, takeInventory } from "../../inventory/inventory.ts";
import { type Deployer, deployerOf } from "../../krm/live.ts";
import type { Declared, Settings } from "../../krm/settings.ts";
import { type Healing, heal } from "../../merges/heal.ts";
import { HARMLESS, lastAppliesOf } from "../../merges/last-apply.ts";
import { type Entry, isPlaceholder } from "../../ports/entry.ts";
import { type PortList, portLists } from "../../ports/lists.ts";
import { asOriginals, entriesOf } from "../../ports/port.ts";
import { validateAll } from "../../rules/validate.ts";

export interface Damage extends Healing {
  list: PortList;
}

/** Why an object gets an explanation instead of a command. */
export type Obstacle = "no source" | "ambiguous source" | "owned" | "pod" | "job" | "rejected" | "not live";

export interface Diagnosis {
  data: JsonMap;
  deployer: Deployer;
  damages: Damage[];
  obstacle: Obstacle | undefined;
}

export interface Options {
  reopen: boolean;
  /** What was deployed before the last apply. */
  before: Deployed;
}

type Intended = Pick<Declared, "container" | "entries">[];

export function diagnose({ holders, declared, settings }: Inventory, options: Options): Diagnosis[] {
  const users = groupBy(
    holders.flatMap(({ resource }) => declared(resource.data)),
    (original) => original,
  );
  // A manifest with no namespace says nothing of which namesake it made.
  const unambiguous: Declarations = (data) => declared(data).filter((original) => users.get(original)?.length === 1);

  return holders.flatMap((holder): Diagnosis[] => {
    const { data } = holder.resource;
    const deployer = deployerOf(data);
    const { lastApplied } = deployer;
    const given = unambiguous(data);
    const intended = given.length > 0 ? given : lastApplied && listsIn(lastApplied, settings);
    if (!intended) {
      if (isOwned(data) || holder.lists.every(({ ports }) => ports.length === 0)) return [];
      return [{ data, deployer, damages: [], obstacle: declared(data).length > 0 ? "ambiguous source" : "no source" }];
    }
    const damages = damagesOf(holder, intended, deployer, options);
    return damages.length > 0 ? [{ data, deployer, damages, obstacle: obstacleTo(holder, damages, settings) }] : [];
  });
}

function listsIn(manifest: JsonMap, { podKinds }: Settings): Intended {
  return portLists(manifest, podKinds).map(({ id, ports }) => ({ container: id, entries: entriesOf(ports) }));
}

function damagesOf(holder: Holder, intended: Intended, deployer: Deployer, { reopen, before }: Options): Damage[] {
  const { resource, lists, annotations } = holder;
  const { data } = resource;
  const manifests = lists.map((list) => entriesFor(list, lists, intended) ?? []);
  const [deployment] = before(data);
  const applied = (): PortList[] => lists.map((list, i) => ({ ...list, ports: asOriginals(manifests[i] ?? []) }));
  const lastApplies = deployment ? lastAppliesOf(appliesOf(data, applied(), deployment)) : [];

  return lists.flatMap((list, i) => {
    const healing = heal({
      list,
      spec: mapAt(data, "spec"),
      live: entriesOf(list.ports),
      manifest: manifests[i] ?? [],
      authorOf: authorsIn(data, list, deployer),
      removed: annotations.removed,
      lastApply: deployer.isServerSide || !isMergedByNumber(data) ? HARMLESS : lastApplies[i],
      reopen,
    });
    const { entries, missing, moved, edited } = healing;
    return entries || missing.length + moved.length + edited.length > 0 ? [{ list, ...healing }] : [];
  });
}

function isOwned(data: JsonMap): boolean {
  return listAt(data, "metadata", "ownerReferences").some((owner) => get(owner, "controller") === true);
}

function obstacleTo(holder: Holder, damages: Damage[], settings: Settings): Obstacle | undefined {
  const { data } = holder.resource;
  if (isOwned(data)) return "owned";
  if (isKind(data, "", "Pod")) return "pod";
  if (isKind(data, "batch", "Job")) return "job";
  if (damages.every(({ entries }) => !entries)) return undefined;
  if (wouldBeRejected(holder, damages, settings)) return "rejected";
  const guards = ["uid", "resourceVersion"].every((field) => textAt(data, "metadata", field));
  // No server gives a name that kubectl would read as a flag, or that spans lines.
  const named = /^[^-]/.test(resourceName(data)) && !/\p{Cc}/u.test(resourceName(data) + (statedNamespace(data) ?? ""));
  return guards && named ? undefined : "not live";
}

/** Whether `check` finds a new error in the patched object. It lets a placeholder pass, and the server does not. */
function wouldBeRejected({ resource }: Holder, damages: Damage[], settings: Settings): boolean {
  const placeholdersIn = (entries: Entry[]): number => entries.flatMap(Object.values).filter(isPlaceholder).length;
  const addsPlaceholder = ({ list, entries = [] }: Damage): boolean =>
    placeholdersIn(entries) > placeholdersIn(entriesOf(list.ports));
  if (damages.some(addsPlaceholder)) return true;
  const patch = (data: JsonMap, { list, entries }: Damage): JsonMap =>
    entries ? mapAt(withValue(data, list.path, entries)) : data;
  const errorsIn = (data: JsonMap): RuleId[] => {
    const inventory = takeInventory([{ ...resource, data }], { ...settings, originals: [], applyWith: "client" });
    return grade(validateAll(inventory), "check").flatMap((finding) => (fails(finding) ? [finding.rule] : []));
  };
  return errorsIn(damages.reduce(patch, resource.data)).some((rule) => !errorsIn(resource.data).includes(rule));
}
