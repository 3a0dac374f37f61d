/** What is behind a Service: its pods, and its endpoints, whose ports have the numbers of the Service's targets. */

import { get, type JsonMap, mapAt } from "../../base/data.ts";
import { onDemand, perObject } from "../../base/memo.ts";
import { isPlaceholder, statedNamespace } from "../../kubernetes/resource.ts";
import { type Entry, nameOf, show } from "../ports/entry.ts";
import type { Port } from "../ports/port.ts";
import { isNumber } from "./reference.ts";
import { portsWith } from "./resolve.ts";
import { type Backend, type Backends, entriesIn, exactly, type Scope } from "./targets.ts";

function hasSelector(service: JsonMap): boolean {
  return Object.keys(mapAt(service, "spec", "selector")).length > 0 && get(service, "spec", "type") !== "ExternalName";
}

export function podsBehind(service: JsonMap, index: Backends): Scope {
  const matchLabels = mapAt(service, "spec", "selector");
  return hasSelector(service) ? index.pods({ matchLabels }, statedNamespace(service)) : exactly([]);
}

/** The name of the pods' port that a Service's entry targets, unless it targets a number. */
function namedTarget({ targetPort }: Entry): string | undefined {
  return !targetPort || isPlaceholder(targetPort) || isNumber(show(targetPort)) ? undefined : show(targetPort);
}

/** A Service's entries, each on the number of its target. An entry that targets a name is left out. */
export function onTargets(ports: Port[]): Port[] {
  return ports.flatMap((port) => {
    const { targetPort, ...entry } = port.entry;
    return namedTarget(port.entry) ? [] : [{ ...port, entry: targetPort ? { ...entry, port: targetPort } : entry }];
  });
}

function withPorts(target: Backend, change: (ports: Port[]) => Port[]): Backend {
  return { ...target, lists: target.lists.map((list) => ({ ...list, ports: change(list.ports) })) };
}

/** The Service comes first, and then the pods that give numbers to its named targets. */
function endpointsOfOne(service: Backend, index: Backends): Backend[] {
  const pods = podsBehind(service.data, index);
  const names = new Set(entriesIn(service).flatMap((entry) => namedTarget(entry) ?? []));
  const isUnknown = (name: string): boolean => portsWith(pods.sure, "name", name).length === 0;
  // Without a selector, something else writes the endpoints, and they may have any number.
  const partial = service.partial || !hasSelector(service.data) || [...names].some(isUnknown);
  const own = { ...withPorts(service, onTargets), partial };
  const named = (ports: Port[]): Port[] => ports.filter(({ entry }) => names.has(nameOf(entry) ?? ""));
  return names.size > 0 ? [own, ...[...pods.sure, ...pods.unsure()].map((pod) => withPorts(pod, named))] : [own];
}

/** Many Routes may share a Service, and its endpoints are worked out once for them all. */
export const endpointsIn = perObject((index: Backends) =>
  perObject((services: Scope): Scope => {
    const endpoints = (some: Backend[]): Backend[] => some.flatMap((service) => endpointsOfOne(service, index));
    return { sure: endpoints(services.sure), unsure: onDemand(() => endpoints(services.unsure())), openEnded: false };
  }),
);
