/** `aliases: merge` within one container's list. */
import { repeats } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import { knownKey } from "./conflicts.ts";
import { describe, describeAll } from "./describe.ts";
import { type Entry, meaningOf, nameOf, show } from "./entry.ts";
import type { Port, Repair } from "./port.ts";
import { entriesOf, pathOf, withEntries } from "./port.ts";

function wasAbove({ origin: a }: Port, { origin: b }: Port): boolean {
  return a.type === "original" && b.type === "original" && a.index < b.index;
}

export function mergeAliases(ports: Port[]): Repair {
  const replaced = new Map<Port, Entry | undefined>();
  const findings: Finding[] = [];
  for (const [first, ...rest] of repeats(ports, ({ entry }) => knownKey(entry))) {
    const entries = entriesOf([first, ...rest]);
    const message = `${describeAll(entries)} have one number and protocol`;
    const bound = entries.map(meaningOf).filter((entry) => entry.hostPort);
    if (new Set(bound.map((entry) => `${show(entry.hostIP)}:${show(entry.hostPort)}`)).size > 1) {
      findings.push({
        rule: "unmergeable-alias",
        message: `${message} but different host ports, so merging them would change traffic`,
        remedy: "Give them one hostPort and hostIP, or use `aliases: keep`",
        path: pathOf(first),
      });
      continue;
    }
    // The first entry takes over a name or a host port that only a later one has.
    const { hostPort, hostIP } = bound[0] ?? {};
    // Originals count in their old order, or a second run would bring back another first name.
    const named = [first, ...rest].filter(({ entry }) => nameOf(entry) !== undefined);
    const name = named.reduce((a, b) => (wasAbove(b, a) ? b : a), named[0] ?? first).entry.name;
    const kept = { ...first.entry, ...(name && { name }), ...(hostPort && { hostPort }), ...(hostIP && { hostIP }) };
    replaced.set(first, kept);
    for (const port of rest) replaced.set(port, undefined);
    findings.push({ rule: "merged-alias", message, repair: `kept ${describe(kept)}`, path: pathOf(first) });
  }
  return { ports: withEntries(ports, replaced), findings };
}
