/** The lexer of `yaml`, made to cut text where Go's YAML readers do. */
import { CST, Lexer } from "yaml";

type Lexemes<Result> = Generator<string, Result>;

/** The private members that are used here. `yaml` is pinned and bundled, and the tests cover each. */
interface LexerInternals {
  buffer: string;
  pos: number;
  flowLevel: number;
  /** How far the next line of the current value must be indented. */
  indentNext: number;
  lex(text: string): Lexemes<void>;
  parseQuotedScalar(): Lexemes<string>;
  parseFlowCollection(): Lexemes<string>;
  pushIndicators(): Lexemes<number>;
  pushUntil(isEnd: (character: string) => boolean): Lexemes<number>;
}

// @ts-expect-error: `yaml` has no public way to change how it lexes.
const StandardLexer: new () => LexerInternals = Lexer;

export class GoLexer extends StandardLexer {
  override parseQuotedScalar(): Lexemes<string> {
    return this.#atAnyIndentation(super.parseQuotedScalar());
  }

  override parseFlowCollection(): Lexemes<string> {
    return this.#atAnyIndentation(super.parseFlowCollection());
  }

  /** The last argument of `[kubectl, apply, -f, -]` is a value. */
  override *pushIndicators(): Lexemes<number> {
    if (this.flowLevel > 0 && /^-[,\]}]/.test(this.buffer.slice(this.pos, this.pos + 2))) return 0;
    return yield* super.pushIndicators();
  }

  /** An alias can be a key, as in `*name: value`. */
  override pushUntil(isEnd: (character: string) => boolean): Lexemes<number> {
    return super.pushUntil((character) => character === ":" || isEnd(character));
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

/** Where the quoted or bracketed value that starts at `start` ends, if it does. */
export function endOfFlowValue(text: string, start: number): number | undefined {
  const lexer = new GoLexer();
  let depth = 0;
  for (const lexeme of lexer.lex(text.slice(start))) {
    if (lexeme === CST.FLOW_END) return undefined;
    if (lexeme === "[" || lexeme === "{") depth += 1;
    if (lexeme === "]" || lexeme === "}") depth -= 1;
    if (depth === 0 && lexeme !== CST.DOCUMENT) return start + lexer.pos + lexeme.length;
  }
  return undefined;
}
