/** Where a text's lines end, as Go's YAML readers have it. */

const LONE_RETURN = /\r(?!\n)/g;
/** Unicode's two separators stay in a value, so they count only outside quotes, and before what may be an entry. */
const SEPARATOR = /[\u2028\u2029](?= *(?:[-#\r\n]|[^\s:]+:\s|$))(?<![:-] +(?:"[^"\n]*|'[^'\n]*))/;
const OTHER_LINE_ENDS = new RegExp(`${LONE_RETURN.source}|\\x85|${SEPARATOR.source}`, "g");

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
