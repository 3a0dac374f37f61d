import { Composer, type CST, type ErrorCode, Lexer, type ParsedNode, Parser, type ScalarTag, Schema } from "yaml";
import { LIMITS } from "./limits.ts";

/** A fault in YAML text. Its message never quotes the text, which may be a Secret's. */
export class YamlProblem extends Error {
  readonly offset: number;
  constructor(message: string, offset: number) {
    super(message);
    this.offset = offset;
  }
}

/** kubectl reads a bare `yes`, `on` or `n` as a boolean; kustomize and kpt read it as text. */
export type Dialect = "kubectl" | "kustomize";

const CAUSES: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: "a double-quoted value has a bad backslash escape",
  BAD_INDENT: "the indentation is wrong, or a bracket is not closed",
  BAD_SCALAR_START: "a value starts with a reserved character, and needs quotes",
  BLOCK_AS_IMPLICIT_KEY: "the indentation is wrong, or a value with a colon needs quotes",
  BLOCK_IN_FLOW: "a block is inside brackets",
  MISSING_CHAR: "a quote, bracket, comma, colon or space is missing, or a continued line is not indented",
  MULTILINE_IMPLICIT_KEY: "a key lacks its colon, or the indentation is wrong",
  NON_STRING_KEY: "a key is not text (is this a template that was not rendered?)",
  TAB_AS_INDENT: "a tab is used for indentation",
  UNEXPECTED_TOKEN: "there is text where none can be; check the indentation and quotes",
};

/** The integers of Go's YAML readers, which Kubernetes tools use: `0644` is octal and `8_080` is 8080. */
const goInteger: ScalarTag = {
  tag: "tag:yaml.org,2002:int",
  default: true,
  test: /^(?:0[0-7_]+|[1-9]\d*_[\d_]*)$/,
  resolve: (text) => Number.parseInt(text.replaceAll("_", ""), text.startsWith("0") ? 8 : 10),
};

const kubectlBoolean: ScalarTag = {
  tag: "tag:yaml.org,2002:bool",
  default: true,
  test: /^(?:[yYnN]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF)$/,
  resolve: (text) => /^(?:y|on)/i.test(text),
};

const SCHEMAS: Record<Dialect, Schema> = {
  kustomize: new Schema({ schema: "core", customTags: (tags) => [goInteger, ...tags] }),
  kubectl: new Schema({ schema: "core", customTags: (tags) => [goInteger, kubectlBoolean, ...tags] }),
};

/** The root node of one document, or null for an empty one. */
export function parseYaml(text: string, dialect: Dialect): ParsedNode | null {
  const loneReturn = text.search(/\r(?!\n|$)/);
  if (loneReturn >= 0)
    throw new YamlProblem("a line ends in a carriage return alone; save it with LF or CRLF", loneReturn);
  const composer = new Composer({
    schema: SCHEMAS[dialect],
    keepSourceTokens: true,
    // Helm charts often repeat a label, and kubectl takes the last.
    uniqueKeys: false,
    stringKeys: true,
    strict: false,
  });
  const [document, second] = composer.compose(boundedTokens(text), true, text.length);
  const [error] = document?.errors ?? [];
  if (error) {
    const cause = CAUSES[error.code] ?? error.code.toLowerCase().replaceAll("_", " ");
    throw new YamlProblem(`invalid YAML: ${cause}`, error.pos[0]);
  }
  if (second) throw new YamlProblem("invalid YAML: text follows the end of the document", second.range[0]);
  return document?.contents ?? null;
}

function boundedTokens(text: string): CST.Token[] {
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) tokens.push(token);
    if (parser.stack.length > LIMITS.depth) {
      throw new YamlProblem(`values are nested more than ${LIMITS.depth} deep`, parser.offset);
    }
    if (++count > LIMITS.tokens) {
      throw new YamlProblem(`one document has more than ${LIMITS.tokens} tokens; split it into several`, 0);
    }
  }
  return [...tokens, ...parser.end()];
}
