/** What `check --live` says when it had nothing to compare the input with. */

import { checking, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";

export const NOTHING_LIVE: Rule = {
  id: "nothing-live",
  severity: { check: "warning" },
  meaning: "`--live` found none of the input's port lists. It is an error if nothing states a namespace",
  remedy: "Pass the `-n` and `--context` that you deploy with. A first install has nothing to find",
  explanation:
    "With no live object there is no apply to foresee, so a search in the wrong namespace or cluster would pass any " +
    "change. A flag, a manifest or the context can state the namespace, and for a chart's output so can HELM_NAMESPACE.",
  example: checking(serviceWith(["{name: web, port: 80}"]), "portmend check --live -n misspelt"),
};
