/**
 * A step is one thing that kustomize does that can change a port list. A list's history is the steps that reached it.
 */

import type { JsonMap } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import { leadsTo } from "../../base/pattern.ts";
import type { FunctionSpec } from "../../function/krm/hosts.ts";
import type { Settings } from "../../function/krm/settings.ts";
import { type Entry, show } from "../../function/ports/entry.ts";
import type { PortList } from "../../function/ports/lists.ts";
import type { Origin, Port } from "../../function/ports/port.ts";
import type { Field } from "../../yaml/read/resources.ts";

export interface Operation {
  op: string;
  address: Address;
  /** The value that the operation writes. */
  value: Field;
}

export type Action =
  /** A strategic merge patch. */
  | { type: "merge"; patch: Field }
  | { type: "json"; operations: Operation[] }
  /** A replacement's write to one target. */
  | { type: "replace"; addresses: Address[] }
  /** A replacement's read of its source. */
  | { type: "read"; address: Address }
  | { type: "plugin" }
  /** portmend's own function. If it `seesPatches`, its output is the intended list. */
  | { type: "function"; config: Field; settings: Settings; runtime: FunctionSpec["runtime"]; seesPatches: boolean };

/** Steps are numbered from 1, in the order in which kustomize takes them. */
export type Step = Action & { id: number; place: Place };

/** A list as kustomize had it at one time. */
export interface Snapshot extends PortList {
  /** The container, or the Service's spec. Empty if the container did not exist yet. */
  parent: JsonMap;
}

/** A merge patch that reached a resource, and its entries for one of the resource's lists. */
export interface ListPatch {
  step: number;
  patch: Field;
  list: PortList;
}

/**
 * What a list went through between two of its saved states: one step, or a run of merge patches of which `step` is the
 * first.
 */
export interface Transition {
  step: Step;
  before: Snapshot;
  after: Snapshot;
  patches: ListPatch[];
}

/** A history starts with the list as its file has it. */
export type History = Transition[];

export function originIn({ id, place }: Step): Origin {
  return { type: "patch", step: id, place };
}

/** What a JSON patch or a replacement writes to. */
export function addressesOf(step: Step): Address[] {
  if (step.type === "json") return step.operations.map(({ address }) => address);
  return step.type === "replace" ? step.addresses : [];
}

/** Gives the list as a step of portmend's own function leaves it, if that is known. */
export type Written = (transition: Transition) => Port[] | undefined;

/** The field path of a JSON patch or a replacement, in segments. */
export type Address = string[];

const ABOVE_PORTS = /(?:^|\/)(?:spec|\w*template|\w*containers(?:\/[^/]*(?:\/name)?)?|)$/i;

/**
 * Whether an address can lead into a port list, to a field that holds a port list, or to a container's name, which
 * identifies its list. `podSpecs` are the paths at which the workload kinds have their pod specs.
 */
export function nearPorts(address: Address, podSpecs: string[]): boolean {
  return (
    address.includes("ports") || ABOVE_PORTS.test(address.join("/")) || podSpecs.some((path) => leadsTo(address, path))
  );
}

/**
 * The address relative to the list. Empty if it is the address of the list or of a field that holds the list, and
 * undefined if it leads elsewhere.
 */
export function below(address: Address, { path, container }: PortList): Address | undefined {
  const agrees = (segment: string, step: string | number | undefined): boolean =>
    segment === String(step) || (typeof step === "number" && selects(segment, { name: container ?? "" }, true));
  return address.slice(0, path.length).every((segment, i) => agrees(segment, path[i]))
    ? address.slice(path.length)
    : undefined;
}

/** Whether `*` or `[field=value]` picks an item. `otherwise` is the answer if the item lacks that field. */
export function selects(segment: string, item: Entry, otherwise = false): boolean {
  const [, field, value] = /^\[(\w+)=(.*)\]$/.exec(segment) ?? [];
  if (field === undefined) return segment === "*";
  return Object.hasOwn(item, field) ? show(item[field]) === value : otherwise;
}

export function isPosition(segment: string | undefined): boolean {
  return /^\d+$/.test(segment ?? "");
}
