export interface Place {
  file: string;
  line?: number;
  /** The document's index in the file, where a host gives that and no line. */
  index?: number;
}

export function formatPlace({ file, line }: Place): string {
  return line ? `${file}:${line}` : file;
}

/** Bad usage, config or input. The message is all that the user sees, and the exit code is 2. */
export class InputError extends Error {
  readonly problem: string;
  readonly place: Place | undefined;

  constructor(problem: string, place?: Place) {
    super(place ? `${formatPlace(place)}: ${problem}` : problem);
    this.problem = problem;
    this.place = place;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A system error's code, such as ENOENT. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}
