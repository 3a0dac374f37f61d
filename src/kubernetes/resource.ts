/** What every resource has: its type, its name and its annotations. */

import { get, type Json, type JsonMap, mapAt, textAt, withValue } from "../base/data.ts";

export function resourceName(data: JsonMap): string {
  return String(get(data, "metadata", "name") ?? get(data, "metadata", "generateName") ?? "");
}

export function statedNamespace(data: JsonMap): string | undefined {
  return String(get(data, "metadata", "namespace") ?? "") || undefined;
}

/** The resource with `namespace` filled in, unless the resource states a namespace already. */
export function withNamespace(data: JsonMap, namespace: string | undefined): JsonMap {
  return !namespace || statedNamespace(data) ? data : mapAt(withValue(data, ["metadata", "namespace"], namespace));
}

export function namespaceOf(data: JsonMap): string {
  return statedNamespace(data) ?? "default";
}

export function annotation(data: JsonMap, name: string): Json | undefined {
  return get(data, "metadata", "annotations", name);
}

export function annotationText(data: JsonMap, name: string): string | undefined {
  return textAt(data, "metadata", "annotations", name);
}

/** A local-config resource configures a tool such as kustomize or kpt, and never reaches a cluster. */
export function isLocalConfig(data: JsonMap): boolean {
  return String(annotation(data, "config.kubernetes.io/local-config") ?? false) !== "false";
}

/** The resource as messages name it: `Service infra/dns`. */
export function title(data: JsonMap): string {
  const namespace = statedNamespace(data);
  return `${String(data.kind)} ${namespace ? `${namespace}/` : ""}${resourceName(data)}`.trimEnd();
}

export function groupOf(data: JsonMap): string | undefined {
  const { apiVersion } = data;
  return typeof apiVersion === "string" ? apiVersion.slice(0, Math.max(apiVersion.indexOf("/"), 0)) : undefined;
}

export function isKind(data: JsonMap, group: string, kind: string): boolean {
  return data.kind === kind && groupOf(data) === group;
}

/**
 * Whether a later tool fills the value in: `${PORT}`, `$(PORT)`, `$PORT`, `{{ port }}`, or text that SOPS encrypted.
 */
export function isPlaceholder(value: Json | undefined): boolean {
  return typeof value === "string" && /\$[{(\w]|\{\{|^ENC\[/.test(value);
}

/**
 * Identifies an object by group, kind, namespace and name. `namespace` overrides the stated namespace, and "" is none.
 */
export function resourceId(data: JsonMap, namespace = statedNamespace(data) ?? ""): string {
  return `${groupOf(data)} ${String(data.kind)} ${namespace} ${resourceName(data)}`;
}
