/** What patch tools do to a list, and what portmend does about it. */
import type { Rule, Severities } from "./rule.ts";

const REPAIRED: Severities = { restore: "warning", check: "error" };
const DOUBT: Severities = { restore: "warning", check: "warning" };

export const DAMAGE_RULES = {
  "lost-port": {
    severity: REPAIRED,
    meaning: "A merge lost a twin or an alias",
    remedy: "State each entry's protocol. If the entry went on purpose, list it in `portmend.dev/removed`",
  },
  "lost-field": {
    severity: REPAIRED,
    meaning: "An entry lost its name or protocol, or carries its twin's name",
    remedy: "State the entry in full in the patch",
  },
  "overwritten-port": {
    severity: REPAIRED,
    meaning: "A merge overwrote an entry with its twin or alias",
    remedy: "If the entry went on purpose, list it in `portmend.dev/removed`",
  },
  "repeated-entry": {
    severity: REPAIRED,
    meaning: "A patch added an entry that was there already",
    remedy: "Remove the patch that adds it again",
  },
  "renumbered-port": {
    severity: REPAIRED,
    meaning: "A patch added an entry under an existing name, to change its number",
    remedy: "Delete the old entry in that patch. To keep both, give the new one a name of its own",
  },
  "ignored-patch": {
    severity: REPAIRED,
    meaning: "kustomize ignores a patch entry that adds, edits or deletes a port",
    remedy: "State the protocol both in the base and in the patch",
  },
  "replaced-container": {
    severity: REPAIRED,
    meaning: "A patch replaced the container list where it meant to merge, and a container's ports went with it",
    remedy:
      "Use a JSON patch, or give kustomize the kind's schema under `openapi`. To close the ports, write `ports: []`",
  },
  "renumbered-twin": {
    severity: { restore: "error", check: "error" },
    meaning: "Only one of two twins was renumbered, and the other's patch may be lost",
    remedy: "Use `portmend build`, which sees the patches, or change the number with a JSON patch",
  },
  "unsure-list": {
    severity: DOUBT,
    meaning: "portmend cannot be sure what the patches mean, so kustomize's list stands",
    remedy: "State each entry's protocol in the base and in the patches, and compare the result",
  },
  "copied-damage": {
    severity: DOUBT,
    meaning: "A replacement copied a value from a damaged list",
    remedy: "Check the copied value, and state each entry's protocol in the base and in the patches",
  },
  "fragile-twin": {
    severity: { check: "warning" },
    meaning: "An entry with no protocol follows its twin, so the next kustomize patch of any kind drops that twin",
    remedy: "Add `protocol: TCP` to it, and to every patch of it",
  },
  "apply-damage": {
    severity: { check: "error", fix: "warning" },
    meaning: "Client-side apply would be rejected over the ports, or would leave them other than the manifest has them",
    remedy: "Apply the deployed manifests server-side, unchanged, and then the new ones server-side",
  },
  "removed-port": {
    severity: { restore: "info", check: "info" },
    meaning: "An entry looks lost, but a patch removed it, so it stays out",
    remedy: "To keep it, take it out of the patch that removes it",
  },
} satisfies Record<string, Rule>;
