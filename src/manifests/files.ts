/** Files and stdin, as sources. */
import { readFileSync, statSync } from "node:fs";
import { InputError, messageOf } from "../errors.ts";
import { LIMITS } from "./limits.ts";
import type { Dialect } from "./parse.ts";
import { Source } from "./source.ts";

export const STDIN = "-";

function checkSize(bytes: number, file: string): void {
  if (bytes > LIMITS.inputBytes)
    throw new InputError(`the input is larger than the limit of ${LIMITS.inputBytes / 2 ** 20} MiB`, { file });
}

export function decode(bytes: Uint8Array, file: string, dialect?: Dialect): Source {
  try {
    return new Source(file, new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes), dialect);
  } catch (error) {
    throw error instanceof TypeError
      ? new InputError("the input is not UTF-8; save it in that encoding", { file })
      : error;
  }
}

export function readFile(file: string, dialect?: Dialect): Source {
  try {
    checkSize(statSync(file).size, file);
    return decode(readFileSync(file), file, dialect);
  } catch (error) {
    throw error instanceof InputError ? error : new InputError(`cannot read it: ${messageOf(error)}`, { file });
  }
}

export async function readSource(file: string, dialect?: Dialect): Promise<Source> {
  if (file !== STDIN) return readFile(file, dialect);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin) {
    chunks.push(chunk);
    size += chunk.length;
    checkSize(size, "stdin");
  }
  return decode(Buffer.concat(chunks), "stdin", dialect);
}
