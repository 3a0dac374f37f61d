/**
 * Retries a server-side apply that the server rejected because of a port list. One write makes the field manager the
 * sole owner of the clashing entries, and the repeated apply then removes them. The list itself is not patched, since a
 * later server-side apply could never close an entry that a patch wrote.
 */

import { distinctBy, get, type JsonMap, pointerTo } from "../../base/data.ts";
import { keyOf } from "../../function/ports/entry.ts";
import { entriesOf } from "../../function/ports/port.ts";
import { handedOver, managedFields } from "../../kubernetes/managed-fields.ts";
import { title } from "../../kubernetes/resource.ts";
import { editedJson } from "../../yaml/edit/write.ts";
import { tellUser } from "../kubectl.ts";
import { deployedLists, mergedWith } from "../model/deployed.ts";
import {
  type ApiRequest,
  type ApiResponse,
  ATTEMPTS,
  dataOf,
  hasType,
  KEEPS_CHANGING,
  pathIn,
  queryOf,
  readOf,
  type Send,
  type Setting,
  VERSION,
} from "./api.ts";
import { type ServerCorrection, serverSideCorrection, tellOfCorrection } from "./correction.ts";

/** The server answers 422 to an invalid list, but 500 to a repeated nodePort. */
const REJECTED = [422, 500];
const OWNERS = ["metadata", "managedFields"];

/** `paths` are the API paths of the objects whose ports portmend may correct. */
export function correctingServerSide(send: Send, paths: Set<string>): Send {
  return async (request) => {
    const response = await send(request);
    const isApply = request.method === "PATCH" && hasType(request, "application/apply-patch+yaml");
    return isApply && REJECTED.includes(response.status) && paths.has(pathIn(request))
      ? applyAgain(request, response, send)
      : response;
  };
}

async function applyAgain(request: ApiRequest, rejection: ApiResponse, send: Send): Promise<ApiResponse> {
  const [manifest, query] = [dataOf(request), queryOf(request)];
  const manager = query.get("fieldManager") ?? "";
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const read = await send(readOf(request));
    const live = read.status === 200 ? dataOf(read) : undefined;
    const correction = live && serverSideCorrection(manifest, live, manager, query.get("force") === "true");
    if (!correction) return rejection;
    if (query.has("dryRun")) return dryRun(request, live, correction, send);

    const owners = handedOver(live, correction.handedOver, manager);
    const cleared = correction.nodePorts.map((path): Setting => [path, undefined]);
    const prepared = await send(jsonPatch(request, live, [[OWNERS, owners], ...cleared]));
    if (prepared.status === 409) continue;
    if (prepared.status !== 200) return prepared;
    // A resourceVersion in the manifest was current, or the first apply would have met a conflict. The write above made
    // that version stale, so it is replaced.
    const version: Setting[] = get(manifest, ...VERSION) ? [[VERSION, get(dataOf(prepared), ...VERSION)]] : [];
    const response = await send({ ...request, body: Buffer.from(editedJson(request.body.toString(), version)) });
    if (response.status < 300) tellOfCorrection(manifest, correction, false);
    else await undo(request, live, dataOf(prepared), correction, send);
    return response;
  }
  return KEEPS_CHANGING;
}

/** The patch ends by setting the resourceVersion of `object`, so the server answers Conflict if that is stale. */
function jsonPatch(apply: ApiRequest, object: JsonMap, settings: Setting[]): ApiRequest {
  const guard: Setting = [VERSION, get(object, ...VERSION)];
  const operations = [...settings, guard].map(([path, value]) => ({
    op: value === undefined ? "remove" : "add",
    path: pointerTo(path),
    value,
  }));
  return {
    method: "PATCH",
    url: `${pathIn(apply)}?${new URLSearchParams({ fieldManager: queryOf(apply).get("fieldManager") ?? "" })}`,
    headers: { ...readOf(apply).headers, "content-type": ["application/json-patch+json"] },
    body: Buffer.from(JSON.stringify(operations)),
  };
}

/**
 * Reverts the write that prepared a failed apply. The nodePorts are restored first and the managedFields last, since a
 * write that changes a value makes its manager the owner of that value.
 */
async function undo(
  apply: ApiRequest,
  live: JsonMap,
  prepared: JsonMap,
  { nodePorts }: ServerCorrection,
  send: Send,
): Promise<void> {
  // The server ignores an empty managedFields list. A list of one empty record clears the owners.
  const owners: Setting = [OWNERS, managedFields(live).length > 0 ? managedFields(live) : [{}]];
  const writes = [nodePorts.map((path): Setting => [path, get(live, ...path)]), [owners]];
  let object = prepared;
  for (const settings of writes.filter((write) => write.length > 0)) {
    const response = await send(jsonPatch(apply, object, settings));
    if (response.status !== 200) {
      const outcome = "portmend could not undo its change to managedFields";
      const effect = "Your field manager now owns the live port entries that clash with the manifest";
      return tellUser("warning", `${title(live)}: the apply failed, and ${outcome}. ${effect}`);
    }
    object = dataOf(response);
  }
}

/** A dry run must not write the new owners. So the server validates the manifest with the live ports in its lists. */
async function dryRun(
  request: ApiRequest,
  live: JsonMap,
  correction: ServerCorrection,
  send: Send,
): Promise<ApiResponse> {
  const manifest = dataOf(request);
  const liveLists = deployedLists(live);
  const lists = deployedLists(manifest).flatMap((list): Setting[] => {
    const ports = mergedWith(list, liveLists)?.ports ?? [];
    return ports.length > 0 ? [[list.path, distinctBy(entriesOf(ports), keyOf)]] : [];
  });
  const response = await send({ ...request, body: Buffer.from(editedJson(request.body.toString(), lists)) });
  if (response.status < 300) tellOfCorrection(manifest, correction, true);
  return response;
}
