/** Finds the items of a list, so that each is parsed on its own or not at all. Where unsure, it finds none. */
import { type Json, listAt, textAt } from "../base/data.ts";
import type { Splice } from "./layout.ts";
import { lineEndBefore } from "./outline.ts";
import { opening, plainKind, type Span, spansBetween } from "./split.ts";

export interface Items {
  items: (Span & { kind: string | undefined })[];
  /** Puts one empty item in the place of all, which leaves the text around them to parse. */
  standIn: Splice;
}

export function isListKind(kind: string | undefined): boolean {
  return kind?.endsWith("List") ?? false;
}

export function splitItems(document: string, kind: string | undefined): Items | undefined {
  if (isListKind(kind)) return blockItems(document);
  return kind === undefined && /^\s*\{/.test(document) ? jsonItems(document) : undefined;
}

/** Each item starts with its dash line. */
function blockItems(document: string): Items | undefined {
  const header = /(?:^|\n)items:[ \t]*(?:#[^\n]*)?\r?\n(?:[ \t]*(?:#[^\n]*)?\r?\n){0,99}( *)-\s/.exec(document);
  if (!header || !/^\w/.test(opening(document))) return undefined;
  const indent = header[1] ?? "";
  const firstDash = header.index + header[0].length - 2;
  const shallowLines = new RegExp(`\\n {0,${indent.length}}[^\\s#]`, "g");
  shallowLines.lastIndex = firstDash - indent.length - 1;
  const starts: number[] = [];
  let end = document.length;
  for (const { 0: line, index } of document.matchAll(shallowLines)) {
    if (line !== `\n${indent}-` || /\S/.test(document.charAt(index + line.length))) {
      if (!/^\n\w/.test(line)) return undefined;
      end = index + 1;
      break;
    }
    starts.push(index + 1);
  }
  return {
    items: spansBetween(starts, end).map((span) => ({
      ...span,
      kind: plainKind(document.slice(span.start, span.end)),
    })),
    standIn: { start: firstDash, end: end - lineEndBefore(document, end), text: "- {}" },
  };
}

/** In text that is known to be JSON, only a string can hide a bracket. */
function jsonItems(document: string): Items | undefined {
  let list: Json;
  try {
    list = JSON.parse(document);
  } catch {
    return undefined;
  }
  if (!isListKind(textAt(list, "kind"))) return undefined;
  const kinds = listAt(list, "items").map((item) => textAt(item, "kind"));
  const items: Items["items"] = [];
  let [depth, start, key] = [0, 0, ""];
  for (const { 0: token, index } of document.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]/g)) {
    if (token === "{" || token === "[") start = ++depth === 3 ? index : start;
    else if (token[0] === '"') key = depth === 1 ? token : key;
    else if (depth-- === 3 && key === '"items"') items.push({ start, end: index + 1, kind: kinds[items.length] });
  }
  const [first, last] = [items[0], items.at(-1)];
  return first && last && items.length === kinds.length
    ? { items, standIn: { start: first.start, end: last.end, text: "{}" } }
    : undefined;
}
