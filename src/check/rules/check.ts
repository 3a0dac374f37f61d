/** Runs every rule over one input. */

import { formatPath, get, type Json, type JsonMap, mapAt } from "../../base/data.ts";
import { deployerNameOf } from "../../cluster/model/deployer-name.ts";
import { isIgnored, skippedRules } from "../../function/krm/annotations.ts";
import type { Inventory, PortResource, Restorer } from "../../function/krm/inventory.ts";
import type { Settings } from "../../function/krm/settings.ts";
import { aliasFindings, UNMERGEABLE_ALIAS } from "../../function/ports/aliases.ts";
import { conflicts, REPEATED_NAME } from "../../function/ports/conflicts.ts";
import { isServiceList, type PortList, parentPath, podSpecsOf } from "../../function/ports/lists.ts";
import { pathOf } from "../../function/ports/port.ts";
import type { RepairedList } from "../../function/renames.ts";
import { repairAll } from "../../function/restore.ts";
import { applyMethodOf } from "../../kubernetes/apply-method.ts";
import { about, circumstanceOf, type Finding } from "../../kubernetes/findings/finding.ts";
import { isLocalConfig } from "../../kubernetes/resource.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { fragileTwin, implicitProtocol, sharedNumber } from "./advice.ts";
import { RULE_IDS } from "./catalogue.ts";
import { entryFaults, fieldsBesideList } from "./entry.ts";
import { otherKindFaults } from "./other-kinds.ts";
import { POD_RULES, podOf } from "./pod.ts";
import { entriesInDoubt, referenceFaults } from "./references.ts";
import { SERVICE_RULES, sharedNodePorts } from "./service.ts";
import { listShape, under } from "./syntax.ts";

const MOVE_REFERENCES =
  "Change the references that still use the port's old number, and then run `portmend check --fix`";

/** Returns the findings in the order of the input's resources. */
export function checkAll(inventory: Inventory, restorer?: Restorer): Finding[] {
  const { findings, lists } = repairAll(inventory, restorer);
  // `check` changes nothing, so it claims no repair.
  const damage = findings.map((finding) => ({ ...finding, repair: undefined }));
  // `build` refuses to renumber a port that a reference still uses, so `build` is no remedy for these resources.
  const refused = new Set<Resource | undefined>(
    lists.flatMap(({ resource, unrenumbered }) => (unrenumbered ? resource : [])),
  );
  const faults = validateAll(inventory, lists).map((finding) =>
    finding.rule === REPEATED_NAME && refused.has(finding.resource) ? { ...finding, remedy: MOVE_REFERENCES } : finding,
  );
  const found = [...damage, ...checkAliases(inventory, lists, restorer), ...faults];
  const order = new Map<Resource | undefined, number>(inventory.resources.map((resource, i) => [resource, i]));
  return found.sort((a, b) => (order.get(a.resource) ?? -1) - (order.get(b.resource) ?? -1));
}

const BY_HAND = "Keep one of the entries, and change the references to the other names to the name that you keep";

/**
 * Reports aliases, which are entries with the same number and protocol. The advice comes from a trial run with the
 * setting `aliases: merge`.
 */
function checkAliases(inventory: Inventory, repaired: RepairedList[], restorer?: Restorer): Finding[] {
  const { settings } = inventory;
  const aliases = repaired.flatMap(({ resource, list, former }) =>
    about(resource, list.path, aliasFindings(list, former)),
  );
  if (aliases.length === 0) return [];

  const trial = repairAll({ ...inventory, settings: { ...settings, aliases: "merge" } }, restorer);
  const refusals = trial.findings.filter(({ rule }) => rule === UNMERGEABLE_ALIAS);
  // `aliases: merge` is advised only if every list can be merged, since one refusal fails the whole run.
  const general =
    refusals.length === 0 ? `${BY_HAND}; \`aliases: merge\` in portmend's config does both for you` : BY_HAND;

  return aliases.map((finding) => {
    const { resource, path = [] } = finding;
    const refusal = refusals.find(
      (refused) => refused.resource === resource && formatPath(refused.path ?? []) === formatPath(path),
    );
    // Flux, Argo CD and Helm run no KRM function, so `aliases: merge` is not available there.
    const runsNoFunction = ["Flux", "Argo CD", "Helm"].includes(settings.deployer ?? "");
    return {
      ...finding,
      remedy: refusal?.remedy ?? finding.remedy ?? (runsNoFunction ? BY_HAND : general),
      mayBeTwins: finding.mayBeTwins === true && !refusal,
      circumstance: resource && circumstanceOf(resource.data, settings.applyWith),
    };
  });
}

