/** kustomize spends nine tenths of a small build loading Kubernetes' schema, which it does at the first merge patch. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { mapAt } from "../../../base/data.ts";
import { groupOf } from "../../../base/metadata.ts";
import type { Part } from "../../../kustomize/instructions.ts";
import type { Survey } from "../../../kustomize/risk.ts";
import { hasPlugins, partsOf, type Tree } from "../../../kustomize/tree.ts";
import type { Workspace } from "../../../kustomize/workspace.ts";

/** That schema says nothing of custom kinds. Where only those are merged, an empty one gives the same output. */
export function withLeastSchema(tree: Tree, survey: Survey, workspace: Workspace): Tree {
  const merges = partsOf(tree).filter(({ step }) => step.type === "merge");
  const choosesSchema = tree.layers.some(({ kustomization }) => kustomization?.named("openapi").value !== undefined);
  if (merges.length === 0 || choosesSchema || hasPlugins(tree)) return tree;
  if (!merges.every((part) => isForCustomKind(part, survey))) return tree;
  const path = join(workspace.folder(), "schema.json");
  writeFileSync(path, JSON.stringify({ definitions: {} }));
  return { ...tree, top: { ...tree.top, rest: { ...tree.top.rest, openapi: { path } } } };
}

/** A custom kind may have a built-in one's name, as Knative's Service does, and a target may select both. */
function isForCustomKind({ step, target }: Part, { kinds }: Survey): boolean {
  const patch = step.type === "merge" ? mapAt(step.patch.value) : {};
  const group = groupOf(patch) ?? "";
  const isCustom = group.includes(".") && !group.endsWith(".k8s.io");
  return isCustom && target.kind === patch.kind && !kinds.has(String(patch.kind));
}
