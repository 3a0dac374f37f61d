/** What a live list should be, where client-side apply's merge by number explains the difference. */
import { groupBy, withField } from "../base/data.ts";
import { knownKey } from "./conflicts.ts";
import { type Entry, keyOf, meaningOf, nameOf, numberOf, PROTOCOLS, protocolOf, sameEntry } from "./entry.ts";
import type { PortList } from "./lists.ts";
import { counterparts, sameList } from "./match.ts";
import type { Port } from "./port.ts";
import { asOriginals, entriesOf, keysOf } from "./port.ts";
import { withoutRemoved } from "./removal.ts";

export interface Healing {
  /** Undefined when the live list can stay. */
  ports: Port[] | undefined;
  /** Intended entries whose whole number is missing, and that stay out. */
  closed: Entry[];
}

export function heal(live: PortList, manifest: Entry[], removed: Set<string>, reopen: boolean): Healing {
  const onNumber = groupBy(live.ports, ({ entry }) => numberOf(entry));
  const numbers = new Set(manifest.map(numberOf));
  const keys = keysOf(live.ports);
  const elsewhere = new Set(
    entriesOf(live.ports)
      .filter((entry) => !numbers.has(numberOf(entry)))
      .map(nameOf),
  );
  const hasMoved = (entry: Entry): boolean =>
    nameOf(entry) !== undefined && elsewhere.has(nameOf(entry)) && !keys.has(keyOf(entry));
  const intended = withoutRemoved(asOriginals(manifest), live.ports, removed)
    .filter(({ entry }) => !hasMoved(entry) && knownKey(entry) && PROTOCOLS.includes(protocolOf(entry)))
    .map((port) => ({ ...port, entry: withDefaults(port.entry, live) }));

  const closed: Entry[] = [];
  const outcome = new Map<Port, Port>();
  const strays = new Set<Port>();
  for (const [number, wanted] of groupBy(intended, ({ entry }) => numberOf(entry))) {
    const present: Port[] = onNumber.get(number) ?? [];
    const [[only], [found]] = [wanted, present];
    if (!found && !reopen) closed.push(...entriesOf(wanted));
    else if (found && wanted.length === 1 && present.length === 1 && keyOf(found.entry) === keyOf(only.entry))
      outcome.set(only, found);
    else {
      for (const port of wanted)
        outcome.set(port, { ...port, entry: withLiveDefaults(port.entry, entriesOf(present), live) });
      for (const port of displaced(present, wanted)) strays.add(port);
    }
  }
  const placed = new Set(outcome.values());
  // In the manifest's order, or the next apply would find something to change.
  const ports = [
    ...intended.flatMap((port) => outcome.get(port) ?? []),
    ...live.ports.filter((port) => !placed.has(port) && !strays.has(port)),
  ];
  return { ports: sameList(ports, live.ports) ? undefined : ports, closed };
}

/** The live entries on a number that are the manifest's, however garbled. The rest are someone else's. */
function displaced(present: Port[], wanted: Port[]): Port[] {
  if (present.length === 1 && wanted.length === 1) return present;
  const pairs = counterparts(present, wanted);
  const isLike = (entry: Entry, other: Entry): boolean =>
    (nameOf(entry) === undefined ? sameEntry(entry, other) : nameOf(entry) === nameOf(other)) ||
    (pairs.size < wanted.length && keyOf(entry) === keyOf(other));
  return present.filter((port) => pairs.has(port) || entriesOf(wanted).some((other) => isLike(port.entry, other)));
}

/** The entry as the API server stores it. */
function withDefaults(entry: Entry, { container }: PortList): Entry {
  const stored = Object.fromEntries(Object.entries(meaningOf(entry)).filter(([, value]) => value !== 0));
  return container === undefined ? withField(stored, "targetPort", stored.targetPort ?? stored.port) : stored;
}

/** What the server chose stays. A twin that comes back shares its number's nodePort, as it would on a create. */
function withLiveDefaults(entry: Entry, present: Entry[], { container, hostNetwork }: PortList): Entry {
  const own = present.find((other) => keyOf(other) === keyOf(entry));
  if (container === undefined) {
    return withField(entry, "nodePort", entry.nodePort ?? (own ?? present.find((other) => other.nodePort))?.nodePort);
  }
  const isDefaulted = hostNetwork && own !== undefined && own.hostPort === own.containerPort;
  return isDefaulted ? withField(entry, "hostPort", entry.hostPort ?? own.hostPort) : entry;
}
