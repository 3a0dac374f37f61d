import type { JsonMap } from "../base/data.ts";
import { annotationText } from "../base/metadata.ts";
import type { Settings } from "./settings.ts";

/** As in Argo CD, a resource's own sync option wins over the way that the rest is applied. */
export function isAppliedServerSide(data: JsonMap, { applyWith }: Pick<Settings, "applyWith">): boolean {
  const written = annotationText(data, "argocd.argoproj.io/sync-options") ?? "";
  const options = written.split(",").map((option) => option.trim());
  if (options.includes("ServerSideApply=false")) return false;
  return applyWith === "server" || options.includes("ServerSideApply=true");
}
