/** Decides whether kubectl would get an object's port lists wrong, and what they must be. */

import { get, type JsonMap, listAt, type Path } from "../../base/data.ts";
import { describeAll } from "../../function/ports/describe.ts";
import { type Entry, hasNumber } from "../../function/ports/entry.ts";
import type { PortList } from "../../function/ports/lists.ts";
import { entriesOf } from "../../function/ports/port.ts";
import { isService } from "../../kubernetes/kinds.ts";
import { kubectlAsDeployer } from "../../kubernetes/managed-fields.ts";
import { title } from "../../kubernetes/resource.ts";
import { tellUser } from "../kubectl.ts";
import { refusalOf } from "../model/api-server.ts";
import { type Apply, applyClientSide } from "../model/apply.ts";
import { describeDamage } from "../model/damage.ts";
import { appliesOf, deployedLists } from "../model/deployed.ts";
import { goesWrong, type IntendedList, intendedList, isSettled } from "../model/intended.ts";
import { applyServerSide, clashingEntries, serverAppliesOf, twinsWithOneNodePort } from "../model/server-side.ts";

interface PortCorrection {
  /** What kubectl would do without portmend, as a phrase that follows "would". */
  damage: string;
  /** Live entries that no applied manifest had, and that are removed since they clash with the manifest's entries. */
  displaced: Entry[];
}

export interface ClientCorrection extends PortCorrection {
  /** The manifest's lists that kubectl would get wrong. */
  lists: PortList[];
  /** Why no write can produce the right lists. Undefined if the correction is possible. */
  obstacle: string | undefined;
  /** Whether a later `kubectl apply` of the same manifest would change the lists again. */
  isUnsettled: boolean;
}

type ListMerge = IntendedList & { apply: Apply };

/** Merges each of the manifest's lists by number and protocol. `manager` is the value of `--field-manager`. */
export function mergesByKey(manifest: JsonMap, live: JsonMap, manager: string | undefined): ListMerge[] {
  // Two cases are left to kubectl. kubectl refuses an entry with no number. And if the manifest has no port list,
  // kubectl is right: it removes the list if the last-applied annotation has one, and otherwise keeps the live list.
  const isMerged = ({ path, ports }: PortList): boolean => {
    const written = get(manifest, ...path);
    return Array.isArray(written) && written.length === ports.length && entriesOf(ports).every(hasNumber);
  };
  // kubectl relies on the last-applied annotation alone, even if it is given Helm's name as its field manager.
  const deployer = kubectlAsDeployer(live, manager, false);
  const applies = appliesOf(manifest, deployedLists(manifest).filter(isMerged), { live, earlier: {} }, deployer);
  return applies.map((apply) => ({ apply, ...intendedList(apply) }));
}

/** Undefined if kubectl gets the ports right without help, or if the server would reject any write of these ports. */
export function clientSideCorrection(
  manifest: JsonMap,
  live: JsonMap,
  manager: string | undefined,
): ClientCorrection | undefined {
  const wrong = mergesByKey(manifest, live, manager).filter(({ apply, entries }) => goesWrong(apply, entries));
  const results = wrong.map(({ apply, entries }) => ({
    apply: { ...apply, manifest: entries },
    result: applyClientSide(apply),
  }));
  const obstacle = obstacleIn(results.map(({ apply }) => apply));
  if (wrong.length === 0 || (obstacle && results.some(({ result }) => result.refusal))) return undefined;
  const damages = results.map(({ apply, result }) => describeDamage(apply, result));
  return {
    lists: wrong.map(({ apply }) => apply.list),
    damage: damages.find(Boolean) ?? "mix up the entries that share a number",
    displaced: wrong.flatMap(({ displaced }) => displaced),
    obstacle,
    isUnsettled: wrong.some(({ apply, entries }) => !isSettled(entries, apply)),
  };
}

function obstacleIn(applies: Apply[]): string | undefined {
  if (applies.some(({ isImmutable }) => isImmutable))
    return "the ports of a Pod or a Job cannot be changed. Delete the object, and apply it again";
  const isInvalid = applies.some(({ manifest, list, spec }) => refusalOf(manifest, list, spec));
  return isInvalid
    ? "even a merge by number and protocol gives invalid ports. `portmend check --live` says why"
    : undefined;
}

export interface ServerCorrection extends PortCorrection {
  /** The paths of the live entries that the field manager must own alone, so that its apply removes them. */
  handedOver: Path[];
  /** The paths of the live nodePorts to clear, so that the server allocates new numbers. */
  nodePorts: Path[];
}

/**
 * Server-side apply merges by number and protocol. It goes wrong only when it is rejected because of a live entry or
 * nodePort that it leaves in the list. The correction takes fields from another manager only if `isForced`, which
 * stands for `--force-conflicts`.
 */
export function serverSideCorrection(
  manifest: JsonMap,
  live: JsonMap,
  manager: string | undefined,
  isForced: boolean,
): ServerCorrection | undefined {
  const deployer = kubectlAsDeployer(live, manager, true);
  const rejected = serverAppliesOf(manifest, deployedLists(manifest), { live, earlier: {} }, deployer)
    .map((apply) => ({ apply, result: applyServerSide(apply) }))
    .filter(({ apply, result }) => result.refusal && !apply.isImmutable)
    .map((rejection) => ({
      ...rejection,
      clashing: clashingEntries(rejection.apply),
      twins: twinsWithOneNodePort(rejection.apply),
    }));
  const first = rejected.find(({ clashing, twins }) => clashing.length + twins.length > 0);
  const takesFromOthers = rejected.some(
    ({ apply: { isOthers }, clashing, twins }) =>
      clashing.some((entry) => isOthers(entry, "protocol")) || twins.some((entry) => isOthers(entry, "nodePort")),
  );
  if (!first || (takesFromOthers && !isForced)) return undefined;
  return {
    damage: describeDamage(first.apply, first.result),
    displaced: rejected.flatMap(({ clashing }) => clashing),
    handedOver: rejected.flatMap(({ apply, clashing }) => clashing.map(apply.pathOf)),
    nodePorts: rejected.flatMap(({ apply, twins }) => twins.map((entry) => [...apply.pathOf(entry), "nodePort"])),
  };
}

/**
 * Whether a server-side apply without `--force-conflicts` may need a correction. kubectl itself removes each entry that
 * its manager owns alone, so the only remaining fault is a nodePort that two entries of a Service inherit.
 */
export function mayShareNodePort(manifest: JsonMap): boolean {
  return isService(manifest) && listAt(manifest, "spec", "ports").length > 1;
}

export function tellOfCorrection(manifest: JsonMap, { damage, displaced }: PortCorrection, isDryRun: boolean): void {
  const action = isDryRun ? "would put its ports right" : "put its ports right";
  const removal =
    displaced.length > 0 ? `. The correction removes ${describeAll(displaced)}, which clashes with the manifest` : "";
  tellUser(
    removal ? "warning" : "info",
    `${title(manifest)}: kubectl would ${damage}, so portmend ${action}${removal}`,
  );
}
