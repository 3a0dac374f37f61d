/** The result of running the function: edits to the input, and findings. */

import { equal, listAt } from "../base/data.ts";
import type { Finding } from "../kubernetes/findings/finding.ts";
import type { Edit } from "../yaml/edit/splices.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { listValue, type PortList } from "./ports/lists.ts";
import { entriesOf, type Port } from "./ports/port.ts";

export interface Outcome {
  edits: Edit[];
  findings: Finding[];
}

export function listEdit(resource: Resource, list: PortList, ports: Port[]): Edit[] {
  if (equal(entriesOf(ports), entriesOf(list.ports))) return [];
  return [{ resource, path: list.path, ...listValue(listAt(resource.data, ...list.path), ports) }];
}
