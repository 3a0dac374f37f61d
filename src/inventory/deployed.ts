/** What is deployed now, from `--against`: earlier manifests, live objects or both. */
import { groupBy, type JsonMap } from "../base/data.ts";
import { groupOf, isLocalConfig, resourceName, statedNamespace } from "../base/metadata.ts";
import { isLive } from "../krm/live.ts";
import type { Resource } from "../manifests/resources.ts";

/** One object in a cluster. At least one of the two is known. */
export interface DeployedObject {
  earlier: JsonMap | undefined;
  live: JsonMap | undefined;
}

/** The objects that a manifest would be applied to. One with no namespace goes wherever it is applied. */
export type Deployed = (manifest: JsonMap) => DeployedObject[];

export function indexDeployed(resources: Resource[]): Deployed {
  if (resources.length === 0) return () => [];
  const objects = resources.map(({ data }) => data).filter((data) => !isLocalConfig(data));
  const namesakes = groupBy(objects, (data) => keyOf(data));
  const inNamespace = groupBy(objects, (data) => keyOf(data, statedNamespace(data)));

  /** An earlier manifest with no namespace may have been applied to this one. */
  function objectIn(namespace: string | undefined, manifest: JsonMap): DeployedObject[] {
    const found = [undefined, namespace].flatMap((one) => inNamespace.get(keyOf(manifest, one)) ?? []);
    if (found.length === 0) return [];
    return [{ earlier: found.findLast((data) => !isLive(data)), live: found.findLast(isLive) }];
  }

  return (manifest) => {
    const stated = statedNamespace(manifest);
    if (stated) return objectIn(stated, manifest);
    const all: JsonMap[] = namesakes.get(keyOf(manifest)) ?? [];
    const liveNamespaces = new Set(all.filter(isLive).map(statedNamespace));
    if (liveNamespaces.size > 0) return [...liveNamespaces].flatMap((namespace) => objectIn(namespace, manifest));
    const unplaced = objectIn(undefined, manifest);
    return unplaced.length > 0 ? unplaced : all.map((earlier) => ({ earlier, live: undefined }));
  };
}

function keyOf(data: JsonMap, namespace = ""): string {
  return `${groupOf(data)} ${String(data.kind)} ${resourceName(data)} ${namespace}`;
}
