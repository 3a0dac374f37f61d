/** Parses one YAML document with the `yaml` package, and accepts or refuses the document as Go would. */

import { Composer, CST, type Document, type ErrorCode, type ParsedNode, Parser, Schema, type YAMLError } from "yaml";
import { onDemand } from "../../base/memo.ts";
import { columnAt, type Span } from "../text.ts";
import { GoLexer, tokensIn } from "./lexer.ts";
import { LIMITS } from "./limits.ts";

/** A fault in YAML text. The message must never quote the text, which may belong to a Secret. */
export class YamlProblem extends Error {
  readonly offset: number;
  constructor(message: string, offset: number) {
    super(message);
    this.offset = offset;
  }
}

/** Text after the end of the root value, where Go has stopped reading. */
export class StrayText extends YamlProblem {}

interface Parsed {
  /** Null for an empty document. Every scalar is still text. */
  root: ParsedNode | null;
  /** Where each `&name` is written. */
  anchors: Span[];
  /** The number of tokens, as `tokensIn` counts them. */
  tokens: number;
}

const CAUSES: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: "a double-quoted value has a bad backslash escape",
  BAD_INDENT: "the indentation is wrong, or a bracket is not closed",
  BAD_SCALAR_START: "a value starts with a reserved character, and needs quotes",
  BLOCK_AS_IMPLICIT_KEY: "the indentation is wrong, or a value with a colon needs quotes",
  BLOCK_IN_FLOW: "a block-style value is inside brackets",
  MISSING_CHAR: "a quote, bracket, comma, colon or space is missing",
  MULTILINE_IMPLICIT_KEY: "a key lacks its colon, or the indentation is wrong",
  TAB_AS_INDENT: "a tab is used for indentation",
  UNEXPECTED_TOKEN: "this line has unexpected text; check the indentation and quotes",
};

const schema = new Schema({ schema: "failsafe" });

const LARGE_DOCUMENT_TOKENS = 50_000;

/**
 * Makes V8 collect garbage sooner. A large document's syntax tree lives long enough to reach V8's old space, which by
 * default grows to four times its live data before a collection. `node:v8` is slow to load, so small runs skip this.
 */
const limitHeapGrowth = onDemand(() => {
  const v8: typeof import("node:v8") = require("node:v8");
  v8.setFlagsFromString("--heap-growing-percent=30");
  return true;
});

export function parseYaml(text: string): Parsed {
  // Lexing needs almost no memory, so the tokens of a text that may be past the limit are counted before parsing.
  if (text.length > LIMITS.tokens / 2) requireFewTokens(text);
  const { tree, anchors, tokens } = syntaxTree(text);
  if (tokens > LARGE_DOCUMENT_TOKENS) limitHeapGrowth();
  const [document, second] = compose(tree, text.length);
  const root = document?.contents ?? null;
  const error = document?.errors.find((error) => !goAccepts(error, text));
  if (error) {
    const cause = CAUSES[error.code] ?? error.code.toLowerCase().replaceAll("_", " ");
    const Problem = root && followsRoot(error, root, text) ? StrayText : YamlProblem;
    throw new Problem(`invalid YAML: ${cause}`, error.pos[0]);
  }
  if (second) throw new YamlProblem("invalid YAML: text follows the end of the document", second.range[0]);
  return { root, anchors, tokens };
}

/**
 * Composes with stack traces off. `yaml` makes an Error for each fault and each unknown tag, and capturing the stack
 * traces would take most of the time.
 */
function compose(tree: CST.Token[], end: number): (Document.Parsed | undefined)[] {
  const composer = new Composer({ schema, keepSourceTokens: true, uniqueKeys: false, strict: false });
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    const [first, second] = composer.compose(tree, true, end);
    return [first, second];
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

function goAccepts({ code, message, pos: [offset] }: YAMLError, text: string): boolean {
  if (code === "BAD_DQ_ESCAPE") return text.startsWith("\\'", offset);
  // A Helm template can leave a literal block of only spaces, with a comment after it.
  if (message.startsWith("Block scalars with more-indented")) return text[offset] === "#";
  return message.startsWith("Comments must be separated");
}

/**
 * Whether the error lies after the root value, which ends at its closing bracket, a less indented line or a directive.
 */
function followsRoot({ code, pos: [offset] }: YAMLError, { range, srcToken }: ParsedNode, text: string): boolean {
  const [start, end] = range;
  const column = columnAt(text, offset);
  if (column === 0 && text.startsWith("%YAML", offset)) return true;
  if (code !== "UNEXPECTED_TOKEN" || offset < end) return false;
  return srcToken?.type === "flow-collection" || column < columnAt(text, start);
}

function requireFewTokens(text: string): void {
  let tokens = 0;
  for (const lexeme of new GoLexer().lex(text)) {
    tokens += tokensIn(lexeme);
    if (tokens <= LIMITS.tokens) continue;
    // Endless nesting passes the depth limit too. Depth is the more useful error, and parsing the start finds it.
    syntaxTree(text.slice(0, 2 ** 16));
    throw new YamlProblem(`one document has more than ${LIMITS.tokens} tokens; split it into several`, 0);
  }
}

function syntaxTree(text: string): Omit<Parsed, "root"> & { tree: CST.Token[] } {
  const parser = new Parser();
  const tree: CST.Token[] = [];
  const anchors: Span[] = [];
  let tokens = 0;
  let previous = "";
  for (const lexeme of new GoLexer().lex(text)) {
    const indicator = previous === CST.SCALAR ? undefined : lexeme[0];
    if (indicator === "&") anchors.push({ start: parser.offset, end: parser.offset + lexeme.length });
    if (indicator === "|" || indicator === ">") indentHeader(parser);
    previous = lexeme;
    for (const token of parser.next(lexeme)) tree.push(token);
    tokens += tokensIn(lexeme);
    if (parser.stack.length > LIMITS.depth) {
      throw new YamlProblem(`values are nested more than ${LIMITS.depth} deep`, parser.offset);
    }
  }
  return { tree: [...tree, ...parser.end()], anchors, tokens };
}

/**
 * Go accepts a `|` on the line below its key, even in the key's own column, where Helm's `toYaml | indent` can put it.
 * `yaml` requires that `|` to be indented, so the parser is fed a space that is not in the text.
 */
function indentHeader(parser: Parser): void {
  Array.from(parser.next(" "));
  parser.offset -= 1;
}
