/** Finds the line breaks of a text, by the rules of Go's YAML readers. */

import { countUpTo, matchesMoreThan } from "../text.ts";
import { LIMITS } from "./limits.ts";

const ANY_LINE_END = /\r\n?|[\n\x85\u2028\u2029]/g;
const LONE_RETURN = /\r(?!\n)/g;
const LONE_RETURN_OR_NEXT_LINE = /\r(?!\n)|\x85/g;

// Go ends a line at U+2028 and U+2029, but also keeps those characters in a value. So they count as line breaks only
// where the layout depends on them: at the start of a line, or before an entry and outside quotes.
const SEPARATORS = String.raw`\u2028\u2029`;
const SEPARATOR = new RegExp(`[${SEPARATORS}]`);
const inQuotes = (quote: string): string => `[:-] +${quote}[^${quote}\\n${SEPARATORS}]*[${SEPARATORS}][^${quote}\\n]*`;
const AT_LINE_START = String.raw`(?<=\n)[${SEPARATORS}]+`;
const BEFORE_ENTRY = String.raw`[${SEPARATORS}](?= *(?:[-#\r\n]|[^\s:]+:\s|$))`;
const SEPARATOR_USES = new RegExp([inQuotes('"'), inQuotes("'"), AT_LINE_START, BEFORE_ENTRY].join("|"), "g");

function withLineFeeds(text: string): string {
  if (opensAsJson(text)) return text.replace(LONE_RETURN, "\n");
  const asLineFeeds = (use: string): string => (SEPARATOR.test(use.charAt(0)) ? "\n".repeat(use.length) : use);
  const fed = text.replace(LONE_RETURN_OR_NEXT_LINE, "\n");
  return SEPARATOR.test(fed) ? fed.replace(SEPARATOR_USES, asLineFeeds) : fed;
}

export function hasTooManyLines(text: string): boolean {
  return matchesMoreThan(ANY_LINE_END, text, LIMITS.lines);
}

/** Whether the text starts with `{"`. kubectl reads the whole of such a file as JSON. */
export function opensAsJson(text: string): boolean {
  return /^\s*\{\s*"/.test(text);
}

export class Lines {
  /** The text with a line feed in place of every other kind of line end. Offsets are unchanged. */
  readonly text: string;
  /** The offset at which each line starts. Filled in only as far as `numberAt` has needed. */
  readonly #starts = [0];

  constructor(text: string) {
    this.text = withLineFeeds(text);
  }

  /** The number of the line that holds `offset`, counted from 1. */
  numberAt(offset: number): number {
    const starts = this.#starts;
    for (let last = starts.at(-1) ?? 0; last <= offset; starts.push(last)) {
      last = this.text.indexOf("\n", last) + 1 || Number.POSITIVE_INFINITY;
    }
    return countUpTo(starts, offset);
  }
}
