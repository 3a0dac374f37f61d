/** A parsed document cut down to its data and the places of its values, at a fraction of a syntax tree's memory. */
import { type CST, isAlias, isMap as isMapNode, isScalar, type Pair, type ParsedNode } from "yaml";
import { isMap, type Json, type JsonMap, type Path } from "../base/data.ts";
import { LIMITS } from "./limits.ts";
import { YamlProblem } from "./parse.ts";
import type { Span } from "./split.ts";

export interface Node extends Span {
  form: "scalar" | "alias" | "flow" | "block";
  /** With aliases and merge keys resolved. */
  value: Json;
  /** Whether other text can take the span's place: not so for blocks, tagged values and absent ones. */
  replaceable: boolean;
  items: readonly Item[];
  /** What an alias stands for. */
  target: Node | undefined;
}

/** An entry of a collection. It starts at its dash or key, and ends where its node does. */
export interface Item {
  key: string | undefined;
  start: number;
  node: Node;
}

export interface Outline {
  root: Node;
  anchored: boolean;
}

export class UnknownAlias extends YamlProblem {}

const MERGE_KEY = "<<";
const NO_ITEMS: readonly Item[] = [];
const LAYOUT = new Set(["space", "newline", "comment", "comma"]);

export function outline(contents: ParsedNode | null, text: string): Outline {
  const anchors = new Map<string, { node: Node; size: number }>();
  let values = 0;
  let aliased = 0;

  function visit(parsed: ParsedNode | null, fallback: number): Node {
    if (!parsed) return leaf("scalar", fallback, fallback, null, false);
    const before = values++;
    const node = convert(parsed);
    if (parsed.anchor) anchors.set(parsed.anchor, { node, size: values - before });
    return node;
  }

  function convert(parsed: ParsedNode): Node {
    const [start, end] = parsed.range;
    if (isAlias(parsed)) {
      const anchor = anchors.get(parsed.source);
      if (!anchor) throw new UnknownAlias("invalid YAML: an alias (*) has no complete anchor (&) before it", start);
      values += anchor.size;
      aliased += anchor.size;
      if (aliased > LIMITS.aliasedValues) {
        throw new YamlProblem(`aliases expand to more than ${LIMITS.aliasedValues} values`, start);
      }
      return { ...leaf("alias", start, end, anchor.node.value, true), target: anchor.node };
    }
    if (isScalar(parsed)) {
      const isBlock = parsed.srcToken?.type === "block-scalar";
      const trimmed = start === end ? skipBack(text, end, " \t") : end - (isBlock ? lineEndBefore(text, end) : 0);
      const replaceable = start < end && !isBlock && !parsed.tag;
      return leaf("scalar", Math.min(start, trimmed), trimmed, scalarValue(parsed.value), replaceable);
    }
    const token = parsed.srcToken;
    const items = isMapNode(parsed) ? parsed.items.map(pairItem) : sequenceItems(parsed.items, token);
    const value = isMapNode(parsed) ? mapValue(items) : items.map((item) => item.node.value);
    const last = items.at(-1)?.node.end ?? end;
    // The one pair of `[a: 1]` has no brackets to add another in, so it can only be replaced.
    if (!token) return leaf("scalar", items[0]?.start ?? start, last, value, true);
    const flow = token.type === "flow-collection";
    const form = flow ? "flow" : "block";
    return { form, start, end: flow ? end : last, value, replaceable: flow && !parsed.tag, items, target: undefined };
  }

  function pairItem({ key, value, srcToken }: Pair<ParsedNode, ParsedNode | null>): Item {
    const name = visit(key, 0);
    const start = (srcToken && itemStart(srcToken)) ?? name.start;
    return { key: String(name.value), start, node: visit(value, name.end) };
  }

  function sequenceItems(children: ParsedNode[], token: CST.Token | undefined): Item[] {
    const sources: CST.CollectionItem[] = token && "items" in token ? token.items : [];
    const starts = sources.map(itemStart).filter((start) => start !== undefined);
    return children.map((child, i) => ({ key: undefined, start: starts[i] ?? child.range[0], node: visit(child, 0) }));
  }

  return { root: visit(contents, 0), anchored: anchors.size > 0 };
}

function leaf(form: Node["form"], start: number, end: number, value: Json, replaceable: boolean): Node {
  return { form, start, end, value, replaceable, items: NO_ITEMS, target: undefined };
}

function itemStart({ start, key, sep, value }: CST.CollectionItem): number | undefined {
  return (start.find((token) => !LAYOUT.has(token.type)) ?? key ?? sep?.[0] ?? value)?.offset;
}

function scalarValue(value: unknown): Json {
  return typeof value === "string" || typeof value === "number" || typeof value === "boolean" ? value : null;
}

function mapValue(items: Item[]): JsonMap {
  let map: JsonMap = items.some(isMerge) ? inherited(items) : {};
  for (const item of items) {
    const { key = "", node } = item;
    // Assigning to `__proto__` would set no key.
    if (key === "__proto__") map = { ...map, [key]: node.value };
    else if (!isMerge(item)) map[key] = node.value;
  }
  return map;
}

export function isMerge({ key, node }: Item): boolean {
  return key === MERGE_KEY && [node.value].flat().every(isMap);
}

/** What a mapping's merge keys bring. Of several sources, the first wins. */
export function inherited(items: readonly Item[], read = (node: Node): Json | undefined => node.value): JsonMap {
  const sources = mergeSources(items).map(read).filter(isMap);
  return Object.fromEntries(sources.reverse().flatMap((source) => Object.entries(source)));
}

export function mergeSources(items: readonly Item[]): Node[] {
  const sources = items.filter(isMerge).map((item) => item.node);
  return sources.flatMap((node) => (isMap(node.value) ? [node] : (node.target ?? node).items.map((item) => item.node)));
}

/** The item that holds a key or index, wherever aliases and merge keys have put it. */
export function childOf(node: Node, step: Path[number]): Item | undefined {
  const { items } = node.target ?? node;
  if (typeof step === "number") return items[step];
  const own = items.findLast((item) => item.key === step);
  return own ?? mergeSources(items).reduce<Item | undefined>((found, base) => found ?? childOf(base, step), undefined);
}

export function skipBack(text: string, offset: number, characters: string): number {
  let at = offset;
  while (at > 0 && characters.includes(text.charAt(at - 1))) at--;
  return at;
}

/** The length of the line end just before `offset`. */
export function lineEndBefore(text: string, offset: number): number {
  return text[offset - 1] !== "\n" ? 0 : text[offset - 2] === "\r" ? 2 : 1;
}
