/** A Deployable is one thing that reaches a cluster: the stages that make its resources, and the way they are applied. */

import { join } from "node:path";
import { InputError, type Place } from "../base/errors.ts";
import { slashed } from "../base/paths.ts";
import type { Workspace } from "../base/workspace.ts";
import type { Settings } from "../krm/settings.ts";
import type { ApplyMethod } from "../kubernetes/apply-method.ts";
import { type Additions, Graph, type Reads, readsOf } from "../kustomize/load/graph.ts";
import type { StandIns } from "../yaml/read/files.ts";
import { Field, type Resource } from "../yaml/read/resources.ts";

export type Stage =
  /** `piped` is what was read from stdin. */
  | { type: "files"; files: string[]; piped?: Resource[] | undefined }
  | { type: "chart"; folder: string; release?: Release }
  /** After another stage, it has that one's output as its resources. */
  | { type: "kustomization"; folder: string; additions?: Additions };

/** How a chart is rendered. */
export interface Release {
  name: string;
  namespace: string | undefined;
  valueFiles: string[];
  /** The text of one more file, which wins over those. */
  values: string;
  /** Helm's own, such as `--set`. */
  flags: string[];
}

export interface Deployable {
  /** The same in every run, wherever the repository lies. */
  id: string;
  /** What the report counts it as, such as "chart". */
  noun: string;
  /** Where a finding about the whole of it is told. */
  declaredAt: Place;
  /** The folder that it is built from. */
  folder: string;
  stages: Stage[];
  /** Set where only controllers deploy it. They read nothing outside the repository, and Flux runs no plugin or Helm. */
  controller?: "Flux" | "Argo CD" | undefined;
  /** Undefined leaves it to the settings. */
  apply?: ApplyMethod | undefined;
  /** False for a kustomization that another includes. Only what its patches lose is reported. */
  isDeployed: boolean;
  reads: Reads;
  /** The Flux or Argo CD object that declares it, and whatever deploys that object. */
  object?: { place: Place; parent?: Deployable | undefined };
  /** Follows the noun where it is rendered without some input, as in "without the values of a Secret". */
  caveat?: string | undefined;
  /** Set where it has no stages, since it cannot be followed. */
  skipped?: Skipped;
}

export interface Skipped {
  /** Follows the noun, as in "outside this repository". */
  reason: string;
  /** A glob for the folders that it may build with patches of its own, from the repository's root. */
  mayPatch?: string | undefined;
}

/** What holds for a whole run. */
export interface Context {
  workspace: Workspace;
  /** Every file is read through its `files`. */
  graph: Graph;
  settings: Settings;
  /** kustomize's own. */
  flags: string[];
  /** The repository's, where there is one. */
  root?: string;
}

/** The same run, with other files standing in for some. */
export function withStandIns<Run extends Context>(context: Run, standIns: StandIns): Run {
  return { ...context, graph: new Graph(context.graph.files.with(standIns)) };
}

export function settingsFor({ apply }: Deployable, { settings }: Context): Settings {
  return { ...settings, applyWith: apply ?? settings.applyWith };
}

/** One that no Flux or Argo CD object is known to deploy. */
export function plainDeployable(stage: Stage, context: Context): Deployable {
  const { graph, root = "" } = context;
  const folder = stage.type === "files" ? root : stage.folder;
  const [kustomization = folder] = stage.type === "kustomization" ? graph.kustomizationFiles(folder) : [];
  return {
    id: `${stage.type} ${slashed(root, folder) || "."}`,
    noun: stage.type === "files" ? "file" : stage.type,
    declaredAt: { file: stage.type === "chart" ? join(folder, "Chart.yaml") : kustomization },
    folder,
    stages: [stage],
    isDeployed: true,
    reads: readsOfStages([stage], graph),
  };
}

export function readsOfStages(stages: Stage[], graph: Graph): Reads {
  const all = stages.map((stage): Reads => {
    if (stage.type === "files") return readsOf({ manifests: new Set(stage.files) });
    if (stage.type === "chart")
      return readsOf({ others: new Set([stage.folder, ...(stage.release?.valueFiles ?? [])]), hasCharts: true });
    const added = Object.values(stage.additions?.entries ?? {}).flat();
    return {
      ...graph.reads(graph.at(stage.folder, stage.additions)),
      objects: new Set(added.map(({ place }) => place.file)),
    };
  });
  const union = (field: "layers" | "manifests" | "others" | "objects"): Set<string> =>
    new Set(all.flatMap((reads) => [...reads[field]]));
  return {
    layers: union("layers"),
    manifests: union("manifests"),
    others: union("others"),
    objects: union("objects"),
    isComplete: all.every(({ isComplete }) => isComplete),
    hasCharts: all.some(({ hasCharts }) => hasCharts),
  };
}

/** Whether it is a kustomization to which no controller adds a patch or a component. */
export function addsNoStep({ stages: [stage, another] }: Pick<Deployable, "stages">): boolean {
  return (
    stage?.type === "kustomization" && !another && Object.values(stage.additions?.entries ?? {}).flat().length === 0
  );
}

/** Two with one signature give the same resources from the same files, and apply them in the same way. */
export function signatureOf({ stages, controller, apply, skipped, object }: Deployable): string {
  const plain = (key: string, value: unknown): unknown => {
    if (key === "piped") return undefined;
    return value instanceof Field ? [value.value, value.outermost.file] : value;
  };
  return JSON.stringify(skipped ? [skipped, object?.place] : [stages, controller === "Flux", apply], plain);
}

/** Thrown where a stage cannot be followed through no fault of the files. Its message is the reason, as in `Skipped`. */
export class NotFollowed extends InputError {}
