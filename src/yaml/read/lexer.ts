/** The lexer of `yaml`, changed to split text into tokens as Go's YAML readers do. */

import { CST, Lexer } from "yaml";
import { skipAll } from "../text.ts";
import { LIMITS } from "./limits.ts";

type Lexemes<Result> = Iterable<string, Result>;

/** The private members that are used here. */
interface LexerInternals {
  buffer: string;
  pos: number;
  flowLevel: number;
  /** How far the next line of the current value must be indented. */
  indentNext: number;
  /** The column of the current key or dash. */
  indentValue: number;
  lex(text: string): Lexemes<void>;
  /** Each step gives the name of the next. */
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
 * `yaml` has no public way to change its lexer. If a new version renamed one of these, its override would be ignored.
 */
function hasInternals(lexer: { prototype: object }): lexer is new () => LexerInternals {
  const parsers = ["parseNext", "parseQuotedScalar", "parseFlowCollection", "parsePlainScalar"];
  return [...parsers, "pushIndicators", "pushSpaces", "pushUntil"].every((method) => method in lexer.prototype);
}

const StandardLexer: { prototype: object } = Lexer;
if (!hasInternals(StandardLexer)) throw new Error("this version of yaml has another lexer");

/** Between brackets, a colon ends a value only before a space or an opening bracket: `[host:, b]` holds `host:`. */
const PLAIN_IN_FLOW = /(?:[ \t\r\n]*(?:[^ \t\r\n:#,[\]{}]+|:(?![ \t\r\n[{])|(?<![ \t\r\n])#)){1,9999}/y;

/** The lexer looks for spaces and indicators before each token. This saves making a generator when there are none. */
const EXHAUSTED: Iterator<string, number> = { next: () => ({ done: true, value: 0 }) };
const NO_LEXEMES: Lexemes<number> = { [Symbol.iterator]: () => EXHAUSTED };

/** Text that needs no quotes, as a key or as a value. */
export const WORD = String.raw`\w[\w./-]*`;

/** A key, with a word as its value or with none, and the indentation of the key or dash on the next line. */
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

  /** A value goes on in a next line that is indented more. */
  #lineOfWords(): RegExpExecArray | undefined {
    LINE_OF_WORDS.lastIndex = this.pos;
    const line = LINE_OF_WORDS.exec(this.buffer);
    return !line || (line[2] && (line[4] ?? "").length > this.indentValue) ? undefined : line;
  }

  /** Most lines of a manifest are such. They get the same lexemes as `yaml` gives them, without a step for each. */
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
    // A carriage return with no line feed fits nothing, and the lexer must still move on.
    const end = Math.max(skipAll(PLAIN_IN_FLOW, this.buffer, this.pos), this.pos + 1);
    yield CST.SCALAR;
    yield* this.pushToIndex(end, true);
    return "flow";
  }

  /** A `?` needs no space to mark a key, and a dash is a value, as in `[kubectl, apply, -f, -]`. */
  *#pushIndicatorsInFlow(): Lexemes<number> {
    const start = this.pos;
    if (/^\?\S/.test(this.buffer.slice(start, start + 2))) yield* this.pushToIndex(start + 1, false);
    for (const lexeme of super.pushIndicators()) {
      if (lexeme === "-") yield CST.SCALAR;
      yield lexeme;
    }
    return this.pos - start;
  }

  /** Between quotes or brackets, later lines need no indentation. */
  *#atAnyIndentation(lexemes: Lexemes<string>): Lexemes<string> {
    const { indentNext } = this;
    this.indentNext = 0;
    const next = yield* lexemes;
    this.indentNext = indentNext;
    return next;
  }
}

/**
 * What a lexeme counts against the limits. `yaml` takes a long value apart by line or by character, so it counts more.
 */
export function tokensIn(lexeme: string): number {
  if (lexeme.length < 16) return 1;
  let tokens = lexeme.length >> 3;
  for (let at = lexeme.indexOf("\n"); at >= 0; at = lexeme.indexOf("\n", at + 1)) tokens++;
  return tokens;
}

/** Where the quoted or bracketed value at `start` ends. Undefined if it does not end within the limit on a document. */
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
