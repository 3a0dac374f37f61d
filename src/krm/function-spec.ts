/** How a config tells its host to run the function. */
import { type JsonMap, textAt } from "../base/data.ts";
import { annotationText, isKind } from "../base/metadata.ts";
import type { Resource } from "../manifests/resources.ts";
import { Source } from "../manifests/source.ts";
import { readConfig } from "./config.ts";

export interface FunctionSpec {
  runtime: "exec" | "container" | undefined;
  /** The executable's path, or the image. */
  program: string;
}

export function functionSpecOf(config: JsonMap): FunctionSpec {
  const text =
    annotationText(config, "config.kubernetes.io/function") ?? annotationText(config, "config.k8s.io/function");
  const spec = new Source("the function annotation", text ?? "", "kustomize").documents[0]?.data;
  const image = textAt(spec, "container", "image");
  if (image) return { runtime: "container", program: image };
  const path = textAt(spec, "exec", "path");
  return { runtime: path ? "exec" : undefined, program: path ?? "" };
}

/** A ConfigMap can configure any function, so there the program's name tells. */
export function isPortmend(config: JsonMap): boolean {
  if (config.kind !== "ConfigMap") return isKind(config, "portmend.dev", "PortMend");
  return /(?:^|[/\\])portmend[^/\\]*$/.test(functionSpecOf(config).program);
}

/** Whether the function, listed with this config, restores from what the patches mean. */
export function canSee(config: Resource): boolean {
  const { mode = "restore", kustomization } = readConfig(config, []);
  return mode === "restore" && (functionSpecOf(config.data).runtime !== "container" || kustomization !== undefined);
}
