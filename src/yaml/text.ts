/** Offsets, lines and splices of plain text. */
export interface Span {
  start: number;
  end: number;
}

/** Text that takes a span's place. */
export interface Splice extends Span {
  text: string;
}

/** The text, or a span of it, with the splices made. One that lies inside another is left out. */
export function applySplices(text: string, splices: Splice[], span: Span = { start: 0, end: text.length }): string {
  const parts: string[] = [];
  let at = span.start;
  // The sort is stable, so an inner collection's last line stays above what its parent adds at the same place.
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

/** The length of the line end just before `offset`. */
export function lineEndBefore(text: string, offset: number): number {
  return text[offset - 1] !== "\n" ? 0 : text[offset - 2] === "\r" ? 2 : 1;
}

export function columnAt(text: string, offset: number): number {
  return offset - lineStart(text, offset);
}

/** A pattern that depends on a column, compiled once for each. */
export function perColumn(compile: (column: number) => RegExp): (column: number) => RegExp {
  const patterns: RegExp[] = [];
  return (column) => (patterns[column] ??= compile(column));
}
