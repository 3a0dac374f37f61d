/**
 * Argo CD may sync a commit automatically, with nobody there to follow a warning. So a resource that the sync would
 * damage gets the sync option `ServerSideApply=true`. If that does not help, the edits of its ports are left out.
 */

import { distinctBy, equal, groupBy } from "../../base/data.ts";
import { inParallel } from "../../base/parallel.ts";
import { entriesOf } from "../../function/ports/port.ts";
import { syncOptionsOf } from "../../kubernetes/apply-method.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import { title } from "../../kubernetes/resource.ts";
import { readsAnyOf } from "../../kustomize/load/graph.ts";
import { fieldId } from "../../yaml/edit/write.ts";
import type { Checked } from "../check.ts";
import { needsSyncOption } from "../fixable.ts";
import type { Deployable } from "../render/deployable.ts";
import type { Build, Builds, BuiltList } from "./lists.ts";
import type { Obstacle } from "./obstacles.ts";
import { type Proof, proveTogether, type Trial } from "./proof.ts";
import { type OptionEdit, optionEdits } from "./sync-option.ts";

/** What Argo CD's sync of a build would get wrong. */
export type SyncForecast = (checked: Checked) => Promise<Finding[]>;

/** A resource that the sync would damage. */
export interface Damaged {
  /** Any one port list of the resource, as it is built without edits. */
  built: BuiltList;
  findings: Finding[];
}

export interface Unattended {
  options: OptionEdit[];
  /** The resources whose edits were left out, with the damage that those edits would do. */
  leftOut: Damaged[];
  /** For each resource that needs the option and cannot get it, why the last edit failed. */
  refused: Objection[];
}

interface Objection {
  edit: OptionEdit;
  reason: string;
}

interface Means {
  today: Builds;
  trial: Trial;
  forecast: SyncForecast;
  obstacle: Obstacle;
  /** False for a kustomization that is only a base of others. */
  isDeployed(deployable: Deployable): boolean;
}

/**
 * Finds the sync options that are needed, and withdraws each of the `proofs` whose edits cannot be synced safely.
 * Afterwards `trial` holds the builds with all the edits that remain.
 */
export async function proveUnattended(proofs: Proof[], means: Means): Promise<Unattended> {
  const { today, trial, obstacle, isDeployed } = means;
  const forecast: SyncForecast = async (checked) => (isDeployed(checked.deployable) ? means.forecast(checked) : []);
  // Both maps are keyed by `holder`. A resource's count of failures is the index of the next option edit to try.
  const leftOut = new Map<string, Damaged>();
  const failed = new Map<string, Objection[]>();

  function editFor({ built, findings }: Damaged): OptionEdit | undefined {
    if (leftOut.has(built.holder) || !findings.every(needsSyncOption)) return undefined;
    return optionEdits(built)[failed.get(built.holder)?.length ?? 0];
  }

  async function tryOptions(options: OptionEdit[], stuck: Damaged[]): Promise<Objection[]> {
    const unwritable = options.flatMap((edit) => {
      const reason = obstacle(edit.field);
      return reason ? [{ edit, reason: `that edit cannot be written: ${reason}` }] : [];
    });
    if (unwritable.length > 0 || options.length === 0) return unwritable;
    await trial.try([...proofs.flatMap(({ proposals }) => proposals), ...options]);
    const known = new Set(stuck.map(({ built }) => built.holder));
    const damaged = (await damagedIn(trial.builds, today, forecast)).filter(({ built }) => !known.has(built.holder));
    return distinctBy(objectionsTo(options, damaged, means), ({ edit }) => edit);
  }

  // The loop ends, since every round but the last withdraws a proof or rules out an edit.
  for (;;) {
    await proveTogether(proofs, trial);
    const damaged = await damagedIn(trial.builds, today, forecast);
    const stuck = damaged.filter((damage) => !editFor(damage));
    const harmful = stuck.flatMap((damage) =>
      editorsOf(damage.built, proofs, means).map((proof) => ({ proof, damage })),
    );
    for (const { proof, damage } of harmful) {
      proof.withdraw();
      leftOut.set(damage.built.holder, damage);
    }
    if (harmful.length > 0) continue;

    const options = damaged.flatMap((damage) => editFor(damage) ?? []);
    const objections = await tryOptions(options, stuck);
    if (objections.length === 0) {
      const unhelped = new Set([...leftOut.keys(), ...stuck.map(({ built }) => built.holder)]);
      const refused = [...unhelped].flatMap((holder) => failed.get(holder)?.at(-1) ?? []);
      return { options, leftOut: [...leftOut.values()], refused };
    }
    for (const objection of objections) {
      const { holder } = objection.edit.built;
      failed.set(holder, [...(failed.get(holder) ?? []), objection]);
    }
  }
}

