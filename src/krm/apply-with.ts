/** How a resource is applied, by the settings and by what its annotations tell Helm and Argo CD. */
import { get, type JsonMap } from "../base/data.ts";
import { annotation, annotationText } from "../base/metadata.ts";
import type { Settings } from "./settings.ts";

function syncOptions(data: JsonMap): string[] {
  const written = annotationText(data, "argocd.argoproj.io/sync-options") ?? "";
  return written.split(",").map((option) => option.trim());
}

/** As in Argo CD, a resource's own sync option wins over the way that the rest is applied. */
export function isAppliedServerSide(data: JsonMap, { applyWith }: Pick<Settings, "applyWith">): boolean {
  const options = syncOptions(data);
  if (options.includes("ServerSideApply=false")) return false;
  return applyWith === "server" || options.includes("ServerSideApply=true");
}

/** Nothing is merged into a hook, an object with a generated name, or one that Argo CD is told to replace. */
export function isMadeAnew(data: JsonMap): boolean {
  const isHook = ["helm.sh/hook", "argocd.argoproj.io/hook"].some((name) => annotation(data, name));
  return isHook || syncOptions(data).includes("Replace=true") || !get(data, "metadata", "name");
}
