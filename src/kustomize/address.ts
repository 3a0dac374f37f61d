/** How the field paths of JSON patches and replacements bear on one port list. */
import { type Entry, show } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import type { Address } from "./steps.ts";

/** The part of the address below the list: empty if it is the list or lies above it, undefined if it lies elsewhere. */
export function below(address: Address, { path, container }: PortList): Address | undefined {
  const agrees = (segment: string, step: string | number | undefined): boolean =>
    segment === String(step) || (typeof step === "number" && selects(segment, { name: container ?? "" }, true));
  return address.slice(0, path.length).every((segment, i) => agrees(segment, path[i]))
    ? address.slice(path.length)
    : undefined;
}

/** Whether `*` or `[field=value]` picks an item. `otherwise` answers for a field that the item is not known to have. */
export function selects(segment: string, item: Entry, otherwise = false): boolean {
  const [, field, value] = /^\[(\w+)=(.*)\]$/.exec(segment) ?? [];
  if (field === undefined) return segment === "*";
  return Object.hasOwn(item, field) ? show(item[field]) === value : otherwise;
}

export function isPosition(segment: string | undefined): boolean {
  return /^\d+$/.test(segment ?? "");
}
