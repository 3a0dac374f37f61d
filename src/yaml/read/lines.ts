/** Where a text's lines end, as Go's YAML readers have it. */

const LONE_RETURN = /\r(?!\n)/g;

// Unicode's two separators also stay in a value, so they are read as line ends only where the layout depends on it.
const SEPARATOR = String.raw`[\u2028\u2029]`;
const AT_LINE_START = String.raw`(?<=\n${SEPARATOR}+)`;
const BEFORE_ENTRY = String.raw`(?= *(?:[-#\r\n]|[^\s:]+:\s|$))`;
const OUTSIDE_QUOTES = String.raw`(?<![:-] +(?:"[^"\n]*|'[^'\n]*))`;
const OTHER_LINE_ENDS = new RegExp(
  String.raw`${LONE_RETURN.source}|\x85|${SEPARATOR}(?:${AT_LINE_START}|${BEFORE_ENTRY}${OUTSIDE_QUOTES})`,
  "g",
);

/** kubectl takes a file that opens so for JSON, to its end. */
export function opensAsJson(text: string): boolean {
  return /^\s*\{\s*"/.test(text);
}

export class Lines {
  /** With a line feed for each other line end, so every offset stays. */
  readonly text: string;
  /** As far as they have been asked for. */
  readonly #starts = [0];

  constructor(text: string) {
    this.text = text.replace(opensAsJson(text) ? LONE_RETURN : OTHER_LINE_ENDS, "\n");
  }

  /** Counted from 1. */
  numberAt(offset: number): number {
    const starts = this.#starts;
    for (let last = starts.at(-1) ?? 0; last <= offset; starts.push(last)) {
      last = this.text.indexOf("\n", last) + 1 || Number.POSITIVE_INFINITY;
    }
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((starts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    return high;
  }
}
