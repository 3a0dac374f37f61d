import { MissingProgram } from "../base/errors.ts";
import { type Finding, located } from "../kubernetes/findings/finding.ts";
import type { Context } from "../kustomize/follow.ts";
import type { Checked } from "./check.ts";
import { filesOf } from "./render/stages.ts";

/** Gives each finding a place in the user's files. What has none, such as a remote base's resource, is reported at the deployable. */
export function placedFindings(checked: Checked, { workspace, graph }: Context): Finding[] {
  const { deployable, findings } = checked;
  const isPlaceless = checked.status === "failed" && checked.error instanceof MissingProgram;
  const isRead = checked.status === "checked" && filesOf(deployable);
  return located(findings, checked.status === "checked" ? checked.rendered.locate : undefined).map((finding) => {
    const { place } = finding;
    if (isPlaceless || (place && isRead)) return finding;
    const type = place && !workspace.holds(place.file) ? graph.files.find(place.file).type : "missing";
    if (!place || type === "missing") return { ...finding, place: deployable.declaredAt };
    // A fault of a whole folder is reported at its kustomization.
    return type === "folder"
      ? { ...finding, place: { file: graph.kustomizationFiles(place.file)[0] ?? place.file } }
      : finding;
  });
}
