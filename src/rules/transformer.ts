/** A PortMend that is listed as a transformer, and whose config does not fit its place. */

import type { Rule } from "../findings/rule.ts";

export const WRONG_KUSTOMIZATION: Rule = {
  id: "wrong-kustomization",
  severity: { check: "error" },
  meaning: "A container's `spec.kustomization` fits another kustomization better than the one that lists it",
  remedy: "Set `spec.kustomization` to the folder that lists the function, as the container sees it",
};
