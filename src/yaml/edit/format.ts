/** Formats new values as YAML or JSON that every Kubernetes tool reads the same way. */

import { isMap, type Json, mapAt } from "../../base/data.ts";
import { onDemand } from "../../base/memo.ts";
import { childOf, type Node } from "../read/outline.ts";

/** How a document is formatted, so that new values can match the text around them. */
export interface Style {
  text: string;
  json: boolean;
  /** The space after a colon or comma. Empty in minified JSON. */
  space: string;
  /** Whether a multi-line string may be written as a literal block (`|`). */
  literals?: boolean;
  /** Whether the document indents a list's dashes below the list's key. A new list is indented the same way. */
  indentsLists?(): boolean;
}

export const ONE_LINE: Style = { text: "", json: false, space: " " };

export function styleOf(text: string, root: Node): Style {
  const start = text.slice(root.start, root.start + 200);
  const json = root.form === "flow" && /^[[\s]*\{\s*"/.test(start);
  const indentsLists = onDemand(() => /^\w+:\r?\n +- /m.test(text));
  return { text, json, space: json && /^[^:]*:\S/.test(start) ? "" : " ", indentsLists };
}

const PLAIN = /^[A-Za-z$/][\w./-]*$/;
const NOT_TEXT = /^(?:y|n|yes|no|on|off|true|false|null)$/i;
/** Characters that JSON leaves unescaped, but that YAML 1.1 reads as line breaks or refuses. */
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

function scalar(value: string, { json }: Style, quote = ""): string {
  if (!json && quote !== '"') {
    if (quote !== "'" && PLAIN.test(value) && !NOT_TEXT.test(value)) return value;
    if ((quote === "'" || value.includes('"')) && /^[ -~]*$/.test(value)) return `'${value.replaceAll("'", "''")}'`;
  }
  return JSON.stringify(value).replace(UNPRINTABLE, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * The value in flow style, on one line. `replaced` is the old node. A scalar that has not changed keeps its old
 * spelling, so that an unquoted `yes` keeps its meaning.
 */
export function flow(value: Json, style: Style, replaced?: Node): string {
  const old = replaced?.target ?? replaced;
  const child = (step: string | number): Node | undefined => old && childOf(old, step)?.node;
  const comma = `,${style.space}`;
  if (Array.isArray(value)) return `[${value.map((item, i) => flow(item, style, child(i))).join(comma)}]`;
  if (isMap(value)) {
    const pairs = Object.entries(value).map(([key, item]) => label(key, style) + flow(item, style, child(key)));
    return `{${pairs.join(comma)}}`;
  }
  const oldText = old?.replaceable ? style.text.slice(old.start, old.end) : "";
  if (Object.is(old?.value, value) && /^[\w.+-]+$/.test(oldText)) return oldText;
  return typeof value === "string" ? scalar(value, style, oldText.charAt(0)) : String(value);
}

export function label(key: string | undefined, style: Style): string {
  return key === undefined ? "" : `${scalar(key, style)}:${style.space}`;
}

/** A multi-line string that a literal block can hold unchanged: all printable, and not starting with a space. */
const LITERAL = /^(?=\S)(?:[\t -~\xa1-\u2027\u202a-\ufefe]*\n)+[\t -~\xa1-\u2027\u202a-\ufefe]*$/;

/** The header and the lines of a literal block for the value. Undefined if the value does not suit a literal block. */
export function literal(value: Json): { header: string; lines: string[] } | undefined {
  if (typeof value !== "string" || !LITERAL.test(value)) return undefined;
  const endsInBlankLine = value.slice(value.trimEnd().length, -1).includes("\n");
  if (endsInBlankLine) return undefined;
  return { header: value.endsWith("\n") ? "|" : "|-", lines: value.replace(/\n$/, "").split("\n") };
}

export function indented(lines: string[], indentation = "  "): string[] {
  return lines.map((line) => line && indentation + line);
}

/** Whether a collection holds a multi-line string, such as an inline patch, which flow style would put on one line. */
export function holdsLines(value: Json): boolean {
  const items = Array.isArray(value) ? value : Object.values(mapAt(value));
  return items.some((item) => literal(item) !== undefined || holdsLines(item));
}

/** The lines of one entry of a block mapping, or of a block sequence when there is no key. */
export function blockItem(key: string | undefined, value: Json, style: Style, replaced?: Node): string[] {
  const lead = label(key, style) || "- ";
  const text = style.literals ? literal(value) : undefined;
  if (text) return [lead + text.header, ...indented(text.lines)];
  const entries: [string | number, Json][] = Array.isArray(value) ? [...value.entries()] : Object.entries(mapAt(value));
  const [first, ...rest] = entries.flatMap(([step, item]) =>
    blockItem(typeof step === "string" ? step : undefined, item, style, replaced && childOf(replaced, step)?.node),
  );
  if (first === undefined) return [lead + flow(value, style, replaced)];
  if (key === undefined) return [lead + first, ...indented(rest)];
  const isFlush = Array.isArray(value) && !style.indentsLists?.();
  return [lead.trimEnd(), ...indented([first, ...rest], isFlush ? "" : "  ")];
}
