/**
 * Finds the keys and dashes of block YAML without parsing it, so that the parser can be spared what nothing reads.
 * It follows each value to its end, so that no line inside one is taken for a key. Where unsure, it gives up.
 */
import { endOfFlowValue } from "./lexer.ts";
import { LIMITS } from "./limits.ts";
import { columnAt, skip } from "./text.ts";

export interface Entry {
  /** As written. A sequence's entry has none. */
  key: string | undefined;
  start: number;
  column: number;
  /** The start of the line of the next entry that is not inside this one. */
  end: number;
  entries: Entry[];
  /** Whether the key is a bare word and only a block of entries follows it. So no anchor, tag or scalar does. */
  isBare: boolean;
  /** Whether it is known to be valid, and to hold no anchor or alias: each value in it is a simple one of one line. */
  isSimple: boolean;
}

const sticky = (pattern: string): RegExp => new RegExp(pattern, "y");

// A group that repeats has a bound, since each round takes stack.
const WORD = String.raw`\w[\w./-]*`;
const PLAIN = String.raw`(?:[^\s?:,[\]{}#&*!|>'"%@\x60-]|-(?=\S))[^\r\n:#]*(?:(?::(?=\S)|(?<![ \t])#)[^\r\n:#]*){0,99}`;
const QUOTED = String.raw`"[^"\\\n]*(?:\\["\\nrt][^"\\\n]*){0,99}"|'[^'\n]*(?:''[^'\n]*){0,99}'`;
const SHORT_LIST = String.raw`\[ *(?:(?:${QUOTED}|${WORD}) *(?:, *|(?=\]))){0,99}\]`;
const PROPERTIES = String.raw`(?:[&!]\S*[ \t]*){0,2}`;
const LINE_END = String.raw`[ \t]*(?=[\r\n#]|$)`;

const DASH = /-(?=\s|$) */y;
const WORD_KEY = sticky(String.raw`${WORD}:(?=\s|$)[ \t]*`);
const OTHER_KEY = sticky(String.raw`(?:[&!]\S* +){0,2}(?:${QUOTED}|\*?${PLAIN})[ \t]*:(?=\s|$)[ \t]*`);
const SIMPLE_VALUE = sticky(String.raw`(?:${QUOTED}|\{\}|${SHORT_LIST}|${PLAIN})${LINE_END}`);
const ANCHOR_AND_TAG = sticky(PROPERTIES);
const UNQUOTED_VALUE = sticky(`[|>]|[*?:]?${PLAIN}`);
const REST_OF_LINE = sticky(LINE_END);
const GAP = /[ \r\n]*(?:#.*[ \r\n]*){0,9999}/y;

/** The entries at the top of a document, each with those inside it. */
export function blockEntries(text: string): Entry[] | undefined {
  const document = newEntry("", 0, -1, text.length);
  /** The last entry, and before it those that it lies in. */
  const open = [document];
  let last = document;
  let awaitsValue = true;
  let steps = 0;

  function enter(entry: Entry): boolean {
    const isInside = (outer: Entry): boolean =>
      outer.column < entry.column || (outer.column === entry.column && isDash(entry) && !isDash(outer));
    let parent = last;
    let previous: Entry | undefined;
    while (!isInside(parent)) {
      previous = parent;
      previous.end = entry.start - entry.column;
      open.pop();
      parent = open.at(-1) ?? document;
    }
    parent.entries.push(entry);
    open.push(entry);
    last = entry;
    return previous ? previous.column === entry.column && isDash(previous) === isDash(entry) : awaitsValue;
  }

  function doubt(): void {
    last.isBare = false;
    for (const entry of open) entry.isSimple = false;
  }

  /** The end of the last entry's value, or of its anchor and tag if that is all that the line has. */
  function passValue(start: number): number | undefined {
    awaitsValue = false;
    last.isBare = false;
    const simpleEnd = skip(SIMPLE_VALUE, text, start);
    if (simpleEnd > start && !goesOn(text, simpleEnd, last.column)) return simpleEnd;
    doubt();
    const at = skip(ANCHOR_AND_TAG, text, start);
    awaitsValue = isLineEnd(text, at);
    if (awaitsValue) return at;
    if (skip(UNQUOTED_VALUE, text, at) > at) return nextLineAt(text, at, last.column);
    const end = "\"'[{".includes(text.charAt(at)) ? endOfFlowValue(text, at) : undefined;
    return end !== undefined && isLineEnd(text, end) ? skip(REST_OF_LINE, text, end) : undefined;
  }

  for (let at: number | undefined = skip(GAP, text, 0); at < text.length; at = skip(GAP, text, at)) {
    const column = columnAt(text, at);
    const wordEnd = skip(WORD_KEY, text, at);
    const dashEnd = wordEnd > at ? at : skip(DASH, text, at);
    const keyEnd: number = wordEnd > at || dashEnd > at ? wordEnd : skip(OTHER_KEY, text, at);
    if (dashEnd > at) {
      if (!enter(newEntry(undefined, at, column, text.length))) return undefined;
      awaitsValue = true;
      at = dashEnd;
    } else if (keyEnd > at) {
      if (!enter(newEntry(text.slice(at, text.lastIndexOf(":", keyEnd - 1)), at, column, text.length)))
        return undefined;
      if (wordEnd === at) doubt();
      awaitsValue = true;
      at = isLineEnd(text, keyEnd) ? keyEnd : passValue(keyEnd);
    } else {
      at = awaitsValue && last !== document && column > last.column ? passValue(at) : undefined;
    }
    if (at === undefined || open.length > LIMITS.depth || ++steps > LIMITS.entries) return undefined;
  }
  return document.entries;
}

function newEntry(key: string | undefined, start: number, column: number, end: number): Entry {
  return { key, start, column, end, entries: [], isBare: true, isSimple: true };
}

export function isDash({ key }: Entry): boolean {
  return key === undefined;
}

function isLineEnd(text: string, offset: number): boolean {
  REST_OF_LINE.lastIndex = offset;
  return REST_OF_LINE.test(text);
}

/** Whether the next line with content is indented past `column`. */
function goesOn(text: string, offset: number, column: number): boolean {
  const next = skip(GAP, text, offset);
  return next < text.length && columnAt(text, next) > column;
}

const shallowLines: RegExp[] = [];

/** The next line with content that is not indented past `column`. No plain or block scalar reaches it. */
function nextLineAt(text: string, offset: number, column: number): number {
  shallowLines[column] ??= new RegExp(`\\n {0,${column}}[^ \\t\\r\\n#]`, "g");
  shallowLines[column].lastIndex = offset;
  return shallowLines[column].exec(text)?.index ?? text.length;
}
