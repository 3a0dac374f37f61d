/** Where the text of a collection's entry goes, and which text goes with it, in block style and in flow style. */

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

/** Each operation is given an existing item, because a collection that is or becomes empty is written anew instead. */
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
  const column = columnAt(text, collection.items[0]?.start ?? collection.start);
  const newLine = ({ node }: Item): string => lineEndAt(text, node.end) + " ".repeat(column);

  /** A new entry's text, from its dash or key on. `end` is where the old text goes on after it. */
  function textOf(beside: Item, { key, value, replaced }: NewItem, end: number): string {
    const inBraces = key === undefined && beside.node.form === "flow" && !holdsLines(value);
    // At the end of a file with no last line end, a literal block can only hold text that has none either.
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
      // The copy goes before the comment on the item's line, so that comment is written again for the item.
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

/** `{a: , b: 1}` needs the space before its comma. Without it, the colon is part of the key. */
function spaceAfter({ key, node }: Item): string {
  return node.start === node.end && !key?.endsWith(":") ? " " : "";
}

/** A line end like the one that follows `offset`. */
function lineEndAt(text: string, offset: number): string {
  const next = text.indexOf("\n", offset);
  return text[(next < 0 ? text.lastIndexOf("\n") : next) - 1] === "\r" ? "\r\n" : "\n";
}

/**
 * Whether a literal block could end at `offset`. A comment or spaces below it, if indented, would become part of it.
 */
function endsLiteral(text: string, offset: number, column: number): boolean {
  const following = /(?:\r?\n)+( *)/y;
  following.lastIndex = offset;
  const indentation = following.exec(text)?.[1];
  return indentation !== undefined && indentation.length <= column && !/\s/.test(text.charAt(following.lastIndex));
}

/** A literal block's new text, at its old indentation and below its old comment, so that only changed lines differ. */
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
 * Where the last line with content above an entry and its comments ends. Undefined if the entry does not start its
 * line.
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
