/** Requests to the API server and its answers, as the relay holds them. */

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

/** There is no way to the API server through `kubectl proxy`. */
export class NoRelay extends InputError {}

export type Send = (request: ApiRequest) => Promise<ApiResponse>;

/** A value to set in an object. Undefined removes it. */
export type Setting = [Path, Json | undefined];

export const VERSION = ["metadata", "resourceVersion"];
export const JSON_TYPE = "application/json";

/** How often an object is read and written before portmend gives up on one that keeps changing. */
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

/** The path of a Service or a built-in workload, whose plurals all end in a plain s. */
export function pathOfObject(data: JsonMap): string {
  const api = `/${groupOf(data) ? "apis" : "api"}/${String(data.apiVersion)}`;
  return `${api}/namespaces/${namespaceOf(data)}/${String(data.kind).toLowerCase()}s/${resourceName(data)}`;
}

/** A read of the object that a request is about. */
export function readOf(request: ApiRequest): ApiRequest {
  const headers = { accept: [JSON_TYPE], "user-agent": request.headers["user-agent"] ?? [] };
  return { method: "GET", url: pathIn(request), headers, body: Buffer.alloc(0) };
}

/** An error as the API server gives it, which kubectl then reports for that object alone. */
export function refusal(code: number, reason: string, message: string): ApiResponse {
  const status = { apiVersion: "v1", kind: "Status", status: "Failure", code, reason, message: `portmend: ${message}` };
  return { status: code, headers: { "content-type": [JSON_TYPE] }, body: Buffer.from(JSON.stringify(status)) };
}

/** Under `--force`, kubectl would answer a conflict by deleting the object. */
export const KEEPS_CHANGING = refusal(
  400,
  "BadRequest",
  `the object changed during each of ${ATTEMPTS} attempts to apply it`,
);
