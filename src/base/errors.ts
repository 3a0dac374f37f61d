/** Tells bad input, which is the user's to mend, from a bug in portmend. */

import type { Json, Path } from "./data.ts";
import { oneLine } from "./text.ts";

export interface Place {
  file: string;
  line?: number;
  /** Where in the file's text the value starts, which tells two values on one line apart. */
  offset?: number;
  /** The value's own text and that of the values around it, the innermost first. It keeps the whole file in memory. */
  written?: (() => WrittenValue[]) | undefined;
  /** The document's index in the file, where a host gives that and no line. */
  index?: number;
}

/** A value as the user wrote it. */
export interface WrittenValue {
  path: Path;
  value: Json;
  /** From its key or dash on, with spaces in place of what is before that on its first line. */
  text(): string;
  /** Undefined inside an inline patch, whose lines are not the file's. */
  firstLine: number | undefined;
}

export function formatPlace({ file, line }: Place): string {
  return line ? `${file}:${line}` : file;
}

/** Why `check` could not check something. The report has one finding for each kind, with the step that it needs. */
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
  /** What the user can do, where `check` reports this as a finding and goes on. */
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

/** A program was ended, since it took too long. */
export class TimeLimit extends InputError {
  override readonly remedy = "Run the check again, or build this yourself and pipe the output to `portmend check`";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A system error's code, such as ENOENT. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}

/** Whether the input or the machine caused it, as with a file that cannot be read. Anything else is a bug. */
export function isExpected(error: unknown): boolean {
  return error instanceof InputError || (error instanceof Error && "syscall" in error);
}

/** Undefined if the input is at fault. Use it only where that fault is reported elsewhere. A bug is thrown on. */
export function attempt<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    if (!isExpected(error)) throw error;
    return undefined;
  }
}

/** What to tell the user. Under PORTMEND_DEBUG it also prints the stack. */
export function explainError(error: unknown): string {
  if (error instanceof Error) debug(error.stack ?? "");
  if (isExpected(error)) return messageOf(error);
  return `this is a bug in portmend: ${messageOf(error)}. PORTMEND_DEBUG=1 shows where`;
}

export function debug(text: string): void {
  if (!process.env.PORTMEND_DEBUG || process.env.PORTMEND_DEBUG === "0") return;
  for (const line of text.split("\n")) console.error(`portmend: debug: ${oneLine(line)}`);
}
