/**
 * A Deployable is one unit that reaches a cluster, such as an overlay or a HelmRelease. It has the stages that produce
 * its resources (plain files, a chart, a kustomization), and the way in which the resources are applied.
 */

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

/** Plain manifests. `piped` holds the resources that were read from stdin. */
export type FilesStage = { type: "files"; files: string[]; piped?: Resource[] | undefined };

/**
 * A kustomization. When it follows a chart stage, it is a post-renderer, and takes the chart's output as its resources.
 * `cluster` is passed to the charts that the kustomization lists.
 */
export type KustomizationStage = {
  type: "kustomization";
  folder: string;
  additions?: Additions;
  cluster?: Capabilities;
};

/** A Helm chart. `folder` may also be a packaged chart's file. With no `release`, the chart gets its default values. */
export type ChartStage = { type: "chart"; release?: Release } & ({ folder: string } | { remote: RemoteChart });

export interface RemoteChart {
  /** The URL of the chart repository. For an OCI chart, `oci://` and the path without the chart's name. */
  url: string;
  name: string;
  /** A version or a range. Empty for the latest. */
  version: string;
  digest?: string | undefined;
  /** Whether the chart's registry has no TLS. */
  isPlainHttp?: boolean | undefined;
}

/** What a controller tells a chart about the cluster. Its version overrides the user's flag, and its APIs are added. */
export interface Capabilities {
  kubeVersion: string | undefined;
  apiVersions: string[];
}

/** How Flux or Argo CD renders a chart. A relative path names a file inside a remote chart. */
export interface Release {
  name: string;
  namespace: string | undefined;
  /** Value files that replace the chart's own values.yaml. */
  defaults?: { files: string[]; mayBeMissing: boolean } | undefined;
  valueFiles: string[];
  mayLackValueFiles?: boolean;
  /** Inline values as YAML text, which override `valueFiles`. */
  values: string;
  /** Single values, which override all of the above. For `set-file`, `value` is the path of a file. */
  parameters: { flag: "set" | "set-string" | "set-file"; name: string; value: string }[];
  cluster?: Capabilities;
  skips: ("tests" | "hooks" | "schema")[];
}

export interface Deployable {
  /** Stays the same in every run, wherever the repository is checked out. */
  id: string;
  /** The word by which the report counts this deployable, such as "chart". */
  noun: string;
  /** The place to report a finding about the whole deployable. */
  declaredAt: Place;
  /** The folder that the deployable is built from. */
  folder: string;
  stages: Stage[];
  /**
   * Set if only Flux or Argo CD deploys this. Neither reads files outside the repository, and Flux builds a
   * kustomization without plugins or Helm.
   */
  controller?: "Flux" | "Argo CD" | undefined;
  /** How the resources are applied. If undefined, the `applyWith` setting decides. */
  apply?: ApplyMethod | undefined;
  /** False for a base, which another kustomization includes. For a base, only the damage of its patches is reported. */
  isDeployed: boolean;
  reads: Reads;
  /** The Flux or Argo CD object that declares this deployable. `parent` is the deployable that deploys the object. */
  object?: { place: Place; data: JsonMap; parent?: Deployable | undefined };
  /**
   * Whether a manifest that is applied server-side may hold only some of its object's fields, as with `Validate=false`.
   */
  allowsPartial?: boolean | undefined;
  /** Whether the controller builds with `portmend build`, which repairs the ports. */
  isRepaired?: boolean | undefined;
  /** The namespace for the resources that state none. */
  namespace?: string | undefined;
  /** Set for a source of an Argo CD Application. */
  source?: ApplicationSource;
  /** Set if the deployable is built from another git revision than the rest of the run. Holds that revision's files. */
  graph?: Graph;
  /** Why the Flux or Argo CD object cannot be read. `render` throws this error. */
  failure?: InputError | undefined;
  /** Set if some input is unavailable. The report prints it after `noun`, as in "without the values of a Secret". */
  caveat?: string | undefined;
  /** Set if portmend cannot tell how the deployable is built. `stages` is then empty. */
  skipped?: Skipped | undefined;
}

