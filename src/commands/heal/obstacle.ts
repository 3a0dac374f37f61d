/** Whether a patch can put a damaged object right. */
import { get, type JsonMap, listAt, mapAt, textAt, withValue } from "../../base/data.ts";
import { isKind, resourceName, statedNamespace } from "../../base/metadata.ts";
import type { RuleId } from "../../findings/catalogue.ts";
import { fails, grade } from "../../findings/severity.ts";
import { takeInventory } from "../../inventory/inventory.ts";
import { LIVE_FIELDS } from "../../krm/live.ts";
import type { Settings } from "../../krm/settings.ts";
import type { Resource } from "../../manifests/resources.ts";
import { refusalOf } from "../../merges/api-server.ts";
import type { Healing } from "../../merges/heal.ts";
import { type Entry, isPlaceholder } from "../../ports/entry.ts";
import type { PortList } from "../../ports/lists.ts";
import { entriesOf } from "../../ports/port.ts";
import { validateAll } from "../../rules/validate.ts";

export interface Damage extends Healing {
  list: PortList;
}

/** Why an object gets an explanation instead of a command. */
export type Obstacle = "no source" | "ambiguous source" | "owned" | "pod" | "job" | "rejected" | "not live";

export function isOwned(data: JsonMap): boolean {
  return listAt(data, "metadata", "ownerReferences").some((owner) => get(owner, "controller") === true);
}

export function obstacleTo(resource: Resource, damages: Damage[], settings: Settings): Obstacle | undefined {
  const { data } = resource;
  if (isOwned(data)) return "owned";
  if (isKind(data, "", "Pod")) return "pod";
  if (isKind(data, "batch", "Job")) return "job";
  if (damages.every(({ entries }) => !entries)) return undefined;
  const isRefused = ({ list, entries }: Damage): boolean =>
    Boolean(entries && refusalOf(entries, list, mapAt(data, "spec")));
  if (damages.some(isRefused) || damages.some(addsPlaceholder) || addsError(resource, damages, settings))
    return "rejected";
  return isFromServer(data) ? undefined : "not live";
}

/** No server gives a name that kubectl would read as a flag, or that spans lines. */
function isFromServer(data: JsonMap): boolean {
  const name = resourceName(data);
  const isPlainName = /^[^-]/.test(name) && !/\p{Cc}/u.test(name + (statedNamespace(data) ?? ""));
  return isPlainName && LIVE_FIELDS.every((field) => textAt(data, "metadata", field));
}

/** `check` lets a placeholder pass, and the server does not. */
function addsPlaceholder({ list, entries = [] }: Damage): boolean {
  const placeholdersIn = (some: Entry[]): number => some.flatMap(Object.values).filter(isPlaceholder).length;
  return placeholdersIn(entries) > placeholdersIn(entriesOf(list.ports));
}

/** Whether `check` finds a new error in the patched object. */
function addsError(resource: Resource, damages: Damage[], settings: Settings): boolean {
  function errorsIn(data: JsonMap): RuleId[] {
    const inventory = takeInventory([{ ...resource, data }], { ...settings, originals: [], applyWith: "client" });
    return grade(validateAll(inventory), "check").flatMap((finding) => (fails(finding) ? [finding.rule] : []));
  }

  let patched = resource.data;
  for (const { list, entries } of damages) {
    if (entries) patched = mapAt(withValue(patched, list.path, entries));
  }
  return errorsIn(patched).some((rule) => !errorsIn(resource.data).includes(rule));
}
