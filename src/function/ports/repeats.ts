/** Makes one entry of two where a patch added an entry that it was intended to change. */

import { groupBy, repeats } from "../../base/data.ts";
import { patching, restoring, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { describe } from "./describe.ts";
import { areTwins, type Entry, identityOf, isUnset, keyOf, nameOf, numberOf } from "./entry.ts";
import { entriesOf, type Port, patchPlaceOf, pathOf, type Repair, stepOf, withEntries } from "./port.ts";

export const REPEATED_ENTRY: Rule = {
  id: "repeated-entry",
  severity: { restore: "warning", check: "error" },
  meaning: "A patch added an entry that was there already",
  remedy: "Remove the patch that adds it again",
  fromPatches: true,
  fix: "list",
  explanation:
    "A JSON patch appends without looking, so the list gets an entry that it already has. The API server rejects " +
    "that.",
  example: restoring(
    serviceWith(["{name: web, port: 80}"]),
    serviceWith(["{name: web, port: 80}", "{name: web, port: 80}"]),
  ),
};

export const RENUMBERED_PORT: Rule = {
  id: "renumbered-port",
  severity: { restore: "warning", check: "error" },
  meaning: "A patch added an entry under an existing name, to change its number",
  remedy: "Delete the old entry in that patch. To keep both, give the new one a name of its own",
  fromPatches: true,
  fix: "list",
  explanation:
    "A merge knows an entry by its number, so a patch with a new number adds an entry and keeps the old one. The API " +
    "server rejects two entries with one name.",
  example: patching(serviceWith(["{name: web, port: 80}"]), serviceWith(["{name: web, port: 8080}"])),
};

export const RENUMBERED_TWIN: Rule = {
  id: "renumbered-twin",
  severity: { restore: "error", check: "error" },
  meaning: "Only one of two twins was renumbered, and the other's patch may be lost",
  remedy: "Use `portmend build`, which sees the patches, or change the number with a JSON patch",
  fromPatches: true,
  supersedes: ["repeated-name", "repeated-key", "alias"],
  explanation:
    "A patch that moves both twins can lose one half in the merge. From the originals alone, that looks the same as a" +
    " patch that moves only one, so portmend does not guess.",
  example: restoring(
    serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53, protocol: TCP}"]),
    serviceWith([
      "{name: dns, port: 54, protocol: UDP}",
      "{name: dns, port: 53, protocol: UDP}",
      "{name: dns-tcp, port: 53, protocol: TCP}",
    ]),
  ),
};

/** What a list cannot hold twice: a Service's key, or a container's named entry. */
function uniqueBy(service: boolean): (port: Port) => string | undefined {
  return ({ entry }) => (service ? keyOf(entry) : nameOf(entry) && identityOf(entry));
}

/** Keeps one of the entries that a patch repeated. The later one wins, and inherits the name if it has none. */
export function dropRepeats(ports: Port[], service: boolean): Repair {
  const replaced = new Map<Port, Entry | undefined>();
  const findings: Finding[] = [];
  for (const group of repeats(ports, uniqueBy(service))) {
    if (group.every((port) => stepOf(port) === 0)) continue;
    const [first, ...rest] = group;
    const entries = entriesOf(group);
    const name = entries.findLast(nameOf)?.name;
    replaced.set(first, { ...entries.at(-1), ...(name && { name }) });
    for (const port of rest) replaced.set(port, undefined);
    findings.push({
      rule: REPEATED_ENTRY,
      message: `${describe(first.entry)} is listed again by a patch`,
      repair: "kept the later entry",
      path: pathOf(first),
      place: group.map(patchPlaceOf).at(-1),
    });
  }
  return { ports: withEntries(ports, replaced), findings };
}

/** A new entry under an older one's name is a renumbering. These are the entries of each, oldest first. */
export function renumberingsIn(ports: Port[]): [Port, ...Port[]][] {
  const groups = repeats(ports, (port) => nameOf(port.entry));
  return groups
    .filter((group) => new Set(group.map(stepOf)).size === group.length)
    .map((group) => group.sort((a, b) => stepOf(a) - stepOf(b)));
}

/** The patch's fields over the old entry's. */
export function renumbered(old: Entry, patch: Entry): Entry {
  return { ...old, ...Object.fromEntries(Object.entries(patch).filter(([, value]) => !isUnset(value))) };
}

/** With `seesPatches`, one twin may move without the other. */
export function renumber(ports: Port[], seesPatches: boolean): Repair {
  const groups = renumberingsIn(ports);
  const moving = new Set(groups.flat());
  const staying = groupBy(entriesOf(ports.filter((port) => stepOf(port) === 0 && !moving.has(port))), numberOf);
  const replaced = new Map<Port, Entry | undefined>();
  const findings: Finding[] = [];
  for (const [old, ...newer] of groups) {
    const entry = entriesOf(newer).reduce(renumbered, old.entry);
    const message = `${describe(old.entry)} is listed again as ${keyOf(entry)}`;
    const twin = staying.get(numberOf(old.entry))?.find((other) => areTwins(other, old.entry));
    if (twin && !seesPatches) {
      findings.push({
        rule: RENUMBERED_TWIN,
        message: `${message}, but its twin ${describe(twin)} is not, and a patch to it may have been lost`,
        path: pathOf(old),
      });
      continue;
    }
    replaced.set(old, entry);
    for (const port of newer) replaced.set(port, undefined);
    const repair = "took it for a renumbering";
    findings.push({
      rule: RENUMBERED_PORT,
      message,
      repair,
      path: pathOf(old),
      place: newer.map(patchPlaceOf).at(-1),
    });
  }
  return { ports: withEntries(ports, replaced), findings };
}
