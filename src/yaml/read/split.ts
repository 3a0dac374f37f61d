/**
 * Finds where documents start and what kind they are, from first columns alone, so that those of no interest are never
 * parsed. Where the text is not plainly laid out, each function gives up and leaves it to the parser.
 */

import { perColumn, type Span, skip } from "../text.ts";
import { endOfJsonValue, jsonOutline } from "./json.ts";

const MARKER = /(---(?=[\s#]|$)|\.\.\.(?=\s|$))([^\n]*)\n?/g;
const SPACE = /\s*/y;
const NULLS = /(?:null\b\s*){0,9999}/y;
/** The key `kind`, or one that may stand for it: merged in, explicit, anchored, tagged, aliased or escaped. */
const KIND_LINE = String.raw`(?:["']?kind["']?[ \t]*:[^\n]*|<<|[?&!*]|"\w*\\)`;
const FIRST_KIND_LINE = new RegExp(`^${KIND_LINE}`);
const kindLinesAt = perColumn((column) => new RegExp(`\\n {${column}}${KIND_LINE}`, "g"));

/** The start of the first line that is neither blank nor a comment, from its indentation on. */
export function opening(text: string): string {
  return /(?:^|[\r\n])\uFEFF?([ \t]*[^\s#][^\n]{0,3})/.exec(text)?.[1] ?? "";
}

/** kubectl reads nothing between an end marker (`...`) and the next start marker, so that text is in no document. */
export function splitDocuments(text: string): Span[] {
  const spans: Span[] = [];
  const afterMark = (offset: number): number => (text[offset] === "\uFEFF" ? offset + 1 : offset);
  let start: number | undefined = afterMark(0);
  for (const { 0: line, 1: marker, 2: rest = "", index } of text.matchAll(MARKER)) {
    if (index !== start && text[index - 1] !== "\n") continue;
    if (start !== undefined) spans.push({ start, end: index });
    if (marker === "...") start = undefined;
    // Content after a marker, as in `--- {a: 1}`, needs the marker to parse.
    else start = opening(rest) ? index : afterMark(index + line.length);
  }
  if (start !== undefined) spans.push({ start, end: text.length });
  return spans.filter((span) => hasContent(text, span)).flatMap((span) => splitJsonStream(text, span));
}

/** More than comments and directives. */
function hasContent(text: string, { start, end }: Span): boolean {
  return /(?:^|[\r\n])(?!%)[ \t]*[^\s#]/.test(text.slice(start, end));
}

/** jq prints one JSON object after another, with no marker between them, and `null` for what it does not find. */
function splitJsonStream(text: string, span: Span): Span[] {
  const body = text.slice(span.start, span.end);
  if (!/^\s*\{/.test(body) || !/\}\s*(?:\{|null)/.test(body)) return [span];
  const spans: Span[] = [];
  for (let at = 0; at < body.length; ) {
    const end = endOfJsonValue(body, skip(SPACE, body, at)) ?? body.length;
    const follower = skip(SPACE, body, end);
    const isFollowed = body[follower] === "{" || body.startsWith("null", follower);
    if (!isFollowed || !jsonOutline(body.slice(at, end))) return [...spans, { start: span.start + at, end: span.end }];
    spans.push({ start: span.start + at, end: span.start + follower });
    at = skip(NULLS, body, follower);
  }
  return spans;
}

/**
 * The `kind` of a document or of a list item, when a block mapping spells it plainly, and once. A line inside a quoted
 * value can look the same, but the real one then makes two, or is a key that only the parser can read.
 */
export function plainKind(text: string): string | undefined {
  const lead = /(?:^|\n)( *(?:- +)?)(?:(?=([\w"']))|[^\s#])/.exec(text);
  if (!lead?.[2]) return undefined;
  const column = lead[1]?.length ?? 0;
  const fromFirstKey = text.slice(lead.index + lead[0].length);
  const onFirstLine = FIRST_KIND_LINE.exec(fromFirstKey) ?? [];
  const [only, another] = [...onFirstLine, ...(fromFirstKey.match(kindLinesAt(column)) ?? [])];
  return another ? undefined : /^[^:]*: +(["']?)(\w+)\1(?:\s+#.*)?\s*$/.exec(only ?? "")?.[2];
}
