/** The resources that portmend works on, and what a run makes of them. */

import { equal } from "../base/data.ts";
import { isLocalConfig } from "../base/metadata.ts";
import type { Finding } from "../findings/finding.ts";
import { type Annotations, isIgnored, readAnnotations } from "../krm/annotations.ts";
import type { Change, Resource } from "../manifests/resources.ts";
import { entriesOf, type Port } from "../ports/entry.ts";
import { holdsPorts, listValue, type PodKind, type PortList, portLists } from "../ports/locate.ts";

export interface Subject {
  resource: Resource;
  lists: PortList[];
  annotations: Annotations;
}

export interface Outcome {
  changes: Change[];
  findings: Finding[];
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
