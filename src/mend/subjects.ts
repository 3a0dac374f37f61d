/** The resources that portmend works on, and what a run makes of them. */

import { equal } from "../data.ts";
import type { Finding } from "../findings.ts";
import { type Annotations, isIgnored, PREFIX, readAnnotations } from "../krm/annotations.ts";
import type { Change, Interest, Resource } from "../manifests/resources.ts";
import { skimFor } from "../manifests/skim.ts";
import type { Source } from "../manifests/source.ts";
import { isLocalConfig } from "../metadata.ts";
import { entriesOf, type Port } from "../ports/entry.ts";
import { holdsPorts, listValue, type PodKind, type PortList, portKindNames, portLists } from "../ports/locate.ts";
import { REFERRING_KINDS } from "../references/find.ts";
import type { Settings } from "./settings.ts";

export interface Subject {
  resource: Resource;
  lists: PortList[];
  annotations: Annotations;
}

export interface Outcome {
  changes: Change[];
  findings: Finding[];
}

/** Every resource that bears on ports, parsed whole. */
export function wholeResources(podKinds: PodKind[]): Interest {
  const kinds = new Set([...portKindNames(podKinds), ...REFERRING_KINDS, "Kptfile"]);
  return { wants: (kind, text) => kinds.has(kind) || text.includes(PREFIX) };
}

/** What must be parsed of these sources. Following references takes whole workloads; the rest needs a few lines. */
export function interestOf({ podKinds, mode, aliases }: Settings, sources: Source[]): Interest {
  const whole = wholeResources(podKinds);
  const maySplit = ({ text }: Source): boolean => /protocol["']? *: *["']?\w{3,4} *[,/] *[tus][cd]t?p\b/i.test(text);
  if (mode !== "restore" || aliases === "merge" || sources.some(maySplit)) return whole;
  const portKinds = portKindNames(podKinds);
  const identity = [
    "apiVersion",
    "kind",
    ...["name", "generateName", "namespace", "annotations"].map((key) => `metadata.${key}`),
  ];
  const containers = podKinds.flatMap(({ path }) => [`${path}.containers`, `${path}.initContainers`]);
  const skim = skimFor([
    ...identity,
    "spec.ports",
    ...podKinds.map(({ path }) => `${path}.hostNetwork`),
    ...containers.flatMap((path) => [`${path}.name`, `${path}.ports`]),
  ]);
  return { ...whole, skim: (kind, text) => (portKinds.has(kind) && !text.includes(PREFIX) ? skim : undefined) };
}

export function subjectsOf(resources: Resource[], podKinds: PodKind[]): Subject[] {
  return resources
    .filter((resource) => holdsPorts(resource.data, podKinds) && !isLocalConfig(resource.data) && !isIgnored(resource))
    .map((resource) => ({
      resource,
      lists: portLists(resource.data, podKinds),
      annotations: readAnnotations(resource),
    }));
}

export function listChange(resource: Resource, list: PortList, ports: Port[]): Change[] {
  if (equal(entriesOf(ports), entriesOf(list.ports))) return [];
  return [{ resource, path: list.path, ...listValue(resource.data, list, ports) }];
}
