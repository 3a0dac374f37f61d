/** Finds the lists that client-side apply would leave wrong, or be rejected over. */
import { get, type JsonMap, type Path } from "../../base/data.ts";
import { annotation, annotationText, statedNamespace } from "../../base/metadata.ts";
import type { Finding } from "../../findings/finding.ts";
import { appliesOf } from "../../inventory/applies.ts";
import type { Deployed, Deployment } from "../../inventory/deployed.ts";
import type { Holder, Inventory } from "../../inventory/inventory.ts";
import { isAppliedServerSide } from "../../krm/apply-with.ts";
import { isDefault, refusalOf, withDefaults } from "../../merges/api-server.ts";
import { type Apply, applyClientSide, finderIn, goesThrough, wrongNumbers } from "../../merges/apply.ts";
import { type Entry, isPlaceholder, numberOf } from "../../ports/entry.ts";
import { notation } from "../../ports/notation.ts";
import { pathOf } from "../../ports/port.ts";
import { rolloutSteps } from "./rollout.ts";

/** Of a longer list, a message shows only the first numbers that go wrong. */
const MOST_SHOWN = 12;

/** `deployed` comes from `indexDeployed`, and serves any number of calls. */
export function foresee({ holders, settings }: Inventory, deployed: Deployed): Finding[] {
  return holders
    .filter(({ resource: { data } }) => !isMadeAnew(data) && !isAppliedServerSide(data, settings))
    .flatMap((holder) => deployed(holder.resource.data).flatMap((deployment) => damageTo(deployment, holder)));
}

/** Nothing is merged into a hook, an object with a generated name, or one that Argo CD is told to replace. */
function isMadeAnew(data: JsonMap): boolean {
  const isHook = ["helm.sh/hook", "argocd.argoproj.io/hook"].some((name) => annotation(data, name));
  const isReplaced = annotationText(data, "argocd.argoproj.io/sync-options")?.includes("Replace=true") ?? false;
  return isHook || isReplaced || !get(data, "metadata", "name");
}

function damageTo(deployment: Deployment, { resource, lists }: Holder): Finding[] {
  const { live, earlier } = deployment;
  const applies = appliesOf(resource.data, lists, deployment).filter((apply) => isForeseeable(apply, deployment));
  const namespace = statedNamespace(resource.data) ? undefined : statedNamespace(live ?? earlier ?? {});
  return applies
    .filter((apply) => !goesThrough(apply))
    .map((apply) => {
      const { message, path } = describeDamage(apply);
      return {
        rule: "apply-damage",
        message: namespace ? `in namespace ${namespace}, ${message}` : message,
        remedy: rolloutSteps(applies),
        resource,
        path: [...apply.list.path, ...path],
      };
    });
}

/** Other rules report a list that is invalid in itself. A placeholder cannot be compared with a live value. */
function isForeseeable({ manifest, list, spec }: Apply, { live }: Deployment): boolean {
  if (live && manifest.some((entry) => Object.values(entry).some(isPlaceholder))) return false;
  return !refusalOf(manifest, list, spec);
}

function describeDamage(apply: Apply): { message: string; path: Path } {
  const { entries, refusal } = applyClientSide(apply);
  const wrong = wrongNumbers(entries ?? apply.live, apply);
  const isWrong = (entry: Entry): boolean => wrong.size === 0 || wrong.has(numberOf(entry));
  const isLong = apply.manifest.length > MOST_SHOWN;
  const shown = [...new Set([...apply.manifest, ...apply.live].filter(isWrong).map(numberOf))].slice(0, MOST_SHOWN);
  const listed = (list: Entry[]): string =>
    list
      .filter((entry) => !isLong || shown.includes(numberOf(entry)))
      .map((entry) => notation(withoutDefaults(entry, apply)))
      .join(" ") || "no ports";

  const rejection = `be rejected ("${refusal}")${entries ? ", for making" : ", and leave"}`;
  const result = `${refusal ? rejection : "leave"} ${listed(entries ?? apply.live)}`;
  const scope = isLong ? ` on ${shown.join(", ")}${wrong.size > shown.length ? " (more go wrong)" : ""}` : "";
  return {
    message: `client-side apply would ${result}${scope}, where the manifest has ${listed(apply.manifest)}`,
    path: changedEntry(apply, isWrong),
  };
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
