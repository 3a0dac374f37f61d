/** Keeps references by name working where a merge of aliases or a split changed which name a port has. */
import { groupBy, type JsonMap, mapAt, withValue } from "../../base/data.ts";
import { isLocalConfig } from "../../base/metadata.ts";
import { isIgnored } from "../../krm/annotations.ts";
import type { Settings } from "../../krm/settings.ts";
import type { Change, Resource } from "../../manifests/resources.ts";
import { type Entry, protocolsOf } from "../../ports/entry.ts";
import type { PortList } from "../../ports/lists.ts";
import type { Port, Repair } from "../../ports/port.ts";
import { entriesOf } from "../../ports/port.ts";
import { referencesOf } from "../../references/find.ts";
import { follower } from "../../references/follow.ts";
import { indexTargets, type Target } from "../../references/targets.ts";
import type { Outcome } from "../outcome.ts";

export interface RepairedList extends Repair {
  resource: Resource;
  list: PortList;
  /** Restored, but not yet normalized. */
  before: Port[];
}

export function followRenames(
  resources: Resource[],
  repaired: RepairedList[],
  changes: Change[],
  { podKinds, aliases }: Settings,
): Outcome {
  const outcome: Outcome = { changes: [], findings: [] };
  const isRenamed = ({ list, before, ports }: RepairedList): boolean =>
    list.container !== undefined &&
    (before.length !== ports.length || before.some(({ entry }) => protocolsOf(entry).length > 1));
  const renamed = groupBy(repaired.filter(isRenamed), ({ resource }) => resource);
  if (renamed.size === 0) return outcome;

  const edits = groupBy(changes, (change) => change.resource);
  const edited = (resource: Resource): JsonMap =>
    (edits.get(resource) ?? []).reduce((data, { path, value }) => mapAt(withValue(data, path, value)), resource.data);
  const current = new Map(
    resources.filter(({ data }) => !isLocalConfig(data)).map((resource) => [edited(resource), resource]),
  );
  const index = indexTargets([...current.keys()], podKinds);
  const follow = follower(({ data, lists }: Target): Entry[] => {
    const resource = current.get(data);
    const own = (resource && renamed.get(resource)) ?? [];
    return lists.flatMap(({ id, ports }) => entriesOf(own.find(({ list }) => list.id === id)?.before ?? ports));
  });

  for (const [data, resource] of current) {
    for (const reference of referencesOf(data, index, podKinds)) {
      const { path, name } = reference;
      const followed = follow(reference);
      const result =
        followed && isIgnored(resource) ? { conflict: "this resource is marked portmend.dev/ignore" } : followed;
      if (result && "name" in result) {
        outcome.changes.push({ resource, path, value: result.name });
        const message = `the port that ${name} refers to is now named ${result.name}`;
        outcome.findings.push({ rule: "renamed-reference", message, repair: "rewrote the reference", resource, path });
      } else if (result && aliases === "merge") {
        const message = `the reference to ${name} cannot follow its port to another name: ${result.conflict}`;
        outcome.findings.push({ rule: "unmergeable-alias", message, resource, path });
      }
    }
  }
  return outcome;
}
