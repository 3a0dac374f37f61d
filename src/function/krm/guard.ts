/**
 * Without --enable-exec, kustomize silently skips an exec function. To catch that, a config can come with a guard: a
 * patch that deletes a marker resource, which only the function adds. If the function is skipped, the patch finds no
 * marker and fails the build.
 */

import { type JsonMap, listAt, mapAt, textAt } from "../../base/data.ts";
import { attempt } from "../../base/errors.ts";
import { annotationText, isKind, resourceName } from "../../kubernetes/resource.ts";
import { writeSources } from "../../yaml/edit/write.ts";
import { readResources } from "../../yaml/read/resources.ts";
import { Source } from "../../yaml/read/source.ts";
import { isPortmend, isUnderKpt } from "./hosts.ts";

const MARKER_KIND = "Guard";

/**
 * The name of the marker that a config asks for. The name is written as a message, because kustomize's error shows it
 * to the user.
 */
function markerNameOf(config: JsonMap): string | undefined {
  return annotationText(config, "portmend.dev/guard");
}

/**
 * Adds the marker that the function config asks for to the text of a ResourceList. Under kpt no marker is added,
 * because kpt runs no guard that would delete the marker.
 */
export function withMarker(text: string, config: JsonMap): string {
  const name = markerNameOf(config);
  if (!name || isUnderKpt(config)) return text;
  const source = new Source("the output", text);
  const [list] = readResources(source, { wants: () => false });
  if (!list) return text;
  // The marker is local config, so kustomize leaves the marker out of its output even if the user removed the guard.
  const metadata = { name, annotations: { "config.kubernetes.io/local-config": "true" } };
  const marker = { apiVersion: "portmend.dev/v1alpha1", kind: MARKER_KIND, metadata };
  const items = listAt(list.data, "items");
  const edit = { resource: list, path: ["items"], value: [marker, ...items], from: [undefined, ...items.keys()] };
  return writeSources([source], [edit]).join("");
}

/**
 * Filters out each guard whose marker an earlier config asks for. A guard with no marker is kept, so that it fails the
 * build as it would in kustomize.
 */
export function withoutGuards<Config>(configs: Config[], dataOf: (config: Config) => JsonMap): Config[] {
  const markers = new Set<string | undefined>();
  return configs.filter((config) => {
    const data = dataOf(config);
    if (markerNameOf(data) && isPortmend(data)) markers.add(markerNameOf(data));
    const deleted = markers.size > 0 ? markerDeletedBy(data) : undefined;
    return deleted === undefined || !markers.delete(deleted);
  });
}

function markerDeletedBy(config: JsonMap): string | undefined {
  const text = config.kind === "PatchTransformer" ? textAt(config, "patch") : undefined;
  if (!text?.includes(MARKER_KIND)) return undefined;
  const patch = mapAt(attempt(() => new Source("the guard", text, "kustomize").documents[0]?.data));
  return isKind(patch, "portmend.dev", MARKER_KIND) && patch.$patch === "delete" ? resourceName(patch) : undefined;
}
