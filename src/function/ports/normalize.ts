/** Writes entries in the form that every server and tool accepts. */

import { repeats } from "../../base/data.ts";
import { perObject } from "../../base/memo.ts";
import { checking, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { isPlaceholder } from "../../kubernetes/resource.ts";
import { describe, describeAll } from "./describe.ts";
import {
  type Entry,
  isDirective,
  nameOf,
  normalized,
  numberOf,
  protocolOf,
  protocolsOf,
  statesProtocol,
} from "./entry.ts";
import { type Port, pathOf, type Repair } from "./port.ts";

export const NORMALIZED_PORT: Rule = {
  id: "normalized-port",
  severity: { restore: "info" },
  meaning: "portmend unquoted a number, upper-cased a protocol, or split `TCP,UDP` into two entries",
  remedy: "Make the same change in the source file",
  explanation:
    "The API server would reject the entry as it is written. The entry can mean only one thing, so portmend corrects " +
    "it.",
  example: checking(serviceWith(["{name: dns, port: 53, protocol: 'TCP,UDP'}"]), "portmend"),
};

/**
 * Which entries get `protocol: TCP`. "later twins" means a TCP entry that is listed after its twin, the only order in
 * which kustomize loses a twin.
 */
export type ExplicitTcp = "all" | "twins" | "later twins" | "none";

export const NAME_LENGTH = { service: 63, container: 15 };

/** A `$patch` directive gets no protocol, because kustomize might ignore a directive that states one. */
export function withExplicitTcp(ports: Port[], which: ExplicitTcp): Port[] {
  if (which === "none") return ports;
  const twins = which === "all" ? undefined : twinsIn(ports, which === "later twins");
  return ports.map((port) => {
    if (statesProtocol(port.entry) || isDirective(port.entry) || twins?.has(port) === false) return port;
    return { ...port, entry: { ...port.entry, protocol: "TCP" } };
  });
}

function twinsIn(ports: Port[], laterOnly: boolean): Set<Port> {
  const twins = repeats(ports, ({ entry }) => numberOf(entry)).map((group) => {
    const firstNonTcp = group.findIndex(({ entry }) => protocolOf(entry) !== "TCP");
    return firstNonTcp < 0 ? [] : group.slice(laterOnly ? firstNonTcp : 0);
  });
  return new Set(twins.flat());
}

/**
 * Unquotes numbers, upper-cases protocols and splits `TCP,UDP` into two entries. `taken` gives the names in use: a
 * split avoids those names, and adds its new names to the set.
 */
export function normalizeEntries(ports: Port[], service: boolean, taken: () => Set<string>): Repair {
  const findings: Finding[] = [];
  const result = ports.flatMap((port): Port[] => {
    const entry = normalized(port.entry);
    const report = (fault: string, repair: string): void => {
      findings.push({ rule: NORMALIZED_PORT, message: `${describe(entry)} ${fault}`, repair, path: pathOf(port) });
    };
    if (isDirective(entry)) return [port];
    if (protocolsOf(entry).length > 1) {
      const parts = split(entry, service, taken());
      report("has several protocols", `split it into ${describeAll(parts)}`);
      // Each part keeps the entry's index, and so the entry's comments, which may hold kpt setters.
      return parts.map((part) => ({ ...port, entry: part }));
    }
    if (entry === port.entry) return [port];
    const fields = Object.keys(entry).filter((field) => entry[field] !== port.entry[field]);
    const listed = (from: Entry): string =>
      fields.map((field) => `${field}: ${JSON.stringify(from[field])}`).join(", ");
    report(`has ${listed(port.entry)}`, `wrote ${listed(entry)}`);
    return [{ ...port, entry }];
  });
  return { ports: result, findings };
}

function split(entry: Entry, service: boolean, taken: Set<string>): Entry[] {
  const name = nameOf(entry);
  const length = service ? NAME_LENGTH.service : NAME_LENGTH.container;
  return protocolsOf(entry).map((protocol, i) => {
    const suffix = protocol.toLowerCase();
    const part = { ...entry, protocol };
    if (name !== undefined) return i === 0 ? part : { ...part, name: uniqueName(name, suffix, length, taken) };
    return service ? { ...part, name: uniqueName(suffix, numberOf(entry), length, taken) } : part;
  });
}

/**
 * For each set of taken names, the number at which each earlier search for a free name stopped. A later search resumes
 * there, so no sequence of names is tried twice.
 */
const runsIn = perObject<Set<string>, Map<string, number>>(() => new Map());

/**
 * Returns `dns-udp`, or if that name is taken `dns-udp-2`, and so on. The stem is cut to fit `length`, so the long
 * names of a port range may all end up with the same stem.
 */
function uniqueName(stem: string, suffix: string, length: number, taken: Set<string>): string {
  function nameWith(number: number): string {
    const tail = number === 1 ? `-${suffix}` : `-${suffix}-${number}`;
    return (isPlaceholder(stem) ? stem : stem.slice(0, length - tail.length).replace(/-+$/, "")) + tail;
  }
  const runs = runsIn(taken);
  let number = 1;
  while (taken.has(nameWith(number))) {
    // A number with one more digit needs a shorter stem, so each sequence of names ends at a power of ten.
    const [first, end] = [nameWith(number), number === 1 ? 2 : 10 ** String(number).length];
    number = runs.get(first) ?? number;
    while (number < end && taken.has(nameWith(number))) number++;
    runs.set(first, number);
  }
  taken.add(nameWith(number));
  return nameWith(number);
}
