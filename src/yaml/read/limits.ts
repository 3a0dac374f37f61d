import { InputError } from "../../base/errors.ts";

/** Input past any of these limits is refused, which keeps a run within 1 GiB of memory. docs/limits.md lists them. */
export const LIMITS = {
  inputBytes: 128 * 2 ** 20,
  lines: 10_000_000,
  /** Documents and items of resource lists in one file, parsed or not. Empty documents do not count. */
  resources: 100_000,
  /** Tokens in one YAML document. The parser holds about 400 bytes for each token until the document ends. */
  tokens: 1_000_000,
  /** Tokens in the parsed parts of one file. This limit bounds the running time. */
  fileTokens: 16_000_000,
  /** Scalars, lists and mappings in the parsed parts of one file, with aliases expanded. All of them stay in memory. */
  values: 1_800_000,
  depth: 200,
  /** The most bytes that one file's YAML aliases may expand to, including the aliases in the file's inline patches. */
  aliasedBytes: 16 * 2 ** 20,
  /** Like `aliasedBytes`, for the total over all files in a kustomize tree or a repository. */
  allAliasedBytes: 64 * 2 ** 20,
};

/**
 * A document's aliases may expand to this many times the document's length before they count toward `aliasedBytes` and
 * `allAliasedBytes`.
 */
export const ORDINARY_ALIASES = 4;

/** Each value in an expanded alias counts as this many bytes, plus the length of the value's text. */
export const BYTES_PER_VALUE = 16;

/**
 * The most bytes that one document's aliases may expand to. The limit grows with the document's length, so that many
 * small files cannot add up to a large total.
 */
export function mostAliasedBytes(documentLength: number): number {
  return Math.min(Math.max(2 ** 20, 200 * documentLength), LIMITS.aliasedBytes);
}

const COUNTED = { lines: "lines", resources: "documents and resources", fileTokens: "tokens", values: "values" };

export function pastLimit(limit: keyof typeof COUNTED, file: string): InputError {
  return new InputError(`the input has more than ${LIMITS[limit]} ${COUNTED[limit]}; split it into several files`, {
    file,
  });
}
