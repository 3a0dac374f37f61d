import { InputError } from "../../base/errors.ts";

/** Input past one of these is refused, which keeps a run within 1 GiB of memory. docs/limits.md states them. */
export const LIMITS = {
  inputBytes: 128 * 2 ** 20,
  lines: 10_000_000,
  /** Documents and items of resource lists in one file, parsed or not. Empty documents do not count. */
  resources: 100_000,
  /** In one YAML document. The parser holds about 400 bytes for each until the document ends. */
  tokens: 1_000_000,
  /** In all that is parsed of one file. This bounds the time. */
  fileTokens: 16_000_000,
  /** Scalars, lists and mappings in all that is parsed of one file, with aliases expanded. They stay in memory. */
  values: 1_800_000,
  depth: 200,
  /** What the aliases of one file expand to, with those of the inline patches in it. */
  aliasedBytes: 16 * 2 ** 20,
  /** The same for all files of a tree or repository. */
  allAliasedBytes: 64 * 2 ** 20,
};

/** Aliases count toward those two limits only beyond this many times their document's length. */
export const ORDINARY_ALIASES = 4;

/** A value that an alias stands for counts as this many bytes, and a text as its length more. */
export const BYTES_PER_VALUE = 16;

/** What one document's aliases may expand to. It goes by the document's length, so many small files add up to little. */
export function mostAliasedBytes(documentLength: number): number {
  return Math.min(Math.max(2 ** 20, 200 * documentLength), LIMITS.aliasedBytes);
}

const COUNTED = { lines: "lines", resources: "documents and resources", fileTokens: "tokens", values: "values" };

export function pastLimit(limit: keyof typeof COUNTED, file: string): InputError {
  return new InputError(`the input has more than ${LIMITS[limit]} ${COUNTED[limit]}; split it into several files`, {
    file,
  });
}
