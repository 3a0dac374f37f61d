/** A step is one thing that kustomize does that can change a port list. A list's history is the steps that it met. */
import type { JsonMap } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import type { Field } from "../manifests/field.ts";
import type { PortList } from "../ports/lists.ts";
import type { Origin, Port } from "../ports/port.ts";
import type { Address } from "./address.ts";

export interface Operation {
  op: string;
  address: Address;
  /** What it writes. */
  value: Field;
}

export type Action =
  /** A strategic merge patch. */
  | { type: "merge"; patch: Field }
  | { type: "json"; operations: Operation[] }
  /** The targets of a replacement, and its source. */
  | { type: "replace"; addresses: Address[] }
  | { type: "read"; address: Address }
  | { type: "plugin" }
  /** portmend itself. One that `sees` the patches leaves the list as it is meant. */
  | { type: "function"; config: Field; sees: boolean };

/** Steps are numbered from 1, in the order in which kustomize takes them. */
export type Step = Action & { id: number; place: Place };

/** A list as kustomize had it at one time. */
export interface Snapshot extends PortList {
  /** The container, or the Service's spec. Empty before there was one. */
  holder: JsonMap;
}

/** What a merge patch that reached a resource has in one list's place. */
export interface ListPatch {
  step: number;
  patch: Field;
  list: PortList;
}

/** What a list went through between two snapshots: one step, or a run of merge patches that starts with it. */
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

/** The list as a function step leaves it, where that is known. */
export type Written = (transition: Transition) => Port[] | undefined;
