/** The entries that kustomize drops from a list whenever it merges any patch into the list's resource. */

import { repeats } from "../../base/data.ts";
import { knownNumber } from "./conflicts.ts";
import type { Entry } from "./entry.ts";
import type { Port } from "./port.ts";

/** An absent or empty protocol matches any protocol. kustomize treats `protocol: null` as a protocol of its own. */
const matchesAnyProtocol = ({ protocol }: Entry): boolean => protocol === undefined || protocol === "";

/** Maps each dropped entry to the later entry that kustomize confuses it with. */
export function droppedByMerge(ports: Port[]): Map<Port, Port> {
  const dropped = new Map<Port, Port>();
  for (const group of repeats(ports, ({ entry }) => knownNumber(entry))) {
    const implicit = group.findLastIndex(({ entry }) => matchesAnyProtocol(entry));
    const lastOfProtocol = new Map(group.map((port) => [port.entry.protocol, port]));
    for (const [i, port] of group.entries()) {
      const match = i < implicit ? group[implicit] : lastOfProtocol.get(port.entry.protocol);
      if (match && match !== port) dropped.set(port, match);
    }
  }
  return dropped;
}
