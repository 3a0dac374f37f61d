/** Where the text of a collection's entry goes, and which text goes with it, in block style and in flow style. */
import type { Json } from "../base/data.ts";
import type { Item, Node } from "./outline.ts";
import { blockItem, flow, label, type Style } from "./render.ts";
import { columnAt, lineEnd, lineEndBefore, lineStart, type Splice, skipBack } from "./text.ts";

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
  /** Repeats `original` with its comments. `edited` gives the copy's text, up to an offset. */
  copyAfter(item: Item, original: Item, edited: (end: number) => string): Splice;
  replace(item: Item, value: Json): Splice;
  removeBefore(item: Item, next: Item): Splice;
  removeAfter(item: Item, previous: Item): Splice;
}

export function blockLayout(collection: Node, style: Style): Layout {
  const { text } = style;
  const first = collection.items[0]?.start ?? collection.start;
  const newLine = ({ node }: Item): string => lineBreakAt(text, node.end, columnAt(text, first));

  function lines(beside: Item, { key, value, replaced }: NewItem): string {
    const inBraces = key === undefined && beside.node.form === "flow";
    return (inBraces ? [`- ${flow(value, style)}`] : blockItem(key, value, style, replaced)).join(newLine(beside));
  }

  return {
    insertBefore(item, added) {
      const above = endOfContentAbove(text, item.start);
      if (above === undefined) return insertion(item.start, lines(item, added) + newLine(item));
      return insertion(above, newLine(item) + lines(item, added));
    },
    insertAfter: (item, added) => insertion(lineEnd(text, item.node.end), newLine(item) + lines(item, added)),
    copyAfter: (item, original, edited) =>
      insertion(lineEnd(text, item.node.end), newLine(item) + edited(lineEnd(text, original.node.end))),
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
    copyAfter(item, original, edited) {
      // The comment on the item's line ends up after the copy, so the item needs it anew.
      const comment = /^[ \t]*,?([ \t]+#.*)/.exec(text.slice(item.node.end, lineEnd(text, item.node.end)))?.[1];
      const separator = comment ? `,${comment}${lineBreakAt(text, item.node.end, columnAt(text, item.start))}` : comma;
      return insertion(item.node.end, separator + edited(original.node.end));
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

/** A line end like the one that follows `offset`, and the indentation after it. */
function lineBreakAt(text: string, offset: number, column: number): string {
  const next = text.indexOf("\n", offset);
  return (text[(next < 0 ? text.lastIndexOf("\n") : next) - 1] === "\r" ? "\r\n" : "\n") + " ".repeat(column);
}

function insertion(at: number, text: string): Splice {
  return { start: at, end: at, text };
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
