import { MissingProgram } from "../base/errors.ts";
import { type Finding, located } from "../kubernetes/findings/finding.ts";
import type { Context } from "../kustomize/follow.ts";
import type { Checked } from "./check.ts";
import { filesOf } from "./render/stages.ts";

/**
 * Gives each finding a place in the user's files. A finding that has no place there, as for a resource of a remote
 * base, is reported where the deployable is declared.
 */
export function placedFindings(checked: Checked, { workspace, graph }: Context): Finding[] {
  const { deployable, findings } = checked;
  const isPlaceless = checked.status === "failed" && checked.error instanceof MissingProgram;
  const isRead = checked.status === "checked" && filesOf(deployable);
  return located(findings, checked.status === "checked" ? checked.rendered.locate : undefined).map((finding) => {
    const { place } = finding;
    if (isPlaceless || (place && isRead)) return finding;
    const type = place && !workspace.holds(place.file) ? graph.files.find(place.file).type : "missing";
    if (!place || type === "missing") return { ...finding, place: deployable.declaredAt };
    // A fault of a whole folder is reported at the folder's kustomization file.
    return type === "folder"
      ? { ...finding, place: { file: graph.kustomizationFiles(place.file)[0] ?? place.file } }
      : finding;
  });
}
