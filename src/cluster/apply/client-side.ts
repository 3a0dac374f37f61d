/**
 * Corrects the port lists in a client-side apply, in which kubectl reads an object and then patches it.
 *
 * In the response to the read, the relay hides each list that kubectl would merge wrongly. So kubectl can neither fail
 * on the list nor conclude that nothing changed, and its patch carries the manifest's whole list. The relay then
 * replaces that list in the patch with the result of a merge by number and protocol.
 */

import { get, type JsonMap, mapAt } from "../../base/data.ts";
import type { PortList } from "../../function/ports/lists.ts";
import { LAST_APPLIED, lastAppliedIn } from "../../kubernetes/managed-fields.ts";
import { annotationText, title } from "../../kubernetes/resource.ts";
import { editedJson } from "../../yaml/edit/write.ts";
import { tellUser } from "../kubectl.ts";
import { deployedLists, mergedWith } from "../model/deployed.ts";
import {
  type ApiRequest,
  type ApiResponse,
  ATTEMPTS,
  dataOf,
  hasType,
  JSON_TYPE,
  KEEPS_CHANGING,
  pathIn,
  queryOf,
  readOf,
  refusal,
  type Send,
  type Setting,
  VERSION,
} from "./api.ts";
import { clientSideCorrection, mergesByKey, tellOfCorrection } from "./correction.ts";

/** An object that portmend's local proxy gave to kubectl without some of its port lists. */
interface Hidden {
  lists: PortList[];
  /** The server's response, with every list. */
  real: ApiResponse;
  /** The object as kubectl received it. */
  shown: JsonMap;
}

/** `manifests` maps an object's API path to its manifests. The input may have several manifests for one object. */
export function correctingClientSide(send: Send, manifests: Map<string, JsonMap[]>, manager: string | undefined): Send {
  const hidden = new Map<string, Hidden>();

  async function read(request: ApiRequest, ofObject: JsonMap[]): Promise<ApiResponse> {
    const real = await send({ ...request, headers: { ...request.headers, accept: [JSON_TYPE] } });
    if (real.status !== 200) return real;
    hidden.delete(pathIn(request));
    const live = dataOf(real);
    const corrections = ofObject.flatMap((manifest) => clientSideCorrection(manifest, live, manager) ?? []);
    const refused = corrections.find(({ obstacle }) => obstacle);
    if (refused) return refusal(400, "BadRequest", `kubectl would ${refused.damage}, and ${refused.obstacle}`);
    const lists = corrections.flatMap((correction) => correction.lists);
    if (lists.length === 0) return real;
    const response = { ...real, body: withoutLists(real, lists) };
    hidden.set(pathIn(request), { lists, real, shown: dataOf(response) });
    return response;
  }

  return (request) => {
    const { method } = request;
    const [ofObject, object] = [manifests.get(pathIn(request)), hidden.get(pathIn(request))];
    if (method === "GET" && ofObject) return read(request, ofObject);
    if (method === "PATCH" && object && hasType(request, "application/strategic-merge-patch+json"))
      return patchWithLists(request, object, manager, send);
    return send(method === "POST" ? withHiddenLists(request, hidden) : request);
  };
}

function withoutLists(response: ApiResponse, lists: PortList[]): Buffer {
  const removalsIn = (data: JsonMap | undefined): Setting[] =>
    deployedLists(data).flatMap((list): Setting[] => (mergedWith(list, lists) ? [[list.path, undefined]] : []));
  const live = dataOf(response);
  const [applied, text] = [lastAppliedIn(live), annotationText(live, LAST_APPLIED)];
  const inAnnotation: Setting[] =
    applied && text ? [[["metadata", "annotations", LAST_APPLIED], editedJson(text, removalsIn(applied))]] : [];
  return Buffer.from(editedJson(response.body.toString(), [...removalsIn(live), ...inAnnotation]));
}

/**
 * Sends kubectl's patch with the corrected lists. A merged list is right only for the version of the object that it was
 * merged with, so the patch carries that resourceVersion, and a conflict leads to a new merge.
 */
async function patchWithLists(
  request: ApiRequest,
  { lists, real }: Hidden,
  manager: string | undefined,
  send: Send,
): Promise<ApiResponse> {
  const patch = dataOf(request);
  // kubectl's patch carries the manifest itself, as the next last-applied annotation.
  const manifest = lastAppliedIn(patch) ?? {};
  const patchLists = deployedLists({ ...patch, apiVersion: manifest.apiVersion ?? null, kind: manifest.kind ?? null });
  const hasOwnVersion = (get(patch, ...VERSION) ?? null) !== null;
  let latest = real;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const live = dataOf(latest);
    const changes = mergesByKey(manifest, live, manager).flatMap(({ apply, entries }): Setting[] => {
      const list = mergedWith(apply.list, lists) && mergedWith(apply.list, patchLists);
      return list ? [[list.path, apply.live.length > 0 ? [{ $patch: "replace" }, ...entries] : entries]] : [];
    });
    const guard: Setting[] = hasOwnVersion ? [] : [[VERSION, get(live, ...VERSION)]];
    const body = Buffer.from(editedJson(request.body.toString(), [...changes, ...guard]));
    const response = await send({ ...request, body });
    if (response.status < 300) report(manifest, live, manager, queryOf(request).has("dryRun"));
    if (response.status !== 409 || hasOwnVersion) return response;
    latest = await send(readOf(request));
    if (latest.status !== 200) return latest;
  }
  return KEEPS_CHANGING;
}

function report(manifest: JsonMap, live: JsonMap, manager: string | undefined, isDryRun: boolean): void {
  const correction = clientSideCorrection(manifest, live, manager);
  if (correction) tellOfCorrection(manifest, correction, isDryRun);
  if (correction?.isUnsettled) {
    const advice = 'Remove the null, 0 and "" values from the port entries';
    tellUser("warning", `${title(manifest)}: a plain kubectl apply would undo the correction. ${advice}`);
  }
}

/**
 * If `--force` has deleted an object and cannot create the new version, kubectl recreates the object that it read. This
 * function puts the hidden lists back into that request.
 */
function withHiddenLists(request: ApiRequest, hidden: Map<string, Hidden>): ApiRequest {
  const candidates = [...hidden].filter(([path]) => path.startsWith(`${pathIn(request)}/`));
  const created = candidates.length > 0 && hasType(request, JSON_TYPE) ? dataOf(request) : {};
  const identity = (data: JsonMap): string =>
    JSON.stringify([mapAt(data, "metadata").uid, annotationText(data, LAST_APPLIED)]);
  const [, object] = candidates.find(([, { shown }]) => identity(shown) === identity(created)) ?? [];
  if (!object) return request;
  return { ...request, body: Buffer.from(editedJson(object.real.body.toString(), [[VERSION, undefined]])) };
}
