/** The outline of a JSON document. `JSON.parse` reads the data, and a value's offset is looked up only when needed. */

import { get, isMap, type Json } from "../../base/data.ts";
import { skip, skipAll } from "../text.ts";
import { LIMITS } from "./limits.ts";
import type { Item, Node, Outline } from "./outline.ts";

// Each group that repeats has a bound, as in block.ts. A longer string is left to `endOfString`.
const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*){0,999}"`;
const STRING_CONTENT = /[^"\\]*(?:\\.[^"\\]*){0,9999}/y;
const WORD = /[\w.+-]+/y;
const upTo = (marks: string): RegExp => new RegExp(`[^"${marks}]*(?:${STRING}[^"${marks}]*){0,999}`, "y");
const UP_TO_BRACKET = upTo("[\\]{}");
const UP_TO_BRACKET_OR_COMMA = upTo("[\\]{},");
const SEPARATORS = /[\s,:]*/y;

/**
 * Parses a JSON document. Undefined unless the text is a JSON object or array within the limits. The caller then tries
 * the YAML parser.
 */
export function jsonOutline(text: string): Outline | undefined {
  const start = skip(SEPARATORS, text, 0);
  const found = opensBracket(text, start) ? measureCollection(text, start, UP_TO_BRACKET_OR_COMMA) : undefined;
  if (!found) return undefined;
  try {
    const root = new JsonNode(text, start, found.end, JSON.parse(text));
    return { root, anchors: [], mayRepeatKeys: true, tokens: 0, values: found.values, aliasedBytes: 0 };
  } catch {
    return undefined;
  }
}

function opensBracket(text: string, offset: number): boolean {
  return text[offset] === "{" || text[offset] === "[";
}

/** The offset after the JSON value at `start`. Undefined for an object or array that is unclosed or past the limits. */
export function endOfJsonValue(text: string, start: number): number | undefined {
  if (opensBracket(text, start)) return measureCollection(text, start, UP_TO_BRACKET)?.end;
  return text[start] === '"' ? endOfString(text, start) : skip(WORD, text, start);
}

function endOfString(text: string, start: number): number {
  return skipAll(STRING_CONTENT, text, start + 1) + 1;
}

/**
 * Finds the end of an object or array by counting the brackets outside strings. Also counts the values: one for each
 * opening bracket and comma that `upToMark` stops at.
 */
function measureCollection(text: string, start: number, upToMark: RegExp): { end: number; values: number } | undefined {
  let depth = 0;
  let values = 0;
  for (let at = start; at < text.length; at = skip(upToMark, text, at)) {
    const mark = text[at];
    at = mark === '"' ? endOfString(text, at) : at + 1;
    if (mark === "{" || mark === "[") depth++;
    if (mark === "}" || mark === "]") depth--;
    else if (mark !== '"' && text[at] !== "}" && text[at] !== "]") values++;
    if (depth === 0) return { end: at, values };
    if (depth > LIMITS.depth || values > LIMITS.values) break;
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
      const keyEnd = hasKeys ? endOfString(text, start) : start;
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
    if (!hasRepeatedKey) return items;
    const last = new Map(items.map((item) => [item.key, item]));
    return items.map((item) => (last.get(item.key) === item ? item : this.#withOwnValue(item)));
  }

  /** `JSON.parse` keeps only the last value of a repeated key, so an earlier value is parsed from its own text. */
  #withOwnValue(item: Item): Item {
    const { start, end } = item.node;
    return { ...item, node: new JsonNode(this.#text, start, end, JSON.parse(this.#text.slice(start, end))) };
  }
}
