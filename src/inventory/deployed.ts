/** What is deployed now, from `--against`: earlier manifests, live objects or both. */
import { groupBy, type JsonMap } from "../base/data.ts";
import { groupOf, isLocalConfig, resourceName, statedNamespace } from "../base/metadata.ts";
import { isLive } from "../krm/live.ts";
import type { Resource } from "../manifests/resources.ts";

/** One object in a cluster. At least one of the two is known. */
export interface Deployment {
  earlier: JsonMap | undefined;
  live: JsonMap | undefined;
}

/** The objects that a manifest would be applied to. One with no namespace goes wherever it is applied. */
export type Deployed = (manifest: JsonMap) => Deployment[];

export function indexDeployed(resources: Resource[]): Deployed {
  if (resources.length === 0) return () => [];
  const objects = resources.map(({ data }) => data).filter((data) => !isLocalConfig(data));
  const namesakes = groupBy(objects, (data) => keyOf(data));
  const inNamespace = groupBy(objects, (data) => keyOf(data, statedNamespace(data)));

  return (manifest) => {
    const stated = statedNamespace(manifest);
    const all: JsonMap[] = stated ? [] : (namesakes.get(keyOf(manifest)) ?? []);
    const namespaces = stated ? [stated] : new Set(all.filter(isLive).map(statedNamespace));
    const deploymentIn = (namespace: string | undefined): Deployment => {
      const found = [undefined, namespace].flatMap((one) => inNamespace.get(keyOf(manifest, one)) ?? []);
      return { earlier: found.findLast((data) => !isLive(data)), live: found.findLast(isLive) };
    };
    const known = ({ earlier, live }: Deployment): boolean => Boolean(earlier ?? live);
    const closest = Array.from(namespaces, deploymentIn);
    if (closest.length > 0) return closest.filter(known);
    const unplaced = deploymentIn(undefined);
    return known(unplaced) ? [unplaced] : all.map((earlier) => ({ earlier, live: undefined }));
  };
}

function keyOf(data: JsonMap, namespace = ""): string {
  return `${groupOf(data)} ${String(data.kind)} ${resourceName(data)} ${namespace}`;
}
