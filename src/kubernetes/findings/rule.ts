/** What a rule is. Each record lies beside the code that gives its findings. */

import type { Example } from "./examples.ts";

export type Severity = "error" | "warning" | "info";

/** A command that has no severity here does not report the rule. */
interface Severities {
  /** For the function, `restore`, `record`, `build` and `heal`. */
  restore?: Severity;
  check?: Severity;
  /** For `check`, on a resource that is applied server-side. */
  serverSide?: Severity;
  /** For `check`, where the input does not say whether that is so. */
  unknownMethod?: Severity;
  /** For `check --fix`, on its own edits. */
  fix?: Severity;
  /** For `check`, on what it came across in a folder: the user did not name it, and no change reaches it. */
  walked?: Severity;
}

/** "portmend" is `portmend apply`, and "kpt" is `kpt live apply`. "kubectl" stands for any other tool too. */
export type DeployerName = "kubectl" | "portmend" | "kpt" | "Helm" | "Flux" | "Argo CD";

export interface Rule {
  /** Public: users name it in `rules` and in `portmend.dev/skip`. */
  id: string;
  severity: Severities;
  meaning: string;
  /** What to do. A finding that knows more gives its own. */
  remedy: string;
  /** Why it happens and why it matters, for `portmend explain`. */
  explanation: string;
  example: Example;
  /** Whether it is about what patches do, and so holds for a base that is not deployed itself. */
  fromPatches?: true;
  /** Whether it is about a reference that reaches no port. `check --fix` makes no edit that gives a new one. */
  breaksReference?: true;
  /** What `check --fix` edits to remove the fault: the sources of the whole list, or the way one entry is written. */
  fix?: "list" | "entry";
  /** The ids of the rules that need not report on the same entry, because this one tells the cause. */
  supersedes?: string[];
}

/** `warning; error if applied server-side` */
export function severitiesInCheck({ severity }: Rule): string {
  const cases = [
    severity.check,
    severity.serverSide && `${severity.serverSide} if applied server-side`,
    severity.fix && `${severity.fix} under \`--fix\``,
    severity.walked && `${severity.walked} if neither named nor changed`,
  ];
  return cases.filter(Boolean).join("; ");
}
