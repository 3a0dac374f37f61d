/** Decides what `portmend apply` has to write to one object before kubectl applies it, and makes that JSON patch. */

import { refusalOf } from "../apply/api-server.ts";
import { type Apply, type ApplyResult, applyClientSide, findByKey } from "../apply/apply.ts";
import { appliesOf, deployedLists, mergedWith } from "../apply/deployed.ts";
import { describeDamage } from "../apply/foresee.ts";
import {
  acceptedList,
  type IntendedList,
  intendedList,
  isSettled,
  needsWrite,
  withoutUnset,
} from "../apply/intended.ts";
import { applyServerSide, leftovers, serverAppliesOf, twinsWithOneNodePort } from "../apply/server-side.ts";
import { inSettledOrder } from "../apply/three-way.ts";
import { distinctBy, equal, get, type Json, type JsonMap, mapAt, pointerTo, withValue } from "../base/data.ts";
import { shortened } from "../base/text.ts";
import { isService } from "../kubernetes/kinds.ts";
import { type Deployer, handedOver, kubectlAsDeployer, LAST_APPLIED } from "../kubernetes/managed-fields.ts";
import { type Entry, keyOf } from "../ports/entry.ts";
import { isServiceList, type PortList } from "../ports/lists.ts";
import { entriesOf } from "../ports/port.ts";

export interface ApplyOptions {
  isServerSide: boolean;
  /** From `--field-manager`. */
  manager: string | undefined;
  /** Whether kubectl rejects a field that the server does not know. */
  isStrict: boolean;
}

export interface ObjectCorrection {
  live: JsonMap;
  manager: string;
  /** What kubectl alone would do, as the words after "would". */
  damage: string;
  /** Whether kubectl alone would be rejected, and so could do no harm. */
  isRejected: boolean;
  /** Why no write can help. */
  obstacle: string | undefined;
  /** Other managers' entries that go, since they clash with the manifest's. */
  displaced: Entry[];
  /** The manifest for kubectl to apply after the write. It is the very same object, unless that would undo the write. */
  manifest: JsonMap;
  /** The manifest with port lists that a dry run is not rejected over. */
  standIn: JsonMap;
  /** Client-side, the lists to write. */
  lists: { list: PortList; entries: Entry[] }[];
  /** Server-side, the whole patch but for its guard. */
  operations: Json[];
}

const ENTRY_FIELDS = {
  service: ["name", "port", "protocol", "targetPort", "nodePort", "appProtocol"],
  container: ["name", "containerPort", "protocol", "hostPort", "hostIP"],
};

/** Undefined where kubectl gets the ports right by itself. */
export function correctionFor(manifest: JsonMap, live: JsonMap, options: ApplyOptions): ObjectCorrection | undefined {
  const deployer = kubectlAsDeployer(live, options.manager, options.isServerSide);
  return options.isServerSide
    ? serverSideCorrection(manifest, live, deployer)
    : clientSideCorrection(manifest, live, deployer, options.isStrict);
}

function clientSideCorrection(
  data: JsonMap,
  live: JsonMap,
  deployer: Deployer,
  isStrict: boolean,
): ObjectCorrection | undefined {
  // kubectl goes by the annotation alone, even under Helm's name as its field manager.
  const all = appliesOf(data, deployedLists(data), { live, earlier: {} }, deployer);
  const wrong = all
    .map((apply) => ({ ...apply, manifest: apply.manifest.map((entry) => knownFieldsOf(entry, apply.list)) }))
    .map((apply) => ({ apply, intended: intendedList(apply) }))
    .filter(({ apply, intended }) => needsWrite(apply, intended))
    .map((one) => ({
      ...one,
      result: applyClientSide(one.apply),
      entries: inSettledOrder(one.intended.own, one.intended.foreign),
    }));
  if (wrong.length === 0) return undefined;

  // An empty value, such as `targetPort: null`, is sent with every apply and goes to the first entry on its number.
  const unsettled = wrong.filter(({ apply, entries }) => !isSettled(entries, apply));
  const unknown = isStrict ? wrong.flatMap(({ apply }) => unknownFieldsIn(apply.list)) : [];
  const common = summaryOf(wrong, live, deployer);
  return {
    ...common,
    obstacle: common.obstacle ?? (unknown[0] && `a port has the unknown field ${shortened(unknown[0])}`),
    manifest: withLists(
      data,
      unsettled.map(({ apply }) => [apply.list, apply.manifest.map(withoutUnset)]),
    ),
    standIn: withLists(
      data,
      wrong.map(({ apply }) => [apply.list, acceptedList(apply)]),
    ),
    lists: wrong.map(({ apply, entries }) => ({ list: apply.list, entries })),
    operations: [],
  };
}

/**
 * Server-side apply goes wrong only by leaving what its manager does not own alone. So the write gives that to the
 * manager, and the apply itself then removes it. Entries that a patch wrote could never be closed by a later apply.
 */
