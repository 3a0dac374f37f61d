/** The parts of a finding that every output format shows. */
import { formatPath } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { title } from "../base/metadata.ts";
import type { Finding } from "../findings/finding.ts";
import { hostFile, isUnderKustomize } from "../krm/hosts.ts";
import { placeOf } from "../manifests/resources.ts";

/** A line of a host's ResourceList is no line of the user's file, so there only the file is given. */
export function locate({ place, resource, path }: Finding): Place | undefined {
  if (place || !resource) return place;
  const hosted = hostFile(resource.data);
  if (hosted) return { file: hosted.path };
  return isUnderKustomize(resource.data) ? undefined : placeOf(resource, path);
}

/** `Service infra/dns spec.ports[1]` */
export function subjectOf({ resource, path = [] }: Finding): string {
  return resource ? `${title(resource.data)} ${formatPath(path)}`.trimEnd() : "";
}

export function statementOf({ message, repair }: Finding): string {
  return repair ? `${message}; ${repair}` : message;
}

export function fullMessageOf(finding: Finding): string {
  return `${statementOf(finding)}.${finding.remedy ? ` ${finding.remedy}.` : ""}`;
}

/** Text from the input cannot end a line, or steer a terminal. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
