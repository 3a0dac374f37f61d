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
  /** A list of the resource that gets the option. */
  built: BuiltList;
  /** Whether another edit reaches less, so that this edit must reach only resources that need the option. */
  isWide: boolean;
}

export function otherSyncOptions(data: JsonMap): string[] {
  return syncOptionsOf(data).filter((option) => !option.startsWith("ServerSideApply="));
}

/**
 * In the order to try them. A patch in the Application is not among them, since Argo CD may sync the new ports before
 * it gets the new Application.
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
 * A strategic merge patch would make kustomize lose an alias or a twin. While a JSON patch runs, kustomize keeps
 * annotations of its own on the resource, so the map that this patch adds to is always there.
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
