/** Foresees the damage that Argo CD's sync options do to ports, also when a commit adds or drops an option. */

import { get, isMap, type Json, type JsonMap, listAt, mapAt, repeats, withValue } from "../../base/data.ts";
import { describeAll } from "../../function/ports/describe.ts";
import { keyOf, numberOf } from "../../function/ports/entry.ts";
import { type ApplyMethod, applyMethodOf, syncOptionsOf } from "../../kubernetes/apply-method.ts";
import type { Situation } from "../../kubernetes/findings/finding.ts";
import { deployerOf, isArgoCd, managedFields } from "../../kubernetes/managed-fields.ts";
import { type Apply, type ApplyResult, applyClientSide, findByKey, findEqual, wrongNumbers } from "./apply.ts";
import { describeDamage } from "./damage.ts";
import type { DeployedObject } from "./deployed.ts";
import { firstServerSideApply } from "./server-side.ts";

/** A hazard has a `result` if the server would reject the sync, and a `message` otherwise. */
export type Hazard = { apply: Apply; situation: Situation } & ({ message: string } | { result: ApplyResult });

/** `usual` is how the Application applies resources that have no sync option. Undefined if no harm is foreseen. */
export function hazardOfSyncOptions(
  data: JsonMap,
  applies: Apply[],
  object: DeployedObject,
  usual: ApplyMethod | undefined,
): Hazard | undefined {
  const [before, now] = [methodSoFar(object, usual), applyMethodOf(data, usual)];
  // With ServerSideApply=true on either level, Argo CD compares server-side, whatever other options the resource has.
  const comparesServerSide = usual === "server" || syncOptionsOf(data).includes("ServerSideApply=true");
  // If git shows aliases under server-side apply, the server rejected them, so only a live object can prove aliases.
  const halt = comparesServerSide && (before !== "server" || object.live) && aliasesIn(applies, now);
  if (halt) return halt;
  if (now === "replace") return before === now ? unseenUnderReplace(data, applies, object) : undefined;
  if (now === before) return undefined;
  if (before !== "client") return droppedOption(applies, before);
  const isByApplication = applyMethodOf(data) !== "server";
  return (
    (object.migratesFirst ? undefined : rejectedFirstSync(applies)) ??
    (isByApplication ? unseenRemoval(applies) : undefined)
  );
}

function methodSoFar({ earlier, live, earlierMethod }: DeployedObject, usual: ApplyMethod | undefined): ApplyMethod {
  const method = applyMethodOf(earlier ?? live ?? {}, earlierMethod ?? usual);
  if (method !== "server" || !live || !isArgoCd(deployerOf(live))) return method;
  // Adding the option to an Application starts no sync, so the first server-side sync may not have happened yet.
  const records = managedFields(live);
  return records.length > 0 && records.every(({ operation }) => operation !== "Apply") ? "client" : method;
}

/**
 * Going back to client-side apply is unsafe, since nothing then records which ports to remove. Neither sync option
 * keeps the last-applied annotation current, and after a replace no apply owns the entries.
 */
function droppedOption(applies: Apply[], before: ApplyMethod): Hazard | undefined {
  const apply = applies.find(({ live, manifest }) => live.length + manifest.length > 0);
  const option = before === "replace" ? "Replace=true" : "ServerSideApply=true";
  const message = `${option} is dropped, so Argo CD would leave open the next port that is removed, and report Synced`;
  return apply && { apply, situation: "dropped option", message };
}

/**
 * Finds entries with the same number and protocol, which halt Argo CD's server-side comparison. If the manifest is
 * applied server-side, its own repeated entries are left to the rule `alias`.
 */
function aliasesIn(applies: Apply[], method: ApplyMethod): Hazard | undefined {
  return applies.flatMap((apply) =>
    [...repeats(apply.live, keyOf), ...(method === "server" ? [] : repeats(apply.manifest, keyOf))].map(
      (aliases): Hazard => ({
        apply,
        situation: "alias under server-side",
        message:
          `${describeAll(aliases)} share a number and protocol, ` +
          `so ServerSideApply=true would halt the whole Application`,
      }),
    ),
  )[0];
}

/**
 * Finds a change of ports that starts no sync under Replace=true. Argo CD starts a sync only if a client-side apply
 * would change the object. A replaced object has no last-applied annotation, so that apply would remove nothing.
 */
function unseenUnderReplace(data: JsonMap, applies: Apply[], { earlier, live }: DeployedObject): Hazard | undefined {
  const withoutLists = applies.reduce((rest, { list }) => mapAt(withValue(rest, list.path, undefined)), data);
  function looksUnchanged(apply: Apply): boolean {
    const { entries } = applyClientSide({ ...apply, earlier: apply.manifest });
    return entries?.length === apply.live.length && apply.live.every((entry) => findEqual(entries, entry));
  }
  if (!isPartOf(withoutLists, live ?? earlier) || !applies.every(looksUnchanged)) return undefined;
  const hasOwnOption = applyMethodOf(data) === "replace";
  // Under the Application's option, a list that grows is not reported. docs/remedies.md states this.
  const isReported = (apply: Apply): boolean =>
    wrongNumbers(apply.live, apply).size > 0 && (hasOwnOption || apply.manifest.length <= apply.live.length);
  const apply = applies.find(isReported);
  if (!apply) return undefined;
  const damage = describeDamage(apply, { entries: apply.live, refusal: undefined });
  const message = `under Replace=true this commit starts no sync, so Argo CD would ${damage}`;
  return { apply, situation: "unseen under Replace", message };
}

/** Whether `whole` has every value that `part` states. */
function isPartOf(part: Json | undefined, whole: Json | undefined): boolean {
  if (Array.isArray(part)) return isSubsequence(part, listAt(whole));
  if (isMap(part)) return Object.entries(part).every(([field, value]) => isPartOf(value, get(whole, field)));
  return part === null || part === whole;
}

function isSubsequence(parts: Json[], wholes: Json[]): boolean {
  let matched = 0;
  for (const whole of wholes) if (matched < parts.length && isPartOf(parts[matched], whole)) matched++;
  return matched === parts.length;
}

function rejectedFirstSync(applies: Apply[]): Hazard | undefined {
  return applies
    .map((apply): Hazard & { result: ApplyResult } => ({
      apply,
      situation: apply.isImmutable ? "immutable" : "moved name",
      result: firstServerSideApply(apply),
    }))
    .find(({ result }) => result.refusal);
}

/**
 * Finds a removed port that stays open when an Application turns server-side. Argo CD ignores a live entry that its
 * server-side apply does not own yet, so the removal starts no sync.
 */
function unseenRemoval(applies: Apply[]): Hazard | undefined {
  return applies.flatMap((apply): Hazard[] => {
    const { earlier, manifest } = apply;
    const removed = earlier.filter((entry) => !findByKey(manifest, entry));
    const [twins] = repeats(manifest, numberOf);
    const leftOpen =
      removed.length > 0 ? describeAll(removed) : twins && `one of ${describeAll(twins)}, once it is removed,`;
    const cause = "adding ServerSideApply=true to the Application starts no sync";
    const message = `${cause}, so Argo CD would leave ${leftOpen} open`;
    return leftOpen ? [{ apply, situation: "Application turns server-side", message }] : [];
  })[0];
}
