/** What `check --live` says when it had nothing to compare the input with. */

import { checking, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";

export const NOTHING_LIVE: Rule = {
  id: "nothing-live",
  severity: { check: "warning" },
  meaning: "`--live` found none of the input's port lists. The finding is an error if nothing states a namespace",
  remedy: "Pass the `-n` and `--context` that you deploy with. Before a first install, no object is live yet",
  explanation:
    "Without a live object portmend cannot foresee an apply, so a check against the wrong namespace or cluster " +
    "would pass any change. The namespace can come from a flag, a manifest or the kubeconfig's context, and for a " +
    "chart's output also from HELM_NAMESPACE.",
  example: checking(serviceWith(["{name: web, port: 80}"]), "portmend check --live -n misspelt"),
};
