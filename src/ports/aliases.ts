/** `aliases: merge` within one container's list. */
import { repeats } from "../base/data.ts";
import type { Note } from "../findings/catalogue.ts";
import { settledKey } from "./conflicts.ts";
import { describe, describeAll, type Entry, entriesOf, meaningOf, nameOf, type Port, pathOf, show } from "./entry.ts";
import { type Mended, withEntries } from "./settle.ts";

export function mergeAliases(ports: Port[]): Mended {
  const replaced = new Map<Port, Entry | undefined>();
  const notes: Note[] = [];
  for (const [first, ...rest] of repeats(ports, ({ entry }) => settledKey(entry))) {
    const entries = entriesOf([first, ...rest]);
    const message = `${describeAll(entries)} have one number and protocol`;
    const bound = entries.map(meaningOf).filter((entry) => entry.hostPort);
    if (new Set(bound.map((entry) => `${show(entry.hostIP)}:${show(entry.hostPort)}`)).size > 1) {
      notes.push({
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
    const name = named.reduce((a, b) => ((b.rank ?? Infinity) < (a.rank ?? -1) ? b : a), named[0] ?? first).entry.name;
    const kept = { ...first.entry, ...(name && { name }), ...(hostPort && { hostPort }), ...(hostIP && { hostIP }) };
    replaced.set(first, kept);
    for (const port of rest) replaced.set(port, undefined);
    notes.push({ rule: "merged-alias", message, repair: `kept ${describe(kept)}`, path: pathOf(first) });
  }
  return { ports: withEntries(ports, replaced), notes };
}
