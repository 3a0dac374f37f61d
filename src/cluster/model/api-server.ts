/** Models how the API server stores a port list: the defaults that it adds, its nodePorts, and what it rejects. */

import { groupBy, type JsonMap, repeats, withField } from "../../base/data.ts";
import { isRejected, unnamedAmongSeveral } from "../../function/ports/conflicts.ts";
import { type Entry, meaningOf, nameOf, numberOf, protocolOf, show } from "../../function/ports/entry.ts";
import { isServiceList, type PortList } from "../../function/ports/lists.ts";
import { asOriginals } from "../../function/ports/port.ts";

/** An entry as the server stores it, except that no nodePort is allocated. */
export function withDefaults(entry: Entry): Entry {
  const stored = Object.fromEntries(Object.entries(meaningOf(entry)).filter(([, value]) => value !== 0));
  return withField(stored, "targetPort", stored.targetPort ?? stored.port);
}

/** Whether the server may have set this field of a stored entry by itself. */
export function isDefault(entry: Entry, field: string, { hostNetwork }: PortList): boolean {
  if (field === "targetPort") return entry.targetPort === entry.port;
  if (field === "hostPort") return hostNetwork && entry.hostPort === entry.containerPort;
  return field === "nodePort" || (field === "protocol" && entry.protocol === "TCP");
}

export function hasNodePorts({ type }: JsonMap): boolean {
  return type === "NodePort" || type === "LoadBalancer";
}

export function isHeadless({ clusterIP }: JsonMap): boolean {
  return clusterIP === "None";
}

export function needsPorts(spec: JsonMap): boolean {
  return !isHeadless(spec) && spec.type !== "ExternalName";
}

/**
 * The list that the server stores for a new object. Twins share a nodePort. A negative nodePort stands for a number
 * that the server would allocate.
 */
export function created(entries: Entry[], spec: JsonMap): Entry[] {
  const stored = entries.map(withDefaults);
  if (!hasNodePorts(spec) || spec.allocateLoadBalancerNodePorts === false) return stored;
  const shared = new Map(
    Array.from(groupBy(stored, numberOf), ([number, twins], i) => [
      number,
      twins.find(({ nodePort }) => nodePort)?.nodePort ?? -1 - i,
    ]),
  );
  return stored.map((entry) => withField(entry, "nodePort", entry.nodePort ?? shared.get(numberOf(entry))));
}

/**
 * The list that the server stores when `entries` replace `live`. An entry with no nodePort inherits the nodePort of the
 * live entry with the same name, unless another entry states that nodePort.
 */
export function updated(entries: Entry[], live: Entry[], spec: JsonMap): Entry[] {
  const stored = entries.map(withDefaults);
  if (!hasNodePorts(spec)) return stored.map((entry) => withField(entry, "nodePort", undefined));
  const taken = new Set(stored.map(({ nodePort }) => nodePort));
  const free = new Map(live.filter(({ nodePort }) => !taken.has(nodePort)).map((was) => [nameOf(was), was.nodePort]));
  return stored.map((entry) => withField(entry, "nodePort", entry.nodePort ?? free.get(nameOf(entry))));
}

export type Refusal = "Required value" | "Duplicate value" | "duplicate nodePort";

/** The API server's own words for why it rejects a list. Undefined if the server accepts the list. */
export function refusalOf(entries: Entry[], list: PortList, spec: JsonMap): Refusal | undefined {
  const ports = asOriginals(entries);
  const lacksValue = (needsPorts(spec) && ports.length === 0) || unnamedAmongSeveral(ports).length > 0;
  if (isServiceList(list) && lacksValue) return "Required value";
  if (isRejected(ports, list)) return "Duplicate value";
  return repeats(entries, nodePortKey).length > 0 ? "duplicate nodePort" : undefined;
}

/** An entry's nodePort and protocol, a pair that must be unique within a Service. */
export function nodePortKey(entry: Entry): string | undefined {
  return entry.nodePort ? `${show(entry.nodePort)}/${protocolOf(entry)}` : undefined;
}
