/**
 * Argo CD may sync a commit with nobody there. So each resource that the sync would damage either gets the sync option
 * that brings it through, or loses the edits of its ports.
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
  /** One of its lists, as it is built today. */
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

/** It withdraws some of the `proofs`, and leaves the trial built with all the edits that stay. */
export async function proveUnattended(proofs: Proof[], means: Means): Promise<Unattended> {
  const { today, trial, obstacle, isDeployed } = means;
  const forecast: SyncForecast = async (checked) => (isDeployed(checked.deployable) ? means.forecast(checked) : []);
  // Both are by a resource's id. A resource's edits fail in the order in which they are tried.
  const leftOut = new Map<string, Damaged>();
  const failed = new Map<string, Objection[]>();

  function editFor({ built, findings }: Damaged): OptionEdit | undefined {
    if (leftOut.has(built.holder) || !findings.every(needsSyncOption)) return undefined;
    return optionEdits(built)[failed.get(built.holder)?.length ?? 0];
  }

  async function tryOptions(options: OptionEdit[], stuck: Damaged[]): Promise<Objection[]> {
    const unwritable = options.flatMap((edit) => {
      const reason = obstacle(edit.field);
      return reason ? [{ edit, reason: `this file must not be written: ${reason}` }] : [];
    });
    if (unwritable.length > 0 || options.length === 0) return unwritable;
    await trial.try([...proofs.flatMap(({ proposals }) => proposals), ...options]);
    const known = new Set(stuck.map(({ built }) => built.holder));
    const damaged = (await damagedIn(trial.builds, today, forecast)).filter(({ built }) => !known.has(built.holder));
    return distinctBy(objectionsTo(options, damaged, means), ({ edit }) => edit);
  }

  // Each round that does not end it withdraws a proof, or rules out an edit.
  for (;;) {
    await proveTogether(proofs, trial);
    const damaged = await damagedIn(trial.builds, today, forecast);
    const stuck = damaged.filter((one) => !editFor(one));
    const harmful = stuck.flatMap((one) => editorsOf(one.built, proofs, means).map((proof) => ({ proof, one })));
    for (const { proof, one } of harmful) {
      proof.withdraw();
      leftOut.set(one.built.holder, one);
    }
    if (harmful.length > 0) continue;

    const options = damaged.flatMap((one) => editFor(one) ?? []);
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
  const all = await inParallel([...builds], async ([id, { checked, lists }]) => {
    const byResource = groupBy(await forecast(checked), ({ resource }) => resource);
    return [...groupBy(lists.values(), ({ resource }) => resource)].flatMap(([resource, [list]]): Damaged[] => {
      const [built, findings] = [today.get(id)?.lists.get(list.id), byResource.get(resource)];
      return built && findings ? [{ built, findings }] : [];
    });
  });
  return all.flat();
}

/** The proofs whose edits change the ports of that list's resource. */
function editorsOf({ deployable, holder }: BuiltList, proofs: Proof[], { today, trial }: Means): Proof[] {
  const portsIn = (builds: Builds) =>
    listsOf(builds.get(deployable.id))
      .filter((built) => built.holder === holder)
      .map(({ list }) => entriesOf(list.ports));
  if (equal(portsIn(today), portsIn(trial.builds))) return [];
  const standing = proofs.filter(({ proposals }) =>
    proposals.some(({ field }) => readsAnyOf([field.outermost.file])(deployable.reads)),
  );
  const own = standing.filter(({ candidate }) => candidate.lists.some((built) => built.holder === holder));
  return own.length > 0 ? own : standing;
}

/** Why the edits that were just tried must not be made. `damaged` is what the sync would get wrong with them. */
function objectionsTo(options: OptionEdit[], damaged: Damaged[], { today, trial, isDeployed }: Means): Objection[] {
  const needy = new Set(options.map(({ built }) => built.holder));
  const byOrigin = groupBy(options, ({ built }) => originIdOf(built));

  /** It blames the edits for those lists' resource, in any overlay, or else all the edits that the deployable reads. */
  function objections({ reads }: Deployable, lists: BuiltList[], reason: string): Objection[] {
    const isRead = ({ field }: OptionEdit): boolean => readsAnyOf([field.outermost.file])(reads);
    const own = lists.flatMap((built) => byOrigin.get(originIdOf(built)) ?? []).filter(isRead);
    return (own.length > 0 ? own : options.filter(isRead)).map((edit) => ({ edit, reason }));
  }

  const ofDamage = damaged.flatMap(({ built }) => {
    const reason = `the sync of ${title(built.resource.data)} would still go wrong`;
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
    const ofReach = bystanders.flatMap((built) => objections(deployable, [built], `${id} would get the option too`));
    return [...ofRegressions, ...ofReach.filter(({ edit }) => edit.isWide && isDeployed(deployable))];
  });
  return [...ofBuilds, ...ofDamage];
}

/** The same for all resources that are built from one manifest. */
function originIdOf({ manifest, holder }: BuiltList): string {
  return manifest ? fieldId(manifest) : holder;
}

function listsOf(build: Build | undefined): BuiltList[] {
  return [...(build?.lists.values() ?? [])];
}
