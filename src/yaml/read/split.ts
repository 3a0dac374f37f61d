/**
 * Finds where each document starts and which kind it has, without parsing, so that documents of other kinds are never
 * parsed. On an unusual layout, each function gives up and leaves the question to the parser.
 */

import { LAST_COLUMN, perColumn, type Span, skip, skipAll } from "../text.ts";
import { endOfJsonValue, jsonOutline } from "./json.ts";

const MARKER = /(---(?=[\s#]|$)|\.\.\.(?=\s|$))([^\n]*)\n?/g;
const SPACE = /\s*/y;
const NULLS = /(?:null\b\s*){0,9999}/y;
/**
 * A line with the key `kind`, or with a key that may hide `kind`: a merge key, or an explicit, anchored, tagged,
 * aliased or escaped key.
 */
const KIND_LINE = String.raw`(?:["']?kind["']?[ \t]*:[^\n]*|<<|[?&!*]|"\w*\\)`;
const FIRST_KIND_LINE = new RegExp(`^${KIND_LINE}`);
const kindLinesAt = perColumn((column) => new RegExp(`\\n {${column}}${KIND_LINE}`, "g"));

/** The indentation and first few characters of the first line that is neither blank nor a comment. */
export function opening(text: string): string {
  return /(?:^|[\r\n])\uFEFF?([ \t]*[^\s#][^\n]{0,3})/.exec(text)?.[1] ?? "";
}

/** The spans of the text's documents. Like kubectl, this skips the text between `...` and the next `---`. */
export function* splitDocuments(text: string): Generator<Span> {
  const afterMark = (offset: number): number => (text[offset] === "\uFEFF" ? offset + 1 : offset);
  let start: number | undefined = afterMark(0);
  for (const { 0: line, 1: marker, 2: rest = "", index } of text.matchAll(MARKER)) {
    if (index !== start && text[index - 1] !== "\n") continue;
    if (start !== undefined && start < index) yield* documentsIn(text, { start, end: index });
    if (marker === "...") start = undefined;
    // Content after a marker, as in `--- {a: 1}`, needs the marker to parse.
    else start = opening(rest) ? index : afterMark(index + line.length);
  }
  if (start !== undefined) yield* documentsIn(text, { start, end: text.length });
}

/** Whether the text holds more than comments and directives. */
function hasContent(text: string): boolean {
  return /(?:^|[\r\n])(?!%)[ \t]*[^\s#]/.test(text);
}

/**
 * The documents between two markers. YAML allows only one document there, but jq prints JSON objects one after another
 * with no marker, and prints `null` for a value that is missing.
 */
function* documentsIn(text: string, span: Span): Generator<Span> {
  const body = text.slice(span.start, span.end);
  if (!hasContent(body)) return;
  const mayBeJsonStream = /^\s*\{/.test(body) && /\}\s*(?:\{|null)/.test(body);
  let at = 0;
  while (mayBeJsonStream && at < body.length) {
    const end = endOfJsonValue(body, skip(SPACE, body, at)) ?? body.length;
    const next = skip(SPACE, body, end);
    const isFollowed = body[next] === "{" || body.startsWith("null", next);
    if (!isFollowed || !jsonOutline(body.slice(at, end))) break;
    yield { start: span.start + at, end: span.start + next };
    at = skipAll(NULLS, body, next);
  }
  if (at < body.length) yield { start: span.start + at, end: span.end };
}

/**
 * The `kind` of a document or List item, found without parsing. Undefined unless exactly one line of a block mapping
 * can be the `kind` key. A line inside a quoted value may look like that key, but then two lines match.
 */
export function plainKind(text: string): string | undefined {
  const lead = /(?:^|\n)( *(?:- +)?)(?:(?=([\w"']))|[^\s#])/.exec(text);
  const column = lead?.[1]?.length ?? 0;
  if (!lead?.[2] || column > LAST_COLUMN) return undefined;
  const fromFirstKey = text.slice(lead.index + lead[0].length);
  const kindLines = kindLinesAt(column);
  kindLines.lastIndex = 0;
  const [only = ""] = FIRST_KIND_LINE.exec(fromFirstKey) ?? kindLines.exec(fromFirstKey) ?? [];
  if (!only || kindLines.test(fromFirstKey)) return undefined;
  return /^[^:]*: +(["']?)(\w+)\1(?:\s+#|\s*$)/.exec(only)?.[2];
}
