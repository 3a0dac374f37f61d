/** The steps that get a change through where client-side apply does not: the gentlest that will work. */
import { repeats } from "../../base/data.ts";
import { refusalOf, updated } from "../../merges/api-server.ts";
import { type Apply, finderIn, goesThrough, wrongNumbers } from "../../merges/apply.ts";
import { heal } from "../../merges/heal.ts";
import { type Entry, keyOf, nameOf, numberOf } from "../../ports/entry.ts";

const RECREATE = "Delete the object, and create it again";
const OWN_NODE_PORTS =
  "Twins that move apart cannot both keep the nodePort that they share. State a new nodePort for one, and check again";
const SERVER_SIDE =
  "Apply the deployed manifests server-side, unchanged, and only then these, server-side too: " +
  "`kubectl apply --server-side --force-conflicts`, `helm upgrade --server-side=true --force-conflicts`, or " +
  "`ServerSideApply=true` in Argo CD";
const NOT_SERVER_SIDE = "Server-side apply would fail over aliases, or over a live list that has drifted.";
const HEAL_FIRST =
  `${NOT_SERVER_SIDE} Set the ports first, with these manifests as FILE, and then apply as usual: ` +
  "`kubectl get KIND NAME -o yaml | portmend heal --reopen --originals FILE | sh`";
const REPLACE =
  `${NOT_SERVER_SIDE} Replace the object once, which also resets what others set on it, such as replicas: ` +
  "`kubectl replace --save-config`, `helm upgrade --force-replace`, or `Replace=true` in Argo CD";

/** `applies` are those of all the object's lists. */
export function rolloutSteps(applies: Apply[]): string {
  if (applies.some(({ isImmutable }) => isImmutable)) return RECREATE;
  if (applies.some(inheritsNodePortTwice)) return OWN_NODE_PORTS;
  if (!applies.some((apply) => hasAliases(apply) || hasDrifted(apply))) return SERVER_SIDE;
  return applies.every(goesThroughOnceHealed) ? HEAL_FIRST : REPLACE;
}

function inheritsNodePortTwice({ manifest, live, list, spec }: Apply): boolean {
  return refusalOf(updated(manifest, live, spec), list, spec) === "duplicate nodePort";
}

function hasAliases({ earlier, live, manifest }: Apply): boolean {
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
  const findLive = finderIn(apply.live);
  const live = entries.map((entry) => findLive(entry) ?? entry);
  return !refusalOf(entries, apply.list, apply.spec) && goesThrough({ ...apply, live });
}
