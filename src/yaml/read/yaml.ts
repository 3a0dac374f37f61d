/** Builds the outline of a YAML document from the syntax tree that `yaml` parses. */

import { type CST, isAlias, isMap as isMapNode, isScalar, type Pair, type ParsedNode } from "yaml";
import { isMap, type Json, type JsonMap, mapAt } from "../../base/data.ts";
import { lineEndBefore, skipBack } from "../text.ts";
import { BYTES_PER_VALUE, mostAliasedBytes } from "./limits.ts";
import { byPrecedence, type Item, mergeSources, type Node, type Outline } from "./outline.ts";
import { parseYaml, YamlProblem } from "./parse.ts";
import { type Dialect, keyText, scalarValue, TAG } from "./scalars.ts";

export class UnknownAlias extends YamlProblem {}

export class TooManyAliases extends YamlProblem {
  constructor(limit: number, offset: number) {
    super(`YAML aliases expand to more than ${Math.floor(limit / 2 ** 20)} MiB`, offset);
  }
}

const NO_ITEMS: readonly Item[] = [];
const LAYOUT = new Set(["space", "newline", "comment", "comma"]);

export function yamlOutline(text: string, dialect: Dialect): Outline {
  const { root: contents, anchors, tokens } = parseYaml(text);
  const anchored = new Map<string, { node: Node; values: number; characters: number }>();
  const mostAliased = mostAliasedBytes(text.length);
  let values = 0;
  let characters = 0;
  let keys = 0;
  let aliasedBytes = 0;
  let mayRepeatKeys = false;

  function visit(parsed: ParsedNode | null, fallback: number): Node {
    if (!parsed) return leaf("scalar", fallback, fallback, null, false);
    const valuesBefore = values++;
    const charactersBefore = characters;
    const node = convert(parsed);
    if (parsed.anchor)
      anchored.set(parsed.anchor, { node, values: values - valuesBefore, characters: characters - charactersBefore });
    return node;
  }

  function convert(parsed: ParsedNode): Node {
    const [start, end] = parsed.range;
    if (isAlias(parsed)) {
      const anchor = anchored.get(parsed.source);
      if (!anchor) throw new UnknownAlias("invalid YAML: an alias (*) has no complete anchor (&) before it", start);
      values += anchor.values;
      characters += anchor.characters;
      aliasedBytes += anchor.values * BYTES_PER_VALUE + anchor.characters;
      if (aliasedBytes > mostAliased) throw new TooManyAliases(mostAliased, start);
      return { ...leaf("alias", start, end, anchor.node.value, true), target: anchor.node };
    }
    if (isScalar(parsed)) {
      characters += parsed.source.length;
      const isBlock = parsed.srcToken?.type === "block-scalar";
      const trimmed = start === end ? skipBack(text, end, " \t") : end - (isBlock ? lineEndBefore(text, end) : 0);
      const replaceable = start < end && !isBlock && !parsed.tag;
      const form = isBlock && !parsed.tag ? "literal" : "scalar";
      return leaf(form, Math.min(start, trimmed), trimmed, scalarValue(parsed, dialect), replaceable);
    }
    const token = parsed.srcToken;
    const items = isMapNode(parsed) ? parsed.items.map(pairItem) : sequenceItems(parsed.items, token);
    const value = isMapNode(parsed) ? mapValue(items) : items.map((item) => item.node.value);
    mayRepeatKeys ||= isMap(value) && (items.some(({ merge }) => merge) || Object.keys(value).length < items.length);
    const last = items.at(-1)?.node.end ?? end;
    // The mapping in `[a: 1]` has no braces, so no key can be added. Treating it as a scalar gets it replaced whole.
    if (!token) return leaf("scalar", items[0]?.start ?? start, last, value, true);
    const flow = token.type === "flow-collection";
    const form = flow ? "flow" : "block";
    return { form, start, end: flow ? end : last, value, replaceable: flow && !parsed.tag, items, target: undefined };
  }

  function pairItem({ key, value, srcToken }: Pair<ParsedNode, ParsedNode | null>): Item {
    const name = visit(key, 0);
    keys++;
    if (typeof name.value === "object" && name.value !== null) {
      throw new YamlProblem("invalid YAML: a key is not text (is this a template that was not rendered?)", name.start);
    }
    const start = (srcToken && itemStart(srcToken)) ?? name.start;
    const item = { key: keyText(name.value), start, node: visit(value, name.end) };
    if (!isMergeKey(key)) return item;
    if (!isMergeable(item.node)) throw new YamlProblem("invalid YAML: a merge key (<<) takes only mappings", start);
    return { ...item, merge: dialect === "kubectl" ? "overrides" : "yields" };
  }

  function sequenceItems(children: ParsedNode[], token: CST.Token | undefined): Item[] {
    const sources: CST.CollectionItem[] = token && "items" in token ? token.items : [];
    const starts = sources.map(itemStart).filter((start) => start !== undefined);
    return children.map((child, i) => ({ key: undefined, start: starts[i] ?? child.range[0], node: visit(child, 0) }));
  }

  const root = visit(contents, 0);
  return { root, anchors, mayRepeatKeys, tokens, values: values - keys, aliasedBytes };
}

function leaf(form: Node["form"], start: number, end: number, value: Json, replaceable: boolean): Node {
  return { form, start, end, value, replaceable, items: NO_ITEMS, target: undefined };
}

function itemStart({ start, key, sep, value }: CST.CollectionItem): number | undefined {
  return (start.find((token) => !LAYOUT.has(token.type)) ?? key ?? sep?.[0] ?? value)?.offset;
}

/** Go prints a merge key as `!!merge <<`. A quoted `"<<"` is an ordinary key. */
function isMergeKey(key: ParsedNode): boolean {
  if (!isScalar(key) || key.source !== "<<") return false;
  return key.tag ? key.tag === `${TAG}merge` || key.tag === "!" : key.type === "PLAIN";
}

function isMergeable({ value, target }: Node): boolean {
  return isMap(value) || (Array.isArray(value) && !target && value.every(isMap));
}

function mapValue(items: Item[]): JsonMap {
  const map: JsonMap = {};
  for (const item of byPrecedence(items)) {
    if (!item.merge) setKey(map, item.key ?? "", item.node.value);
    else
      for (const { value } of mergeSources([item]))
        for (const pair of Object.entries(mapAt(value))) setKey(map, ...pair);
  }
  return map;
}

function setKey(map: JsonMap, key: string, value: Json): void {
  // An assignment to `__proto__` would set the prototype.
  if (key === "__proto__") Object.defineProperty(map, key, { value, enumerable: true, writable: true });
  else map[key] = value;
}
