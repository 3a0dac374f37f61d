/** A port entry and its identity. Every comparison of entries goes through here. */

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

/** One protocol, or each of those in a `TCP,UDP`. A value that Kubernetes does not know is kept as written. */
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

/** The keys that a `TCP,UDP` stands for. Any other entry has none. */
export function halvesOf(entry: Entry): string[] {
  const protocols = protocolsOf(entry);
  return protocols.length > 1 ? protocols.map((protocol) => keyOf({ ...entry, protocol })) : [];
}

/** Tells an entry from the others in its list: its key, and its name or else its host address. */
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

/** The entry with its numbers unquoted and its protocol in upper case. It is the same object if nothing changes. */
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

/** A text that two entries share only if they are the `sameEntry`, so that an entry can be looked up. */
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

/** The entries of `list` on the number of `entry`. A range of ports has thousands, so each list is indexed once. */
export function onSameNumber(list: Entry[], entry: Entry): Entry[] {
  return byNumberIn(list).get(numberOf(entry)) ?? [];
}

/** Makes a test of whether an entry has a twin in the list. Each test takes the same time however long the list is. */
export function twinTest(list: Entry[]): (entry: Entry) => boolean {
  const byNumber = groupBy(distinctBy(list, keyOf), numberOf);
  return (entry) => byNumber.get(numberOf(entry))?.some((other) => areTwins(entry, other)) ?? false;
}
