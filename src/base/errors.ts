/** The error types. They separate bad input, which the user must correct, from a bug in portmend. */

import type { Json, Path } from "./data.ts";
import { oneLine } from "./text.ts";

/** The file and line that an error or a finding points at. */
export interface Place {
  file: string;
  line?: number;
  /** The value's offset in the file's text. The offset tells apart two values on one line. */
  offset?: number;
  /**
   * Returns the value as written, followed by each list and mapping that encloses the value, innermost first. This
   * function keeps the whole file in memory.
   */
  written?: (() => WrittenValue[]) | undefined;
  /** The document's index in the file. The tool that calls the function may give this index in place of a line. */
  index?: number;
}

/** A value as the user wrote it. */
export interface WrittenValue {
  path: Path;
  value: Json;
  /** The YAML text, starting at the value's key or dash. Spaces pad the first line to its original column. */
  text(): string;
  /** The line in the file. Undefined inside an inline patch, whose line numbers are not those of the file. */
  firstLine: number | undefined;
}

export function formatPlace({ file, line }: Place): string {
  return line ? `${file}:${line}` : file;
}

/** Why `check` could not check something. The report has one finding, with one remedy, for each kind of failure. */
export type FailureKind =
  | "helm flag"
  | "plugin flag"
  | "cluster flag"
  | "program"
  | "network"
  | "outside"
  | "file"
  | "kustomize"
  | "chart"
  | "chart values"
  | "list"
  | "other";

/** Bad usage, config or input. The message is all that the user sees, and the exit code is 2. */
export class InputError extends Error {
  readonly problem: string;
  readonly place: Place | undefined;
  /** What the user can do. Shown when `check` reports the error as a finding and carries on. */
  readonly remedy: string | undefined;
  readonly kind: FailureKind | undefined;

  constructor(problem: string, place?: Place, remedy?: string, kind?: FailureKind) {
    super(place ? `${formatPlace(place)}: ${problem}` : problem);
    this.problem = problem;
    this.place = place;
    this.remedy = remedy;
    this.kind = kind;
  }
}

export class MissingProgram extends InputError {
  override readonly kind = "program";
}

/** A program ran past its time limit and was stopped. */
export class TimeLimit extends InputError {
  override readonly remedy = "Run the check again, or render the manifests yourself and pipe them to `portmend check`";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A system error's code, such as ENOENT. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}

/** Whether the input or the machine caused the error, as an unreadable file does. Any other error is a bug. */
export function isExpected(error: unknown): boolean {
  return error instanceof InputError || (error instanceof Error && "syscall" in error);
}

/**
 * Runs `work`, and returns undefined if bad input or a system call makes `work` fail. The error is dropped, so use this
 * only where the failure is harmless or is reported elsewhere. A bug is rethrown.
 */
export function attempt<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    if (!isExpected(error)) throw error;
    return undefined;
  }
}

/** The message to show the user for an error. With PORTMEND_DEBUG set, the stack is printed too. */
export function explainError(error: unknown): string {
  if (error instanceof Error) debug(error.stack ?? "");
  if (isExpected(error)) return messageOf(error);
  return `this is a bug in portmend: ${messageOf(error)}. Set PORTMEND_DEBUG=1 to see the stack trace`;
}

export function debug(text: string): void {
  if (!process.env.PORTMEND_DEBUG || process.env.PORTMEND_DEBUG === "0") return;
  for (const line of text.split("\n")) console.error(`portmend: debug: ${oneLine(line)}`);
}
