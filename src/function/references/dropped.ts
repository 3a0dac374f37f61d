/** Finds the rules and backends that a merge patch restates without the ports that they had. */

import { get, groupBy, isMap, type Json, type JsonMap, type Path, sortedJson, withField } from "../../base/data.ts";
import { pathsTo } from "../../base/pattern.ts";
import { manifestOf, patching } from "../../kubernetes/findings/examples.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import type { PortHolders } from "../../kubernetes/kinds.ts";

const policyWith = (...spec: string[]): string => manifestOf("networking.k8s.io/v1", "NetworkPolicy", spec);

export const DROPPED_PORT: Rule = {
  id: "dropped-port",
  severity: { check: "warning" },
  meaning: "A merge patch restates a rule of a NetworkPolicy, an Ingress or a route, and leaves out the rule's ports",
  remedy: "Add the ports to the rule in the patch",
  explanation:
    "kustomize does not merge the rules of these kinds. It puts the patch's list in place of the base's, so a rule " +
    "keeps only what the patch states. A NetworkPolicy rule with no `ports` allows every port, and a route with no " +
    "port reaches no pod. portmend restores nothing here, since only you know whether traffic should be cut off. " +
    "To allow every port on purpose, state `ports: []` in the patch.",
  example: patching(
    policyWith("podSelector: {}", "ingress:", "- from: [{namespaceSelector: {}}]", "  ports: [{port: 5432}]"),
    policyWith("ingress:", "- from: [{namespaceSelector: {matchLabels: {team: shop}}}]"),
  ),
  fromPatches: true,
};

/** A rule of a policy or a route, or a backend. */
export interface Holder {
  path: Path;
  /** The value of its field with the ports. */
  ports: Json | undefined;
  /** A backend's name, or all of a rule but the ports. */
  identity: string;
}

export function holdersIn(data: Json, { at, field, needsNoPort }: PortHolders): Holder[] {
  return pathsTo(data, at).flatMap((path) => {
    const holder = get(data, ...path);
    if (!isMap(holder)) return [];
    const ports = holder[field] ?? undefined;
    if (ports === undefined && needsNoPort?.(holder)) return [];
    return [{ path, ports, identity: sortedJson(holder.name ?? withField(holder, field, undefined)) }];
  });
}

export function lacksPorts({ ports }: Holder): boolean {
  return ports === undefined;
}

export interface Dropped {
  was: Holder;
  now: Holder;
}

/**
 * Rules have no key, so they are paired by ever weaker likeness. What is left then is a rule with ports that is gone,
 * and a rule with none that is new: the patch restates the first as the second.
 */
export function droppedBetween(before: JsonMap, patch: Json, holders: PortHolders): Dropped[] {
  const hasPorts = ({ ports }: Holder): boolean => ports !== undefined && sortedJson(ports) !== "[]";
  const [earlier, later] = [new Set(holdersIn(before, holders)), new Set(holdersIn(patch, holders))];

  /** Takes the pairs with one key out of both sets. */
  function pairBy(keyOf: (holder: Holder) => string, isEarlier: Test, isLater: Test): Dropped[] {
    const waiting = groupBy([...earlier].filter(isEarlier).reverse(), keyOf);
    return [...later].filter(isLater).flatMap((now) => {
      const was = waiting.get(keyOf(now))?.pop();
      return was && earlier.delete(was) && later.delete(now) ? [{ was, now }] : [];
    });
  }
  const byIdentity = ({ identity }: Holder): string => identity;
  const byPorts = ({ ports = null }: Holder): string => sortedJson(ports);
  const statesPorts: Test = (holder) => !lacksPorts(holder);

  pairBy((holder) => byIdentity(holder) + byPorts(holder), hasPorts, hasPorts);
  pairBy(byIdentity, (holder) => !hasPorts(holder), lacksPorts);
  pairBy(byIdentity, hasPorts, statesPorts);
  const restated = pairBy(byIdentity, hasPorts, lacksPorts);
  pairBy(byPorts, hasPorts, hasPorts);
  const byPlace = ({ path }: Holder): string => path.join();
  return [...restated, ...pairBy(byPlace, hasPorts, lacksPorts), ...pairBy(() => "", hasPorts, lacksPorts)];
}

type Test = (holder: Holder) => boolean;
