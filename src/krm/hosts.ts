/** What the annotations of kustomize and kpt tell about a resource. */
import { posix } from "node:path";
import type { JsonMap } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { annotation, annotationText, isKind } from "../base/metadata.ts";
import type { Locator } from "../findings/finding.ts";
import { placeOf } from "../manifests/resources.ts";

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
  const packages = resources.filter((data) => isKind(data, "kpt.dev", "Kptfile") && data.upstream).map(folder);
  return (data) => packages.some((root) => folder(data).startsWith(root));
}
