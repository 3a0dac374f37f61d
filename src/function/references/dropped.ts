/**
 * Finds the rules and backends of a policy or a route that lose their ports because a merge patch restates them without
 * ports.
 */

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
    "kustomize does not merge the rules of a NetworkPolicy, an Ingress or a route. It replaces the base's list of " +
    "rules with the patch's list, so a rule keeps only what the patch states. A NetworkPolicy rule with no `ports` " +
    "allows every port, and a route with no port reaches no pod. portmend does not restore these ports, since only " +
    "you know whether traffic should be cut off. To allow every port on purpose, state `ports: []` in the patch.",
  example: patching(
    policyWith("podSelector: {}", "ingress:", "- from: [{namespaceSelector: {}}]", "  ports: [{port: 5432}]"),
    policyWith("ingress:", "- from: [{namespaceSelector: {matchLabels: {team: shop}}}]"),
  ),
  fromPatches: true,
};

/** The part of a policy or a route that holds ports: a rule or a backend. */
export interface Holder {
  path: Path;
  /** The value of the field that holds the ports. */
  ports: Json | undefined;
  /** What identifies the backend or rule: a backend's name, or all the fields of a rule except its ports. */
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
 * Finds the rules and backends that had ports in `before` and have none in `patch`. Rules have no merge key, so they
 * are paired in several rounds, each with a weaker test of similarity. The last round pairs any leftover rule that had
 * ports with any leftover rule of the patch that has none.
 */
export function droppedBetween(before: JsonMap, patch: Json, holders: PortHolders): Dropped[] {
  const hasPorts = ({ ports }: Holder): boolean => ports !== undefined && sortedJson(ports) !== "[]";
  const [earlier, later] = [new Set(holdersIn(before, holders)), new Set(holdersIn(patch, holders))];

  /** Pairs earlier and later holders that have the same key, and removes each pair from the two sets. */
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
