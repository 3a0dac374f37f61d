/** What kustomize and kpt send to a function, and how a config tells them to run it. */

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

/** kustomize marks the items that it sends with this. */
export const KUSTOMIZE_ID = "kustomize.config.k8s.io/id";

export function isUnderKustomize(data: JsonMap): boolean {
  return annotation(data, KUSTOMIZE_ID) !== undefined;
}

/** `kpt fn render` sends both of these, and `kpt fn eval` only the second. */
export function isUnderKpt(data: JsonMap): boolean {
  return (
    !isUnderKustomize(data) && ["package-path", "seqindent"].some((name) => annotation(data, `${INTERNAL}/${name}`))
  );
}

export function formerly(data: JsonMap, what: "Names" | "Namespaces"): string[] {
  return annotationText(data, `${INTERNAL}/previous${what}`)?.split(",") ?? [];
}

/** The file that the host of a function read an item from. */
function hostFile(data: JsonMap): Place | undefined {
  const read = (name: string): string | undefined =>
    annotationText(data, `${INTERNAL}/${name}`) ?? annotationText(data, `config.kubernetes.io/${name}`);
  const file = read("path");
  // kustomize makes a path up.
  return file && !isUnderKustomize(data) ? { file, index: Number(read("index")) || 0 } : undefined;
}

/** A line of a host's ResourceList is no line of the user's file, so there only the file is given. */
export const placeOfItem: Locator = (resource, path) =>
  isUnderKustomize(resource.data) ? undefined : (hostFile(resource.data) ?? placeOf(resource, path));

/** Tells whether a resource lies in a kpt package, or below one, that tracks an upstream. */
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

/** Whether a mutator of a kpt pipeline has `explicitProtocols: false`, in the Kptfile or in a PortMend that it names. */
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

/** The ResourceList that is the whole input, if there is one. */
export function findResourceList(resources: Resource[], documentCount: number): Resource | undefined {
  const [first] = resources;
  if (documentCount !== 1 || first?.data.kind !== "ResourceList" || first.root.length > 0) return undefined;
  if (!Array.isArray(first.data.items ?? []))
    throw new InputError("a ResourceList's items must be a list", placeOf(first, ["items"]));
  return first;
}

/** Results of earlier functions stay. */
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

/** The configs of a repository mostly have the same annotation. */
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

/** A ConfigMap can configure any function, so there the program's name tells. */
export function isPortmend(config: JsonMap): boolean {
  if (config.kind !== "ConfigMap") return isKind(config, "portmend.dev", "PortMend");
  return /(?:^|[/\\])portmend[^/\\]*$/.test(functionSpecOf(config).program);
}
