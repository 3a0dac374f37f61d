/** Classifies an apply that goes wrong. The resulting situation selects the remedy. */

import { repeats } from "../../base/data.ts";
import { type Entry, keyOf, nameOf, numberOf } from "../../function/ports/entry.ts";
import type { Situation } from "../../kubernetes/findings/finding.ts";
import type { DeployerName } from "../../kubernetes/findings/rule.ts";
import { refusalOf, updated, withDefaults } from "./api-server.ts";
import { type Apply, findEqual, goesThrough, wrongNumbers } from "./apply.ts";
import { heal } from "./heal.ts";
import { intendedList } from "./intended.ts";
import { firstServerSideApply } from "./server-side.ts";

const usesKubectl = (deployer: DeployerName): boolean => deployer === "kubectl" || deployer === "portmend";

/** `applies` must cover all the port lists of the object. */
export function clientSideSituation(applies: Apply[], deployer: DeployerName): Situation {
  if (applies.some(({ isImmutable }) => isImmutable)) return "immutable";
  const hasAliases = applies.some(involvesAliases);
  const healedOr = (situation: Situation): Situation =>
    applies.every(goesThroughOnceHealed) ? "older damage" : situation;
  if (usesKubectl(deployer)) {
    if (applies.some(keepsUnappliedEntry)) return healedOr("hand edit");
    return hasAliases ? "aliases" : "twins";
  }
  if (applies.some(inheritsNodePortTwice)) return "shared nodePort";
  // Users of Argo CD and Flux need steps that can be done in git, and `heal` needs someone with cluster access.
  if (hasAliases && (deployer === "Argo CD" || deployer === "Flux")) return "aliases";
  // Server-side apply is no remedy here: it fails on aliases, and on a live list that has drifted.
  if (hasAliases || applies.some(hasDrifted)) return healedOr("aliases");
  return applies.some((apply) => firstServerSideApply(apply).refusal) ? "moved name" : "twins";
}

export function serverSideSituation(applies: Apply[], deployer: DeployerName): Situation {
  if (applies.some(({ isImmutable }) => isImmutable)) return "immutable";
  return !usesKubectl(deployer) && applies.some(inheritsNodePortTwice) ? "shared nodePort" : "blocked server-side";
}

/** Whether a wrong live entry or field was in no applied manifest. `portmend apply` would keep it, so is no remedy. */
function keepsUnappliedEntry(apply: Apply): boolean {
  const entries = updated(intendedList(apply).entries, apply.live, apply.spec);
  const wrong = wrongNumbers(entries, apply);
  return entries.some((entry) => wrong.has(numberOf(entry)) && !findEqual(apply.manifest.map(withDefaults), entry));
}

function inheritsNodePortTwice({ manifest, live, list, spec }: Apply): boolean {
  return refusalOf(updated(manifest, live, spec), list, spec) === "duplicate nodePort";
}

function involvesAliases({ earlier, live, manifest }: Apply): boolean {
  return [earlier, live, manifest].some((entries) => repeats(entries, keyOf).length > 0);
}

/**
 * Whether the live list differs from the earlier manifest on a number or a name that either manifest uses. Server-side
 * apply would conflict with the difference.
 */
function hasDrifted(apply: Apply): boolean {
  const { earlier, live, manifest } = apply;
  const written = [...earlier, ...manifest];
  const [numbers, names] = [new Set(written.map(numberOf)), new Set(written.flatMap((entry) => nameOf(entry) ?? []))];
  const isUsed = (entry: Entry): boolean => numbers.has(numberOf(entry)) || names.has(nameOf(entry) ?? "");
  return wrongNumbers(live.filter(isUsed), { ...apply, manifest: earlier, authorOf: () => "deployer" }).size > 0;
}

/**
 * Whether the apply succeeds after the remedy's `heal --reopen`. The remedy omits `--show-managed-fields`, so `heal`
 * also undoes hand edits, which would otherwise misdirect the next apply's patch.
 */
function goesThroughOnceHealed(apply: Apply): boolean {
  const { entries = apply.live } = heal({ ...apply, authorOf: () => undefined, removed: new Set(), reopen: true });
  // Reuse the live object of an unchanged entry, since `authorOf` finds an entry's managers by that object.
  const live = entries.map((entry) => findEqual(apply.live, entry) ?? entry);
  return !refusalOf(entries, apply.list, apply.spec) && goesThrough({ ...apply, live });
}
