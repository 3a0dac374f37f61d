/**
 * Adds portmend's marker fields (*marks*) to the temporary copy of a tree, and reads them back from kustomize's output.
 * Before each step goes a JSON patch that saves the resource's spec in a spare field, as a *snapshot*. The output then
 * shows every port list before and after every step.
 */

import { groupBy, type Json, type JsonMap, mapAt, type Path, textAt, withField } from "../../base/data.ts";
import { stepsOf } from "../../base/pattern.ts";
import { portLists } from "../../function/ports/lists.ts";
import { pathOf } from "../../function/ports/port.ts";
import { kindNames } from "../../kubernetes/kinds.ts";
import type { Edit } from "../../yaml/edit/splices.ts";
import { editOf, writeSources } from "../../yaml/edit/write.ts";
import { Field, type Resource } from "../../yaml/read/resources.ts";
import { Source } from "../../yaml/read/source.ts";
import type { Instruction, Part } from "../load/instructions.ts";
import { bearsOnPorts, isPlainMerge, kindsLeftPortless, kindsReached, type PortKinds, patchContents } from "./risk.ts";

/** The field that holds a copy of the resource's spec from just before a step. */
const snapshotField = (step: number): string => `portmend-${step}`;
/** A field that is added to a merge patch, so that the output shows which resources the patch reached. */
const hitField = (step: number): string => `portmend-${step}-hit`;
const MARKED_FIELD = /^portmend-(\d+)(-hit)?$/;
/** The field that holds the number of the document that the resource was read from. */
const ORIGIN_FIELD = "portmend-origin";
/**
 * The same number as an annotation, by which a patch that replaces portmend's function selects the resource. JSON
 * patches keep annotations with this prefix.
 */
export const ORIGIN_ANNOTATION = "internal.config.kubernetes.io/portmend-origin";
/** An annotation that names the run of plain merges for which the resource's last snapshot was taken. */
const RUN = "portmend-run";

export interface SnapshotPlan {
  portKinds: PortKinds;
  /** By step: the JSON patches that stand in for portmend's own function. */
  standIns: Map<number, JsonMap[]>;
  /** The steps after this one are left out of the build. */
  lastStep: number;
  /** Whether to save the resource also before a patch that may drop the ports of a policy or a route. */
  followsRules: boolean;
}

const KINDS_WITH_SPEC = kindNames(({ refersAs, holders }) => refersAs || holders);

/** The top-level fields, such as `spec`, that are saved before each step for a resource of this kind. */
function rootsOf(kind: string, { podKinds, kinds }: PortKinds): string[] {
  const roots = podKinds.filter((podKind) => podKind.kind === kind).map(({ path }) => stepsOf(path)[0] ?? "");
  const hasSpec = kind === "Service" || (!kinds.has(kind) && KINDS_WITH_SPEC.includes(kind));
  return [...new Set([...roots, ...(hasSpec ? ["spec"] : [])])];
}

/**
 * The edits that prepare a resource for the temporary copy of the tree. `origin` is the number that identifies the
 * resource in the output.
 */
