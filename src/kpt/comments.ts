/**
 * Keeps the YAML comments of a port entry. kpt loses them when it replaces the entry, and kpt's setters are comments.
 */

import type { Path } from "../base/data.ts";
import { type Item, itemsAlong } from "../yaml/read/outline.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { lineEnd, lineEndBefore, lineStart, type Span, type Splice } from "../yaml/text.ts";

/**
 * An entry's comments by position: above or after the entry, or above or after one of its fields. "" means no comment.
 */
export type Comments = Record<string, string>;

/** A place where a comment can stand. */
interface Slot extends Span {
  comment: string;
  /** Returns the text that replaces this slot's span in order to hold `comment`. */
  write(comment: string): string;
}

export function commentsOf(resource: Resource, entry: Path): Comments {
  return Object.fromEntries(Array.from(slotsOf(resource, entry), ([name, { comment }]) => [name, comment]));
}

/**
 * Merges an entry's comments three ways. A comment that was changed locally stays, and any other comment takes
 * upstream's text.
 */
export function mergeComments(base: Comments, upstream: Comments, local: Comments): Comments {
  const merged = (name: string): string =>
    ((local[name] ?? "") === (base[name] ?? "") ? upstream[name] : local[name]) ?? "";
  return Object.fromEntries(Object.keys({ ...upstream, ...local }).map((name) => [name, merged(name)]));
}

/**
 * The splices of the resource's file that give the entry these comments. `placed` holds the comment lines that belong
 * to a known entry of the list. Any other comment stays where kpt left it.
 */
export function commentSplices(resource: Resource, entry: Path, comments: Comments, placed: Set<string>): Splice[] {
  const splices = [...slotsOf(resource, entry)].flatMap(([name, { start, end, comment, write }]) => {
    const others = comment.split("\n").filter((line) => !placed.has(line));
    const lines = [...others, comments[name]].filter(Boolean);
    const intended = name.startsWith("above") ? lines.join("\n") : (lines.at(-1) ?? "");
    return intended === comment ? [] : [{ start, end, text: write(intended) }];
  });
  return resource.document.inSource(splices);
}

function slotsOf({ document, root }: Resource, entry: Path): Map<string, Slot> {
  const { text, outline } = document;
  const path = [...root, ...entry];
  const items = itemsAlong(outline.root, path);
  const item = items[path.length - 1];
  // An entry that is reached through a YAML alias has no text of its own, so it has no slots.
  if (!item || items.slice(0, -1).some(({ node }) => node.target)) return new Map();
  const fields = item.node.form === "block" ? item.node.items : [];
  const slots = [item, ...fields].flatMap((part): [string, Slot | undefined][] => {
    const name = part === item ? "the entry" : (part.key ?? "");
    return [
      [`above ${name}`, slotAbove(text, part)],
      [`after ${name}`, part.node.form === "block" ? undefined : slotAfter(text, part)],
    ];
  });
  return new Map(slots.flatMap(([name, slot]) => (slot ? [[name, slot]] : [])));
}

/** The comment lines right above an item that starts its line. */
function slotAbove(text: string, item: Item): Slot | undefined {
  const end = lineStart(text, item.start);
  const indent = text.slice(end, item.start);
  if (indent.trim() !== "") return undefined;
  let start = end;
  while (start > 0 && /^\s*#/.test(text.slice(lineStart(text, start - 1), start))) start = lineStart(text, start - 1);
  const lineBreak = text.slice(end - lineEndBefore(text, end), end);
  const linesOf = (comment: string): string[] => comment.match(/#.*/g)?.map((line) => line.trimEnd()) ?? [];
  return {
    start,
    end,
    comment: linesOf(text.slice(start, end)).join("\n"),
    write: (comment) =>
      linesOf(comment)
        .map((line) => indent + line + lineBreak)
        .join(""),
  };
}

/** The rest of the line after an item. Undefined if anything but a comment follows the item on that line. */
function slotAfter(text: string, { node }: Item): Slot | undefined {
  if (node.form === "literal" || node.start === node.end) return undefined;
  const end = lineEnd(text, node.end);
  const rest = text.slice(node.end, end).trim();
  if (rest !== "" && !rest.startsWith("#")) return undefined;
  return { start: node.end, end, comment: rest, write: (comment) => comment && ` ${comment}` };
}
