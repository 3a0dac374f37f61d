/** A parsed document cut down to its data and the places of its values, at a fraction of a syntax tree's memory. */

import { isMap, type Json, type Path } from "../../base/data.ts";
import type { Span } from "../text.ts";

export interface Outline {
  root: Node;
  /** Where each `&name` is written. */
  anchors: Span[];
  /** False when it is known that no mapping has a key twice, which spares a search. */
  mayRepeatKeys: boolean;
  /** What it counts against the limits of the same names. */
  tokens: number;
  values: number;
  aliasedBytes: number;
}

export interface Node extends Span {
  /** A "literal" is a scalar written below `|` or `>`, with no tag. */
  form: "scalar" | "literal" | "alias" | "flow" | "block";
  /** With aliases and merge keys resolved. */
  value: Json;
  /** Whether a new value can be written in the span's place. It cannot for a block, a tagged value or an empty one. */
  replaceable: boolean;
  readonly items: readonly Item[];
  /** What an alias stands for. */
  target: Node | undefined;
}

/** An entry of a collection. It starts at its dash or key, and ends where its node does. */
export interface Item {
  key: string | undefined;
  start: number;
  node: Node;
  /** Set for a merge key (`<<`): whether it overrides the keys above it, or yields to all the mapping's own keys. */
  merge?: "overrides" | "yields";
}

/** A mapping's items in such an order that the last to set a key wins. */
export function byPrecedence(items: readonly Item[]): readonly Item[] {
  const yields = ({ merge }: Item): boolean => merge === "yields";
  return items.some(yields) ? [...items.filter(yields), ...items.filter((item) => !yields(item))] : items;
}

/** The mappings that merge keys bring in, in such an order that the last wins. Within `<<: [a, b]`, `a` wins. */
export function mergeSources(items: readonly Item[]): Node[] {
  return items
    .filter((item) => item.merge)
    .flatMap(({ node }) => (isMap(node.value) ? [node] : node.items.map((item) => item.node).reverse()));
}

/** Remembers the answer for a large mapping, which may be asked about once for each of its keys. */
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

/** The item that holds a key or index, wherever aliases and merge keys have put it. */
export function childOf(node: Node, step: Path[number]): Item | undefined {
  return typeof step === "number" ? (node.target ?? node).items[step] : itemsByKey(node).get(step);
}

/** The items on the way to `path`, as far as it exists. */
export function itemsAlong(root: Node, path: Path): Item[] {
  const items: Item[] = [];
  for (const step of path) {
    const item = childOf(items.at(-1)?.node ?? root, step);
    if (!item) break;
    items.push(item);
  }
  return items;
}
