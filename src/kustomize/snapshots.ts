/**
 * Rewrites a tree's instructions so that they do what they did, with a snapshot before each step: a JSON patch that
 * copies the resource's spec aside. The copy's output then shows every list before and after every step.
 */
import { type Json, type JsonMap, mapAt, textAt } from "../base/data.ts";
import type { Instruction, Part } from "./instructions.ts";
import { hitField, RUN, snapshotField } from "./marks.ts";
import type { Survey } from "./risk.ts";
import { bearsOnPorts, contentsOf, isPlainMerge } from "./risk.ts";
import { configOf } from "./tree.ts";

export interface Plan {
  survey: Survey;
  /** By step: the JSON patches that stand in for portmend's own function. */
  standIns: Map<number, JsonMap[]>;
  /** Later steps are left out. */
  lastStep: number;
}

export class Snapshots {
  readonly #plan: Plan;
  readonly #roots: string[];
  /** Each snapshot swells what later patches must go through, so one serves a whole run of plain merges. */
  #run = 0;

  constructor(plan: Plan) {
    this.#plan = plan;
    this.#roots = [...new Set(plan.survey.podKinds.map(({ path }) => path.replace(/\..*/, "")))];
  }

  /** The entries that take the instructions' place. `list` makes an entry of that list from an entry of `patches`. */
  rewrite(instructions: Instruction[], list: (patch: JsonMap) => JsonMap): JsonMap[] {
    const { survey, lastStep } = this.#plan;
    return instructions.flatMap(({ whole, parts }) => {
      if (parts.some(({ step }) => step.id > lastStep)) return [];
      const isKept = (part: Part): boolean => part.step.type !== "function" && !bearsOnPorts(part, survey);
      return parts.every(isKept) ? [whole] : parts.flatMap((part) => this.#rewritePart(part, list));
    });
  }

  #rewritePart(part: Part, list: (patch: JsonMap) => JsonMap): JsonMap[] {
    const { step, config } = part;
    const isFollowed = bearsOnPorts(part, this.#plan.survey);
    const snapshots = isFollowed ? [list(this.#snapshot(part))] : [];
    if (step.type === "function") return [...snapshots, ...(this.#plan.standIns.get(step.id) ?? []).map(list)];
    if (step.type !== "merge") return config ? [...snapshots, config] : snapshots;
    const { ports, containers } = contentsOf(step.patch);
    const hit = isFollowed && (ports || containers) && { [hitField(step.id)]: true };
    return [...snapshots, { ...config, patch: JSON.stringify({ ...mapAt(step.patch.value), ...hit }) }];
  }

  #snapshot(part: Part): JsonMap {
    const { step } = part;
    const field = snapshotField(step.id);
    const roots = step.type === "function" ? [...this.#roots, "metadata"] : this.#roots;
    const operations: Json[] = [
      { op: "add", path: `/${field}`, value: {} },
      ...roots.map((root) => ({ op: "copy", from: `/${root}`, path: `/${field}/${root}` })),
    ];
    // Whether aliases can be merged depends on resources of any kind.
    const needsAll = step.type === "function" && configOf(step).aliases === "merge";
    const target: JsonMap = {
      ...part.target,
      kind: part.target.kind || (needsAll ? ".*" : [...this.#plan.survey.kinds].join("|")),
    };
    if (isPlainMerge(part, this.#plan.survey)) {
      const run = `run-${this.#run}`;
      operations.push({ op: "add", path: `/metadata/annotations/${RUN}`, value: run });
      target.annotationSelector = [textAt(target, "annotationSelector"), `${RUN}!=${run}`].filter(Boolean).join();
    } else {
      this.#run = step.id;
    }
    return { target, patch: JSON.stringify(operations) };
  }
}
