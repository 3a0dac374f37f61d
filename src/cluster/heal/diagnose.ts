/** Decides for each live object what is wrong with it. */

import { get, groupBy, type JsonMap, listAt, mapAt, textAt, withValue } from "../../base/data.ts";
import { onDemand } from "../../base/memo.ts";
import { type Declarations, entriesFor } from "../../function/krm/declared.ts";
import { type Inventory, type PortResource, takeInventory } from "../../function/krm/inventory.ts";
import type { Declared, Settings } from "../../function/krm/settings.ts";
import type { Entry } from "../../function/ports/entry.ts";
import { type PortList, portLists } from "../../function/ports/lists.ts";
import { asOriginals, entriesOf } from "../../function/ports/port.ts";
import { type Finding, fails, grade } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { type Deployer, deployerOf, LIVE_FIELDS } from "../../kubernetes/managed-fields.ts";
import { isKind, isPlaceholder, resourceName, statedNamespace } from "../../kubernetes/resource.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { refusalOf } from "../model/api-server.ts";
import { HARMLESS, type LastApply, lastAppliesOf } from "../model/blame.ts";
import { appliesOf, authorsIn, type Deployed, isMergedByNumber } from "../model/deployed.ts";
import { type Healing, heal } from "../model/heal.ts";

export interface Diagnosis {
  data: JsonMap;
  deployer: Deployer;
  damages: Damage[];
  obstacle: NoCommand | undefined;
}

interface HealOptions {
  reopen: boolean;
  /** What was deployed before the last apply. */
  before: Deployed;
  /** Runs the rules of `check`. `heal` prints no patch that would add an error under those rules. */
  validate(inventory: Inventory): Finding[];
}

type ErrorFinder = (resource: Resource) => Rule[];

type Intended = Pick<Declared, "container" | "entries">[];

export function diagnose({ portResources, declared, settings }: Inventory, options: HealOptions): Diagnosis[] {
  const fittingObjects = groupBy(
    portResources.flatMap(({ resource }) => declared(resource.data)),
    (original) => original,
  );
  // A manifest with no namespace may fit same-named objects in several namespaces, and is then used for none.
  const unambiguous: Declarations = (data) =>
    declared(data).filter((original) => fittingObjects.get(original)?.length === 1);

  function errorsIn(resource: Resource): Rule[] {
    const inventory = takeInventory([resource], { ...settings, originals: [], applyWith: "client" });
    return grade(options.validate(inventory), "check").flatMap((finding) => (fails(finding) ? [finding.rule] : []));
  }

  return portResources.flatMap((portResource): Diagnosis[] => {
    const { data } = portResource.resource;
    const deployer = deployerOf(data);
    const { lastApplied } = deployer;
    const given = unambiguous(data);
    const intended = given.length > 0 ? given : lastApplied && listsIn(lastApplied, settings);
    if (!intended) {
      if (isOwned(data) || portResource.lists.every(({ ports }) => ports.length === 0)) return [];
      return [{ data, deployer, damages: [], obstacle: declared(data).length > 0 ? "ambiguous source" : "no source" }];
    }
    const damages = damagesOf(portResource, intended, deployer, options);
    if (damages.length === 0) return [];
    return [{ data, deployer, damages, obstacle: obstacleTo(portResource.resource, damages, errorsIn) }];
  });
}

function listsIn(manifest: JsonMap, { podKinds }: Settings): Intended {
  return portLists(manifest, podKinds).map(({ id, ports }) => ({ container: id, entries: entriesOf(ports) }));
}

