/** The parts of a finding that every output format shows. */

import { formatPath } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import { title } from "../kubernetes/resource.ts";
import { remedyOf } from "./remedy.ts";

/** `Service infra/dns spec.ports[1]` */
export function subjectOf({ resource, path = [] }: Finding): string {
  return resource ? `${title(resource.data)} ${formatPath(path)}`.trimEnd() : "";
}

export function statementOf({ message, repair }: Finding): string {
  return repair ? `${message}; ${repair}` : message;
}

export function fullMessageOf(finding: Finding): string {
  return `${statementOf(finding)}. ${remedyOf(finding)}.`;
}
