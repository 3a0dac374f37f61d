/** What portmend says of its input, its config and its own edits. */
import type { Rule, Severities } from "./rule.ts";

const MISTAKE: Severities = { restore: "warning", check: "warning" };
const NOTICE: Severities = { restore: "info" };

export const INPUT_RULES = {
  "not-checked": {
    severity: { check: "error" },
    meaning: "A file or tree cannot be read, built or followed",
    remedy: "Mend it, or leave it out with `exclude`",
  },
  "unproved-edit": {
    severity: { check: "warning" },
    meaning: "`--fix` left an edit out, because it failed its proof or its file must not be written",
    remedy: "Remove the cause, or make the edit by hand and compare the builds",
  },
  "repeated-field": {
    severity: MISTAKE,
    meaning: "A key is written twice, in a port list or on the way to one. The last counts",
    remedy: "Write it once",
  },
  "unmatched-originals": {
    severity: MISTAKE,
    meaning: "Originals match no resource or container, or fit several containers",
    remedy: "Check the kind, name, namespace and container",
  },
  "unmatched-pod-spec": {
    severity: MISTAKE,
    meaning: "A resource lacks a path that `podSpecs` gives for its kind",
    remedy: "Check the path; `*` stands for each item of a list or value of a mapping",
  },
  "no-originals": {
    severity: NOTICE,
    meaning: "Under kustomize, the function could not see the tree and found no originals, so it only normalized",
    remedy: "Let it see the tree, or give it originals",
  },
  "normalized-port": {
    severity: NOTICE,
    meaning: "A number was unquoted, or a protocol upper-cased or split",
    remedy: "Write it so in the source",
  },
  "spelled-twin": {
    severity: NOTICE,
    meaning: "`record` spelt out TCP on an entry that follows its twin, so that kustomize keeps both",
    remedy: "A later patch of this entry must state `protocol: TCP` too",
  },
  "upstream-package": {
    severity: NOTICE,
    meaning: "In a kpt package with an upstream, TCP was spelt out only on twins",
    remedy: "Set `explicitProtocols: true` to spell it out everywhere",
  },
} satisfies Record<string, Rule>;
