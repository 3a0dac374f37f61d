/** How a resource is applied, by the way that the rest is and by what its annotations tell Helm and Argo CD. */

import { get, type Json, type JsonMap } from "../base/data.ts";
import { annotation, annotationText } from "./resource.ts";

/**
 * "client" and "server" are the two kinds of apply. "replace" merges nothing. "unknown" is either kind of apply, as for
 * a Helm release whose history decides.
 */
export type ApplyMethod = "client" | "server" | "replace" | "unknown";

/** What Argo CD's sync options choose. `Replace` wins over `ServerSideApply`, and `Replace=false` means nothing. */
export function methodOfSyncOptions(options: Json[], usual: ApplyMethod): ApplyMethod {
  if (usual === "replace" || options.includes("Replace=true")) return "replace";
  if (options.includes("ServerSideApply=true")) return "server";
  return options.includes("ServerSideApply=false") ? "client" : usual;
}

export const SYNC_OPTIONS = "argocd.argoproj.io/sync-options";

export function syncOptionsOf(data: JsonMap): string[] {
  const written = annotationText(data, SYNC_OPTIONS) ?? "";
  return written.split(",").flatMap((option) => option.trim() || []);
}

/** As in Argo CD, a resource's own sync option wins over `usual`. */
export function applyMethodOf(data: JsonMap, usual: ApplyMethod = "client"): ApplyMethod {
  return methodOfSyncOptions(syncOptionsOf(data), usual);
}

export function isAppliedServerSide(data: JsonMap, usual: ApplyMethod | undefined): boolean {
  return applyMethodOf(data, usual) === "server";
}

/** Nothing is merged into a hook, or an object with a generated name. */
export function isMadeAnew(data: JsonMap): boolean {
  const isHook = ["helm.sh/hook", "argocd.argoproj.io/hook"].some((name) => annotation(data, name));
  return isHook || !get(data, "metadata", "name");
}
