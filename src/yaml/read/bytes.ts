/** Reads a file or stdin as a source, and writes text to a file descriptor. */

import { isUtf8 } from "node:buffer";
import { closeSync, fstatSync, openSync, readSync, writeSync } from "node:fs";
import { codeOf, InputError, messageOf } from "../../base/errors.ts";
import { systemPath } from "../../base/paths.ts";
import { LIMITS } from "./limits.ts";
import type { Dialect } from "./scalars.ts";
import { Source } from "./source.ts";

export const STDIN = "-";

export function decode(bytes: Buffer, file: string, dialect?: Dialect): Source {
  // UTF-16 without a byte order mark is valid UTF-8, but YAML has no zero bytes.
  if (!isUtf8(bytes) || bytes.includes(0))
    throw new InputError("the input is not UTF-8; save it in that encoding", { file });
  return new Source(file, bytes.toString(), dialect);
}

/** Reads the descriptor to its end. A pipe reports no size, so the buffer may have to grow. */
function readAll(descriptor: number, file: string): Buffer {
  const stated = fstatSync(descriptor).size;
  if (stated > LIMITS.inputBytes) throw tooLarge(file);
  let buffer = Buffer.allocUnsafe(stated > 0 ? stated + 1 : 2 ** 16);
  for (let size = 0; ; ) {
    if (size === buffer.length) {
      const full = buffer;
      buffer = Buffer.allocUnsafe(Math.min(size * 16, LIMITS.inputBytes + 1));
      full.copy(buffer);
    }
    const count = whenReady(() => readSync(descriptor, buffer, size, buffer.length - size, null));
    if (count === 0) return buffer.subarray(0, size);
    size += count;
    if (size > LIMITS.inputBytes) throw tooLarge(file);
  }
}

/** `file` is the name to use in messages. */
export function readSource(path: string, dialect?: Dialect, file = path === STDIN ? "stdin" : path): Source {
  let descriptor = 0;
  try {
    if (path !== STDIN) descriptor = openSync(systemPath(path), "r");
    return decode(readAll(descriptor, file), file, dialect);
  } catch (error) {
    throw error instanceof InputError ? error : new InputError(`cannot read this file: ${messageOf(error)}`, { file });
  } finally {
    if (descriptor !== 0) closeSync(descriptor);
  }
}

export function writeAll(descriptor: number, text: string): void {
  // Encodes the text in pieces, so that a large text is not held in memory a second time as bytes.
  const encoder = new TextEncoder();
  const bytes = new Uint8Array(Math.min(text.length * 3, 2 ** 20));
  for (let start = 0; start < text.length; ) {
    const { read, written } = encoder.encodeInto(text.slice(start, start + bytes.length + 1), bytes);
    for (let at = 0; at < written; ) at += whenReady(() => writeSync(descriptor, bytes, at, written - at));
    start += read;
  }
}

/**
 * Retries a read or write until a non-blocking pipe is ready. Node's streams would wait too, but loading them takes a
 * fifth of a small run's time.
 */
function whenReady(transfer: () => number): number {
  for (;;) {
    try {
      return transfer();
    } catch (error) {
      if (codeOf(error) !== "EAGAIN") throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
}

function tooLarge(file: string): InputError {
  return new InputError(`the input is larger than the limit of ${LIMITS.inputBytes / 2 ** 20} MiB`, { file });
}
