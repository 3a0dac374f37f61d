/**
 * Finds keys that are written twice in one mapping. The last value wins, so the parsed data does not show the repeat.
 */

import { groupBy, isMap, listAt, type Path } from "../../base/data.ts";
import { childOf, itemsAlong, mergeSources, type Node, perMapping } from "./outline.ts";
import type { Resource } from "./resources.ts";

/**
 * The repeated keys along `path` and inside the value at `path`. Each result is a path from the top of the resource.
 */
export function repeatedFields({ document, root }: Resource, path: Path): Path[] {
  const { root: top, mayRepeatKeys } = document.outline;
  if (!mayRepeatKeys) return [];
  const nodes = [top, ...itemsAlong(top, [...root, ...path]).map((item) => item.node)].slice(root.length);
  const onTheWay = path.flatMap((step, i) => (isRepeated(nodes[i], step) ? [path.slice(0, i + 1)] : []));
  return [...onTheWay, ...repeatedInside(nodes[path.length], path)];
}

function repeatedInside(node: Node | undefined, path: Path): Path[] {
  if (!node) return [];
  const steps: Path = isMap(node.value) ? Object.keys(node.value) : [...listAt(node.value).keys()];
  return steps.flatMap((step) => {
    const inside = repeatedInside(childOf(node, step)?.node, [...path, step]);
    return isRepeated(node, step) ? [[...path, step], ...inside] : inside;
  });
}

function isRepeated(node: Node | undefined, step: Path[number]): boolean {
  return node !== undefined && typeof step === "string" && (timesWritten(node).get(step) ?? 0) > 1;
}

/** How often each key is written in one mapping. A key that overrides what a merge key brings is not a repeat. */
const timesWritten: (node: Node) => Map<string, number> = perMapping((items) => {
  const counts = new Map<string, number>();
  for (const source of mergeSources(items)) {
    for (const [key, count] of timesWritten(source)) counts.set(key, Math.max(count, counts.get(key) ?? 0));
  }
  for (const [key, same] of groupBy(items, (item) => item.key)) if (key !== undefined) counts.set(key, same.length);
  return counts;
});
