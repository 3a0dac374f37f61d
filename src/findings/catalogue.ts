import type { Path } from "../base/data.ts";
import type { Place } from "../base/errors.ts";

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
  "unknown-field": "error",
  "field-type": "error",
  "port-number": "error",
  protocol: "error",
  "name-syntax": "error",
  "app-protocol": "error",
  "no-ports": "error",
  "missing-name": "error",
  "node-port": "error",
  "repeated-node-port": "error",
  "repeated-host-port": "error",
  "host-network": "error",
  "ephemeral-ports": "error",
  "too-many-ports": "error",
  "probe-port": "error",
  "host-ip-alone": "warning",
  "overlapping-port": "warning",
  "shared-name": "warning",
  "unresolved-name": "warning",
  "implicit-protocol": "info",
  "shared-number": "info",
  "ignored-patch": "warning",
  "unsure-list": "warning",
  "copied-damage": "warning",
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
  /** The file at fault, when that is not where the resource was read from. */
  place?: Place;
}
