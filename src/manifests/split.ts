/**
 * Finds where documents start and what kind they are, from first columns alone, so that those of no interest are never
 * parsed. Where the text is not plainly laid out, each function gives up and leaves it to the parser.
 */
export interface Span {
  start: number;
  end: number;
}

/**
 * The start of the first line that is neither blank nor a comment, from its indentation on. A lone carriage return ends
 * a line here, so that a file of such lines is refused and not taken for one long comment.
 */
export function opening(text: string): string {
  return /(?:^|[\r\n])\uFEFF?([ \t]*[^\s#][^\n]{0,3})/.exec(text)?.[1] ?? "";
}

export function splitDocuments(text: string): Span[] {
  const spans: Span[] = [];
  let start = text.startsWith("\uFEFF") ? 1 : 0;
  let directives = opening(text).startsWith("%");
  for (const { 0: line, 1: marker, 2: rest = "", index } of text.matchAll(/(---|\.\.\.)(?=\s|$)([^\n]*)\n?/g)) {
    if (index !== start && text[index - 1] !== "\n") continue;
    if (directives && marker === "---") {
      directives = false;
      continue;
    }
    spans.push({ start, end: index });
    // Content after a marker, as in `--- {a: 1}`, needs the marker to parse.
    start = opening(rest) ? index : index + line.length;
    if (text[start] === "\uFEFF") start += 1;
    directives = marker === "..." && opening(text.slice(start)).startsWith("%");
  }
  spans.push({ start, end: text.length });
  return spans.flatMap((span) => splitJsonStream(text, span));
}

/** jq prints one JSON object after another, with no marker between them. */
function splitJsonStream(text: string, span: Span): Span[] {
  const body = text.slice(span.start, span.end);
  const cuts = /^\s*\{/.test(body) ? [...body.matchAll(/\}\s*\n(?=\{)/g)] : [];
  return spansBetween([span.start, ...cuts.map((cut) => span.start + cut.index + cut[0].length)], span.end);
}

export function spansBetween(starts: number[], end: number): Span[] {
  return starts.map((start, i) => ({ start, end: starts[i + 1] ?? end }));
}

/** The `kind` of a document or of a list item, when a block mapping spells it plainly, and once. */
export function plainKind(text: string): string | undefined {
  const lead = /(?:^|\n)( *(?:- +)?)(?:([\w"'])|[^\s#])/.exec(text);
  if (!lead?.[2]) return undefined;
  const keyStart = lead.index + lead[0].length - 1;
  const kindLines = new RegExp(`\\n {${lead[1]?.length}}["']?kind["']?[ \\t]*:([^\\n]*)`, "g");
  const onFirstLine = /^["']?kind["']?[ \t]*:([^\n]*)/.exec(text.slice(keyStart));
  const [only, another] = [...(onFirstLine ? [onFirstLine] : []), ...text.matchAll(kindLines)];
  return another ? undefined : /^ +(["']?)(\w+)\1(?:\s+#.*)?\s*$/.exec(only?.[1] ?? "")?.[2];
}
