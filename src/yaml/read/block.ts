/**
 * Finds the keys and dashes of block-style YAML without parsing, so that unneeded parts can be left out of the parse.
 * The scanner follows each value to its end, so a line inside a value is never mistaken for a key. On any text that the
 * scanner is unsure of, it gives up, and the caller parses the whole document.
 */

import { columnAt, LAST_COLUMN, lineEndBefore, perColumn, type Span, type Splice, skip } from "../text.ts";
import { measureFlowValue, WORD } from "./lexer.ts";
import { LIMITS } from "./limits.ts";

export interface BlockEntry {
  /** The key as it is written. Undefined for an item of a list. */
  key: string | undefined;
  start: number;
  column: number;
  /** The start of the line on which the next entry at this level, or at an outer level, begins. */
  end: number;
  entries: BlockEntry[];
  /** Whether the key is an unquoted word whose value is a block of entries, with no anchor or tag. */
  isBare: boolean;
  /**
   * Whether every value in the entry is a simple one-line value. If so, the entry is valid and has no anchor or alias.
   */
  isSimple: boolean;
}

const sticky = (pattern: string): RegExp => new RegExp(pattern, "y");

// Each group that repeats has a bound, since the regex engine uses stack for each repetition.
const PLAIN = String.raw`(?:[^\s?:,[\]{}#&*!|>'"%@\x60-]|-(?=\S))[^\r\n:#]*(?:(?::(?=\S)|(?<![ \t])#)[^\r\n:#]*){0,99}`;
const QUOTED = String.raw`"[^"\\\n]*(?:\\["\\nrt][^"\\\n]*){0,99}"|'[^'\n]*(?:''[^'\n]*){0,99}'`;
const SHORT_LIST = String.raw`\[ *(?:(?:${QUOTED}|${WORD}) *(?:, *|(?=\]))){0,99}\]`;
const AT_LINE_END = String.raw`(?=[\r\n#]|$)`;

