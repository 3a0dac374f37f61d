/** How messages speak of entries. Nothing compares these texts. */
import { areTwins, type Entry, isUnset, keyOf, nameOf, show } from "./entry.ts";

const MOST_LISTED = 12;

/** `53/UDP (dns)`, or `53/UDP (dns on [::]:53)` */
export function describe(entry: Entry): string {
  const details = [nameOf(entry), describeBinding(entry)].filter(Boolean).join(" ");
  return details ? `${keyOf(entry)} (${details})` : keyOf(entry);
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
  return `If that was on purpose, list ${nameOf(entry) ?? keyOf(entry)} in the portmend.dev/removed annotation`;
}

const FIRST_ROLLOUT =
  "Client-side apply cannot add a twin and may drop the working one, so for the first rollout apply the deployed " +
  "manifests server-side, unchanged, and then these, server-side too";

/** The remedy for an entry that comes back, with what its rollout needs if it has a twin in `list`. */
export function withRolloutAdvice(remedy: string, entry: Entry, list: Entry[]): string {
  return list.some((other) => areTwins(entry, other)) ? `${remedy}. ${FIRST_ROLLOUT}` : remedy;
}
