/** The lexer of the `yaml` package, changed to split text into tokens as Go's YAML readers do. */

import { CST, Lexer } from "yaml";
import { skipAll } from "../text.ts";
import { LIMITS } from "./limits.ts";

type Lexemes<Result> = Iterable<string, Result>;

/** The private members of the `yaml` package's lexer that `GoLexer` uses. */
interface LexerInternals {
  buffer: string;
  pos: number;
  flowLevel: number;
  /** How far the next line of the current value must be indented. */
  indentNext: number;
  /** The column of the current key or dash. */
  indentValue: number;
  lex(text: string): Lexemes<void>;
  /** Runs one step of the lexer, and returns the name of the next step. */
  parseNext(step: string): Lexemes<string>;
  parseQuotedScalar(): Lexemes<string>;
  parseFlowCollection(): Lexemes<string>;
  parsePlainScalar(): Lexemes<string>;
  pushToIndex(end: number, allowEmpty: boolean): Lexemes<number>;
  pushIndicators(): Lexemes<number>;
  pushSpaces(allowTabs: boolean): Lexemes<number>;
  pushUntil(isEnd: (character: string) => boolean): Lexemes<number>;
}

/**
 * `GoLexer` overrides private methods, since `yaml` has no public way to change its lexer. This check fails if a new
 * version of `yaml` renames such a method, whose override would be silently ignored.
 */
function hasInternals(lexer: { prototype: object }): lexer is new () => LexerInternals {
  const parsers = ["parseNext", "parseQuotedScalar", "parseFlowCollection", "parsePlainScalar"];
  return [...parsers, "pushIndicators", "pushSpaces", "pushUntil"].every((method) => method in lexer.prototype);
}

const StandardLexer: { prototype: object } = Lexer;
if (!hasInternals(StandardLexer))
  throw new Error("the installed npm package `yaml` lacks the lexer methods that portmend overrides");

