/** Where the text of a collection's entry goes, and which text goes with it, in block style and in flow style. */
import type { Json } from "../base/data.ts";
import { type Item, lineEndBefore, type Node, skipBack } from "./outline.ts";
import { blockItem, flow, label, type Style } from "./render.ts";
import type { Span } from "./split.ts";

export interface Splice extends Span {
  text: string;
}

export interface NewItem {
  key: string | undefined;
  value: Json;
  /** The node that held this value before, if any. */
  replaced?: Node | undefined;
}

/** The item that is worked on or beside keeps the collection from ever being empty. */
export interface Layout {
  insertBefore(item: Item, added: NewItem): Splice;
  insertAfter(item: Item, added: NewItem): Splice;
  replace(item: Item, value: Json): Splice;
  removeBefore(item: Item, next: Item): Splice;
  removeAfter(item: Item, previous: Item): Splice;
}

export function blockLayout(collection: Node, style: Style): Layout {
  const { text } = style;
  const first = collection.items[0]?.start ?? collection.start;
  const indent = " ".repeat(first - lineStart(text, first));

  function lines(beside: Item, { key, value, replaced }: NewItem): string {
    const inBraces = key === undefined && beside.node.form === "flow";
    return (inBraces ? [`- ${flow(value, style)}`] : blockItem(key, value, style, replaced)).join(newLine(beside));
  }

  function newLine({ node }: Item): string {
    const next = text.indexOf("\n", node.end);
    return (text[(next < 0 ? text.lastIndexOf("\n") : next) - 1] === "\r" ? "\r\n" : "\n") + indent;
  }

  return {
    insertBefore(item, added) {
      const above = endOfContentAbove(text, item.start);
      if (above === undefined) return insertion(item.start, lines(item, added) + newLine(item));
      return insertion(above, newLine(item) + lines(item, added));
    },
    insertAfter: (item, added) => insertion(lineEnd(text, item.node.end), newLine(item) + lines(item, added)),
    replace: (item, value) => ({
      start: item.start,
      end: item.node.end,
      text: lines(item, { key: item.key, value, replaced: item.node }),
    }),
    removeBefore(item) {
      const end = lineEnd(text, item.node.end);
      return { start: item.start, end: end + text.slice(end).search(/\S/), text: "" };
    },
    removeAfter(item) {
      const start = lineStart(text, item.start);
      return { start: start - lineEndBefore(text, start), end: lineEnd(text, item.node.end), text: "" };
    },
  };
}

export function flowLayout(collection: Node, style: Style): Layout {
  const { text } = style;
  const last = collection.items.at(-1)?.start ?? collection.start;
  const lineBreak = /\r?\n[ \t]*$/.exec(text.slice(skipBack(text, last, " \t\r\n"), last))?.[0];
  const comma = `,${lineBreak ?? style.space}`;

  function spell({ key, value, replaced }: NewItem): string {
    if (!style.json || !lineBreak) return label(key, style) + flow(value, style, replaced);
    const outer = /[ \t]*$/.exec(text.slice(lineStart(text, collection.end - 1), collection.end - 1))?.[0] ?? "";
    const step = lineBreak.replace(/\r?\n/, "").slice(outer.length);
    return label(key, style) + JSON.stringify(value, null, step).replaceAll("\n", lineBreak);
  }

  return {
    insertBefore: (item, added) => insertion(item.start, spell(added) + comma),
    insertAfter(item, added) {
      // `{a: , b: 1}` needs the space between its colon and its comma.
      return insertion(item.node.end, (item.node.start === item.node.end ? " " : "") + comma + spell(added));
    },
    replace: (item, value) => ({ start: item.start, end: item.node.end, text: spell({ key: item.key, value }) }),
    removeBefore: (item, next) => ({ start: item.start, end: next.start, text: "" }),
    removeAfter: (item, { node }) => ({
      start: node.end,
      end: item.node.end,
      text: node.start === node.end ? " " : "",
    }),
  };
}

function insertion(at: number, text: string): Splice {
  return { start: at, end: at, text };
}

function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf("\n", offset - 1) + 1;
}

function lineEnd(text: string, offset: number): number {
  const next = text.indexOf("\n", offset) + 1;
  return next === 0 ? text.length : next - lineEndBefore(text, next);
}

/** The end of the last line above an entry and the comments on it, unless the entry shares its line. */
function endOfContentAbove(text: string, offset: number): number | undefined {
  let start = lineStart(text, offset);
  if (text.slice(start, offset).trim()) return undefined;
  while (start > 0) {
    const end = start - lineEndBefore(text, start);
    start = lineStart(text, end);
    if (/^\s*[^\s#]/.test(text.slice(start, end))) return end;
  }
  return undefined;
}

export function applySplices(text: string, splices: Splice[]): string {
  const parts: string[] = [];
  let at = 0;
  // The sort is stable, so an inner collection's last line stays above what its parent adds at the same place.
  for (const splice of splices.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    parts.push(text.slice(at, splice.start), splice.text);
    at = splice.end;
  }
  parts.push(text.slice(at));
  return parts.join("");
}
