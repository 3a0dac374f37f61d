/** How the field paths of JSON patches and replacements bear on a port list. */
import { type Entry, show } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";

/** A field path, in segments. */
export type Address = string[];

const ABOVE_PORTS = /(?:^|\/)(?:spec|\w*template|\w*containers(?:\/[^/]*(?:\/name)?)?|)$/i;

/**
 * Whether an address can lie in a port list, above one, or on the container name that a list is known by. `podSpecs`
 * are the paths of the kinds at hand.
 */
export function nearPorts(address: Address, podSpecs: string[]): boolean {
  const isAbove = (path: string[]): boolean =>
    address.length <= path.length && address.every((segment, i) => path[i] === "*" || path[i] === segment);
  return (
    address.includes("ports") ||
    ABOVE_PORTS.test(address.join("/")) ||
    podSpecs.some((path) => isAbove(path.split(".")))
  );
}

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
