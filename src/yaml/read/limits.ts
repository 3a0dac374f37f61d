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
  /** Values that one document's aliases expand to. */
  aliasedValues: 1_000_000,
};

const COUNTED = { lines: "lines", resources: "documents and resources", fileTokens: "tokens", values: "values" };

export function pastLimit(limit: keyof typeof COUNTED, file: string): InputError {
  return new InputError(`the input has more than ${LIMITS[limit]} ${COUNTED[limit]}; split it into several files`, {
    file,
  });
}
