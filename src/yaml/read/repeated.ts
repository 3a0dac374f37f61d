/** Keys that are written twice. The last one counts, so the data shows nothing of them. */

import { isMap, listAt, type Path } from "../../base/data.ts";
import { childOf, itemsAlong, mergeSources, type Node } from "./outline.ts";
import type { Resource } from "./resources.ts";

/** The repeated keys on the way from the resource to `path`, and inside the value there, as paths in the resource. */
export function repeatedFields({ document, root }: Resource, path: Path): Path[] {
  const { root: top, mayRepeatKeys } = document.outline;
  if (!mayRepeatKeys) return [];
  const nodes = [top, ...itemsAlong(top, [...root, ...path]).map((item) => item.node)].slice(root.length);
  const onTheWay = path.flatMap((step, i) => (timesWritten(nodes[i], step) > 1 ? [path.slice(0, i + 1)] : []));
  return [...onTheWay, ...repeatedInside(nodes[path.length], path)];
}

function repeatedInside(node: Node | undefined, path: Path): Path[] {
  if (!node) return [];
  const steps: Path = isMap(node.value) ? Object.keys(node.value) : [...listAt(node.value).keys()];
  return steps.flatMap((step) => {
    const inside = repeatedInside(childOf(node, step)?.node, [...path, step]);
    return timesWritten(node, step) > 1 ? [[...path, step], ...inside] : inside;
  });
}

/** In one mapping. To override what a merge key brings is no repeat. */
function timesWritten(node: Node | undefined, step: Path[number]): number {
  if (!node || typeof step === "number") return 0;
  const { items } = node.target ?? node;
  const own = items.filter(({ key }) => key === step).length;
  return own || Math.max(0, ...mergeSources(items).map((source) => timesWritten(source, step)));
}
