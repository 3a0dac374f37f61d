/**
 * An outline is a parsed document's data with the offset of each value. It needs far less memory than a syntax tree.
 */

import { isMap, type Json, type Path } from "../../base/data.ts";
import type { Span } from "../text.ts";

export interface Outline {
  root: Node;
  /** Where each `&name` is written. */
  anchors: Span[];
  /** False if no mapping has a repeated key, so that `repeatedFields` can skip its search. */
  mayRepeatKeys: boolean;
  /** These three numbers count against the `LIMITS` of the same names. */
  tokens: number;
  values: number;
  aliasedBytes: number;
}

export interface Node extends Span {
  /** A "literal" is a scalar written below `|` or `>`, with no tag. */
  form: "scalar" | "literal" | "alias" | "flow" | "block";
  /** The node's data, with aliases and merge keys resolved. */
  value: Json;
  /** Whether a new value can simply overwrite the node's text. False for a block, a tagged value and an empty value. */
  replaceable: boolean;
  readonly items: readonly Item[];
  /** For a YAML alias: the node that has the anchor. */
  target: Node | undefined;
}

/** An entry of a list or mapping. The entry starts at its dash or key, and ends where its node ends. */
export interface Item {
  key: string | undefined;
  start: number;
  node: Node;
  /** Set only for a merge key (`<<`). The merged values override the keys above, or yield to all the mapping's keys. */
  merge?: "overrides" | "yields";
}

/** A mapping's items, ordered so that the last item to set a key wins. */
export function byPrecedence(items: readonly Item[]): readonly Item[] {
  const yields = ({ merge }: Item): boolean => merge === "yields";
  return items.some(yields) ? [...items.filter(yields), ...items.filter((item) => !yields(item))] : items;
}

/** The mappings that merge keys bring in, ordered so that the last mapping wins. Within `<<: [a, b]`, `a` wins. */
export function mergeSources(items: readonly Item[]): Node[] {
  return items
    .filter((item) => item.merge)
    .flatMap(({ node }) => (isMap(node.value) ? [node] : node.items.map((item) => item.node).reverse()));
}

/** Caches the result of `work` for each large mapping, since a caller may ask once for each of the mapping's keys. */
export function perMapping<Value>(
  work: (items: readonly Item[]) => Map<string, Value>,
): (node: Node) => Map<string, Value> {
  const known = new WeakMap<readonly Item[], Map<string, Value>>();
  return (node) => {
    const { items } = node.target ?? node;
    const answer = known.get(items) ?? work(items);
    if (items.length + answer.size > 64) known.set(items, answer);
    return answer;
  };
}

const itemsByKey: (node: Node) => Map<string, Item> = perMapping((items) => {
  const winners = new Map<string, Item>();
  for (const item of byPrecedence(items)) {
    if (item.merge) {
      for (const source of mergeSources([item])) for (const [key, inner] of itemsByKey(source)) winners.set(key, inner);
    } else if (item.key !== undefined) {
      winners.set(item.key, item);
    }
  }
  return winners;
});

/** A node's item for a key or an index, following aliases and merge keys. */
export function childOf(node: Node, step: Path[number]): Item | undefined {
  return typeof step === "number" ? (node.target ?? node).items[step] : itemsByKey(node).get(step);
}

/** The item for each step of `path`, up to the first step that does not exist. */
export function itemsAlong(root: Node, path: Path): Item[] {
  const items: Item[] = [];
  for (const step of path) {
    const item = childOf(items.at(-1)?.node ?? root, step);
    if (!item) break;
    items.push(item);
  }
  return items;
}
