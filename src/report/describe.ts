/** The parts of a finding that every output format shows. */
import { formatPath } from "../base/data.ts";
import { title } from "../base/metadata.ts";
import type { Finding } from "../findings/finding.ts";
import { remedyOf } from "../findings/finding.ts";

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

/** Text from the input cannot end a line, or steer a terminal. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
