/** Inserts, copies, replaces and removes the text of one entry of a list or mapping, in block style or flow style. */

import type { Json } from "../../base/data.ts";
import { onDemand } from "../../base/memo.ts";
import type { Item, Node } from "../read/outline.ts";
import { columnAt, lineEnd, lineEndBefore, lineStart, type Splice, skipBack } from "../text.ts";
import { blockItem, flow, holdsLines, indented, label, literal, type Style } from "./format.ts";

export interface NewItem {
  key: string | undefined;
  value: Json;
  /** The node that held this value before, if any. */
  replaced?: Node | undefined;
}

/**
 * The operations on a collection's text. Each operation is relative to an existing item, so the caller must rewrite the
 * whole of a collection that is or becomes empty.
 */
export interface Layout {
  insertBefore(item: Item, added: NewItem): Splice;
  insertAfter(item: Item, added: NewItem): Splice;
  /** Inserts a copy of `original`, with its comments, after `item`. `edited` returns the copy's text up to `end`. */
  copyAfter(item: Item, original: Item, edited: (end: number) => string): Splice;
  replace(item: Item, value: Json): Splice;
  removeBefore(item: Item, next: Item): Splice;
  removeAfter(item: Item, previous: Item): Splice;
}

export function blockLayout(collection: Node, style: Style): Layout {
  const { text } = style;
  const column = columnAt(text, collection.items[0]?.start ?? collection.start);
  const newLine = ({ node }: Item): string => lineEndAt(text, node.end) + " ".repeat(column);

  /**
   * A new entry's text, starting at its dash or key. `end` is the offset where the old text resumes after the entry.
   */
  function textOf(beside: Item, { key, value, replaced }: NewItem, end: number): string {
    const inBraces = key === undefined && beside.node.form === "flow" && !holdsLines(value);
    // At the end of a file with no final line break, a literal block cannot hold a string that ends in a line break.
    const literals = end === text.length ? !JSON.stringify(value).includes('\\n"') : endsLiteral(text, end, column);
    const lines = inBraces ? [`- ${flow(value, style)}`] : blockItem(key, value, { ...style, literals }, replaced);
    return indented(lines, " ".repeat(column)).join(lineEndAt(text, beside.node.end)).trimStart();
  }

  return {
    insertBefore(item, added) {
      const above = endOfContentAbove(text, item.start);
      if (above === undefined) return insertion(item.start, textOf(item, added, item.start) + newLine(item));
      return insertion(above, newLine(item) + textOf(item, added, above));
    },
    insertAfter(item, added) {
      const end = lineEnd(text, item.node.end);
      return insertion(end, newLine(item) + textOf(item, added, end));
    },
    copyAfter: (item, original, edited) =>
      insertion(lineEnd(text, item.node.end), newLine(item) + edited(lineEnd(text, original.node.end))),
    replace(item, value) {
      const { start, key, node } = item;
      const anew = textOf(item, { key, value, replaced: node }, node.end);
      return withLiteral(text, node, value) ?? { start, end: node.end, text: anew };
    },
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

const TRAILING_COMMENT = /(?:[ \t]*,|[ \t]*(?=[ \t]#))([ \t]+#.*)/y;

export function flowLayout(collection: Node, style: Style): Layout {
  const { text } = style;
  const last = collection.items.at(-1)?.start ?? collection.start;
  const lineBreak = /\r?\n[ \t]*$/.exec(text.slice(skipBack(text, last, " \t\r\n"), last))?.[0];
  const comma = `,${lineBreak ?? style.space}`;
  const hasTabs = onDemand(() => /\n *\t/.test(text.slice(collection.start, collection.end)));

  function textOf({ key, value, replaced }: NewItem): string {
    if (!style.json || !lineBreak) {
      // Go refuses a tab on the line after a value that has no quotes.
      const json = style.json || hasTabs();
      return label(key, { ...style, json }) + flow(value, { ...style, json }, replaced);
    }
    const closer = collection.end - 1;
    const step = lineBreak.replace(/\r?\n/, "").slice(closer - skipBack(text, closer, " \t"));
    return label(key, style) + JSON.stringify(value, null, step).replaceAll("\n", lineBreak);
  }

  return {
    insertBefore: (item, added) => insertion(item.start, textOf(added) + comma),
    insertAfter: (item, added) => insertion(item.node.end, spaceAfter(item) + comma + textOf(added)),
    copyAfter(item, original, edited) {
      // The copy is inserted before the item's trailing comment, so the comment is repeated to stay beside the item.
      TRAILING_COMMENT.lastIndex = item.node.end;
      const comment = TRAILING_COMMENT.exec(text)?.[1];
      const separator = comment
        ? `,${comment}${lineEndAt(text, item.node.end)}${" ".repeat(columnAt(text, item.start))}`
        : comma;
      return insertion(item.node.end, separator + edited(original.node.end));
    },
    replace: (item, value) => ({ start: item.start, end: item.node.end, text: textOf({ key: item.key, value }) }),
    removeBefore: (item, next) => ({ start: item.start, end: next.start, text: "" }),
    removeAfter: (item, previous) => ({ start: previous.node.end, end: item.node.end, text: spaceAfter(previous) }),
  };
}

/** `{a: , b: 1}` needs the space before the comma. Without that space, the colon becomes part of the key. */
function spaceAfter({ key, node }: Item): string {
  return node.start === node.end && !key?.endsWith(":") ? " " : "";
}

/** The kind of line break, LF or CRLF, that the line at `offset` uses. */
function lineEndAt(text: string, offset: number): string {
  const next = text.indexOf("\n", offset);
  return text[(next < 0 ? text.lastIndexOf("\n") : next) - 1] === "\r" ? "\r\n" : "\n";
}

/**
 * Whether a literal block can safely end at `offset`. An indented comment or a line of spaces below that offset would
 * become part of the block.
 */
function endsLiteral(text: string, offset: number, column: number): boolean {
  const following = /(?:\r?\n)+( *)/y;
  following.lastIndex = offset;
  const indentation = following.exec(text)?.[1];
  return indentation !== undefined && indentation.length <= column && !/\s/.test(text.charAt(following.lastIndex));
}

/** Rewrites a literal block, keeping its indentation and its header's comment, so a diff shows only changed lines. */
function withLiteral(text: string, { form, start, end }: Node, value: Json): Splice | undefined {
  const block = form === "literal" ? literal(value) : undefined;
  const old = block && /^[|>][\d+-]{0,2}(.*)(?!.)\s*\n( +)\S/.exec(text.slice(start, end));
  if (!old) return undefined;
  const [, comment, indentation] = old;
  return {
    start,
    end,
    text: [block.header + comment, ...indented(block.lines, indentation)].join(lineEndAt(text, start)),
  };
}

function insertion(at: number, text: string): Splice {
  return { start: at, end: at, text };
}

/**
 * The end of the last line of content above the entry at `offset`, skipping comments and blank lines. Undefined if the
 * entry does not start its line.
 */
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