export interface ApplicationSource {
  /** The Application's name. */
  application: string;
  /**
   * Shared by all sources of one Application, and the same in every run. An Application of the same name in another
   * cluster has a different id.
   */
  applicationId: string;
  /** The source's `path` or `chart` field. */
  path: string;
  /** The `targetRevision` of the files that the source takes from this repository, if it takes any. */
  revision: { name: string; place: Place } | undefined;
  /**
   * The sources before and after this source. If two sources have the same resource, Argo CD applies the later copy.
   */
  preceding: Deployable[];
  following: Deployable[];
  /** Reads the same source from the files of another revision. */
  readIn(graph: Graph): Deployable;
}

/** The deployable, and the sources that may override its resources. */
export function withFollowing(deployable: Deployable): Deployable[] {
  return [deployable, ...(deployable.source?.following ?? [])];
}

export interface Skipped {
  /** The report prints this after the deployable's `noun`, as in "outside this repository". */
  reason: string;
  /** A glob, from the repository's root, for the folders that the skipped object may build with patches of its own. */
  mayPatch?: string | undefined;
}

/** A copy of the context in which some files are replaced, by those of a commit or by edited drafts. */
export function withStandIns<Run extends Context>(context: Run, standIns: StandIns): Run {
  return { ...context, graph: context.graph.with(standIns) };
}

export function settingsFor(deployable: Deployable, { settings, graph }: Context): Settings {
  const { apply, controller, stages, namespace } = deployable;
  const type = stages[0]?.type;
  const known = controller ?? (type === "chart" ? "Helm" : undefined);
  const knownDeployerOf = (file: string): DeployerName | undefined =>
    known ?? (type === "files" && isInPackageWithInventory(file, graph.files) ? "kpt" : undefined);
  // The Application's sync options are all visible here, so if none asks for server-side apply, the sync is
  // client-side.
  const unstated = controller === "Argo CD" ? "client" : undefined;
  return {
    ...settings,
    deployer: known ?? settings.deployer,
    knownDeployerOf,
    defaultNamespace: namespace ?? (stages[0]?.type === "chart" ? stages[0].release?.namespace : undefined),
    applyWith: apply ?? settings.applyWith ?? unstated,
  };
}

/** A deployable that no known Flux or Argo CD object deploys. */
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
  const ofStages = stages.map((stage): Reads => {
    if (stage.type === "files") return readsOf({ manifests: new Set(stage.files) });
    if (stage.type === "chart") return readsOf({ others: new Set(inputsOfChart(stage, graph.files)), hasCharts: true });
    const added = Object.values(stage.additions?.entries ?? {}).flat();
    return {
      ...graph.reads(graph.at(stage.folder, stage.additions)),
      objects: new Set(added.map(({ place }) => place.file)),
    };
  });
  const [only, another] = ofStages;
  if (only && !another) return only;
  const union = (field: "layers" | "manifests" | "others" | "objects"): Set<string> =>
    new Set(ofStages.flatMap((reads) => [...reads[field]]));
  return {
    layers: union("layers"),
    manifests: union("manifests"),
    others: union("others"),
    objects: union("objects"),
    isComplete: ofStages.every(({ isComplete }) => isComplete),
    plugins: ofStages.flatMap(({ plugins }) => plugins),
    hasCharts: ofStages.some(({ hasCharts }) => hasCharts),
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

/** Whether the deployable is just a kustomization, to which no controller adds a patch or a component. */
export function addsNoStep({ stages: [stage, another] }: Pick<Deployable, "stages">): boolean {
  return (
    stage?.type === "kustomization" && !another && Object.values(stage.additions?.entries ?? {}).flat().length === 0
  );
}

/** Deployables with the same signature build the same resources from the same files, and apply them in the same way. */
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

/**
 * Thrown if a stage cannot be rendered although the files are not at fault. The deployable then counts as skipped, so
 * word the message like `Skipped.reason`.
 */
export class NotFollowed extends InputError {}
