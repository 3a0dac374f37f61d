import { type Entry, keyOf, nameOf, show } from "./entry.ts";

/** A whole entry in one word: `dns=53/UDP,targetPort:5353` */
export function notation(entry: Entry): string {
  const { name: _, port, containerPort, protocol, ...rest } = entry;
  const fields = Object.entries(rest).map(([field, value]) => `${field}:${show(value)}`);
  return [[nameOf(entry), keyOf(entry)].filter(Boolean).join("="), ...fields.sort()].join(",");
}
