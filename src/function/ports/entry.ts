/**
 * A port entry and its identity. All code that compares entries uses these functions. An entry's "key" is its number
 * and protocol, such as 53/UDP. Twins are entries with the same number and different protocols.
 */

import { distinctBy, equal, groupBy, type Json, type JsonMap, sortedJson, withFields } from "../../base/data.ts";
import { perObject } from "../../base/memo.ts";

export type Entry = JsonMap;

export const PROTOCOLS = ["TCP", "UDP", "SCTP"];

const LONGEST_PROTOCOL_LIST = 100;

const NUMBER_FIELDS = new Set(["port", "targetPort", "nodePort", "containerPort", "hostPort"]);

/** An entry with `$patch` is an instruction to a merge, and not a port. */
export function isDirective(entry: Entry): boolean {
  return "$patch" in entry;
}

export function isUnset(value: Json | undefined): boolean {
  return value === undefined || value === null || value === "";
}

export function show(value: Json | undefined): string {
  return typeof value === "object" ? JSON.stringify(value) : String(value ?? null);
}

export function nameOf(entry: Entry): string | undefined {
  return isUnset(entry.name) ? undefined : show(entry.name);
}

export function hasNumber(entry: Entry): boolean {
  return !isUnset(entry.containerPort ?? entry.port);
}

export function numberOf(entry: Entry): string {
  return show(unquoted(entry.containerPort ?? entry.port ?? "?"));
}

export function statesProtocol(entry: Entry): boolean {
  return !isUnset(entry.protocol);
}

/**
 * The entry's protocols: usually one, but two for `TCP,UDP`. A protocol that Kubernetes does not know is returned as
 * written.
 */
export function protocolsOf(entry: Entry): string[] {
  if (!statesProtocol(entry) || entry.protocol === "TCP") return ["TCP"];
  const written = show(entry.protocol);
  if (PROTOCOLS.includes(written) || written.length > LONGEST_PROTOCOL_LIST) return [written];
  const parts = written.split(/[,/]/).map((part) => part.trim().toUpperCase());
  return parts.every((part) => PROTOCOLS.includes(part)) ? [...new Set(parts)] : [written];
}

export function protocolOf(entry: Entry): string {
  return protocolsOf(entry).join();
}

export function keyOf(entry: Entry): string {
  return `${numberOf(entry)}/${protocolOf(entry)}`;
}

/**
 * The keys that an entry with several protocols stands for, such as 53/TCP and 53/UDP. Empty for an entry with one
 * protocol.
 */
export function halvesOf(entry: Entry): string[] {
  const protocols = protocolsOf(entry);
  return protocols.length > 1 ? protocols.map((protocol) => keyOf({ ...entry, protocol })) : [];
}

/**
 * What identifies an entry within its list: its number, protocol and name. An unnamed entry has its host address in
 * place of the name.
 */
export function identityOf(entry: Entry): string {
  return `${keyOf(entry)} ${nameOf(entry) ?? hostAddressOf(entry)}`;
}

function hostAddressOf({ hostIP, hostPort }: Entry): string {
  return `${show(hostIP || "")}:${show(unquoted(hostPort || 0))}`;
}

export function areTwins(a: Entry, b: Entry): boolean {
  return numberOf(a) === numberOf(b) && protocolOf(a) !== protocolOf(b);
}

function unquoted(value: Json): Json {
  return typeof value === "string" && /^\d{1,9}$/.test(value) ? Number(value) : value;
}

/** The entry with its numbers unquoted and its protocol in upper case. Returns the same object if nothing changes. */
export function normalized(entry: Entry): Entry {
  let result = entry;
  for (const field of Object.keys(entry)) {
    const value = entry[field];
    if (typeof value !== "string" || value === "") continue;
    if (field !== "protocol" && !NUMBER_FIELDS.has(field)) continue;
    const standard = field === "protocol" ? protocolOf(entry) : unquoted(value);
    if (standard !== value) result = { ...result, [field]: standard };
  }
  return result;
}

/** The entry in one standard form: normalized, with its protocol stated and without its empty fields. */
export function meaningOf(entry: Entry): Entry {
  const set = Object.entries(normalized(entry)).filter(([, value]) => !isUnset(value));
  return { ...Object.fromEntries(set), protocol: protocolOf(entry) };
}

export function sameEntry(a: Entry, b: Entry): boolean {
  return a === b || equal(meaningOf(a), meaningOf(b));
}

/**
 * A string that stands for an entry in a Map. Two entries have the same fingerprint only if `sameEntry` holds for them.
 */
export function fingerprintOf(entry: Entry): string {
  return sortedJson(meaningOf(entry));
}

/** The fields in which two entries differ in meaning. */
export function differingFields(a: Entry, b: Entry): string[] {
  if (a === b) return [];
  const [left, right] = [meaningOf(a), meaningOf(b)];
  return Object.keys({ ...left, ...right }).filter((field) => !equal(left[field], right[field]));
}

export function withFieldsOf(entry: Entry, source: Entry, fields: string[]): Entry {
  return withFields(
    entry,
    fields.map((field) => [field, source[field]]),
  );
}

const byNumberIn = perObject((list: Entry[]) => groupBy(list, numberOf));

/**
 * The entries of `list` that have the same number as `entry`. A list may hold a range of thousands of ports, so each
 * list is indexed once.
 */
export function onSameNumber(list: Entry[], entry: Entry): Entry[] {
  return byNumberIn(list).get(numberOf(entry)) ?? [];
}

/** Returns a function that tells, in constant time, whether an entry has a twin in `list`. */
export function twinTest(list: Entry[]): (entry: Entry) => boolean {
  const byNumber = groupBy(distinctBy(list, keyOf), numberOf);
  return (entry) => byNumber.get(numberOf(entry))?.some((other) => areTwins(entry, other)) ?? false;
}
