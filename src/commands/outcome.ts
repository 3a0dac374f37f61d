import { equal, listAt } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import type { Change, Resource } from "../manifests/resources.ts";
import type { PortList } from "../ports/lists.ts";
import { listValue } from "../ports/lists.ts";
import type { Port } from "../ports/port.ts";
import { entriesOf } from "../ports/port.ts";

/** What a command makes of an inventory. */
export interface Outcome {
  changes: Change[];
  findings: Finding[];
}

export function listChange(resource: Resource, list: PortList, ports: Port[]): Change[] {
  if (equal(entriesOf(ports), entriesOf(list.ports))) return [];
  return [{ resource, path: list.path, ...listValue(listAt(resource.data, ...list.path), ports) }];
}
