/** Finds references to a number or a name that a port no longer has, and stops restore from causing any. */

import { groupBy, type JsonMap, type Path, repeats } from "../base/data.ts";
import type { Finding } from "../kubernetes/findings/finding.ts";
import type { Rule } from "../kubernetes/findings/rule.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { isIgnored } from "./krm/annotations.ts";
import type { Inventory } from "./krm/inventory.ts";
import { mayHaveKind, withReferrers } from "./krm/selection.ts";
import { keyOf, nameOf } from "./ports/entry.ts";
import { isServiceList } from "./ports/lists.ts";
import { entriesOf, type Port, pathOf } from "./ports/port.ts";
import { RENUMBERED_PORT } from "./ports/repeats.ts";
import { referencesOf } from "./references/find.ts";
import { type FormerPort, goneFrom, referredAs, STALE_REFERENCE, staleFinding, staleTest } from "./references/stale.ts";
import { indexBackends } from "./references/targets.ts";
import { afterEdits, editsOf, type Renamed, type RepairedList } from "./renames.ts";

/** `stale-reference` as an error, for a port that portmend itself would renumber. */
const STRANDED_REFERENCE: Rule = { ...STALE_REFERENCE, severity: { restore: "error", check: "error" } };

interface Moved extends Omit<FormerPort, "data"> {
  resource: Resource;
}

/**
 * Undoes each renumbering that would leave a reference on the old number, and reports an error for that reference.
 * portmend never rewrites the reference, because only the user knows whether the program listens on the new number.
 */
export function withoutStranding(
  inventory: Inventory,
  lists: RepairedList[],
): { lists: RepairedList[]; findings: Finding[] } {
  const stale = staleReferences(inventory, lists, lists.flatMap(renumberedIn));
  if (stale.length === 0) return { lists, findings: [] };
  const byList = groupBy(stale, ({ moved }) => moved.list);
  const findings = stale.map(({ finding }) => ({
    ...finding,
    rule: STRANDED_REFERENCE,
    key: `renumbered to ${finding.key}`,
    message: `${finding.message}, so portmend did not renumber the port`,
    remedy: `${finding.remedy ?? STALE_REFERENCE.remedy}. Or keep both ports, and give the new port a different name`,
  }));
  const namesIn = ({ list }: RepairedList): Set<string> =>
    new Set(byList.get(list)?.flatMap(({ moved }) => nameOf(moved.entry) ?? []));
  return {
    lists: lists.map((repaired) => (byList.has(repaired.list) ? unrenumbered(repaired, namesIn(repaired)) : repaired)),
    findings,
  };
}

/** Warns of the references to numbers and names that the patches themselves moved or removed. */
export function staleWarnings(inventory: Inventory, lists: RepairedList[], renames: Renamed[]): Finding[] {
  const patched = lists.filter(({ former }) => former?.length);
  // Patches often change a targetPort, and only an OpenShift Route refers to a targetPort. So targets are compared only
  // if the input may have a Route.
  const hasRoute = patched.length > 0 && mayHaveKind(inventory.resources, "Route");
  const moved = patched.flatMap(({ resource, list, ports, former = [] }) =>
    goneFrom(ports, former, hasRoute && isServiceList(list)).map((gone) => ({ ...gone, resource, list })),
  );
  const findings = staleReferences(inventory, lists, moved, renames).map(({ finding }) => finding);
  return findings.filter(({ resource }) => resource && !isIgnored(resource));
}

/**
 * The input's entries that the repair moves to another number or protocol. An entry also counts as moved if the repair
 * deletes it while another entry has the same name.
 */
function renumberedIn({ resource, list, before, findings }: RepairedList): Moved[] {
  if (before === list.ports) return [];
  const indexes = new Set(findings.flatMap(({ rule, path }) => (rule === RENUMBERED_PORT ? path?.[0] : [])));
  const namesakes = repeats(list.ports, ({ entry }) => nameOf(entry)).flat();
  const candidates = [...namesakes, ...list.ports.filter(({ index }) => indexes.has(index))];
  const byKey = groupBy(namesakes, ({ entry }) => keyOf(entry));
  return goneFrom(before, entriesOf(candidates), isServiceList(list)).flatMap(({ handle, entry, successor }) => {
    if (!successor || nameOf(successor.entry) !== nameOf(entry)) return [];
    // The finding should point at the entry that the patch added.
    const { index } = byKey.get(keyOf(successor.entry))?.[0] ?? successor;
    return [{ resource, list, handle, entry, successor: { ...successor, index } }];
  });
}

/** Undoes the repairs of the entries with these names, and keeps the list's other repairs. */
function unrenumbered(repaired: RepairedList, names: Set<string>): RepairedList {
  const isNamed = ({ entry }: Port): boolean => names.has(nameOf(entry) ?? "");
  const given = repaired.list.ports.filter(isNamed);
  const indexes = new Set<unknown>(given.map(({ index }) => index));
  const namesakes = groupBy(given, ({ entry }) => nameOf(entry));
  return {
    ...repaired,
    ports: repaired.ports.flatMap((port) => namesakes.get(nameOf(port.entry)) ?? port),
    findings: repaired.findings.filter(({ path = [] }) => !indexes.has(path[0])),
    unrenumbered: names,
  };
}

/**
 * Finds the references to the moved ports. References are read after the repairs, because a patch may move a Service's
 * targetPort together with the pods' port.
 */
function staleReferences(
  { resources, settings }: Inventory,
  lists: RepairedList[],
  movedPorts: Moved[],
  renames: Renamed[] = [],
): { moved: Moved; finding: Finding }[] {
  if (movedPorts.length === 0) return [];
  const owners = new Set(movedPorts.map(({ resource }) => resource));
  const whole = withReferrers(resources, settings, movedPorts.map(referredAs), owners);
  const edits = editsOf(lists, renames).map((edit) => ({
    ...edit,
    resource: whole.get(edit.resource) ?? edit.resource,
  }));
  const current = afterEdits([...whole.values()], edits);
  const dataOf = new Map<Resource | undefined, JsonMap>(Array.from(current, ([data, resource]) => [resource, data]));
  const index = indexBackends([...current.keys()], settings.podKinds, settings.defaultNamespace);
  const leftBy = staleTest(
    movedPorts.map((moved) => ({ ...moved, data: dataOf.get(whole.get(moved.resource)) ?? {} })),
  );
  const services = new Map(
    lists.filter(({ list }) => isServiceList(list)).map((service) => [whole.get(service.resource), service]),
  );

  /**
   * Converts a path in the repaired resource to a path in the input, since a repair may have shifted a Service's
   * entries.
   */
  function inInput(resource: Resource, path: Path): Path {
    const service = services.get(resource);
    const port = service?.ports[Number(path[2])];
    return service && port ? [...service.list.path, ...pathOf(port, ...path.slice(3))] : path;
  }

  return [...current].flatMap(([data, resource]) =>
    referencesOf(data, index).flatMap((reference, _, siblings) => {
      const moved = leftBy(reference, siblings);
      if (!moved) return [];
      const finding = staleFinding(data, reference, moved, moved.resource);
      return [{ moved, finding: { ...finding, resource, path: inInput(resource, reference.path) } }];
    }),
  );
}