/** A dash, or the `?` and `:` that Go writes before a long key and its value. */
const INDICATOR = /[-?:](?=[ \r\n]|$)/y;
const WORD_KEY = sticky(String.raw`${WORD}:(?=[ \t\r\n]|$)`);
// PLAIN already matches trailing spaces. Matching those spaces again would take quadratic time when the match fails.
const OTHER_KEY = sticky(String.raw`(?:[&!]\S* +){0,2}(?:(?:${QUOTED})[ \t]*|\*?${PLAIN}):(?=[ \t\r\n]|$)`);
const SIMPLE_VALUE = sticky(String.raw`[ \t]*(?:(?:${QUOTED}|\{\}|${SHORT_LIST})[ \t]*|${PLAIN})${AT_LINE_END}`);
const ANCHOR_AND_TAG = /[ \t]*(?:[&!]\S*[ \t]*){0,2}/y;
const UNQUOTED_VALUE = sticky(`[|>]|[*?:]?${PLAIN}`);
const REST_OF_LINE = sticky(String.raw`[ \t]*${AT_LINE_END}`);
const GAP = /[ \r\n]*(?:#.*[ \r\n]*){0,9999}/y;

const shallowLineAt = perColumn((column) => new RegExp(`\\n {0,${column}}[^ \\t\\r\\n#]`, "g"));

/**
 * A document's top-level entries, with their nested entries down to `depth` levels. Undefined if the scanner gave up.
 */
export function blockEntries(text: string, depth = LIMITS.depth): BlockEntry[] | undefined {
  const scanner = new Scanner(text, depth);
  while (scanner.at < text.length) if (!scanner.step()) return undefined;
  return scanner.document.entries;
}

export function isDash({ key }: BlockEntry): boolean {
  return key === undefined;
}

/**
 * Reads a document's entries in order. A method returns false when the text is not laid out as expected, and the scan
 * must then be abandoned.
 */
class Scanner {
  readonly document: BlockEntry;
  at = 0;
  #column = 0;
  readonly #text: string;
  #last: BlockEntry;
  /** The entries that enclose `#last`, outermost first. */
  readonly #outer: BlockEntry[] = [];
  #awaitsValue = true;
  readonly #depth: number;
  /** How many entries are kept, and how many tokens the lexer has read. Past a limit, the scanner gives up. */
  #entries = 0;
  #tokens = 0;

  constructor(text: string, depth: number) {
    this.#depth = depth;
    this.#text = text;
    this.document = this.#newEntry("");
    this.document.column = -1;
    this.#last = this.document;
    this.#moveTo(0);
  }

  /** Moves past a dash, a key with the value on its line, or a value on a line of its own. */
  step(): boolean {
    const text = this.#text;
    const { at } = this;
    const wordEnd = skip(WORD_KEY, text, at);
    if (wordEnd > at) return this.#enter(text.slice(at, wordEnd - 1)) && this.#skipValue(wordEnd);
    if (skip(INDICATOR, text, at) > at) {
      const fits = this.#enter(text[at] === "-" ? undefined : text[at]);
      if (!isDash(this.#last)) this.#markNotSimple();
      this.#moveTo(at + 1);
      return fits;
    }
    const keyEnd = skip(OTHER_KEY, text, at);
    if (keyEnd > at) {
      const fits = this.#enter(text.slice(at, keyEnd - 1));
      this.#markNotSimple();
      return fits && this.#skipValue(keyEnd);
    }
    const isAwaited = this.#awaitsValue && this.#last !== this.document && this.#column > this.#last.column;
    return isAwaited && this.#skipValue(at);
  }

  #newEntry(key: string | undefined): BlockEntry {
    const end = this.#text.length;
    return { key, start: this.at, column: this.#column, end, entries: [], isBare: true, isSimple: true };
  }

  /**
   * Starts an entry, which must line up with its previous sibling, or be the first child of an entry with no value yet.
   */
  #enter(key: string | undefined): boolean {
    const entry = this.#newEntry(key);
    let parent = this.#last;
    let previous: BlockEntry | undefined;
    while (!isInside(entry, parent)) {
      previous = parent;
      previous.end = entry.start - entry.column;
      parent = this.#outer.pop() ?? this.document;
    }
    const fits = previous ? previous.column === entry.column && isDash(previous) === isDash(entry) : this.#awaitsValue;
    if (this.#outer.length < this.#depth) {
      parent.entries.push(entry);
      this.#entries++;
    }
    this.#outer.push(parent);
    this.#last = entry;
    this.#awaitsValue = true;
    return fits && entry.column <= LAST_COLUMN && this.#outer.length < LIMITS.depth && this.#entries <= LIMITS.tokens;
  }

  /** Moves past the last entry's value: the rest of this line, and any continuation lines. */
  #skipValue(start: number): boolean {
    const simpleEnd = skip(SIMPLE_VALUE, this.#text, start);
    if (simpleEnd > start) {
      this.#last.isBare = false;
      this.#awaitsValue = false;
      this.#moveTo(simpleEnd);
      if (this.#column <= this.#last.column) return true;
    }
    const end = isLineEnd(this.#text, start) ? start : this.#endOfOtherValue(start);
    if (end === undefined || !isLineEnd(this.#text, end)) return false;
    this.#moveTo(skip(REST_OF_LINE, this.#text, end));
    return true;
  }

  #endOfOtherValue(start: number): number | undefined {
    const text = this.#text;
    this.#markNotSimple();
    const at = skip(ANCHOR_AND_TAG, text, start);
    this.#awaitsValue = isLineEnd(text, at);
    if (this.#awaitsValue) return at;
    if (skip(UNQUOTED_VALUE, text, at) > at) return endOfIndented(text, at, this.#last.column);
    const value = `"'[{`.includes(text.charAt(at)) ? measureFlowValue(text, at) : undefined;
    this.#tokens += value?.tokens ?? 0;
    return this.#tokens <= LIMITS.fileTokens ? value?.end : undefined;
  }

  /**
   * Marks the last entry and the entries that enclose it as not simple, so that they are never left out of the parse.
   */
  #markNotSimple(): void {
    this.#last.isBare = false;
    for (const entry of [...this.#outer, this.#last]) entry.isSimple = false;
  }

  /** Moves to the first text from `offset` on that is neither space nor a comment. */
  #moveTo(offset: number): void {
    this.at = skip(GAP, this.#text, offset);
    this.#column = this.at < this.#text.length ? columnAt(this.#text, this.at) : 0;
  }
}

/** A list's dashes may stand in the same column as the list's key. */
function isInside(entry: BlockEntry, outer: BlockEntry): boolean {
  return entry.column > outer.column || (entry.column === outer.column && isDash(entry) && !isDash(outer));
}

function isLineEnd(text: string, offset: number): boolean {
  REST_OF_LINE.lastIndex = offset;
  return REST_OF_LINE.test(text);
}

/** A plain or block scalar lasts until a line with content that is not indented past its entry's column. */
function endOfIndented(text: string, offset: number, column: number): number {
  const shallowLine = shallowLineAt(column);
  shallowLine.lastIndex = offset;
  return shallowLine.exec(text)?.index ?? text.length;
}

/**
 * Where the `items` of a List or ResourceList lie in block-style YAML, so that each item can be parsed alone or
 * skipped.
 */
export interface Items {
  /** The text of each item, from the start of the line with the item's dash. */
  spans: Span[];
  /** Replaces all the items with one empty item, so that the rest of the list can be parsed alone. */
  standIn: Splice;
}

export function splitItems(document: string): Items | undefined {
  const [items, another] = blockEntries(document, 2)?.filter(({ key }) => key?.includes("items")) ?? [];
  const [first] = items?.entries ?? [];
  if (another || items?.key !== "items" || !items.isBare || !first || !isDash(first)) return undefined;
  return {
    spans: items.entries.map(({ start, column, end }) => ({ start: start - column, end })),
    standIn: { start: first.start, end: items.end - lineEndBefore(document, items.end), text: "- {}" },
  };
}
