/** A Deployable is one thing that reaches a cluster: the stages that make its resources, and the way they are applied. */

import { isAbsolute, join } from "node:path";
import type { JsonMap } from "../../base/data.ts";
import { InputError, type Place } from "../../base/errors.ts";
import { slashed } from "../../base/paths.ts";
import type { Settings } from "../../function/krm/settings.ts";
import { isInPackageWithInventory } from "../../kpt/inventory.ts";
import type { ApplyMethod } from "../../kubernetes/apply-method.ts";
import type { DeployerName } from "../../kubernetes/findings/rule.ts";
import type { Context } from "../../kustomize/follow.ts";
import { type Additions, type Graph, type Reads, readsOf } from "../../kustomize/load/graph.ts";
import type { Files, StandIns } from "../../yaml/read/files.ts";
import { Field, type Resource } from "../../yaml/read/resources.ts";
import { withLocalDependencies } from "./dependencies.ts";

export type Stage = FilesStage | ChartStage | KustomizationStage;

/** `piped` is what was read from stdin. */
export type FilesStage = { type: "files"; files: string[]; piped?: Resource[] | undefined };

/** After a chart, its resources are the chart's output. `cluster` is for the charts that the kustomization lists. */
export type KustomizationStage = {
  type: "kustomization";
  folder: string;
  additions?: Additions;
  cluster?: Capabilities;
};

/** `folder` may be a packaged chart too. Without a release, it gets its default values. */
export type ChartStage = { type: "chart"; release?: Release } & ({ folder: string } | { remote: RemoteChart });

export interface RemoteChart {
  /** Of a chart repository, or `oci://` and the path above the chart. */
  url: string;
  name: string;
  /** A version or a range. Empty for the latest. */
  version: string;
  digest?: string | undefined;
  /** Whether its registry has no TLS. */
  isPlainHttp?: boolean | undefined;
}

/** What a chart is told of the cluster, in place of what the user's flags say. */
export interface Capabilities {
  kubeVersion: string | undefined;
  apiVersions: string[];
}

/** How a controller renders a chart. A file with a relative path is inside a remote chart. */
export interface Release {
  name: string;
  namespace: string | undefined;
  /** These replace the chart's own values. */
  defaults?: { files: string[]; mayBeMissing: boolean } | undefined;
  valueFiles: string[];
  mayLackValueFiles?: boolean;
  /** The text of one more file, which wins over those. */
  values: string;
  /** Single values, which win over all files. That of `set-file` is a file. */
  parameters: { flag: "set" | "set-string" | "set-file"; name: string; value: string }[];
  cluster?: Capabilities;
  skips: ("tests" | "hooks" | "schema")[];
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
  object?: { place: Place; data: JsonMap; parent?: Deployable | undefined };
  /** Whether a resource that is applied server-side may be only a part of its object, as under `Validate=false`. */
  allowsPartial?: boolean | undefined;
  /** Whether `portmend build` builds it, and so puts its ports right. */
  isRepaired?: boolean | undefined;
  /** Where its resources go if they state no namespace. */
  namespace?: string | undefined;
  /** Set for a source of an Argo CD Application. */
  source?: ApplicationSource;
  /** The files that it is built from, where those are another revision's than the run's. */
  graph?: Graph;
  /** Why its object cannot be read. */
  failure?: InputError | undefined;
  /** Follows the noun where it is rendered without some input, as in "without the values of a Secret". */
  caveat?: string | undefined;
  /** Set where it has no stages, since it cannot be followed. */
  skipped?: Skipped | undefined;
}

export interface ApplicationSource {
  /** The Application's name. */
  application: string;
  /** The same for all sources of one Application in every run. A namesake in another cluster has another. */
  applicationId: string;
  /** Its `path` or its `chart`. */
  path: string;
  /** The `targetRevision` of the files that it takes from this repository, if it takes any. */
  revision: { name: string; place: Place } | undefined;
  /** The Application's other sources. Of two resources with one name, Argo CD applies the later. */
  preceding: Deployable[];
  following: Deployable[];
  /** Reads the same source from other files. */
  readIn(graph: Graph): Deployable;
}

