/** Confines the kustomize that builds the temporary copy of a tree for `check`, and the Helm that kustomize starts. */

import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findProgram, MEMORY_LIMIT, SHELL } from "../../base/processes.ts";
import type { Workspace } from "../../base/workspace.ts";
import { hasCharts, hasPlugins, type Tree } from "../load/tree.ts";
import { flagValues } from "../run.ts";
import { hasClosedSchemas, SKIP_SCHEMAS } from "./chart-schemas.ts";

/** Raises the memory limit for a tree whose files are large. */
const MEMORY_PER_BYTE = 256;

interface Confinement {
  /** Flags for kustomize, to go after the user's own. */
  helmFlags: string[];
  memoryLimit?: number;
}

/**
 * `copy` is the folder that holds the tree's temporary copy. A tree that is being deployed, or whose plugins may run,
 * is trusted and so not confined.
 */
export function confinementOf(tree: Tree, copy: string, flags: string[], workspace: Workspace): Confinement {
  if (workspace.isForDeploy || hasPlugins(tree)) return { helmFlags: [] };
  // A chart that kustomize has yet to pull may have any schema.
  const mayPull = tree.layers.some(({ charts }) => charts.some(({ hasRepository }) => hasRepository));
  const mayValidate = !hasCharts(tree) || (!mayPull && hasClosedSchemas(copy));
  return {
    helmFlags: mayValidate ? [] : helmWithoutSchemas(flagValues(flags, "helm-command").at(-1) ?? "helm", copy),
    memoryLimit: Math.max(MEMORY_LIMIT, MEMORY_PER_BYTE * tree.writtenBytes),
  };
}

/**
 * kustomize cannot be told to skip Helm's schema validation, so this returns a flag that points kustomize to a wrapper
 * script. If Helm is missing there is no flag, and kustomize reports that.
 */
function helmWithoutSchemas(command: string, folder: string): string[] {
  const helm = findProgram(command);
  if (!helm || !existsSync(SHELL)) return [];
  const lines = [
    `#!${SHELL}`,
    `if [ "$1" = template ]; then set -- "$@" ${SKIP_SCHEMAS}; fi`,
    // The index of a large repository takes more memory than any chart.
    `if [ "$1" = pull ]; then ulimit -S -d "$(ulimit -H -d)"; unset GOMEMLIMIT; fi`,
    `exec '${helm.replaceAll("'", "'\\''")}' "$@"\n`,
  ];
  const script = join(folder, "helm");
  writeFileSync(script, lines.join("\n"), { flag: "wx", mode: 0o700 });
  return [`--helm-command=${script}`];
}
