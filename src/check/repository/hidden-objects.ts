/** Tells whether a chart or a remote base holds Flux or Argo CD objects, which no manifest of the repository shows. */

import { join, resolve } from "node:path";
import { listAt } from "../../base/data.ts";
import { attempt, isExpected, type Place } from "../../base/errors.ts";
import { kindNames, namesGitOpsGroup } from "../../kubernetes/kinds.ts";
import { namedPaths } from "../../kustomize/load/fields.ts";
import type { Deployable } from "../render/deployable.ts";
import { treeOf } from "../render/render.ts";
import { chartOf, kustomizationOf } from "../render/stages.ts";
import { isChart, pathsMatching } from "./contents.ts";
import { mayAddSteps } from "./objects.ts";
import type { RepositoryContext } from "./repository.ts";

export const DEPLOYING_KINDS = kindNames(({ gitOps }) => gitOps === "deploys");

/** Values with such a field are likely to become a Flux or Argo CD object, as those of the argocd-apps chart do. */
export const NAMES_A_SOURCE = /\b(?:repoURL|sourceRef)["']?\s*:/;

const KIND_LINE = new RegExp(`kind["']?: *["']?(?:${DEPLOYING_KINDS.join("|")})\\b`);

function hasObject(text: string): boolean {
  return namesGitOpsGroup(text) && KIND_LINE.test(text);
}

export interface ObjectsInCharts {
  place: Place;
  /** Whether they may have patches or components. */
  mayAddSteps: boolean;
}

/** By the templates of the charts that lie in the repository, and by the values of all. Nothing is rendered. */
export function objectsInCharts(deployable: Deployable, context: RepositoryContext): ObjectsInCharts | undefined {
  const { reads, declaredAt } = deployable;
  const rendered = chartOf(deployable);
  if (!reads.hasCharts) return undefined;
  const { graph } = context;
  const textOf = (file: string): string => attempt(() => graph.files.read(file).text) ?? "";
  const charts = [...reads.others].filter((path) => isChart(path, graph.files));
  const templates = charts.flatMap(
    (chart) => attempt(() => pathsMatching(chart, "templates/**", "files", context)) ?? [],
  );
  function valuesInLayer(folder: string): string[] {
    const listed = listAt(graph.at(folder).fields, "helmCharts");
    return [JSON.stringify(listed), ...namedPaths(listed).map((name) => textOf(resolve(folder, name)))];
  }
  const values = [
    ...charts.map((chart) => textOf(join(chart, "values.yaml"))),
    ...(rendered
      ? [rendered.release?.values ?? "", ...Array.from(reads.others, textOf)]
      : [...reads.layers].flatMap(valuesInLayer)),
  ];
  const template = templates.find((file) => hasObject(textOf(file)));
  if (!template && !values.some((text) => NAMES_A_SOURCE.test(text))) return undefined;
  return {
    place: template ? { file: template } : declaredAt,
    mayAddSteps: mayAddSteps([...values, ...templates.map(textOf)]),
  };
}

/** It fetches them, and builds nothing. One that cannot be had is reported when the tree is checked. */
export async function hasRemoteObjects(deployable: Deployable, context: RepositoryContext): Promise<boolean> {
  if (deployable.reads.isComplete || !kustomizationOf(deployable)) return false;
  try {
    const { layers, files } = await treeOf(deployable, context);
    return layers
      .flatMap(({ resources }) => resources)
      .some(
        (member) =>
          member.type === "file" && context.workspace.holds(member.path) && hasObject(files.read(member.path).text),
      );
  } catch (error) {
    if (!isExpected(error)) throw error;
    return false;
  }
}
