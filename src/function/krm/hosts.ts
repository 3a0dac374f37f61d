/**
 * A host is the tool that runs a KRM function: kustomize or kpt. This file reads what a host sends, and how a config
 * tells the host to run the function.
 */

import { posix } from "node:path";
import { get, type Json, type JsonMap, listAt, textAt } from "../../base/data.ts";
import { InputError, type Place } from "../../base/errors.ts";
import { memo } from "../../base/memo.ts";
import type { Locator } from "../../kubernetes/findings/finding.ts";
import { annotation, annotationText, isKind } from "../../kubernetes/resource.ts";
import type { Edit } from "../../yaml/edit/splices.ts";
import { placeOf, type Resource } from "../../yaml/read/resources.ts";
import { Source } from "../../yaml/read/source.ts";

const INTERNAL = "internal.config.kubernetes.io";

/** kustomize puts this annotation on every item that it sends to a function. */
export const KUSTOMIZE_ID = "kustomize.config.k8s.io/id";

export function isUnderKustomize(data: JsonMap): boolean {
  return annotation(data, KUSTOMIZE_ID) !== undefined;
}

/** `kpt fn render` sets both of these annotations, and `kpt fn eval` sets only `seqindent`. */
export function isUnderKpt(data: JsonMap): boolean {
  return (
    !isUnderKustomize(data) && ["package-path", "seqindent"].some((name) => annotation(data, `${INTERNAL}/${name}`))
  );
}

export function formerly(data: JsonMap, what: "Names" | "Namespaces"): string[] {
  return annotationText(data, `${INTERNAL}/previous${what}`)?.split(",") ?? [];
}

/** The file from which the host read an item. */
function hostFile(data: JsonMap): Place | undefined {
  const read = (name: string): string | undefined =>
    annotationText(data, `${INTERNAL}/${name}`) ?? annotationText(data, `config.kubernetes.io/${name}`);
  const file = read("path");
  // kustomize's path annotation is invented, and names no real file.
  return file && !isUnderKustomize(data) ? { file, index: Number(read("index")) || 0 } : undefined;
}

/**
 * The place to report for an item. A line number in a host's ResourceList says nothing about the user's file, so under
 * kpt the place is only the file, and under kustomize there is no place.
 */
export const placeOfItem: Locator = (resource, path) =>
  isUnderKustomize(resource.data) ? undefined : (hostFile(resource.data) ?? placeOf(resource, path));

/**
 * Returns a test of whether a resource is in a kpt package that has an upstream, or in a subpackage of such a package.
 */
export function upstreamTest(resources: JsonMap[]): (data: JsonMap) => boolean {
  const folder = (data: JsonMap): string =>
    posix.join(
      "/",
      annotationText(data, `${INTERNAL}/package-path`) ?? "",
      posix.dirname(hostFile(data)?.file ?? ""),
      "/",
    );
  const packages = resources.filter((data) => isKptfile(data) && data.upstream).map(folder);
  return (data) => packages.some((root) => folder(data).startsWith(root));
}

/** Whether a kpt mutator has `explicitProtocols: false`, in its `configMap` or in the PortMend at its `configPath`. */
export function mutatorLeavesImplicit(resources: JsonMap[]): boolean {
  const isOff = (settings: Json | undefined): boolean => String(get(settings, "explicitProtocols")) === "false";
  const offIn = resources.filter((data) => isPortmend(data) && isOff(data.spec)).map((data) => hostFile(data)?.file);
  return resources
    .filter(isKptfile)
    .flatMap((data) => listAt(data, "pipeline", "mutators"))
    .some((mutator) => {
      const path = textAt(mutator, "configPath");
      return path ? offIn.includes(posix.normalize(path)) : isOff(get(mutator, "configMap"));
    });
}

function isKptfile(data: JsonMap): boolean {
  return isKind(data, "kpt.dev", "Kptfile");
}

/** The input's ResourceList, if the input consists of exactly one. */
export function findResourceList(resources: Resource[], documentCount: number): Resource | undefined {
  const [first] = resources;
  if (documentCount !== 1 || first?.data.kind !== "ResourceList" || first.root.length > 0) return undefined;
  if (!Array.isArray(first.data.items ?? []))
    throw new InputError("a ResourceList's items must be a list", placeOf(first, ["items"]));
  return first;
}

/** Appends to the ResourceList's `results`, and keeps the results of earlier functions. */
export function addResults(list: Resource, results: JsonMap[]): Edit[] {
  return results.length === 0
    ? []
    : [{ resource: list, path: ["results"], value: [...listAt(list.data, "results"), ...results] }];
}

/** How a config tells its host to run the function. */
export interface FunctionSpec {
  runtime: "exec" | "container" | undefined;
  /** The executable's path, or the image. */
  program: string;
}

/** Cached, because most configs in a repository have the same function annotation. */
const parsedSpecs = memo<Json | undefined>();

export function functionSpecOf(config: JsonMap): FunctionSpec {
  const text =
    annotationText(config, "config.kubernetes.io/function") ?? annotationText(config, "config.k8s.io/function");
  const spec = parsedSpecs(
    text ?? "",
    () => new Source("the function annotation", text ?? "", "kustomize").documents[0]?.data,
  );
  const image = textAt(spec, "container", "image");
  if (image) return { runtime: "container", program: image };
  const path = textAt(spec, "exec", "path");
  return { runtime: path ? "exec" : undefined, program: path ?? "" };
}

/**
 * Whether a function config is for portmend. A ConfigMap can configure any function, so a ConfigMap counts only if the
 * name of its executable or image starts with "portmend".
 */
export function isPortmend(config: JsonMap): boolean {
  if (config.kind !== "ConfigMap") return isKind(config, "portmend.dev", "PortMend");
  return /(?:^|[/\\])portmend[^/\\]*$/.test(functionSpecOf(config).program);
}
