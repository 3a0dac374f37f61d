/** Says what an apply would do to a list, and which steps get the change through. */
import { type JsonMap, type Path, repeats } from "../../base/data.ts";
import { isKind } from "../../base/metadata.ts";
import type { Finding } from "../../findings/finding.ts";
import { sharesNodePort, updated, withDefaults } from "../../merges/api-server.ts";
import { type Apply, applyClientSide, type Outcome, wrongNumbers } from "../../merges/apply.ts";
import { type Entry, keyOf, nameOf, numberOf, sameEntry, show } from "../../ports/entry.ts";
import { pathOf } from "../../ports/port.ts";

const STEPS = {
  serverSide:
    "Apply the deployed manifests server-side, unchanged, and then these server-side: `kubectl apply --server-side`, " +
    "`helm upgrade --server-side=true`, or `ServerSideApply=true` in Argo CD",
  replace:
    "Replace the object once: `kubectl replace --save-config`, `helm upgrade --force-replace`, or `Replace=true` in " +
    "Argo CD. That also resets what others set on it, such as replicas",
  recreate: "Delete the object, and create it again",
  nodePort: "State a nodePort of its own on each of them",
};

/** `siblings` are the applies of all the object's lists. */
export function applyDamage(apply: Apply, siblings: Apply[], data: JsonMap): Finding | undefined {
  const outcome = applyClientSide(apply);
  const wrong = outcome.type === "misordered" ? undefined : wrongNumbers(outcome.entries, apply);
  const isFixed = isKind(data, "", "Pod") || isKind(data, "batch", "Job");
  if (outcome.type === "stored" && wrong?.size === 0) return undefined;
  return {
    rule: "apply-damage",
    message: `client-side apply ${consequence(outcome, wrong, apply)}`,
    remedy: isFixed ? STEPS.recreate : stepsFor(apply, siblings),
    path: [...apply.list.path, ...changedEntry(apply, wrong)],
  };
}

function consequence(outcome: Outcome, _wrong: Set<string> | undefined, { manifest }: Apply): string {
  const meant = listed(manifest);
  if (outcome.type === "misordered") return `would be rejected, as its patch does not fit the order of ${meant}`;
  const verb = outcome.type === "refused" ? "be rejected, as it would make" : "leave";
  return `would ${verb} ${listed(outcome.entries)}, where the manifest has ${meant}`;
}

function listed(entries: Entry[]): string {
  return entries.map((entry) => [nameOf(entry), keyOf(entry)].filter(Boolean).map(show).join("=")).join(" ") || "none";
}

function stepsFor({ manifest, live, spec }: Apply, siblings: Apply[]): string {
  if (sharesNodePort(updated(manifest, live, spec))) return STEPS.nodePort;
  const hasAliases = (apply: Apply): boolean =>
    [apply.earlier, apply.live, apply.manifest].some((entries) => repeats(entries, keyOf).length > 0);
  const hasDrifted = (apply: Apply): boolean =>
    wrongNumbers(apply.live, { ...apply, manifest: apply.earlier }).size > 0;
  return siblings.some((apply) => hasAliases(apply) || hasDrifted(apply)) ? STEPS.replace : STEPS.serverSide;
}

/** The entry that is new or edited on a number that goes wrong, or else the twin of one that was taken out. */
function changedEntry({ list, earlier }: Apply, wrong: Set<string> | undefined): Path {
  const affected = list.ports.filter(({ entry }) => !wrong?.size || wrong.has(numberOf(entry)));
  const changed = affected.find(
    ({ entry }) => !earlier.some((was) => sameEntry(withDefaults(was), withDefaults(entry))),
  );
  const port = changed ?? affected[0];
  return port ? pathOf(port) : [];
}
