/**
 * Gets a server-side apply through that the server has rejected over a port list. One write hands the clashing entries
 * to the field manager, and the apply itself then removes them. An entry that a patch wrote could never be closed by a
 * later apply.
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

/** The server reports a repeated nodePort as an error of its own. */
const REJECTED = [422, 500];
const OWNERS = ["metadata", "managedFields"];

/** `paths` are those of the objects that portmend looks after. */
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
    // A version in the manifest was the live one, or the first answer would have been a conflict.
    const version: Setting[] = get(manifest, ...VERSION) ? [[VERSION, get(dataOf(prepared), ...VERSION)]] : [];
    const response = await send({ ...request, body: Buffer.from(editedJson(request.body.toString(), version)) });
    if (response.status < 300) tellOfCorrection(manifest, correction, false);
    else await undo(request, live, dataOf(prepared), correction, send);
    return response;
  }
  return KEEPS_CHANGING;
}

/** With the version of `object` as its last word, the server answers Conflict if the object has changed since. */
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

/** The nodePorts go back first, since the write that changes a value becomes its owner. */
async function undo(
  apply: ApiRequest,
  live: JsonMap,
  prepared: JsonMap,
  { nodePorts }: ServerCorrection,
  send: Send,
): Promise<void> {
  // To the server, an empty list leaves the owners as they are, and a list of one empty record clears them.
  const owners: Setting = [OWNERS, managedFields(live).length > 0 ? managedFields(live) : [{}]];
  const writes = [nodePorts.map((path): Setting => [path, get(live, ...path)]), [owners]];
  let object = prepared;
  for (const settings of writes.filter((some) => some.length > 0)) {
    const response = await send(jsonPatch(apply, object, settings));
    if (response.status !== 200) {
      const left =
        "the write that prepared it could not be undone, so the field manager now owns the entries that clash";
      return tellUser("warning", `${title(live)}: its apply failed, and ${left}`);
    }
    object = dataOf(response);
  }
}

/** Nothing can prepare the object in a dry run. So the server judges the rest of the manifest, with the live ports. */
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
