/** Judges an input as it stands. */

import type { JsonMap } from "../base/data.ts";
import { mapAt } from "../base/data.ts";
import { isLocalConfig } from "../base/metadata.ts";
import type { Finding } from "../findings/finding.ts";
import { about } from "../findings/finding.ts";
import type { Holder, Inventory } from "../inventory/inventory.ts";
import { isIgnored } from "../krm/annotations.ts";
import type { Resource } from "../manifests/resources.ts";
import { conflicts } from "../ports/conflicts.ts";
import type { PodKind } from "../ports/kinds.ts";
import type { PortList } from "../ports/lists.ts";
import { podSpecsOf } from "../ports/lists.ts";
import { pathOf } from "../ports/port.ts";
import { referencesOf } from "../references/find.ts";
import { indexTargets } from "../references/targets.ts";
import { ADVICE } from "./advice.ts";
import { ENTRY_RULES, listShape } from "./entry.ts";
import { POD_RULES, podOf } from "./pod.ts";
import { unresolvedName } from "./references.ts";
import { SERVICE_RULES } from "./service.ts";

export function validateAll(inventory: Inventory): Finding[] {
  const { resources, holders, settings } = inventory;
  return [
    ...holders.flatMap((holder) => validateHolder(holder, settings.podKinds)),
    ...validateReferences(resources, settings.podKinds),
  ];
}

function validateHolder({ resource, lists }: Holder, podKinds: PodKind[]): Finding[] {
  const { data } = resource;
  const pods = podSpecsOf(data, podKinds).map((podSpec) => podOf(data, podSpec, lists));
  const inPods = pods.flatMap((pod) => POD_RULES.flatMap((rule) => rule(pod)));
  return [
    ...lists.flatMap((list) => about(resource, list.path, validateList(data, list))),
    ...about(resource, [], inPods),
  ];
}

function validateList(data: JsonMap, list: PortList): Finding[] {
  const { ports, podSpec } = list;
  const context = { service: !podSpec, numberOptional: podSpec?.kind.singlePort ?? false };
  const inEntries = ports.flatMap((port) =>
    ENTRY_RULES.flatMap((rule) => rule(port.entry, context)).map((finding) => ({
      ...finding,
      path: pathOf(port, ...(finding.path ?? [])),
    })),
  );
  return [
    ...inEntries,
    ...listShape(data, list),
    ...conflicts(ports, context.service),
    ...(podSpec ? [] : SERVICE_RULES.flatMap((rule) => rule(mapAt(data, "spec"), ports))),
    ...ADVICE.flatMap((rule) => rule(ports)),
  ];
}

function validateReferences(resources: Resource[], podKinds: PodKind[]): Finding[] {
  const deployed = resources.filter(({ data }) => !isLocalConfig(data));
  const index = indexTargets(
    deployed.map(({ data }) => data),
    podKinds,
  );
  return deployed
    .filter((resource) => !isIgnored(resource))
    .flatMap((resource) => about(resource, [], referencesOf(resource.data, index, podKinds).flatMap(unresolvedName)));
}
