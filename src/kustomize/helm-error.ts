/** Helm's reason for refusing a chart, whether portmend ran Helm or kustomize did. */

import { shortened } from "../base/text.ts";

/** A template can fail with any text, and the cause is at its start. */
const LONGEST_MESSAGE = 2000;

/** Without the warnings before it, and the hints after it. */
export function errorOfHelm(stderr: string): string {
  const start = Math.max(stderr.search(/^Error: /m), 0);
  const [error = ""] = stderr.slice(start, start + LONGEST_MESSAGE).split(/\n\nUse --debug|\n: unable to run: /);
  return error;
}

/** It may quote the chart's values. Of a chain of templates that include each other, it keeps the last. */
export function reasonOfHelm(stderr: string): string {
  const innermost = errorOfHelm(stderr)
    .replace(/\s+/g, " ")
    .replace(/^(?:Error: )+(?:execution error at )?/, "")
    .replace(/^\((\S+)\)/, "$1")
    .replace(/^.* (?=\S+ executing ")/, "")
    .replace(/:? executing "[^"]*"/, "");
  return shortened(innermost.trim(), 240) || "it gave no reason";
}