function damagesOf(
  portResource: PortResource,
  intended: Intended,
  deployer: Deployer,
  { reopen, before }: HealOptions,
): Damage[] {
  const { resource, lists, annotations } = portResource;
  const { data } = resource;
  const manifests = lists.map((list) => entriesFor(list, lists, intended) ?? []);
  const lastApplies = lastAppliesTo(portResource, manifests, deployer, before);

  return lists.flatMap((list, i) => {
    const healing = heal({
      list,
      spec: mapAt(data, "spec"),
      live: entriesOf(list.ports),
      manifest: manifests[i] ?? [],
      authorOf: authorsIn(data, list, deployer),
      removed: annotations.removed,
      lastApply: lastApplies[i],
      reopen,
    });
    return isHealthy(healing) ? [] : [{ list, ...healing }];
  });
}

/** What the last apply did to each list. Empty if the manifests from before that apply are not known. */
function lastAppliesTo(
  portResource: PortResource,
  manifests: Entry[][],
  deployer: Deployer,
  before: Deployed,
): LastApply[] {
  const { resource, lists } = portResource;
  if (deployer.isServerSide || !isMergedByNumber(resource.data)) return lists.map(() => HARMLESS);
  const [deployed] = before(resource.data);
  if (!deployed) return [];
  const applied = lists.map((list, i): PortList => ({ ...list, ports: asOriginals(manifests[i] ?? []) }));
  return lastAppliesOf(appliesOf(resource.data, applied, deployed));
}

function isHealthy({ entries, missing, moved, edited }: Healing): boolean {
  return !entries && [missing, moved, edited].every((reported) => reported.length === 0);
}

export interface Damage extends Healing {
  list: PortList;
}

/** Why an object gets an explanation instead of a command. */
export type NoCommand = "no source" | "ambiguous source" | "owned" | "pod" | "job" | "rejected" | "not live";

function isOwned(data: JsonMap): boolean {
  return listAt(data, "metadata", "ownerReferences").some((owner) => get(owner, "controller") === true);
}

/** Undefined if a patch can put the damaged object right. */
function obstacleTo(resource: Resource, damages: Damage[], errorsIn: ErrorFinder): NoCommand | undefined {
  const { data } = resource;
  if (isOwned(data)) return "owned";
  if (isKind(data, "", "Pod")) return "pod";
  if (isKind(data, "batch", "Job")) return "job";
  if (damages.every(({ entries }) => !entries)) return undefined;
  const isRefused = ({ list, entries }: Damage): boolean =>
    Boolean(entries && refusalOf(entries, list, mapAt(data, "spec")));
  if (damages.some(isRefused) || damages.some(addsPlaceholder) || addsError(resource, damages, errorsIn))
    return "rejected";
  return isFromServer(data) ? undefined : "not live";
}

/**
 * Whether the object looks like the output of `kubectl get`. A server never gives a name that kubectl would read as a
 * flag, or a name that spans lines.
 */
function isFromServer(data: JsonMap): boolean {
  const name = resourceName(data);
  const isPlainName = /^[^-]/.test(name) && !/\p{Cc}/u.test(name + (statedNamespace(data) ?? ""));
  return isPlainName && LIVE_FIELDS.every((field) => textAt(data, "metadata", field));
}

/** Whether the repair adds a placeholder such as `${PORT}`, which `check` accepts and the server rejects. */
function addsPlaceholder({ list, entries = [] }: Damage): boolean {
  const placeholdersIn = (ports: Entry[]): number => ports.flatMap(Object.values).filter(isPlaceholder).length;
  return placeholdersIn(entries) > placeholdersIn(entriesOf(list.ports));
}

/** Whether `check` finds a new error in the patched object. */
function addsError(resource: Resource, damages: Damage[], errorsIn: ErrorFinder): boolean {
  const before = onDemand(() => new Set(errorsIn(resource)));
  return errorsIn({ ...resource, data: healedObject(resource.data, damages) }).some((rule) => !before().has(rule));
}

export function healedObject(data: JsonMap, damages: Damage[]): JsonMap {
  let healed = data;
  for (const { list, entries } of damages) {
    if (entries) healed = mapAt(withValue(healed, list.path, entries));
  }
  return healed;
}
