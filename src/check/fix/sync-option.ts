/** The edits that give one resource Argo CD's sync option `ServerSideApply=true`. */

import { type JsonMap, mapAt, pointerTo } from "../../base/data.ts";
import { SYNC_OPTIONS, syncOptionsOf } from "../../kubernetes/apply-method.ts";
import { title } from "../../kubernetes/resource.ts";
import type { Field } from "../../yaml/read/resources.ts";
import { ownPatchListOf, patchText, targetOf } from "./added-patch.ts";
import type { BuiltList } from "./lists.ts";
import { addProposal, type Proposal } from "./proposals.ts";

export const SYNC_OPTIONS_PATH = ["metadata", "annotations", SYNC_OPTIONS];

export interface OptionEdit extends Proposal {
  /** Any one port list of the resource that gets the option. */
  built: BuiltList;
  /**
   * Set for an edit of a base's manifest where a patch in the overlay is possible too. The edit is then kept only if
   * every resource that it reaches needs the option.
   */
  isWide: boolean;
}

export function otherSyncOptions(data: JsonMap): string[] {
  return syncOptionsOf(data).filter((option) => !option.startsWith("ServerSideApply="));
}

/**
 * The edits that can add the option, in the order to try them. A patch in the Application is not offered, since Argo CD
 * may sync the new ports before it sees the new Application.
 */
export function optionEdits(built: BuiltList): OptionEdit[] {
  const { manifest } = built;
  const patches = ownPatchListOf(built);
  return [
    ...(manifest ? [{ ...inManifest(manifest), built, isWide: patches !== undefined }] : []),
    ...(patches ? [{ ...inOverlay(patches, built), built, isWide: false }] : []),
  ];
}

function inManifest(manifest: Field): Proposal {
  const data = mapAt(manifest.value);
  return {
    field: manifest.at(...SYNC_OPTIONS_PATH),
    says: saying(data),
    revise: (edit) => ({ ...edit, value: withServerSideApply(data) }),
  };
}

/**
 * Adds the option with a JSON patch, since a strategic merge patch would make kustomize lose an alias or a twin.
 * `metadata.annotations` always exists while a JSON patch runs, because kustomize keeps internal annotations there.
 */
function inOverlay(patches: Field, built: BuiltList): Proposal {
  const { data } = built.resource;
  const comment = "Argo CD's client-side apply would get these ports wrong. Keep this option for good.";
  const operation = { op: "add", path: pointerTo(SYNC_OPTIONS_PATH), value: withServerSideApply(data) };
  return addProposal(patches, saying(data), { target: targetOf(built), patch: patchText(comment, [operation]) });
}

function withServerSideApply(data: JsonMap): string {
  return [...otherSyncOptions(data), "ServerSideApply=true"].join(",");
}

function saying(data: JsonMap): string {
  return `gave ${title(data)} the sync option ServerSideApply=true`;
}
