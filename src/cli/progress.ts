import { writeAll } from "../manifests/files.ts";
import { isTerminal } from "./reply.ts";

/** A run that is done by then shows nothing. */
const QUIET_MS = 1000;
const CLEAR_LINE = "\r\x1b[K";

/** On a terminal, keeps a count on one line of stderr while `work` runs. */
export async function withProgress<Result>(
  work: (onProgress: (done: number, total: number) => void) => Promise<Result>,
): Promise<Result> {
  const showsFrom = isTerminal(2) ? Date.now() + QUIET_MS : Number.POSITIVE_INFINITY;
  const show = (text: string): void => {
    if (Date.now() >= showsFrom) writeAll(2, CLEAR_LINE + text);
  };
  try {
    return await work((done, total) => show(`Checked ${done} of ${total}`));
  } finally {
    show("");
  }
}