/** Between brackets, a colon ends a value only before a space or an opening bracket: `[host:, b]` holds `host:`. */
const PLAIN_IN_FLOW = /(?:[ \t\r\n]*(?:[^ \t\r\n:#,[\]{}]+|:(?![ \t\r\n[{])|(?<![ \t\r\n])#)){1,9999}/y;

/**
 * An empty iterator, returned when no space or indicator (such as `-`) precedes a token. The lexer asks before every
 * token, so sharing one iterator avoids creating a generator each time.
 */
const EXHAUSTED: Iterator<string, number> = { next: () => ({ done: true, value: 0 }) };
const NO_LEXEMES: Lexemes<number> = { [Symbol.iterator]: () => EXHAUSTED };

/** Text that needs no quotes, as a key or as a value. */
export const WORD = String.raw`\w[\w./-]*`;

/** A line of `key: word` or a bare `key:`, followed by the indentation of the key or dash on the next line. */
const LINE_OF_WORDS = new RegExp(String.raw`(${WORD}):(?: (${WORD}))?(\r?\n)( *)(?=\w\S|- )`, "y");

export class GoLexer extends StandardLexer {
  override parseNext(step: string): Lexemes<string> {
    const line = step === "doc" ? this.#lineOfWords() : undefined;
    return line ? this.#parseLinesOfWords(line) : super.parseNext(step);
  }

  override parseQuotedScalar(): Lexemes<string> {
    return this.#atAnyIndentation(super.parseQuotedScalar());
  }

  override parseFlowCollection(): Lexemes<string> {
    return this.#atAnyIndentation(super.parseFlowCollection());
  }

  override parsePlainScalar(): Lexemes<string> {
    return this.flowLevel > 0 ? this.#parsePlainInFlow() : super.parsePlainScalar();
  }

  override pushIndicators(): Lexemes<number> {
    if (!"!&-?:".includes(this.buffer.charAt(this.pos))) return NO_LEXEMES;
    return this.flowLevel > 0 ? this.#pushIndicatorsInFlow() : super.pushIndicators();
  }

  override pushSpaces(allowTabs: boolean): Lexemes<number> {
    const next = this.buffer[this.pos];
    return next === " " || next === "\t" ? super.pushSpaces(allowTabs) : NO_LEXEMES;
  }

  /** An alias can be a key, as in `*name: value`. */
  override pushUntil(isEnd: (character: string) => boolean): Lexemes<number> {
    return super.pushUntil((character) => character === ":" || isEnd(character));
  }

  /** Matches LINE_OF_WORDS at the current position, unless the value continues on a next line that is indented more. */
  #lineOfWords(): RegExpExecArray | undefined {
    LINE_OF_WORDS.lastIndex = this.pos;
    const line = LINE_OF_WORDS.exec(this.buffer);
    return !line || (line[2] && (line[4] ?? "").length > this.indentValue) ? undefined : line;
  }

  /**
   * A fast path for LINE_OF_WORDS, which matches most lines of a manifest. The lexemes are the same as those of `yaml`,
   * which takes a step for each lexeme.
   */
  *#parseLinesOfWords(first: RegExpExecArray): Lexemes<string> {
    for (let line: RegExpExecArray | undefined = first; line; line = this.#lineOfWords()) {
      const { 1: key = "", 2: value, 3: lineEnd = "", 4: indentation = "" } = line;
      yield CST.SCALAR;
      yield key;
      yield ":";
      if (value) {
        yield " ";
        yield CST.SCALAR;
        yield value;
      }
      yield lineEnd;
      if (indentation) yield indentation;
      this.pos += line[0].length;
      this.indentNext = Math.min(this.indentValue + 1, indentation.length);
      this.indentValue = indentation.length;
    }
    return "block-start";
  }

  *#parsePlainInFlow(): Lexemes<string> {
    if (this.buffer[this.pos] === ",") return "flow";
    // A carriage return with no line feed matches nothing, and the lexer must still advance.
    const end = Math.max(skipAll(PLAIN_IN_FLOW, this.buffer, this.pos), this.pos + 1);
    yield CST.SCALAR;
    yield* this.pushToIndex(end, true);
    return "flow";
  }

  /**
   * Between brackets, Go takes `?` for a key indicator even with no space after it, and takes a lone dash for a value,
   * as in `[kubectl, apply, -f, -]`.
   */
  *#pushIndicatorsInFlow(): Lexemes<number> {
    const start = this.pos;
    if (/^\?\S/.test(this.buffer.slice(start, start + 2))) yield* this.pushToIndex(start + 1, false);
    for (const lexeme of super.pushIndicators()) {
      if (lexeme === "-") yield CST.SCALAR;
      yield lexeme;
    }
    return this.pos - start;
  }

  /** Between quotes or brackets, Go accepts continuation lines at any indentation. */
  *#atAnyIndentation(lexemes: Lexemes<string>): Lexemes<string> {
    const { indentNext } = this;
    this.indentNext = 0;
    const next = yield* lexemes;
    this.indentNext = indentNext;
    return next;
  }
}

/**
 * The number of tokens that a lexeme adds toward `LIMITS`. A long value adds more than one token, since the `yaml`
 * package splits the value by line or by character.
 */
export function tokensIn(lexeme: string): number {
  if (lexeme.length < 16) return 1;
  let tokens = lexeme.length >> 3;
  for (let at = lexeme.indexOf("\n"); at >= 0; at = lexeme.indexOf("\n", at + 1)) tokens++;
  return tokens;
}

/**
 * Where the quoted or bracketed value at `start` ends. Undefined if the value is unclosed or passes `LIMITS.tokens`.
 */
export function measureFlowValue(text: string, start: number): { end: number; tokens: number } | undefined {
  const lexer = new GoLexer();
  let depth = 0;
  let tokens = 0;
  for (const lexeme of lexer.lex(text.slice(start))) {
    if (lexeme === CST.FLOW_END || ++tokens > LIMITS.tokens) return undefined;
    if (lexeme === "[" || lexeme === "{") depth += 1;
    if (lexeme === "]" || lexeme === "}") depth -= 1;
    if (depth === 0 && lexeme !== CST.DOCUMENT) return { end: start + lexer.pos + lexeme.length, tokens };
  }
  return undefined;
}
