/** What a scalar means to Go's YAML readers, which follow neither YAML 1.1 nor 1.2 in full. */

import { CST, type Scalar } from "yaml";

type Value = null | boolean | number | string;

export const TAG = "tag:yaml.org,2002:";

const spellings = (value: Value, ...words: string[]): [string, Value][] =>
  words
    .flatMap((word) => [word, word.toUpperCase(), word.charAt(0).toUpperCase() + word.slice(1)])
    .map((word) => [word, value]);

const COMMON_WORDS = [...spellings(null, "", "~", "null"), ...spellings(true, "true"), ...spellings(false, "false")];
const WORDS: Record<Dialect, Map<string, Value>> = {
  kustomize: new Map(COMMON_WORDS),
  kubectl: new Map([...COMMON_WORDS, ...spellings(true, "y", "yes", "on"), ...spellings(false, "n", "no", "off")]),
};

export function scalarValue(scalar: Scalar.Parsed, dialect: Dialect): Value {
  const text = scalarText(scalar);
  switch (scalar.tag) {
    case undefined:
      return scalar.type === "PLAIN" ? plainValue(text, dialect) : text;
    case `${TAG}null`:
    case `${TAG}bool`:
    case `${TAG}int`:
    case `${TAG}float`:
      return plainValue(text, "kubectl");
    case `${TAG}binary`:
      return Buffer.from(text, "base64").toString();
    default:
      return text;
  }
}

function scalarText({ source, srcToken }: Scalar.Parsed): string {
  if (srcToken?.type !== "double-quoted-scalar" || !/\\['\r\n]/.test(srcToken.source)) return flattened(source);
  const rewritten = srcToken.source.replace(/\\(?:(?:\r?\n[ \t]*)+|.)/g, asStandardEscape);
  return flattened(CST.resolveAsScalar({ ...srcToken, source: rewritten }, false).value);
}

/**
 * Makes V8 flatten the string. `yaml` builds a value by joining small strings, and V8 keeps each piece, at 32 bytes a
 * piece, until a regex search flattens the value.
 */
function flattened(text: string): string {
  if (text.length > 12) /^/.test(text);
  return text;
}

/** Unlike `yaml`, Go has the escape `\'`, and keeps the blank lines that follow an escaped line end. */
function asStandardEscape(escaped: string): string {
  if (escaped === "\\'") return "'";
  const blankLines = escaped.split("\n").length - 2;
  return blankLines > 0 ? "\\n".repeat(blankLines) : escaped;
}

/**
 * A mapping's key as a string, as in JSON. Go writes a fraction with the fewest digits that identify a 32-bit float.
 */
export function keyText(key: Value): string {
  if (typeof key !== "number" || Number.isInteger(key)) return String(key);
  for (let digits = 1; ; digits++) {
    const rounded = Number(key.toPrecision(digits));
    if (Math.fround(rounded) === Math.fround(key)) return String(rounded);
  }
}

function plainValue(text: string, dialect: Dialect): Value {
  const word = WORDS[dialect].get(text);
  if (word !== undefined) return word;
  const number = /^(?:[\d+-]|\.\d)/.test(text) ? numberIn(text.replaceAll("_", "")) : Number.NaN;
  return Number.isFinite(number) ? number : text;
}

/** JavaScript reads numbers as Go does, except for the octal `0644` and the sign of `-0x10`. */
function numberIn(text: string): number {
  const digits = text.replace(/^[+-]/, "");
  if (!/^[\d.]\S*$/.test(digits)) return Number.NaN;
  const size = /^0[0-7]+$/.test(digits) ? Number.parseInt(digits, 8) : Number(digits);
  return text.startsWith("-") ? 0 - size : size;
}

/**
 * Whose YAML rules apply. kubectl reads an unquoted `yes`, `on` or `n` as a boolean, and lets a merge key (`<<`)
 * override the keys above it. kustomize reads those words as strings, and lets a mapping's own keys win.
 */
export type Dialect = "kubectl" | "kustomize";

const SENT_BY_KUSTOMIZE = /kustomize\.config\.k8s\.io\/id["']?:/;

/**
 * A resource that kustomize sent to the function is read by kustomize's rules, since kustomize quotes a string such as
 * `yes` before kubectl sees the resource.
 */
export function dialectOf(text: string, usual: Dialect): Dialect {
  return SENT_BY_KUSTOMIZE.test(text) ? "kustomize" : usual;
}