/**
 * Leaves out the findings that `portmend.dev/skip` silences. Throws on a misspelt rule id in that annotation, even on a
 * resource with no finding.
 */
export function withoutSkipped(findings: Finding[], { resources }: Inventory): Finding[] {
  for (const resource of resources) skippedRules(resource, RULE_IDS);
  return findings.filter(({ rule, resource }) => !resource || !skippedRules(resource, RULE_IDS).includes(rule.id));
}

/** Validates the resources without repairing them. `repaired` tells what the patches did to each list, if known. */
export function validateAll(
  { resources, portResources, settings }: Inventory,
  repaired: RepairedList[] = [],
): Finding[] {
  const deployed = resources.filter(({ data }) => !isLocalConfig(data));
  const ofReferences = referenceFaults(deployed, settings, repaired);
  const inDoubt = entriesInDoubt(ofReferences);
  return [
    ...portResources.flatMap((portResource) =>
      about(portResource.resource, [], validateResource(portResource, settings, inDoubt)),
    ),
    ...deployed.flatMap((resource) => (isIgnored(resource) ? [] : about(resource, [], otherKindFaults(resource.data)))),
    ...sharedNodePorts(portResources),
    ...ofReferences,
  ];
}

function validateResource(
  { resource, lists }: PortResource,
  settings: Settings,
  inDoubt: Set<Json | undefined>,
): Finding[] {
  const { data } = resource;
  const pods = podSpecsOf(data, settings.podKinds).map((podSpec) => podOf(data, podSpec, lists));
  return [
    ...lists.flatMap((list) => under(list.path, validateList(data, list))),
    ...lists.flatMap((list) => under(parentPath(list), validateAround(data, list))),
    ...lists.flatMap((list) => under(list.path, adviseOn(resource, list, settings, inDoubt))),
    ...pods.flatMap((pod) => POD_RULES.flatMap((rule) => rule(pod))),
  ];
}

function validateList(data: JsonMap, list: PortList): Finding[] {
  return [
    ...list.ports.flatMap((port) => under(pathOf(port), entryFaults(port.entry, list))),
    ...listShape(get(data, ...list.path)),
    ...conflicts(list.ports, isServiceList(list)),
  ];
}

/** Validates the mapping that holds the list: the container, or the Service's spec. */
function validateAround(data: JsonMap, list: PortList): Finding[] {
  const parent = mapAt(data, ...parentPath(list));
  const rules = isServiceList(list) ? SERVICE_RULES : [];
  return [...rules.flatMap((rule) => rule(parent, list.ports)), ...fieldsBesideList(parent, list)];
}

function adviseOn(resource: Resource, list: PortList, settings: Settings, inDoubt: Set<Json | undefined>): Finding[] {
  const { data } = resource;
  const isClientSide = ["client", "unknown"].includes(applyMethodOf(data, settings.applyWith));
  const onApply = isClientSide ? sharedNumber(list.ports, () => deployerNameOf(resource, settings)) : [];
  const undoubted = list.ports.filter(({ entry }) => !inDoubt.has(entry));
  return [...fragileTwin(data, list), ...implicitProtocol(undoubted), ...onApply];
}
