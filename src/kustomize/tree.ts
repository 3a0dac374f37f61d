/** What a kustomization is made of: its layers, their files and their steps. */
import type { JsonMap } from "../base/data.ts";
import { listAt } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { readConfig } from "../krm/config.ts";
import { isPortmend } from "../krm/function-spec.ts";
import type { Settings } from "../krm/settings.ts";
import { type Field, resourceAt } from "../manifests/field.ts";
import type { Step } from "../merges/steps.ts";
import type { Files } from "./files.ts";
import type { Instruction, Part } from "./instructions.ts";

/** One use of a kustomization or a component. */
export interface Layer {
  /** Its real path. */
  folder: string;
  /** Undefined where a controller would write the file. */
  kustomization: Field | undefined;
  /** The fields that the private copy takes as they are. */
  rest: JsonMap;
  resources: Member[];
  components: Member[];
  patches: Instruction[];
  jsonPatches: Instruction[];
  /** With the replacements, which come first. */
  transformers: Instruction[];
  generators: JsonMap[];
  /** The files and folders that those name, as they are written. */
  paths: string[];
}

/** An entry of `resources` or `components`. */
export type Member =
  | { type: "layer"; layer: Layer }
  | { type: "file"; path: string }
  /** A remote base that could not be brought in. */
  | { type: "unseen"; url: string; place: Place };

export interface Tree {
  top: Layer;
  /** The top one too. */
  layers: Layer[];
  steps: Step[];
  files: Files;
  /** Those of its files that lie outside their kustomization's folder, which kustomize loads only with a flag. */
  outside: string[];
}

export function membersOf({ layers }: Tree): Member[] {
  return layers.flatMap(({ resources, components }) => [...resources, ...components]);
}

export function instructionsOf(layer: Pick<Layer, "patches" | "jsonPatches" | "transformers">): Instruction[] {
  return [...layer.patches, ...layer.jsonPatches, ...layer.transformers];
}

export function partsOf({ layers }: Tree): Part[] {
  return layers.flatMap(instructionsOf).flatMap(({ parts }) => parts);
}

/** The configs of a layer's plugins, other than portmend. */
export function pluginsOf({ transformers, generators }: Layer): JsonMap[] {
  const configs = [...transformers.map(({ whole }) => whole), ...generators];
  return configs.filter((config) => config.apiVersion !== "builtin" && !isPortmend(config));
}

export function hasPlugins({ layers }: Tree): boolean {
  return layers.some((layer) => pluginsOf(layer).length > 0);
}

export function rendersCharts({ rest, generators }: Pick<Layer, "rest" | "generators">): boolean {
  const lists = Object.keys(rest).filter((field) => /^helm(?:Charts|ChartInflationGenerator)$/i.test(field));
  return (
    lists.some((field) => listAt(rest, field).length > 0) ||
    generators.some(({ kind }) => kind === "HelmChartInflationGenerator")
  );
}

export function hasCharts({ layers }: Tree): boolean {
  return layers.some(rendersCharts);
}

/** A tree's own OpenAPI schema takes the place of the one that tells kustomize which lists to merge. */
export function hasOwnSchema({ layers }: Tree): boolean {
  return layers.some(({ kustomization }) => kustomization?.named("openapi").at("path").text !== undefined);
}

export type FunctionStep = Extract<Step, { type: "function" }>;

export function functionSteps({ steps }: Tree): FunctionStep[] {
  return steps.filter((step) => step.type === "function");
}

export function configOf({ config }: FunctionStep): Partial<Settings> {
  return readConfig(resourceAt(config), []);
}

export function functionSettings(tree: Tree): Partial<Settings>[] {
  return functionSteps(tree).map(configOf);
}
