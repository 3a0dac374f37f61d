/**
 * A step is one thing that kustomize does that can change a port list. In the private copy, each step is preceded by a
 * JSON patch that copies the resource's spec aside, so the copy's output shows every list before and after every step.
 */
import { type Json, type JsonMap, textAt, withField } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import type { Resource } from "../manifests/resources.ts";
import type { PodKind } from "../ports/kinds.ts";
import { portKindNames } from "../ports/kinds.ts";

/** A field path of a JSON patch or a replacement, in segments. */
export type Address = string[];

export type Action =
  /** A run of strategic merge patches that say nothing about ports. */
  | { type: "merge" }
  | { type: "port merge"; patch: Resource }
  | { type: "json"; operations: { op: string; address: Address }[] }
  | { type: "replace"; addresses: Address[] }
  | { type: "read"; address: Address }
  | { type: "plugin"; isPortmend: boolean };

export type Step = Action & { id: number; place: Place };

export const snapshotField = (id: number): string => `portmend-${id}`;
/** A patch with ports sets this field, so kustomize itself says which resources it reached. */
export const hitField = (id: number): string => `portmend-${id}-hit`;
const LAST_STEP = "portmend-last-step";

export class Steps {
  /** In the order in which kustomize takes them. */
  readonly all: Step[] = [];
  readonly #kinds: string[];
  readonly #roots: string[];

  constructor(podKinds: PodKind[]) {
    this.#kinds = [...portKindNames(podKinds)];
    this.#roots = [...new Set(podKinds.map(({ path }) => path.replace(/\..*/, "")))];
  }

  /** Whether a target can select a resource with ports. Its kind is a pattern, which only kustomize interprets. */
  reaches(target: JsonMap): boolean {
    const kind = textAt(target, "kind");
    return !kind || /\W/.test(kind) || this.#kinds.includes(kind);
  }

  /** Notes a step, and gives the `patches` entry that must run just before it. */
  add(action: Action, place: Place, target: JsonMap): { id: number; snapshot: JsonMap } {
    const id = this.all.length + 1;
    this.all.push({ ...action, id, place });
    const field = snapshotField(id);
    const isMerge = action.type === "merge";
    const operations: Json = [
      { op: "add", path: `/${field}`, value: {} },
      ...this.#roots.map((root) => ({ op: "copy", from: `/${root}`, path: `/${field}/${root}` })),
      { op: "add", path: `/metadata/annotations/${LAST_STEP}`, value: isMerge ? "merge" : "other" },
    ];
    // One snapshot serves a whole run of merges, which keeps a much-patched resource from swelling.
    const annotations = [textAt(target, "annotationSelector"), isMerge && `${LAST_STEP}!=merge`].filter(Boolean).join();
    const narrowed = withField(
      { ...target, kind: target.kind || this.#kinds.join("|") },
      "annotationSelector",
      annotations || undefined,
    );
    return { id, snapshot: { target: narrowed, patch: JSON.stringify(operations) } };
  }
}

/** Whether an address can lie in a port list, above one, or on the container name that a list is known by. */
export function nearPorts(address: Address): boolean {
  return (
    address.includes("ports") ||
    /(?:^|\/)(?:spec|\w*template|\w*containers(?:\/[^/]*(?:\/name)?)?|)$/i.test(address.join("/"))
  );
}

/** A target for the resources that a patch or a replacement names. That name may since have gained a prefix or suffix. */
export function targetNamed(kind: string | undefined, name: string | undefined): JsonMap {
  return { ...(kind && { kind }), ...(name && { name: `.*${name.replace(/[^\w-]/g, ".")}.*` }) };
}
