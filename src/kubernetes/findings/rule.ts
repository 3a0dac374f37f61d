/** The type of a rule. Each rule is defined beside the code that produces the rule's findings. */

import type { Example } from "./examples.ts";

export type Severity = "error" | "warning" | "info";

/** A rule's severity for each command. A command with no severity here does not report the rule. */
interface Severities {
  /** For the function, `restore`, `record`, `build` and `heal`. */
  restore?: Severity;
  check?: Severity;
  /** For `check`, on a resource that is applied server-side. */
  serverSide?: Severity;
  /** For `check`, when the input does not say whether the resource is applied server-side. */
  unknownMethod?: Severity;
  /** For `check --fix`, on a finding about an edit that `--fix` made. */
  fix?: Severity;
  /**
   * For `check`, on a file that was only found by searching a folder: not named by the user, nor affected by a change.
   */
  walked?: Severity;
}

/** "portmend" is `portmend apply`, and "kpt" is `kpt live apply`. "kubectl" stands for any other tool too. */
export type DeployerName = "kubectl" | "portmend" | "kpt" | "Helm" | "Flux" | "Argo CD";

export interface Rule {
  /** Users write the id in `rules` and in `portmend.dev/skip`, so an id must not change. */
  id: string;
  severity: Severities;
  meaning: string;
  /** What the user should do. A finding's own `remedy` replaces this text. */
  remedy: string;
  /** Why the fault happens and why it matters, for `portmend explain`. */
  explanation: string;
  example: Example;
  /**
   * The rule is about damage that patches do, so `check` also reports the rule for a base that is not deployed itself.
   */
  fromPatches?: true;
  /**
   * The rule is about a reference that reaches no port. `check --fix` makes no edit that adds a finding of such a rule.
   */
  breaksReference?: true;
  /** What `check --fix` edits: the files and patches that produce the whole list, or the spelling of one entry. */
  fix?: "list" | "entry";
  /** The ids of the rules whose findings on the same entry are hidden, because this rule reports their cause. */
  supersedes?: string[];
}

/** The rule's severities in `check`, as text: `warning; error if applied server-side`. */
export function severitiesInCheck({ severity }: Rule): string {
  const cases = [
    severity.check,
    severity.serverSide && `${severity.serverSide} if applied server-side`,
    severity.fix && `${severity.fix} under \`--fix\``,
    severity.walked && `${severity.walked} for a file that you neither named nor changed`,
  ];
  return cases.filter(Boolean).join("; ");
}
