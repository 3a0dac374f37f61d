/** How a resource is applied: by the deployer's usual method, unless a Helm or Argo CD annotation says otherwise. */

import { get, type Json, type JsonMap } from "../base/data.ts";
import { annotation, annotationText } from "./resource.ts";

/**
 * "client" and "server" are client-side and server-side apply. "replace" overwrites the object and merges nothing.
 * "unknown" may be client-side or server-side, as for a Helm release, whose history decides the method.
 */
export type ApplyMethod = "client" | "server" | "replace" | "unknown";

/**
 * The method that Argo CD's sync options select. `Replace` wins over `ServerSideApply`, and `Replace=false` is ignored.
 */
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

/** As in Argo CD, the resource's sync-options annotation wins over `usual`, the method for all other resources. */
export function applyMethodOf(data: JsonMap, usual: ApplyMethod = "client"): ApplyMethod {
  return methodOfSyncOptions(syncOptionsOf(data), usual);
}

export function isAppliedServerSide(data: JsonMap, usual: ApplyMethod | undefined): boolean {
  return applyMethodOf(data, usual) === "server";
}

/** Whether each deploy creates the object afresh, and so merges nothing: a hook, or an object with a generated name. */
export function isMadeAnew(data: JsonMap): boolean {
  const isHook = ["helm.sh/hook", "argocd.argoproj.io/hook"].some((name) => annotation(data, name));
  return isHook || !get(data, "metadata", "name");
}

/** The advice for a port change that client-side apply gets wrong, where no other deployer is known. */
export const USE_APPLY = "Deploy with `portmend apply`";
