import { type JsonMap, listAt } from "../base/data.ts";
import { InputError } from "../base/errors.ts";
import { type Change, placeOf, type Resource } from "../manifests/resources.ts";

/** The ResourceList that is the whole input, if there is one. */
export function findResourceList(resources: Resource[], documentCount: number): Resource | undefined {
  const [first] = resources;
  if (documentCount !== 1 || first?.data.kind !== "ResourceList" || first.root.length > 0) return undefined;
  if (!Array.isArray(first.data.items ?? []))
    throw new InputError("a ResourceList's items must be a list", placeOf(first, ["items"]));
  return first;
}

/** Results of earlier functions stay. */
export function addResults(list: Resource, results: JsonMap[]): Change[] {
  return results.length === 0
    ? []
    : [{ resource: list, path: ["results"], value: [...listAt(list.data, "results"), ...results] }];
}