export async function damagedIn(builds: Builds, today: Builds, forecast: SyncForecast): Promise<Damaged[]> {
  const perBuild = await inParallel([...builds], async ([id, { checked, lists }]) => {
    const byResource = groupBy(await forecast(checked), ({ resource }) => resource);
    return [...groupBy(lists.values(), ({ resource }) => resource)].flatMap(([resource, [list]]): Damaged[] => {
      const [built, findings] = [today.get(id)?.lists.get(list.id), byResource.get(resource)];
      return built && findings ? [{ built, findings }] : [];
    });
  });
  return perBuild.flat();
}

/** The proofs whose edits change the ports of the resource that has this list. */
function editorsOf({ deployable, holder }: BuiltList, proofs: Proof[], { today, trial }: Means): Proof[] {
  const portsIn = (builds: Builds) =>
    listsOf(builds.get(deployable.id))
      .filter((built) => built.holder === holder)
      .map(({ list }) => entriesOf(list.ports));
  if (equal(portsIn(today), portsIn(trial.builds))) return [];
  const standing = proofs.filter(({ proposals }) =>
    proposals.some(({ field }) => readsAnyOf([field.outermost.file])(deployable.reads)),
  );
  const direct = standing.filter(({ candidate }) => candidate.lists.some((built) => built.holder === holder));
  return direct.length > 0 ? direct : standing;
}

/**
 * The reasons to reject any of the `options` that were just tried. `damaged` is what the sync would still get wrong.
 */
function objectionsTo(options: OptionEdit[], damaged: Damaged[], { today, trial, isDeployed }: Means): Objection[] {
  const needy = new Set(options.map(({ built }) => built.holder));
  const byOrigin = groupBy(options, ({ built }) => originIdOf(built));

  /**
   * Blames the edits that the deployable reads and that are for the resources of `lists`, in whichever overlay. If
   * there are none, blames every edit that the deployable reads.
   */
  function objections({ reads }: Deployable, lists: BuiltList[], reason: string): Objection[] {
    const isRead = ({ field }: OptionEdit): boolean => readsAnyOf([field.outermost.file])(reads);
    const direct = lists.flatMap((built) => byOrigin.get(originIdOf(built)) ?? []).filter(isRead);
    return (direct.length > 0 ? direct : options.filter(isRead)).map((edit) => ({ edit, reason }));
  }

  const ofDamage = damaged.flatMap(({ built }) => {
    const reason = `Argo CD would still sync the ports of ${title(built.resource.data)} wrongly`;
    return objections(built.deployable, [built], reason);
  });
  const ofBuilds = [...today].flatMap(([id, { checked, lists }]) => {
    const { deployable } = checked;
    const ofRegressions = trial.regressionsOf(id).flatMap(({ lists: ids, reason }) =>
      objections(
        deployable,
        ids.flatMap((list) => lists.get(list) ?? []),
        reason,
      ),
    );
    const bystanders = [...lists.values()].filter((built) => {
      const { data } = (trial.builds.get(id)?.lists.get(built.id) ?? built).resource;
      return !needy.has(built.holder) && !equal(syncOptionsOf(data), syncOptionsOf(built.resource.data));
    });
    const ofReach = bystanders.flatMap((built) =>
      objections(deployable, [built], `${id} would also get the option, and does not need it`),
    );
    return [...ofRegressions, ...ofReach.filter(({ edit }) => edit.isWide && isDeployed(deployable))];
  });
  return [...ofBuilds, ...ofDamage];
}

/** An id that all resources which are built from one manifest share. */
function originIdOf({ manifest, holder }: BuiltList): string {
  return manifest ? fieldId(manifest) : holder;
}

function listsOf(build: Build | undefined): BuiltList[] {
  return [...(build?.lists.values() ?? [])];
}
