/** The questions that the rest of `check` asks about the stages of a deployable. */

import type { Additions } from "../../kustomize/load/graph.ts";
import type { ChartStage, Deployable, FilesStage, KustomizationStage } from "./deployable.ts";

type Staged = Pick<Deployable, "stages">;

/** The plain manifests that a deployable is made of, if it is neither a chart nor a kustomization. */
export function filesOf({ stages: [first] }: Staged): FilesStage | undefined {
  return first?.type === "files" ? first : undefined;
}

export function chartOf({ stages: [first] }: Staged): ChartStage | undefined {
  return first?.type === "chart" ? first : undefined;
}

/** The kustomization that a deployable starts with. A chart's post-renderers do not count. */
export function kustomizationOf({ stages: [first] }: Staged): KustomizationStage | undefined {
  return first?.type === "kustomization" ? first : undefined;
}

/** A deployable's plain manifests, unless a Flux or Argo CD object deploys them. */
export function looseFilesOf(deployable: Deployable): FilesStage | undefined {
  return deployable.object ? undefined : filesOf(deployable);
}

/** Whether the last stage is a chart, so that there is no post-renderer to which `--fix` could add a patch. */
export function endsInChart({ stages }: Staged): boolean {
  return stages.at(-1)?.type === "chart";
}

/** What Flux or Argo CD adds to the last kustomization that is built. */
export function lastAdditionsOf({ stages }: Staged): Additions | undefined {
  const last = stages.at(-1);
  return last?.type === "kustomization" ? last.additions : undefined;
}
