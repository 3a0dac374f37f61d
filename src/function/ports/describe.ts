/** Formats port entries for messages. */

import { shortened } from "../../base/text.ts";
import { type Entry, isUnset, keyOf, nameOf, show } from "./entry.ts";

const MOST_LISTED = 12;

/** `53/UDP (dns)`, or `53/UDP (dns on [::]:53)` */
export function describe(entry: Entry): string {
  const details = [nameOf(entry), describeBinding(entry)].filter(Boolean).join(" ");
  const key = shortened(keyOf(entry));
  return details ? `${key} (${shortened(details)})` : key;
}

function describeBinding({ hostIP, hostPort }: Entry): string | undefined {
  if (isUnset(hostIP)) return hostPort ? `on host port ${show(hostPort)}` : undefined;
  const address = show(hostIP);
  if (!hostPort) return `on ${address}`;
  return `on ${address.includes(":") ? `[${address}]` : address}:${show(hostPort)}`;
}

export function describeAll(entries: Entry[]): string {
  const more = entries.length > MOST_LISTED ? [`${entries.length - MOST_LISTED} more`] : [];
  return [...entries.slice(0, MOST_LISTED).map(describe), ...more].join(", ") || "none";
}

export function howToRemove(entry: Entry): string {
  const nameOrKey = nameOf(entry) ?? keyOf(entry);
  return `If the loss was on purpose, list ${nameOrKey} in the portmend.dev/removed annotation`;
}

/** All the fields of an entry, with no spaces: `dns=53/UDP,targetPort:5353` */
export function notation(entry: Entry): string {
  const { name: _, port, containerPort, protocol, ...rest } = entry;
  const fields = Object.entries(rest).map(([field, value]) => `${field}:${show(value)}`);
  return [[nameOf(entry), keyOf(entry)].filter(Boolean).join("="), ...fields.sort()].join(",");
}
