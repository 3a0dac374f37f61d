/**
 * Finds where documents and list items start, from their first columns alone, so that those of no interest are never
 * parsed. Where the text is not plainly laid out, each function gives up and leaves it to the parser.
 */
export interface Span {
  start: number;
  end: number;
}

/** The start of the first line that is neither blank nor a comment, from its indentation on. */
export function opening(text: string): string {
  return /(?:^|\n)\uFEFF?([ \t]*[^\s#][^\n]{0,3})/.exec(text)?.[1] ?? "";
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

/** The entries of a document's top-level `items`, when that is a block sequence. Each starts with its dash line. */
export function splitItems(document: string): Span[] | undefined {
  const header = /(?:^|\n)items:[ \t]*(?:#[^\n]*)?\r?\n(?:[ \t]*(?:#[^\n]*)?\r?\n){0,99}( *)-\s/.exec(document);
  if (!header || !/^\w/.test(opening(document))) return undefined;
  const indent = header[1] ?? "";
  const shallowLines = new RegExp(`\\n {0,${indent.length}}[^\\s#]`, "g");
  shallowLines.lastIndex = header.index + header[0].length - indent.length - 3;
  const starts: number[] = [];
  for (const { 0: line, index } of document.matchAll(shallowLines)) {
    if (line === `\n${indent}-` && /\s/.test(document.charAt(index + line.length))) starts.push(index + 1);
    else return /^\n\w/.test(line) ? spansBetween(starts, index + 1) : undefined;
  }
  return spansBetween(starts, document.length);
}

function spansBetween(starts: number[], end: number): Span[] {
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
