import { type Path, repeats } from "../base/data.ts";
import { circumstanceOf, type Finding } from "../findings/finding.ts";
import type { Rule } from "../findings/rule.ts";
import type { Inventory, PortResource } from "../krm/inventory.ts";
import { isAppliedServerSide, isMadeAnew } from "../kubernetes/apply-method.ts";
import { isPlaceholder, statedNamespace } from "../kubernetes/resource.ts";
import { isRejected } from "../ports/conflicts.ts";
import { notation } from "../ports/describe.ts";
import { type Entry, keyOf, nameOf, numberOf } from "../ports/entry.ts";
import { asOriginals, pathOf } from "../ports/port.ts";
import { isDefault, refusalOf, updated, withDefaults } from "./api-server.ts";
import { type Apply, type ApplyResult, applyClientSide, finderIn, goesThrough, wrongNumbers } from "./apply.ts";
import { appliesOf, type Deployed, type DeployedObject } from "./deployed.ts";
import { heal } from "./heal.ts";

export const APPLY_DAMAGE: Rule = {
  id: "apply-damage",
  severity: { check: "error", unknownMethod: "warning", fix: "warning" },
  meaning: "Client-side apply would be rejected over the ports, or would leave them other than the manifest has them",
  remedy: "Apply the deployed manifests server-side, unchanged, and then the new ones server-side",
};

/** Finds the lists that client-side apply would leave wrong, or be rejected over. */

/** `deployed` comes from `indexDeployed`, and serves any number of calls. */
export function foresee({ portResources, settings }: Inventory, deployed: Deployed): Finding[] {
  return portResources
    .filter(
      ({ resource: { data } }) =>
        !isMadeAnew(data, settings.applyWith) && !isAppliedServerSide(data, settings.applyWith),
    )
    .flatMap((portResource) => deployed(portResource.resource.data).flatMap((object) => damageTo(object, portResource)))
    .map((finding) => ({
      ...finding,
      circumstance: finding.resource && circumstanceOf(finding.resource.data, settings.applyWith),
    }));
}

function damageTo(object: DeployedObject, { resource, lists }: PortResource): Finding[] {
  const { live, earlier } = object;
  const applies = appliesOf(resource.data, lists, object).filter((apply) => isForeseeable(apply, object));
  const namespace = statedNamespace(resource.data) ? undefined : statedNamespace(live ?? earlier ?? {});
  return applies
    .filter((apply) => !goesThrough(apply))
    .map((apply) => {
      const { message, path } = describeDamage(apply);
      return {
        rule: APPLY_DAMAGE,
        message: namespace ? `in namespace ${namespace}, ${message}` : message,
        remedy: rolloutSteps(applies),
        resource,
        path: [...apply.list.path, ...path],
      };
    });
}

/**
 * Other rules report a list that is invalid in itself. A placeholder cannot be compared with a live value. An earlier
 * list that the server would not store was never deployed, so it says nothing of the cluster.
 */
function isForeseeable({ manifest, earlier, list, spec }: Apply, { live }: DeployedObject): boolean {
  if (live && manifest.some((entry) => Object.values(entry).some(isPlaceholder))) return false;
  if (!live && isRejected(asOriginals(earlier), list)) return false;
  return !refusalOf(manifest, list, spec);
}

/** Says what client-side apply would make of a list, and which entry of the manifest is the cause. */

/** Of a longer list, a message shows only the first numbers that go wrong. */
const MOST_SHOWN = 12;

export function describeDamage(apply: Apply): { message: string; path: Path } {
  const { manifest, live } = apply;
  const outcome = applyClientSide(apply);
  const result = outcome.entries ?? live;
  const wrong = wrongNumbers(result, apply);
  // A rejected change may have no wrong number, and is then about them all.
  const isWrong = (entry: Entry): boolean => wrong.size === 0 || wrong.has(numberOf(entry));

  const isLong = manifest.length > MOST_SHOWN;
  const numbers = [...new Set([...manifest, ...live].filter(isWrong).map(numberOf))].slice(0, MOST_SHOWN);
  const more = wrong.size > numbers.length ? " (more go wrong)" : "";
  const scope = isLong ? ` on ${numbers.join(", ")}${more}` : "";

  function listed(entries: Entry[]): string {
    const shown = isLong ? entries.filter((entry) => numbers.includes(numberOf(entry))) : entries;
    return shown.map((entry) => notation(withoutDefaults(entry, apply))).join(" ") || "no ports";
  }

  return {
    message: `client-side apply would ${verbFor(outcome)} ${listed(result)}${scope}, where the manifest has ${listed(manifest)}`,
    path: changedEntry(apply, isWrong),
  };
}

function verbFor({ entries, refusal }: ApplyResult): string {
  if (!refusal) return "leave";
  return `be rejected ("${refusal}"), ${entries ? "for making" : "and leave"}`;
}

/** Only a nodePort that a manifest states is worth showing. */
function withoutDefaults(entry: Entry, { list, earlier, manifest }: Apply): Entry {
  const stored = withDefaults(entry);
  const isShown = (field: string): boolean =>
    field === "nodePort"
      ? [...earlier, ...manifest].some(({ nodePort }) => nodePort === entry.nodePort)
      : !isDefault(stored, field, list);
  return Object.fromEntries(Object.entries(stored).filter(([field]) => isShown(field)));
}

/** The entry that is new or edited on a number that goes wrong, or else the twin of one that was taken out. */
function changedEntry({ list, earlier }: Apply, isWrong: (entry: Entry) => boolean): Path {
  const affected = list.ports.filter(({ entry }) => isWrong(entry));
  const findEarlier = finderIn(earlier);
  const port = affected.find(({ entry }) => !findEarlier(entry)) ?? affected[0];
  return port ? pathOf(port) : [];
}

/** The steps that get a change through where client-side apply does not: the gentlest that will work. */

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
