/** Repairs a list in which a patch added a second entry when it was meant to change the first. */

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
  meaning: "A patch added an entry that the list already had",
  remedy: "Remove the patch that adds the entry again",
  fromPatches: true,
  fix: "list",
  explanation:
    "A JSON patch appends an entry without checking whether the list already has it. The API server rejects a list " +
    "with a repeated entry.",
  example: restoring(
    serviceWith(["{name: web, port: 80}"]),
    serviceWith(["{name: web, port: 80}", "{name: web, port: 80}"]),
  ),
};

export const RENUMBERED_PORT: Rule = {
  id: "renumbered-port",
  severity: { restore: "warning", check: "error" },
  meaning: "A patch that was meant to change a port's number added a second entry with the same name",
  remedy: "Delete the old entry in the same patch. To keep both entries, give the new entry a different name",
  fromPatches: true,
  fix: "list",
  explanation:
    "A merge matches port entries by number, so a patch with a new number adds an entry and keeps the old entry. The " +
    "API server rejects two entries with the same name.",
  example: patching(serviceWith(["{name: web, port: 80}"]), serviceWith(["{name: web, port: 8080}"])),
};

export const RENUMBERED_TWIN: Rule = {
  id: "renumbered-twin",
  severity: { restore: "error", check: "error" },
  meaning:
    "Only one of two twins (same number, different protocols) was renumbered, and the merge may have lost the " +
    "second twin's new number",
  remedy: "Use `portmend build`, which sees the patches, or change the number with a JSON patch",
  fromPatches: true,
  supersedes: ["repeated-name", "repeated-key", "alias"],
  explanation:
    "When a patch renumbers both twins, the merge can lose one of the two new entries. Without the patches, portmend " +
    "cannot tell that result from a patch that renumbers only one twin, so it does not guess.",
  example: restoring(
    serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53, protocol: TCP}"]),
    serviceWith([
      "{name: dns, port: 54, protocol: UDP}",
      "{name: dns, port: 53, protocol: UDP}",
      "{name: dns-tcp, port: 53, protocol: TCP}",
    ]),
  ),
};

/**
 * Gives the value that must be unique in a list: number and protocol in a Service, and also the name in a container.
 */
function uniqueBy(service: boolean): (port: Port) => string | undefined {
  return ({ entry }) => (service ? keyOf(entry) : nameOf(entry) && identityOf(entry));
}

/**
 * Keeps one copy of each entry that a patch repeated. The later copy wins, and inherits the earlier copy's name if it
 * has none.
 */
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
      message: `a patch adds ${describe(first.entry)}, which the list already has`,
      repair: "kept the later entry",
      path: pathOf(first),
      place: group.map(patchPlaceOf).at(-1),
    });
  }
  return { ports: withEntries(ports, replaced), findings };
}

/**
 * A patch that adds an entry under an existing name means to renumber that port. Returns the entries of each
 * renumbering, oldest first.
 */
export function renumberingsIn(ports: Port[]): [Port, ...Port[]][] {
  const groups = repeats(ports, (port) => nameOf(port.entry));
  return groups
    .filter((group) => new Set(group.map(stepOf)).size === group.length)
    .map((group) => group.sort((a, b) => stepOf(a) - stepOf(b)));
}

/** The old entry, with every field that the patch sets. */
export function renumbered(old: Entry, patch: Entry): Entry {
  return { ...old, ...Object.fromEntries(Object.entries(patch).filter(([, value]) => !isUnset(value))) };
}

/**
 * Applies each renumbering. Renumbering only one of two twins is an error unless `seesPatches` is set, because the
 * merge may have lost the patch for the second twin.
 */
export function renumber(ports: Port[], seesPatches: boolean): Repair {
  const groups = renumberingsIn(ports);
  const moving = new Set(groups.flat());
  const staying = groupBy(entriesOf(ports.filter((port) => stepOf(port) === 0 && !moving.has(port))), numberOf);
  const replaced = new Map<Port, Entry | undefined>();
  const findings: Finding[] = [];
  for (const [old, ...newer] of groups) {
    const entry = entriesOf(newer).reduce(renumbered, old.entry);
    const message = `a patch adds ${keyOf(entry)} under the same name as ${describe(old.entry)}`;
    const twin = staying.get(numberOf(old.entry))?.find((other) => areTwins(other, old.entry));
    if (twin && !seesPatches) {
      findings.push({
        rule: RENUMBERED_TWIN,
        message: `${message}, but ${describe(twin)} is not renumbered, so a patch for that twin may have been lost`,
        path: pathOf(old),
      });
      continue;
    }
    replaced.set(old, entry);
    for (const port of newer) replaced.set(port, undefined);
    const repair = "renumbered the old entry";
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
