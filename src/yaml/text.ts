/** Offsets, lines and splices of plain text. */

export interface Span {
  start: number;
  end: number;
}

/** A replacement: `text` takes the place of the span. */
export interface Splice extends Span {
  text: string;
}

/** Applies the splices to the text, or to one span of the text. A splice that lies inside another splice is ignored. */
export function applySplices(text: string, splices: Splice[], span: Span = { start: 0, end: text.length }): string {
  const parts: string[] = [];
  let at = span.start;
  // The sort is stable. So when a collection and its parent both insert at one offset, the inner text stays first.
  for (const splice of splices.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    if (splice.start < at) continue;
    parts.push(text.slice(at, splice.start), splice.text);
    at = splice.end;
  }
  parts.push(text.slice(at, span.end));
  return parts.join("");
}

/** The end of what a sticky pattern matches at `offset`, or `offset` if it matches nothing. */
export function skip(pattern: RegExp, text: string, offset: number): number {
  pattern.lastIndex = offset;
  return pattern.test(text) ? pattern.lastIndex : offset;
}

/**
 * Repeats `skip` until the pattern stops matching. Use this in place of an unbounded group in the pattern, which would
 * overflow the regex engine's stack.
 */
export function skipAll(pattern: RegExp, text: string, offset: number): number {
  let at = offset;
  for (let end = skip(pattern, text, at); end > at; end = skip(pattern, text, at)) at = end;
  return at;
}

/** Whether a global pattern matches more than `limit` times. The matches are not kept, since there may be millions. */
export function matchesMoreThan(pattern: RegExp, text: string, limit: number): boolean {
  if (text.length <= limit) return false;
  pattern.lastIndex = 0;
  let count = 0;
  while (count <= limit && pattern.test(text)) count++;
  return count > limit;
}

/** How many of the offsets, which must ascend, are at or before `offset`. */
export function countUpTo(offsets: number[], offset: number): number {
  let [low, high] = [0, offsets.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((offsets[middle] ?? 0) <= offset) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function skipBack(text: string, offset: number, characters: string): number {
  let at = offset;
  while (at > 0 && characters.includes(text.charAt(at - 1))) at--;
  return at;
}

export function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf("\n", offset - 1) + 1;
}

export function lineEnd(text: string, offset: number): number {
  const next = text.indexOf("\n", offset) + 1;
  return next === 0 ? text.length : next - lineEndBefore(text, next);
}

/** The length of the line break just before `offset`: 2 for CRLF, 1 for LF, and 0 if there is no line break. */
export function lineEndBefore(text: string, offset: number): number {
  return text[offset - 1] !== "\n" ? 0 : text[offset - 2] === "\r" ? 2 : 1;
}

export function columnAt(text: string, offset: number): number {
  return offset - lineStart(text, offset);
}

/**
 * The deepest indentation that is matched with a regex, whose repeat counts are limited. Deeper text gets a full parse.
 */
export const LAST_COLUMN = 999;

/** Compiles a pattern once for each column. The column must be at most `LAST_COLUMN`. */
export function perColumn(compile: (column: number) => RegExp): (column: number) => RegExp {
  const patterns: RegExp[] = [];
  return (column) => (patterns[column] ??= compile(column));
}
