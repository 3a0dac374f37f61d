/**
 * kustomize skips an exec function in silence unless it is given --enable-exec. So a config can come with a guard: a
 * patch that deletes a marker resource, which only the function adds. With no marker, the patch fails the build.
 */

import { type JsonMap, listAt, mapAt, textAt } from "../../base/data.ts";
import { attempt } from "../../base/errors.ts";
import { annotationText, isKind, resourceName } from "../../kubernetes/resource.ts";
import { writeSources } from "../../yaml/edit/write.ts";
import { readResources } from "../../yaml/read/resources.ts";
import { Source } from "../../yaml/read/source.ts";
import { isPortmend, isUnderKpt } from "./hosts.ts";

const MARKER_KIND = "Guard";

/** The name of the marker that a config asks for. kustomize's error shows that name to the user. */
function markerNameOf(config: JsonMap): string | undefined {
  return annotationText(config, "portmend.dev/guard");
}

/** The text of a ResourceList, with the marker that its function config asks for. kpt runs no guard, so it gets none. */
export function withMarker(text: string, config: JsonMap): string {
  const name = markerNameOf(config);
  if (!name || isUnderKpt(config)) return text;
  const source = new Source("the output", text);
  const [list] = readResources(source, { wants: () => false });
  if (!list) return text;
  // If the guard was taken out of the file, kustomize still keeps a local config out of its output.
  const metadata = { name, annotations: { "config.kubernetes.io/local-config": "true" } };
  const marker = { apiVersion: "portmend.dev/v1alpha1", kind: MARKER_KIND, metadata };
  const items = listAt(list.data, "items");
  const edit = { resource: list, path: ["items"], value: [marker, ...items], from: [undefined, ...items.keys()] };
  return writeSources([source], [edit]).join("");
}

/** Leaves out each guard whose marker an earlier config asks for. Any other guard fails the build, and so it stays. */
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
