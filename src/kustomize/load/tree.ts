/**
 * The input of one `kustomize build`. A *tree* is a kustomization with all the bases and Components that it includes.
 * Each of these kustomizations is a *layer*, and each patch, replacement or transformer in them is a *step*.
 */

import type { JsonMap } from "../../base/data.ts";
import type { Files } from "../../yaml/read/files.ts";
import type { Field } from "../../yaml/read/resources.ts";
import type { Step } from "../replay/steps.ts";
import type { ChartUse } from "./fields.ts";
import { isPlugin, type Link } from "./graph.ts";
import type { Instruction, Part } from "./instructions.ts";

/** One use of a kustomization or a component. */
export interface Layer {
  /** A real path, with no symbolic link in it. */
  folder: string;
  /** Undefined if a controller would generate the kustomization file. */
  file: Field | undefined;
  /** The kustomization's fields that go unchanged into portmend's temporary copy of the tree. */
  fields: JsonMap;
  resources: Member[];
  components: Member[];
  patches: Instruction[];
  jsonPatches: Instruction[];
  /** The replacements, and then the transformers. */
  transformers: Instruction[];
  generators: JsonMap[];
  /**
   * The files that the kustomization refers to, in its fields, its patches and the configs of built-in plugins. The
   * loader has checked that each file may be read.
   */
  files: Link[];
  charts: ChartUse[];
}

/** An entry of `resources` or `components`. */
export type Member = { type: "layer"; layer: Layer } | { type: "file"; path: string };

export interface Tree {
  top: Layer;
  /** Every kustomization of the tree, including the top one. */
  layers: Layer[];
  steps: Step[];
  files: Files;
  /** The size of the tree's files, each counted once. Not measured if the workspace `isForDeploy`. */
  writtenBytes: number;
}

/** The bases and Components that a kustomization includes directly. */
export function layersIn({ resources, components }: Pick<Layer, "resources" | "components">): Layer[] {
  return [...resources, ...components].flatMap((member) => (member.type === "layer" ? [member.layer] : []));
}

export function partsOf(layers: Layer[]): Part[] {
  return layers
    .flatMap(({ patches, jsonPatches, transformers }) => [...patches, ...jsonPatches, ...transformers])
    .flatMap(({ parts }) => parts);
}

/** How many of a kustomization's `patches`, from the start, are entries of its `patchesStrategicMerge`. */
export function strategicMergeCount({ file }: Layer): number {
  return file?.named("patchesStrategicMerge").items().length ?? 0;
}

export function configsOf({ transformers, generators }: Pick<Layer, "transformers" | "generators">): JsonMap[] {
  return [...transformers.map(({ whole }) => whole), ...generators];
}

export function hasPlugins({ layers }: Tree): boolean {
  return layers.flatMap(configsOf).some(isPlugin);
}

export function hasCharts({ layers }: Tree): boolean {
  return layers.some(({ charts }) => charts.length > 0);
}

/** A tree's own OpenAPI schema replaces Kubernetes' schema, which tells kustomize which lists to merge. */
export function hasOwnSchema({ layers }: Tree): boolean {
  return layers.some(({ file }) => file?.named("openapi").at("path").text !== undefined);
}

export type FunctionStep = Extract<Step, { type: "function" }>;

export function functionSteps({ steps }: Tree): FunctionStep[] {
  return steps.filter((step) => step.type === "function");
}
