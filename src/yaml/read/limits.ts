/** Input past one of these is refused. docs/limits.md states them. */
export const LIMITS = {
  inputBytes: 128 * 2 ** 20,
  /** Words, punctuation marks and runs of space in one parsed document. Each costs memory until its end. */
  tokens: 2_000_000,
  /** Keys and dashes in a list that is read item by item, or objects and arrays in JSON. Past it, `tokens` holds. */
  entries: 4_000_000,
  depth: 200,
  /** Values that one document's aliases stand for. */
  aliasedValues: 1_000_000,
};
