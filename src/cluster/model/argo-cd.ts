/** What goes wrong under Argo CD's sync options, and when they change. */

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

/** `result` is there where the sync itself is rejected, and `message` otherwise. */
export type Hazard = { apply: Apply; situation: Situation } & ({ message: string } | { result: ApplyResult });

/** `usual` is the Application's way of applying. Undefined if the options do no harm. */
export function hazardOfSyncOptions(
  data: JsonMap,
  applies: Apply[],
  object: DeployedObject,
  usual: ApplyMethod | undefined,
): Hazard | undefined {
  const [before, now] = [methodSoFar(object, usual), applyMethodOf(data, usual)];
  // Argo CD compares as server-side apply would wherever that option is on, whatever else the resource says.
  const comparesServerSide = usual === "server" || syncOptionsOf(data).includes("ServerSideApply=true");
  // Aliases that git shows under server-side apply were never deployed.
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
  // An Application's option starts no sync, so the first server-side sync may still be ahead.
  const records = managedFields(live);
  return records.length > 0 && records.every(({ operation }) => operation !== "Apply") ? "client" : method;
}

/** Neither option keeps the last-applied annotation current, and a replaced object's entries belong to no apply. */
function droppedOption(applies: Apply[], before: ApplyMethod): Hazard | undefined {
  const apply = applies.find(({ live, manifest }) => live.length + manifest.length > 0);
  const option = before === "replace" ? "Replace=true" : "ServerSideApply=true";
  const message = `${option} is dropped, so Argo CD would leave open the next port that is removed, and report Synced`;
  return apply && { apply, situation: "dropped option", message };
}

/** The rule `alias` reports those of a manifest that is applied server-side. */
function aliasesIn(applies: Apply[], method: ApplyMethod): Hazard | undefined {
  return applies.flatMap((apply) =>
    [...repeats(apply.live, keyOf), ...(method === "server" ? [] : repeats(apply.manifest, keyOf))].map(
      (aliases): Hazard => ({
        apply,
        situation: "alias under server-side",
        message: `ServerSideApply=true over the aliases ${describeAll(aliases)} would halt the whole Application`,
      }),
    ),
  )[0];
}

/**
 * Argo CD starts a sync if a client-side apply would change the object. A replaced object has no last-applied annotation,
 * so that apply would remove nothing.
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
  let met = 0;
  for (const whole of wholes) if (met < parts.length && isPartOf(parts[met], whole)) met++;
  return met === parts.length;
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

/** Argo CD sees no difference in an entry that its server-side apply does not own yet, so it starts no sync. */
function unseenRemoval(applies: Apply[]): Hazard | undefined {
  return applies.flatMap((apply): Hazard[] => {
    const { earlier, manifest } = apply;
    const removed = earlier.filter((entry) => !findByKey(manifest, entry));
    const [twins] = repeats(manifest, numberOf);
    const what =
      removed.length > 0 ? describeAll(removed) : twins && `one of ${describeAll(twins)}, once it is removed,`;
    const message = `the Application's ServerSideApply=true starts no sync, so Argo CD would leave ${what} open`;
    return what ? [{ apply, situation: "Application turns server-side", message }] : [];
  })[0];
}
