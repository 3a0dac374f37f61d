/** Spells entries the way that every server and tool accepts. */
import { equal, repeats } from "../base/data.ts";
import type { Note } from "../findings/catalogue.ts";
import {
  describe,
  describeAll,
  type Entry,
  entriesOf,
  isDirective,
  isPlaceholder,
  nameOf,
  numberOf,
  type Port,
  pathOf,
  protocolOf,
  protocolsOf,
  respelled,
  statesProtocol,
} from "./entry.ts";
import type { Mended } from "./settle.ts";

/** Which entries get `protocol: TCP`. kustomize loses a twin only when the unspelled entry comes after it. */
export type Spelling = "all" | "twins" | "later twins" | "none";

export const NAME_LENGTH = { service: 63, container: 15 };

/** A directive is left as it is, since spelling its protocol could switch it off. */
export function spellTcp(ports: Port[], spelling: Spelling): Port[] {
  if (spelling === "none") return ports;
  const wanted = spelling === "all" ? undefined : twinsIn(ports, spelling === "later twins");
  return ports.map((port) => {
    if (statesProtocol(port.entry) || isDirective(port.entry) || wanted?.has(port) === false) return port;
    return { ...port, entry: { ...port.entry, protocol: "TCP" } };
  });
}

function twinsIn(ports: Port[], laterOnly: boolean): Set<Port> {
  const twins = repeats(ports, ({ entry }) => numberOf(entry)).map((group) => {
    const other = group.findIndex(({ entry }) => protocolOf(entry) !== "TCP");
    return other < 0 ? [] : group.slice(laterOnly ? other : 0);
  });
  return new Set(twins.flat());
}

/** Unquotes numbers, upper-cases protocols and splits `TCP,UDP`. New names avoid those in `taken`, and join them. */
export function respell(ports: Port[], service: boolean, taken: () => Set<string>): Mended {
  const notes: Note[] = [];
  if (ports.every(({ entry }) => respelled(entry) === entry && protocolsOf(entry).length === 1))
    return { ports, notes };
  const result = ports.flatMap((port): Port[] => {
    const entry = respelled(port.entry);
    const note = (message: string, repair: string): number =>
      notes.push({ rule: "normalized-port", message: `${describe(entry)} ${message}`, repair, path: pathOf(port) });
    if (isDirective(entry)) return [port];
    if (protocolsOf(entry).length > 1) {
      const parts = split(entry, service, taken()).map((part, i) => ({ entry: part, at: i ? undefined : port.at }));
      note("has several protocols", `split it into ${describeAll(entriesOf(parts))}`);
      return parts;
    }
    const fields = Object.keys(entry).filter((field) => !equal(entry[field], port.entry[field]));
    if (fields.length === 0) return [port];
    const listed = (from: Entry): string =>
      fields.map((field) => `${field}: ${JSON.stringify(from[field])}`).join(", ");
    note(`has ${listed(port.entry)}`, `wrote ${listed(entry)}`);
    return [{ ...port, entry }];
  });
  return { ports: result, notes };
}

function split(entry: Entry, service: boolean, taken: Set<string>): Entry[] {
  const name = nameOf(entry);
  const length = service ? NAME_LENGTH.service : NAME_LENGTH.container;
  return protocolsOf(entry).map((protocol, i) => {
    const suffix = protocol.toLowerCase();
    if (name !== undefined)
      return { ...entry, protocol, ...(i ? { name: uniqueName(name, suffix, length, taken) } : {}) };
    if (!service) return { ...entry, protocol };
    return { ...entry, protocol, name: uniqueName(suffix, numberOf(entry), length, taken) };
  });
}

function uniqueName(stem: string, suffix: string, length: number, taken: Set<string>): string {
  for (let attempt = 1; ; attempt++) {
    const tail = attempt === 1 ? `-${suffix}` : `-${suffix}-${attempt}`;
    const name = (isPlaceholder(stem) ? stem : stem.slice(0, length - tail.length).replace(/-+$/, "")) + tail;
    if (taken.has(name)) continue;
    taken.add(name);
    return name;
  }
}
