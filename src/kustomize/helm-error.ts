/** Helm's reason for refusing a chart, whether portmend ran Helm or kustomize did. */

import { shortened } from "../base/text.ts";

/** A template can fail with a text of any length, and the cause is at the start of that text. */
const LONGEST_MESSAGE = 2000;

/** Helm's error, without the warnings before it and the hints after it. */
export function errorOfHelm(stderr: string): string {
  const start = Math.max(stderr.search(/^Error: /m), 0);
  const [error = ""] = stderr.slice(start, start + LONGEST_MESSAGE).split(/\n\nUse --debug|\n: unable to run: /);
  return error;
}

/**
 * Helm's error on one short line, which may quote the chart's values. If templates include each other, only the
 * innermost template is named.
 */
export function reasonOfHelm(stderr: string): string {
  const innermost = errorOfHelm(stderr)
    .replace(/\s+/g, " ")
    .replace(/^(?:Error: )+(?:execution error at )?/, "")
    .replace(/^\((\S+)\)/, "$1")
    .replace(/^.* (?=\S+ executing ")/, "")
    .replace(/:? executing "[^"]*"/, "");
  return shortened(innermost.trim(), 240) || "Helm gave no reason";
}
