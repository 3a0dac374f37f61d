import { type JsonMap, listAt } from "../data.ts";
import type { Change, Resource } from "../manifests/resources.ts";

/** The ResourceList that is the whole input, if there is one. */
export function findResourceList(resources: Resource[], documentCount: number): Resource | undefined {
  const [first] = resources;
  return documentCount === 1 && first?.data.kind === "ResourceList" && first.root.length === 0 ? first : undefined;
}

/** Results of earlier functions stay. */
export function addResults(list: Resource, results: JsonMap[]): Change[] {
  return results.length === 0
    ? []
    : [{ resource: list, path: ["results"], value: [...listAt(list.data, "results"), ...results] }];
}
