/**
 * Detects Flux and Argo CD objects in charts and remote bases, where a search of the repository's manifests misses
 * them.
 */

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

/**
 * Helm values with a `repoURL` or a `sourceRef` probably become Flux or Argo CD objects, as in the argocd-apps chart.
 */
export const NAMES_A_SOURCE = /\b(?:repoURL|sourceRef)["']?\s*:/;

const KIND_LINE = new RegExp(`kind["']?: *["']?(?:${DEPLOYING_KINDS.join("|")})\\b`);

function hasObject(text: string): boolean {
  return namesGitOpsGroup(text) && KIND_LINE.test(text);
}

export interface ObjectsInCharts {
  place: Place;
  /** Whether the objects may add patches or components to a kustomization. */
  mayAddSteps: boolean;
}

/**
 * Guesses, without running Helm, whether a deployable's charts render Flux or Argo CD objects. The guess rests on the
 * values of all its charts, and on the templates of the charts that are in the repository.
 */
export function objectsInCharts(deployable: Deployable, context: RepositoryContext): ObjectsInCharts | undefined {
  const { reads, declaredAt } = deployable;
  const rendered = chartOf(deployable);
  if (!reads.hasCharts) return undefined;
  const { graph } = context;
  const textOf = (file: string): string => graph.files.textOrEmpty(file);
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

/**
 * Whether a kustomization's remote bases hold Flux or Argo CD objects. This fetches the bases but builds nothing. A
 * base that cannot be fetched is reported later, when the kustomization is checked.
 */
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
