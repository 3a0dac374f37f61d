/** What the API server makes of a port list that it is sent: its defaults, its nodePorts and its refusals. */
import { groupBy, type JsonMap, repeats, withField } from "../base/data.ts";
import { isRejected } from "../ports/conflicts.ts";
import { type Entry, meaningOf, nameOf, numberOf, protocolOf, show } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import { asOriginals } from "../ports/port.ts";

/** An entry as it is stored, but for a nodePort that the server picks. */
export function withDefaults(entry: Entry): Entry {
  const stored = Object.fromEntries(Object.entries(meaningOf(entry)).filter(([, value]) => value !== 0));
  return withField(stored, "targetPort", stored.targetPort ?? stored.port);
}

export function hasNodePorts({ type }: JsonMap): boolean {
  return type === "NodePort" || type === "LoadBalancer";
}

/** A new object's list. Twins get one nodePort, and a negative number stands for one that the server picks. */
export function created(entries: Entry[], spec: JsonMap): Entry[] {
  const stored = entries.map(withDefaults);
  if (!hasNodePorts(spec) || spec.allocateLoadBalancerNodePorts === false) return stored;
  const byNumber = groupBy(stored, numberOf);
  return stored.map((entry) => {
    const [first, ...twins] = byNumber.get(numberOf(entry)) ?? [entry];
    const asked = [entry, first, ...twins].find(({ nodePort }) => nodePort)?.nodePort;
    return { ...entry, nodePort: asked ?? -1 - stored.indexOf(first) };
  });
}

/** The list that takes the place of `live`, in an object with this `spec`. */
export function updated(entries: Entry[], live: Entry[], spec: JsonMap): Entry[] {
  const stored = entries.map(withDefaults);
  if (!hasNodePorts(spec)) return stored.map((entry) => withField(entry, "nodePort", undefined));
  const taken = new Set(stored.map(({ nodePort }) => nodePort));
  const free = new Map(live.filter(({ nodePort }) => !taken.has(nodePort)).map((was) => [nameOf(was), was.nodePort]));
  return stored.map((entry) => withField(entry, "nodePort", entry.nodePort ?? free.get(nameOf(entry))));
}

export function sharesNodePort(stored: Entry[]): boolean {
  return (
    repeats(stored, (entry) => (entry.nodePort ? `${show(entry.nodePort)}/${protocolOf(entry)}` : undefined)).length > 0
  );
}

export function isRefused(stored: Entry[], list: PortList): boolean {
  return sharesNodePort(stored) || isRejected(asOriginals(stored), list);
}
