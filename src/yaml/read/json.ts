/** The outline of a JSON document: `JSON.parse` reads it, and a value's place is found only when it is asked for. */

import { get, isMap, type Json } from "../../base/data.ts";
import { skip } from "../text.ts";
import { LIMITS } from "./limits.ts";
import type { Item, Node, Outline } from "./outline.ts";

const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
const SCALAR = new RegExp(String.raw`${STRING}|[\w.+-]+`, "y");
const UP_TO_BRACKET = new RegExp(String.raw`[^"[\]{}]*(?:${STRING}[^"[\]{}]*){0,999}`, "y");
const SEPARATORS = /[\s,:]*/y;

/** Undefined if the text is no JSON object or array within the limits. The YAML parser then has the say. */
export function jsonOutline(text: string): Outline | undefined {
  const start = skip(SEPARATORS, text, 0);
  const end = opensBracket(text, start) ? endOfJsonValue(text, start) : undefined;
  if (end === undefined) return undefined;
  try {
    return { root: new JsonNode(text, start, end, JSON.parse(text)), anchors: [], mayRepeatKeys: true };
  } catch {
    return undefined;
  }
}

function opensBracket(text: string, offset: number): boolean {
  return text[offset] === "{" || text[offset] === "[";
}

/** In JSON, only a string can hide a bracket. Undefined for a value that does not end, or is past the limits. */
export function endOfJsonValue(text: string, start: number): number | undefined {
  if (!opensBracket(text, start)) return skip(SCALAR, text, start);
  let depth = 0;
  let collections = 0;
  for (let at = start; at < text.length; at = skip(UP_TO_BRACKET, text, at)) {
    if (text[at] === '"') {
      const end = skip(SCALAR, text, at);
      if (end === at) break;
      at = end;
    } else if (opensBracket(text, at++)) {
      if (++depth > LIMITS.depth || ++collections > LIMITS.entries) break;
    } else if (--depth === 0) {
      return at;
    }
  }
  return undefined;
}

class JsonNode implements Node {
  readonly start: number;
  readonly end: number;
  readonly value: Json;
  readonly replaceable = true;
  readonly target = undefined;
  readonly #text: string;
  #items: Item[] | undefined;

  constructor(text: string, start: number, end: number, value: Json) {
    this.#text = text;
    this.start = start;
    this.end = end;
    this.value = value;
  }

  get form(): Node["form"] {
    return opensBracket(this.#text, this.start) ? "flow" : "scalar";
  }

  get items(): Item[] {
    this.#items ??= this.form === "flow" ? this.#findItems() : [];
    return this.#items;
  }

  #findItems(): Item[] {
    const text = this.#text;
    const hasKeys = isMap(this.value);
    const items: Item[] = [];
    for (let start = skip(SEPARATORS, text, this.start + 1); start < this.end - 1; ) {
      const keyEnd = hasKeys ? skip(SCALAR, text, start) : start;
      const key: string | undefined = hasKeys ? JSON.parse(text.slice(start, keyEnd)) : undefined;
      const valueStart = skip(SEPARATORS, text, keyEnd);
      const end = endOfJsonValue(text, valueStart) ?? this.end;
      items.push({
        key,
        start,
        node: new JsonNode(text, valueStart, end, get(this.value, key ?? items.length) ?? null),
      });
      start = skip(SEPARATORS, text, end);
    }
    const hasRepeatedKey = isMap(this.value) && Object.keys(this.value).length < items.length;
    return hasRepeatedKey ? items.map((item) => this.#withOwnValue(item, items)) : items;
  }

  /** The data holds only the last value of a key that is written twice. */
  #withOwnValue(item: Item, items: Item[]): Item {
    if (items.findLast(({ key }) => key === item.key) === item) return item;
    const { start, end } = item.node;
    return { ...item, node: new JsonNode(this.#text, start, end, JSON.parse(this.#text.slice(start, end))) };
  }
}
