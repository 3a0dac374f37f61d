/** Tells what an apply that goes wrong meets, which decides its remedy. */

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

/** `applies` are those of all the object's lists. */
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
  // A controller's steps must be possible in git, and to heal takes someone at the cluster.
  if (hasAliases && (deployer === "Argo CD" || deployer === "Flux")) return "aliases";
  // Server-side apply fails over aliases, and over a live list that has drifted.
  if (hasAliases || applies.some(hasDrifted)) return healedOr("aliases");
  return applies.some((apply) => firstServerSideApply(apply).refusal) ? "moved name" : "twins";
}

export function serverSideSituation(applies: Apply[], deployer: DeployerName): Situation {
  if (applies.some(({ isImmutable }) => isImmutable)) return "immutable";
  return !usesKubectl(deployer) && applies.some(inheritsNodePortTwice) ? "shared nodePort" : "blocked server-side";
}

/** `portmend apply` keeps what no applied manifest had, so it is no remedy for such an entry or field. */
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

/** Server-side apply conflicts with whatever differs from the earlier manifest, on a number or a name that it uses. */
function hasDrifted(apply: Apply): boolean {
  const { earlier, live, manifest } = apply;
  const own = [...earlier, ...manifest];
  const [numbers, names] = [new Set(own.map(numberOf)), new Set(own.flatMap((entry) => nameOf(entry) ?? []))];
  const isUsed = (entry: Entry): boolean => numbers.has(numberOf(entry)) || names.has(nameOf(entry) ?? "");
  return wrongNumbers(live.filter(isUsed), { ...apply, manifest: earlier, authorOf: () => "deployer" }).size > 0;
}

/** Without `--show-managed-fields`, `heal --reopen` undoes hand edits too, which would send the next patch astray. */
function goesThroughOnceHealed(apply: Apply): boolean {
  const { entries = apply.live } = heal({ ...apply, authorOf: () => undefined, removed: new Set(), reopen: true });
  // An entry that stays keeps its managers.
  const live = entries.map((entry) => findEqual(apply.live, entry) ?? entry);
  return !refusalOf(entries, apply.list, apply.spec) && goesThrough({ ...apply, live });
}
