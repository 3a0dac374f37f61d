/** Types and helpers for requests to the API server and for the server's responses. */

import { type Json, type JsonMap, mapAt, type Path } from "../../base/data.ts";
import { InputError } from "../../base/errors.ts";
import { groupOf, namespaceOf, resourceName } from "../../kubernetes/resource.ts";

interface ApiMessage {
  headers: Partial<Record<string, string[]>>;
  body: Buffer;
}

export interface ApiRequest extends ApiMessage {
  method: string;
  /** The path with its query. */
  url: string;
}

export interface ApiResponse extends ApiMessage {
  status: number;
}

/** Thrown when the API server cannot be reached through `kubectl proxy`. */
export class NoRelay extends InputError {}

export type Send = (request: ApiRequest) => Promise<ApiResponse>;

/** A path in an object, and the value to set there. An undefined value removes the field. */
export type Setting = [Path, Json | undefined];

export const VERSION = ["metadata", "resourceVersion"];
export const JSON_TYPE = "application/json";

/** How many times portmend reads and writes an object that keeps changing, before it gives up. */
export const ATTEMPTS = 5;

export function dataOf({ body }: ApiMessage): JsonMap {
  const data: Json = JSON.parse(body.toString());
  return mapAt(data);
}

export function pathIn({ url }: ApiRequest): string {
  return url.split("?", 1).join();
}

export function queryOf({ url }: ApiRequest): URLSearchParams {
  return new URL(url, "http://localhost").searchParams;
}

export function hasType({ headers }: ApiRequest, type: string): boolean {
  return headers["content-type"]?.[0]?.startsWith(type) ?? false;
}

/** The API path of a Service or a built-in workload. The plural of each of these kinds only adds an s. */
export function pathOfObject(data: JsonMap): string {
  const api = `/${groupOf(data) ? "apis" : "api"}/${String(data.apiVersion)}`;
  return `${api}/namespaces/${namespaceOf(data)}/${String(data.kind).toLowerCase()}s/${resourceName(data)}`;
}

/** A GET request for the object that `request` addresses. */
export function readOf(request: ApiRequest): ApiRequest {
  const headers = { accept: [JSON_TYPE], "user-agent": request.headers["user-agent"] ?? [] };
  return { method: "GET", url: pathIn(request), headers, body: Buffer.alloc(0) };
}

/** An error response in the API server's format. kubectl reports the error for that one object and carries on. */
export function refusal(code: number, reason: string, message: string): ApiResponse {
  const status = { apiVersion: "v1", kind: "Status", status: "Failure", code, reason, message: `portmend: ${message}` };
  return { status: code, headers: { "content-type": [JSON_TYPE] }, body: Buffer.from(JSON.stringify(status)) };
}

/** The status is 400 and not 409 Conflict, since under `--force` kubectl answers a conflict by deleting the object. */
export const KEEPS_CHANGING = refusal(
  400,
  "BadRequest",
  `the object changed during each of ${ATTEMPTS} attempts to apply it`,
);