export function marksFor(resource: Resource, origin: number, { portKinds, standIns }: SnapshotPlan): Edit[] {
  const { data, document } = resource;
  const set = (path: Path, value: Json): Edit => ({ resource, path, value });
  // kustomize merges a blank protocol like `""`, but a snapshot would turn the blank into `null`, which merges
  // differently.
  const lists = /protocol:[ \t]*(?:#|$)/m.test(document.text) ? portLists(data, portKinds.podKinds) : [];
  const blanks = lists.flatMap(({ path, ports }) =>
    ports.filter(({ entry }) => entry.protocol === null).map((port) => [...path, ...pathOf(port, "protocol")]),
  );
  return [
    set([ORIGIN_FIELD], String(origin)),
    ...(standIns.size > 0 ? [set(["metadata", "annotations", ORIGIN_ANNOTATION], String(origin))] : []),
    ...blanks.map((path) => set(path, "")),
    // JSON Patch cannot copy from a path that is missing.
    ...rootsOf(String(data.kind), portKinds).flatMap((root) =>
      (data[root] ?? null) === null ? [set([root], {})] : [],
    ),
  ];
}

export class Snapshots {
  readonly #plan: SnapshotPlan;
  /**
   * Each snapshot makes the resource larger and later patches slower, so consecutive plain merges share one snapshot.
   */
  #run = 0;

  constructor(plan: SnapshotPlan) {
    this.#plan = plan;
  }

  /**
   * The entries that replace the user's patches and transformers in the temporary copy of the tree. `entryFor` converts
   * an entry of `patches` to the form that the instructions' field takes.
   */
  rewrite(instructions: Instruction[], entryFor: (patch: JsonMap) => JsonMap): JsonMap[] {
    const { portKinds, lastStep } = this.#plan;
    return instructions.flatMap(({ whole, parts }) => {
      if (parts.some(({ step }) => step.id > lastStep)) return [];
      if (isRefusedAsWritten({ whole, parts })) return [whole];
      // Before kustomize 5.2, an entry of `patches` takes one document only.
      const isKept = (part: Part): boolean =>
        part.step.type !== "function" &&
        !bearsOnPorts(part, portKinds) &&
        this.#kindsWithRules(part).length === 0 &&
        (part.step.type !== "merge" || parts.length === 1);
      if (parts.every(isKept)) return [whole];
      return parts.flatMap((part) => this.#rewritePart(part, parts.length === 1 ? whole : undefined, entryFor));
    });
  }

  /** `whole` is the user's own entry, given only if `part` is its only part. */
  #rewritePart(part: Part, whole: JsonMap | undefined, entryFor: (patch: JsonMap) => JsonMap): JsonMap[] {
    const { step, config } = part;
    const isFollowed = bearsOnPorts(part, this.#plan.portKinds);
    const withRules = this.#kindsWithRules(part);
    const snapshots = [
      ...(isFollowed ? this.#snapshotsBefore(part) : []),
      ...(withRules.length > 0 ? [snapshotOf(part, withRules.join("|"), ["spec"])] : []),
    ].map(entryFor);
    if (step.type === "function") return [...snapshots, ...(this.#plan.standIns.get(step.id) ?? []).map(entryFor)];
    if (step.type !== "merge") return config ? [...snapshots, whole ?? config] : snapshots;
    const { ports, containers } = patchContents(step.patch);
    const marks = withRules.length > 0 || (isFollowed && (ports || containers)) ? [hitField(step.id)] : [];
    return [...snapshots, whole && marks.length === 0 ? whole : { ...config, patch: markedPatch(step.patch, marks) }];
  }

  #kindsWithRules(part: Part): string[] {
    return this.#plan.followsRules ? kindsLeftPortless(part) : [];
  }

  /** One snapshot for each group of kinds that have the same fields to copy. */
  #snapshotsBefore(part: Part): JsonMap[] {
    const { step } = part;
    const { portKinds } = this.#plan;
    // Whether aliases can be merged depends on resources of any kind.
    const needsAll = step.type === "function" && step.settings.aliases === "merge";
    const kinds = [
      ...kindsReached(part.target, portKinds.present),
      ...(needsAll ? kindNames(({ refersAs }) => refersAs) : []),
    ];
    const byRoots = [...groupBy(new Set(kinds), (kind) => rootsOf(kind, portKinds).join()).values()];
    const groups = byRoots.map((same) => ({ kind: same.join("|"), roots: rootsOf(same[0], portKinds) }));
    const run = isPlainMerge(part, portKinds) ? `run-${this.#run}` : undefined;
    if (!run) this.#run = step.id;
    return [...(needsAll ? [{ kind: ".*", roots: [] }] : []), ...groups].map(({ kind, roots }) =>
      snapshotOf(part, kind, step.type === "function" ? [...roots, "metadata"] : roots, run),
    );
  }
}

/**
 * The JSON patch that copies the top-level fields `roots` aside. It skips a resource that already has a snapshot for
 * the `run`.
 */
function snapshotOf({ step, target }: Part, kind: string, roots: string[], run?: string): JsonMap {
  const field = snapshotField(step.id);
  const operations = [
    { op: "add", path: `/${field}`, value: {} },
    ...roots.map((root) => ({ op: "copy", from: `/${root}`, path: `/${field}/${root}` })),
    ...(run ? [{ op: "add", path: `/metadata/annotations/${RUN}`, value: run }] : []),
  ];
  const annotationSelector = [textAt(target, "annotationSelector"), run && `${RUN}!=${run}`].filter(Boolean).join();
  return { target: { ...target, kind, annotationSelector }, patch: JSON.stringify(operations) };
}

/**
 * Whether kustomize refuses these merge patches as written, but would accept them once split up. The temporary copy of
 * the tree must then keep the user's entry, and fail as the real build does.
 */
function isRefusedAsWritten({ whole, parts }: Instruction): boolean {
  const merges = parts.filter(({ step }) => step.type === "merge");
  return whole.kind === "PatchJson6902Transformer" ? merges.length > 0 : merges.length > 1 && Boolean(whole.target);
}

/**
 * A merge patch with the `marks` added as fields. The rest stays the user's text, so that kustomize refuses in the
 * tree's temporary copy what it refuses in the real build.
 */
function markedPatch({ document, path, value, host }: Field, marks: string[]): string {
  // An item of a List has no text of its own.
  const text = path.length === 0 ? document.whole.text : JSON.stringify(value);
  const source = new Source(document.source.file, text, "kustomize");
  const edits = source.documents.flatMap((parsed) => marks.map((mark) => editOf(new Field(parsed, [mark]), true)));
  // kustomize trims the text of a `patch` field. Text from elsewhere gets a comment first, so that it keeps its
  // indentation.
  return (host?.path.at(-1) === "patch" ? "" : "#\n") + writeSources([source], edits).join("");
}

/** A resource that kustomize built from the temporary copy of the tree, with the states that were saved on the way. */
export interface Traced {
  /** Without the marks. */
  resource: Resource;
  /** The document that the resource was read from. Undefined if a chart or a plugin made the resource. */
  origin: Resource | undefined;
  /** The value of the resource's `ORIGIN_FIELD`. */
  mark: string | undefined;
  /** By step, in order. */
  snapshots: Map<number, JsonMap>;
  /** The steps of the marked merge patches that reached the resource, in order. */
  hits: number[];
}

/** By `resourceId`. */
export type Output = Map<string, Traced>;

export function readMarks(resource: Resource, origins: Resource[]): Traced {
  const { [ORIGIN_FIELD]: mark, ...fields } = resource.data;
  const { [ORIGIN_ANNOTATION]: _origin, [RUN]: _run, ...annotations } = mapAt(resource.data, "metadata", "annotations");
  const metadata = withField(
    mapAt(resource.data, "metadata"),
    "annotations",
    Object.keys(annotations).length > 0 ? annotations : undefined,
  );
  const data: JsonMap = { ...fields, metadata };
  const snapshots: [number, JsonMap][] = [];
  const hits: number[] = [];
  for (const field of Object.keys(data)) {
    const [, step, isHit] = MARKED_FIELD.exec(field) ?? [];
    if (step === undefined) continue;
    if (isHit) hits.push(Number(step));
    else snapshots.push([Number(step), mapAt(data, field)]);
    delete data[field];
  }
  return {
    resource: { ...resource, data },
    origin: typeof mark === "string" ? origins[Number(mark)] : undefined,
    mark: typeof mark === "string" ? mark : undefined,
    snapshots: new Map(snapshots.sort(([a], [b]) => a - b)),
    hits: hits.sort((a, b) => a - b),
  };
}

/**
 * The resource as it was just before a step. If nothing was saved at that step, the resource at the end of the build.
 */
export function dataBefore({ resource, snapshots }: Traced, step: number): JsonMap {
  return { ...resource.data, ...snapshots.get(step) };
}
