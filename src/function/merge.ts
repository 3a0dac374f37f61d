/**
 * Carries out `aliases: merge` on a whole input: merges each group of aliases, and rewrites the references to the
 * dropped names.
 */

import { groupBy, type JsonMap } from "../base/data.ts";
import { type Choice, chooseNames } from "./aliases/choose.ts";
import type { Aliases } from "./aliases/demands.ts";
import { isIgnored } from "./krm/annotations.ts";
import type { Inventory } from "./krm/inventory.ts";
import {
  type AliasGroup,
  aliasGroups,
  type MergedGroup,
  mergeGroup,
  namesInOrder,
  obstacleInEntries,
  refusal,
} from "./ports/aliases.ts";
import { keyOf, statesProtocol } from "./ports/entry.ts";
import { andThen, entriesOf, type Repair, withEntries } from "./ports/port.ts";
import { afterEdits, editsOf, type Renamed, type RepairedList } from "./renames.ts";

/** An input's port lists, and the references that were rewritten because a port's name changed. */
interface Normalized {
  lists: RepairedList[];
  renames: Renamed[];
}

interface FoundAliases extends Aliases {
  repaired: RepairedList;
  group: AliasGroup;
}

export function mergeAliases({ resources, settings }: Inventory, { lists, renames }: Normalized): Normalized {
  const aliased = groupBy(
    lists.filter((repaired) => groupsIn(repaired).length > 0),
    ({ resource }) => resource,
  );
  if (aliased.size === 0) return { lists, renames };

  const current = afterEdits(resources, editsOf(lists, renames));
  const found = [...current].flatMap(([data, resource]) =>
    (aliased.get(resource) ?? []).flatMap((repaired) => aliasesIn(repaired, data)),
  );
  const ignored = new Set([...current].filter(([, resource]) => isIgnored(resource)).map(([data]) => data));
  const candidates = found.filter(({ group, repaired }) => !obstacleInEntries(group, repaired.list));
  const choice = chooseNames(candidates, [...current.keys()], ignored, settings.podKinds);

  const byList = groupBy(found, ({ repaired }) => repaired);
  const followed = choice.renames.flatMap(({ data, path, from, to }) => {
    const resource = current.get(data);
    return resource ? [{ resource, path, value: to, formerName: from }] : [];
  });
  return {
    lists: lists.map((repaired) => ({ ...repaired, ...merged(repaired, byList.get(repaired) ?? [], choice) })),
    renames: [...renames, ...followed],
  };
}

function groupsIn({ list, ports }: RepairedList): AliasGroup[] {
  return aliasGroups({ ...list, ports });
}

function aliasesIn(repaired: RepairedList, data: JsonMap): FoundAliases[] {
  return groupsIn(repaired).map((group) => ({
    data,
    listId: repaired.list.id,
    key: keyOf(group[0].entry),
    names: namesInOrder(group),
    hasImplicitProtocol: !entriesOf(group).every(statesProtocol),
    repaired,
    group,
  }));
}

function merged(repaired: RepairedList, found: FoundAliases[], { kept, obstacles }: Choice): Repair {
  const groups = found.map((aliases): MergedGroup => {
    const { group } = aliases;
    const obstacle = obstacleInEntries(group, repaired.list) ?? obstacles.get(aliases);
    return obstacle ? { replaced: [], finding: refusal(group, obstacle) } : mergeGroup(group, kept.get(aliases));
  });
  return andThen(repaired, (ports) => ({
    ports: withEntries(ports, new Map(groups.flatMap(({ replaced }) => replaced))),
    findings: groups.map(({ finding }) => finding),
  }));
}
