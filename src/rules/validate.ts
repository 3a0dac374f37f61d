/** Judges an input as it stands. */
import { get, type JsonMap, mapAt } from "../base/data.ts";
import { isLocalConfig } from "../base/metadata.ts";
import { about, type Finding } from "../findings/finding.ts";
import type { Holder, Inventory } from "../inventory/inventory.ts";
import { isIgnored } from "../krm/annotations.ts";
import { isAppliedServerSide } from "../krm/apply-with.ts";
import type { Settings } from "../krm/settings.ts";
import { conflicts } from "../ports/conflicts.ts";
import { holderPath, isServiceList, type PortList, podSpecsOf } from "../ports/lists.ts";
import { pathOf } from "../ports/port.ts";
import { referencesOf } from "../references/find.ts";
import { indexTargets } from "../references/targets.ts";
import { fragileTwin, implicitProtocol, sharedNumber } from "./advice.ts";
import { entryFaults, fieldsBesideList } from "./entry.ts";
import { below, listShape } from "./fields.ts";
import { otherKindFaults } from "./other-kinds.ts";
import { POD_RULES, podOf } from "./pod.ts";
import { unresolvedName } from "./references.ts";
import { SERVICE_RULES } from "./service.ts";

export function validateAll({ resources, holders, settings }: Inventory): Finding[] {
  const deployed = resources.filter(({ data }) => !isLocalConfig(data));
  const index = indexTargets(
    deployed.map(({ data }) => data),
    settings.podKinds,
  );
  const beyondLists = (data: JsonMap): Finding[] => [
    ...otherKindFaults(data),
    ...referencesOf(data, index).flatMap(unresolvedName),
  ];
  return [
    ...holders.flatMap((holder) => about(holder.resource, [], validateHolder(holder, settings))),
    ...deployed.flatMap((resource) => (isIgnored(resource) ? [] : about(resource, [], beyondLists(resource.data)))),
  ];
}

function validateHolder({ resource: { data }, lists }: Holder, settings: Settings): Finding[] {
  const pods = podSpecsOf(data, settings.podKinds).map((podSpec) => podOf(data, podSpec, lists));
  return [
    ...lists.flatMap((list) => below(list.path, validateList(data, list))),
    ...lists.flatMap((list) => below(holderPath(list), validateAround(data, list))),
    ...lists.flatMap((list) => below(list.path, adviseOn(data, list, settings))),
    ...pods.flatMap((pod) => POD_RULES.flatMap((rule) => rule(pod))),
  ];
}

function validateList(data: JsonMap, list: PortList): Finding[] {
  return [
    ...list.ports.flatMap((port) => below(pathOf(port), entryFaults(port.entry, list))),
    ...listShape(get(data, ...list.path)),
    ...conflicts(list.ports, isServiceList(list)),
  ];
}

/** The container, or the Service's spec. */
function validateAround(data: JsonMap, list: PortList): Finding[] {
  const holder = mapAt(data, ...holderPath(list));
  const rules = isServiceList(list) ? SERVICE_RULES : [];
  return [...rules.flatMap((rule) => rule(holder, list.ports)), ...fieldsBesideList(holder, list)];
}

function adviseOn(data: JsonMap, list: PortList, settings: Settings): Finding[] {
  const onApply = isAppliedServerSide(data, settings) ? [] : sharedNumber(list.ports);
  return [...fragileTwin(data, list), ...implicitProtocol(list.ports), ...onApply];
}
