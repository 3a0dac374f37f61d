/** Makes one entry of two where a patch added what it meant to change. */
import { groupBy, repeats } from "../base/data.ts";
import type { Note } from "../findings/catalogue.ts";
import { describe, type Entry, entriesOf, isUnset, keyOf, nameOf, numberOf, type Port, pathOf } from "./entry.ts";

export interface Mended {
  ports: Port[];
  notes: Note[];
}

export type Step = (ports: Port[]) => Mended;

export function inTurn(ports: Port[], steps: Step[]): Mended {
  return steps.reduce<Mended>(
    (done, step) => {
      const next = step(done.ports);
      return { ports: next.ports, notes: [...done.notes, ...next.notes] };
    },
    { ports, notes: [] },
  );
}

/** `ports` with each key of `replaced` swapped for its value, or left out where that is undefined. */
export function withEntries(ports: Port[], replaced: Map<Port, Entry | undefined>): Port[] {
  return ports.flatMap((port) => {
    if (!replaced.has(port)) return [port];
    const entry = replaced.get(port);
    return entry ? [{ ...port, entry }] : [];
  });
}

const age = (port: Port): number => port.age ?? 0;

/** An entry that a patch added again stands once. The later wins, but does not take a name away. */
export function dropRepeats(ports: Port[], service: boolean): Mended {
  const identity = ({ entry }: Port): string | undefined => (service ? keyOf(entry) : nameOf(entry) && describe(entry));
  const replaced = new Map<Port, Entry | undefined>();
  const notes: Note[] = [];
  for (const [first, ...rest] of repeats(ports, identity)) {
    if ([first, ...rest].every((port) => age(port) === 0)) continue;
    const entries = entriesOf([first, ...rest]);
    const name = entries.findLast(nameOf)?.name;
    replaced.set(first, { ...entries.at(-1), ...(name && { name }) });
    for (const port of rest) replaced.set(port, undefined);
    const message = `${describe(first.entry)} is listed again by a patch`;
    notes.push({ rule: "repeated-entry", message, repair: "kept the later entry", path: pathOf(first) });
  }
  return { ports: withEntries(ports, replaced), notes };
}

/** A new entry under an older one's name is a renumbering. With `seesPatches`, one twin may move without the other. */
export function renumber(ports: Port[], seesPatches: boolean): Mended {
  const groups = repeats(ports, (port) => nameOf(port.entry))
    .filter((group) => new Set(group.map(age)).size === group.length)
    .map((group) => group.toSorted((a, b) => age(a) - age(b)));
  const moving = new Set(groups.flat());
  const staying = groupBy(entriesOf(ports.filter((port) => age(port) === 0 && !moving.has(port))), numberOf);
  const replaced = new Map<Port, Entry | undefined>();
  const notes: Note[] = [];
  for (const [old, ...newer] of groups) {
    if (!old || (!seesPatches && age(old) > 0)) continue;
    const fields = newer.flatMap((port) => Object.entries(port.entry).filter(([, value]) => !isUnset(value)));
    const entry = { ...old.entry, ...Object.fromEntries(fields) };
    const message = `${describe(old.entry)} is listed again as ${keyOf(entry)}`;
    const twin = staying.get(numberOf(old.entry))?.find((other) => keyOf(other) !== keyOf(old.entry));
    if (twin && !seesPatches) {
      notes.push({
        rule: "renumbered-twin",
        message: `${message}, but its twin ${describe(twin)} is not, and a patch to it may have been lost`,
        remedy: "Use `portmend build`, which sees the patches, or change the number with a JSON patch",
        path: pathOf(old),
      });
      continue;
    }
    replaced.set(old, entry);
    for (const port of newer) replaced.set(port, undefined);
    const remedy = "To keep both, give the new entry a name of its own";
    notes.push({ rule: "renumbered-port", message, repair: "took it for a renumbering", remedy, path: pathOf(old) });
  }
  return { ports: withEntries(ports, replaced), notes };
}
