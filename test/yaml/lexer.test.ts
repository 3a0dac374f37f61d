// The lexer has a fast path for a line of plain words, which must give the same lexemes as `yaml` gives step by step.
import fc from "fast-check";
import { expect, test } from "vitest";
import { Lexer } from "yaml";
import { GoLexer } from "../../src/yaml/read/lexer.ts";
import { count, SEED } from "../support/run.ts";

class StepByStep extends GoLexer {
  parseNext(step) {
    return Lexer.prototype.parseNext.call(this, step);
  }
}

const oneOf = (usual, others) =>
  fc.oneof({ arbitrary: fc.constantFrom(...usual), weight: 4 }, { arbitrary: fc.constantFrom(...others), weight: 1 });

const anyLine = fc.tuple(
  oneOf(["", "  ", "    "], [" ", "   ", "\t", " \t"]),
  oneOf(["", "", "- "], ["- - ", "-", "-  ", "? ", ": ", "--- ", "---", "...", "&a ", "!t ", "# ", "%", '"q"']),
  oneOf(["name:", "a.b/c-d:", "k:"], ["", "word", "k", "two words:", "k :", '"k":', "*a:", "<<:", "é:"]),
  oneOf(
    ["", " web", " 80", " a/b.c"],
    [" ", "  a", "a", " a b", " a:", " a: b", " a:b", " a #c", " |", " >2-", " [a,", " a]", " {", ' "a', " 'a'", " &a"],
  ),
  oneOf(["\n"], ["\r\n", "\r", "\n\n", " \n", ""]),
);

function lexemesOf(lexer, text) {
  const lexemes = [];
  for (const lexeme of lexer.lex(text)) {
    if (lexemes.push(lexeme) > 10 * text.length) throw new Error("the lexer does not come to an end");
  }
  return lexemes;
}

test("any text comes to an end, and gets the same lexemes", () => {
  const anyText = fc.array(anyLine, { maxLength: 12, size: "max" }).map((lines) => lines.flat().join(""));
  const isSame = (text) => {
    expect(lexemesOf(new GoLexer(), text)).toEqual(lexemesOf(new StepByStep(), text));
  };
  fc.assert(fc.property(anyText, isSame), { seed: SEED, numRuns: count(3000) });
});
