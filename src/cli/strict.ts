/** `--strict`, and `strict` in a config. */

import { UNMATCHED_ORIGINALS } from "../function/krm/mistakes.ts";
import type { Settings } from "../function/krm/settings.ts";
import { NO_ORIGINALS } from "../function/restore.ts";
import type { Graded } from "../kubernetes/findings/finding.ts";
import { UNSURE_LIST } from "../kustomize/replay/state.ts";

/** The rules that say portmend could not do its job. `--strict` makes them errors, and leaves a repair a warning. */
const NOT_DONE = [UNSURE_LIST, UNMATCHED_ORIGINALS, NO_ORIGINALS];

export function withStrictness(findings: Graded[], { strict }: Settings): Graded[] {
  if (!strict) return findings;
  return findings.map((finding) => (NOT_DONE.includes(finding.rule) ? { ...finding, severity: "error" } : finding));
}
