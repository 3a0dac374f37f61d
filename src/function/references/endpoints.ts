/** Finds a Service's pods and models its endpoints. The port numbers of the endpoints are the Service's targetPorts. */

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

/** The entry's targetPort if that is a name. Undefined if the targetPort is a number, a placeholder or absent. */
function namedTarget({ targetPort }: Entry): string | undefined {
  return !targetPort || isPlaceholder(targetPort) || isNumber(show(targetPort)) ? undefined : show(targetPort);
}

/** A Service's entries, each with its targetPort as its number. An entry whose targetPort is a name is left out. */
export function onTargets(ports: Port[]): Port[] {
  return ports.flatMap((port) => {
    const { targetPort, ...entry } = port.entry;
    return namedTarget(port.entry) ? [] : [{ ...port, entry: targetPort ? { ...entry, port: targetPort } : entry }];
  });
}

function withPorts(target: Backend, change: (ports: Port[]) => Port[]): Backend {
  return { ...target, lists: target.lists.map((list) => ({ ...list, ports: change(list.ports) })) };
}

/**
 * The endpoints of a Service: first the Service with its numeric targets, then the pods that declare its named targets.
 */
function endpointsOfOne(service: Backend, index: Backends): Backend[] {
  const pods = podsBehind(service.data, index);
  const names = new Set(entriesIn(service).flatMap((entry) => namedTarget(entry) ?? []));
  const isUnknown = (name: string): boolean => portsWith(pods.sure, "name", name).length === 0;
  // Kubernetes writes no endpoints for a Service without a selector. Whatever writes them may use any port number.
  const partial = service.partial || !hasSelector(service.data) || [...names].some(isUnknown);
  const numbered = { ...withPorts(service, onTargets), partial };
  const named = (ports: Port[]): Port[] => ports.filter(({ entry }) => names.has(nameOf(entry) ?? ""));
  return names.size > 0
    ? [numbered, ...[...pods.sure, ...pods.unsure()].map((pod) => withPorts(pod, named))]
    : [numbered];
}

/** Gives the endpoints of a scope of Services. The result is cached, because many Routes may share a Service. */
export const endpointsIn = perObject((index: Backends) =>
  perObject((services: Scope): Scope => {
    const endpoints = (selected: Backend[]): Backend[] => selected.flatMap((service) => endpointsOfOne(service, index));
    return { sure: endpoints(services.sure), unsure: onDemand(() => endpoints(services.unsure())), openEnded: false };
  }),
);