/** The deployable, and the sources that may override its resources. */
export function withFollowing(deployable: Deployable): Deployable[] {
  return [deployable, ...(deployable.source?.following ?? [])];
}

export interface Skipped {
  /** Follows the noun, as in "outside this repository". */
  reason: string;
  /** A glob for the folders that it may build with patches of its own, from the repository's root. */
  mayPatch?: string | undefined;
}

/** The same run, with other files standing in for some. */
export function withStandIns<Run extends Context>(context: Run, standIns: StandIns): Run {
  return { ...context, graph: context.graph.with(standIns) };
}

export function settingsFor(deployable: Deployable, { settings, graph }: Context): Settings {
  const { apply, controller, stages, namespace } = deployable;
  const type = stages[0]?.type;
  const known = controller ?? (type === "chart" ? "Helm" : undefined);
  const knownDeployerOf = (file: string): DeployerName | undefined =>
    known ?? (type === "files" && isInPackageWithInventory(file, graph.files) ? "kpt" : undefined);
  // An Application that is in the repository shows all its sync options.
  const unstated = controller === "Argo CD" ? "client" : undefined;
  return {
    ...settings,
    deployer: known ?? settings.deployer,
    knownDeployerOf,
    defaultNamespace: namespace ?? (stages[0]?.type === "chart" ? stages[0].release?.namespace : undefined),
    applyWith: apply ?? settings.applyWith ?? unstated,
  };
}

/** One that no Flux or Argo CD object is known to deploy. */
export function plainDeployable(stage: Exclude<Stage, { remote: RemoteChart }>, context: Context): Deployable {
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
    if (stage.type === "chart") return readsOf({ others: new Set(inputsOfChart(stage, graph.files)), hasCharts: true });
    const added = Object.values(stage.additions?.entries ?? {}).flat();
    return {
      ...graph.reads(graph.at(stage.folder, stage.additions)),
      objects: new Set(added.map(({ place }) => place.file)),
    };
  });
  const [only, another] = all;
  if (only && !another) return only;
  const union = (field: "layers" | "manifests" | "others" | "objects"): Set<string> =>
    new Set(all.flatMap((reads) => [...reads[field]]));
  return {
    layers: union("layers"),
    manifests: union("manifests"),
    others: union("others"),
    objects: union("objects"),
    isComplete: all.every(({ isComplete }) => isComplete),
    plugins: all.flatMap(({ plugins }) => plugins),
    hasCharts: all.some(({ hasCharts }) => hasCharts),
  };
}

function inputsOfChart(stage: ChartStage, files: Files): string[] {
  const { valueFiles = [], parameters = [], defaults } = stage.release ?? {};
  const given = [...valueFiles, ...parameters.flatMap(({ flag, value }) => (flag === "set-file" ? value : []))];
  if ("remote" in stage) return given.filter((file) => isAbsolute(file));
  return [
    ...(stage.release ? withLocalDependencies(stage.folder, files) : [stage.folder]),
    ...(defaults?.files ?? []),
    ...given,
  ];
}

/** Whether it is a kustomization to which no controller adds a patch or a component. */
export function addsNoStep({ stages: [stage, another] }: Pick<Deployable, "stages">): boolean {
  return (
    stage?.type === "kustomization" && !another && Object.values(stage.additions?.entries ?? {}).flat().length === 0
  );
}

/** Two with one signature give the same resources from the same files, and apply them in the same way. */
export function signatureOf(deployable: Deployable): string {
  const { stages, controller, apply, allowsPartial, isRepaired, caveat, skipped, failure, object } = deployable;
  const plain = (key: string, value: unknown): unknown => {
    if (key === "piped") return undefined;
    return value instanceof Field ? [value.value, value.outermost.file] : value;
  };
  if (skipped) return JSON.stringify([skipped, object?.place, object?.data, deployable.id.replace(/ #\d+$/, "")]);
  return JSON.stringify(
    [
      stages,
      controller === "Flux",
      apply,
      allowsPartial,
      isRepaired === true,
      caveat,
      failure && [failure.message, object?.place.file],
    ],
    plain,
  );
}

export const WITHOUT_HELM = "without --enable-helm";

/** Thrown where a stage cannot be followed through no fault of the files. Its message is the reason, as in `Skipped`. */
export class NotFollowed extends InputError {}
