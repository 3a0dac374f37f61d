export type Severity = "error" | "warning" | "info";

/** A command that has no severity here does not report the rule. */
export interface Severities {
  /** For the function, `restore`, `record`, `build` and `heal`. */
  restore?: Severity;
  check?: Severity;
  /** For `check`, on a resource that is applied server-side. */
  serverSide?: Severity;
  /** For `check --fix`, on its own edits. */
  fix?: Severity;
}

export interface Rule {
  severity: Severities;
  meaning: string;
  /** What to do. A finding that knows more gives its own. */
  remedy: string;
}