function serverSideCorrection(data: JsonMap, live: JsonMap, deployer: Deployer): ObjectCorrection | undefined {
  const wrong = serverAppliesOf(data, deployedLists(data), { live, earlier: {} }, deployer)
    .map((apply) => {
      const intended = intendedList(apply);
      const nodePorts = twinsWithOneNodePort(apply).map((entry) => [...apply.pathOf(entry), "nodePort"]);
      return { apply, intended, result: applyServerSide(apply), paths: leftovers(apply, intended), nodePorts };
    })
    .filter(({ paths, nodePorts }) => paths.length + nodePorts.length > 0);
  if (wrong.length === 0) return undefined;
  const owners = handedOver(
    live,
    wrong.flatMap(({ paths }) => paths),
    deployer.manager,
  );
  return {
    ...summaryOf(wrong, live, deployer),
    manifest: data,
    standIn: withLists(
      data,
      wrong.map(({ apply }) => [apply.list, distinctBy(apply.live, keyOf)]),
    ),
    lists: [],
    operations: [
      { op: "add", path: "/metadata/managedFields", value: owners },
      ...wrong.flatMap(({ nodePorts }) => nodePorts).map((path) => ({ op: "remove", path: pointerTo(path) })),
    ],
  };
}

function summaryOf(
  wrong: { apply: Apply; intended: IntendedList; result: ApplyResult }[],
  live: JsonMap,
  { manager }: Deployer,
): Omit<ObjectCorrection, "manifest" | "standIn" | "lists" | "operations"> {
  const damages = wrong.map(({ apply, result }) => describeDamage(apply, result)).filter(Boolean);
  const displaced = wrong.flatMap(({ apply, intended: { own, foreign } }) =>
    apply.live.filter(
      (entry) => apply.authorOf(entry, "protocol") === "other" && !findByKey(own, entry) && !findByKey(foreign, entry),
    ),
  );
  return {
    live,
    manager,
    damage: damages[0] ?? "mix up the entries that share a number",
    isRejected: wrong.some(({ result }) => result.refusal),
    obstacle: obstacleIn(
      wrong.map(({ apply, intended }) => ({ ...apply, manifest: [...intended.own, ...intended.foreign] })),
    ),
    displaced,
  };
}

function obstacleIn(applies: Apply[]): string | undefined {
  if (applies.some(({ isImmutable }) => isImmutable))
    return "the ports of a Pod or a Job cannot be changed. Delete it, and apply it again";
  const isInvalid = applies.some(({ manifest, list, spec }) => refusalOf(manifest, list, spec));
  return isInvalid ? "the manifest's ports are invalid. `portmend check` says why" : undefined;
}

function fieldsOf(list: PortList): string[] {
  return ENTRY_FIELDS[isServiceList(list) ? "service" : "container"];
}

function knownFieldsOf(entry: Entry, list: PortList): Entry {
  return Object.fromEntries(Object.entries(entry).filter(([field]) => fieldsOf(list).includes(field)));
}

/** `kubectl patch` would only warn of these, where `kubectl apply` fails. */
function unknownFieldsIn(list: PortList): string[] {
  return entriesOf(list.ports)
    .flatMap(Object.keys)
    .filter((field) => !fieldsOf(list).includes(field));
}

function withLists(data: JsonMap, lists: [PortList, Entry[]][]): JsonMap {
  return lists.reduce((result, [{ path }, entries]) => mapAt(withValue(result, path, entries)), data);
}

/** A dry run makes these up, so the server has to choose them again. */
const ALLOCATED = ["clusterIP", "clusterIPs", "healthCheckNodePort"];

/**
 * The patch that does a whole client-side apply at once, so that pods roll once. `preview` is the result of a dry run
 * of the stand-in, and `lastApplied` the annotation that kubectl writes for the manifest.
 */
export function wholeApply({ live, manifest, lists }: ObjectCorrection, preview: JsonMap, lastApplied: string): Json[] {
  const previewLists = deployedLists(preview);
  const inPreview = lists.map(({ list, entries }): [PortList, Entry[]] => [
    mergedWith(list, previewLists) ?? list,
    entries,
  ]);
  let object = withLists(preview, inPreview);
  for (const path of isService(manifest) ? ALLOCATED.map((field) => ["spec", field]) : []) {
    const isMadeUp = !get(manifest, ...path) && !equal(get(preview, ...path), get(live, ...path));
    if (isMadeUp) object = mapAt(withValue(object, path, undefined));
  }
  object = mapAt(withValue(object, ["metadata", "annotations", LAST_APPLIED], lastApplied));
  // The server works out the owners from the live object's, where a write has none.
  object = mapAt(withValue(object, ["metadata", "managedFields"], undefined));
  const { apiVersion: _, kind, status, ...fields } = object;
  return Object.entries(fields).map(([field, value]) => ({ op: "add", path: pointerTo([field]), value }));
}

/** With the version that was read as the last word, the server answers Conflict if the object has changed since. */
export function guarded({ live }: ObjectCorrection, operations: Json[]): Json[] {
  const path = ["metadata", "resourceVersion"];
  return [...operations, { op: "add", path: pointerTo(path), value: get(live, ...path) ?? null }];
}
