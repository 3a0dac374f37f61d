/** Lists that are valid, but that patch tools will get wrong. */

import { groupBy, type JsonMap, repeats } from "../../base/data.ts";
import { stepsFor } from "../../cluster/model/remedies.ts";
import { knownNumber } from "../../function/ports/conflicts.ts";
import { describe, describeAll } from "../../function/ports/describe.ts";
import { areTwins, keyOf, statesProtocol } from "../../function/ports/entry.ts";
import { droppedByMerge } from "../../function/ports/fragile.ts";
import type { PortList } from "../../function/ports/lists.ts";
import { entriesOf, type Port, pathOf } from "../../function/ports/port.ts";
import { checking, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { DeployerName, Rule } from "../../kubernetes/findings/rule.ts";
import { isKnownToKustomize } from "../../kubernetes/kinds.ts";
import { isPlaceholder } from "../../kubernetes/resource.ts";

export const FRAGILE_TWIN: Rule = {
  id: "fragile-twin",
  severity: { check: "warning" },
  meaning:
    "An entry with no protocol comes after its twin (the same number with another protocol), so kustomize's next " +
    "patch of any kind drops that twin",
  remedy: "Add `protocol: TCP` to this entry in the base's manifest, and make every patch of the entry state TCP too",
  fix: "list",
  explanation:
    "Nothing is lost yet. But when kustomize merges the list, it mistakes the entry with no protocol for the " +
    "earlier entry with the same number. So the first patch of this resource will drop the earlier entry.",
  example: checking(serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}"])),
};

export const IMPLICIT_PROTOCOL: Rule = {
  id: "implicit-protocol",
  severity: { check: "info" },
  meaning: "An entry states no protocol",
  remedy:
    "No change is needed. If you add `protocol: TCP` to the base's manifest, add it to every patch of the entry too",
  explanation:
    "An entry with no protocol is valid, and means TCP. But patch tools treat that entry differently from an entry " +
    "that states TCP.",
  example: checking(serviceWith(["{name: web, port: 80}"])),
};

export const SHARED_NUMBER: Rule = {
  id: "shared-number",
  severity: { check: "info" },
  meaning: "Several entries have the same port number, so client-side apply corrupts later changes to them",
  remedy: "When you change one of these entries, deploy the change with `portmend apply`",
  explanation:
    "The list is valid, and creating the resource works. But client-side apply matches entries by number alone, so " +
    "a later change to one of these entries can reach the wrong entry.",
  example: checking(serviceWith(["{name: dns-tcp, port: 53, protocol: TCP}", "{name: dns, port: 53, protocol: UDP}"])),
};

export function implicitProtocol(ports: Port[]): Finding[] {
  const implicit = ports.filter(({ entry }) => !statesProtocol(entry));
  const [first] = implicit;
  if (!first) return [];
  const message = `no protocol is stated for ${describeAll(entriesOf(implicit))}`;
  return [{ rule: IMPLICIT_PROTOCOL, message, path: pathOf(first) }];
}

function byNumber(ports: Port[]): [Port, ...Port[]][] {
  return repeats(ports, ({ entry }) => knownNumber(entry));
}

export function sharedNumber(ports: Port[], deployerOf: () => DeployerName): Finding[] {
  const groups = byNumber(ports);
  if (groups.length === 0) return [];
  const deployer = deployerOf();
  if (deployer === "portmend") return [];
  // The future change is unknown, so give the steps for moving a name from one entry to another. Those steps work for
  // any change to entries that share a number and differ in protocol.
  const steps = stepsFor(deployer, repeats(entriesOf(ports), keyOf).length > 0 ? "aliases" : "moved name");
  return groups.map((group) => ({
    rule: SHARED_NUMBER,
    remedy: `No step is needed until these entries change. ${steps}`,
    message: `${describeAll(entriesOf(group))} share a number, so client-side apply corrupts later changes to them`,
    path: pathOf(group[0]),
  }));
}

export function fragileTwin(data: JsonMap, { ports }: PortList): Finding[] {
  const dropped = isKnownToKustomize(data) ? [...droppedByMerge(ports)] : [];
  const twins = dropped.filter(([{ entry }, match]) => areTwins(entry, match.entry) && !isPlaceholder(entry.protocol));
  return Array.from(
    groupBy(twins, ([, match]) => match),
    ([match, pairs]) => ({
      rule: FRAGILE_TWIN,
      message:
        `${describe(match.entry)} states no protocol, ` +
        `so kustomize's next patch drops ${describeAll(pairs.map(([{ entry }]) => entry))}`,
      path: pathOf(match),
    }),
  );
}
