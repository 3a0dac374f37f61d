import type { Path } from "./data.ts";

export type Severity = "error" | "warning" | "info";

/** Every rule id, with its usual severity. The ids are public: docs/rules.md has a row for each. */
export const RULES = {
  "lost-port": "warning",
  "lost-field": "warning",
  "overwritten-port": "warning",
  "repeated-entry": "warning",
  "renumbered-port": "warning",
  "renumbered-twin": "error",
  "removed-port": "info",
  "unmatched-originals": "warning",
  "no-originals": "info",
  "normalized-port": "info",
  "upstream-package": "info",
  "merged-alias": "info",
  "renamed-reference": "info",
  "unmergeable-alias": "error",
  "repeated-name": "error",
  "repeated-key": "error",
  alias: "warning",
} as const satisfies Record<string, Severity>;

export type RuleId = keyof typeof RULES;

/** What the port logic has to say, before it is tied to a resource. */
export interface Note {
  rule: RuleId;
  /** What is so, with no full stop. */
  message: string;
  /** What portmend did about it, where it changes the text. */
  repair?: string;
  /** What the user can do. */
  remedy?: string;
  /** Below whatever was looked at: a list, or a resource. */
  path?: Path;
}
