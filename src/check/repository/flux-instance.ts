/** Reads a FluxInstance as the source and the Flux Kustomization that the Flux Operator makes from its `sync`. */

import { type Json, listAt, mapAt, textAt } from "../../base/data.ts";
import { fluxDeclarations } from "./flux.ts";
import { indexArtifacts } from "./flux-sources.ts";
import { type Declaration, type GitOpsObject, mayAddSteps } from "./objects.ts";
import type { RepositoryContext } from "./repository.ts";

export function fluxInstanceDeclarations(instance: GitOpsObject, context: RepositoryContext): Declaration[] {
  const { data } = instance;
  const { kind, url = null, path = null } = mapAt(data, "spec", "sync");
  // Without a `sync`, the operator only installs Flux.
  if (kind === undefined) return [];
  const name = textAt(data, "spec", "sync", "name") ?? textAt(data, "metadata", "namespace") ?? "flux-system";
  const source = { kind, metadata: { name }, spec: { url } };
  const kustomization = { metadata: { name }, spec: { path, sourceRef: { kind, name } } };
  const addsSteps = (entry: Json): boolean =>
    textAt(entry, "target", "kind") === "Kustomization" && mayAddSteps(textAt(entry, "patch"));
  const lacksPatches = listAt(data, "spec", "kustomize", "patches").some(addsSteps);
  return fluxDeclarations(
    { ...instance, data: kustomization },
    indexArtifacts([source], context.repository),
    context,
  ).map((declaration) =>
    lacksPatches ? { ...declaration, caveat: "without the patches that the FluxInstance adds" } : declaration,
  );
}
