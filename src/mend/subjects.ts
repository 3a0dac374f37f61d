/** The resources that portmend works on, and what a run makes of them. */

import { equal } from "../data.ts";
import type { Finding } from "../findings.ts";
import { type Annotations, isIgnored, PREFIX, readAnnotations } from "../krm/annotations.ts";
import type { Change, Resource, Wanted } from "../manifests/resources.ts";
import { isLocalConfig } from "../metadata.ts";
import { entriesOf, type Port } from "../ports/entry.ts";
import { holdsPorts, listValue, type PodKind, type PortList, portKindNames, portLists } from "../ports/locate.ts";
import { REFERRING_KINDS } from "../references/find.ts";

export interface Subject {
  resource: Resource;
  lists: PortList[];
  annotations: Annotations;
}

export interface Outcome {
  changes: Change[];
  findings: Finding[];
}

export function wantedKinds(podKinds: PodKind[]): Wanted {
  const kinds = new Set([...portKindNames(podKinds), ...REFERRING_KINDS, "Kptfile"]);
  return (kind, text) => kinds.has(kind) || text.includes(PREFIX);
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
