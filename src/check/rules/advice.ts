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
  meaning: "An entry with no protocol follows its twin, so the next kustomize patch of any kind drops that twin",
  remedy: "Add `protocol: TCP` to it, and to every patch of it",
  fix: "list",
  explanation:
    "Nothing is lost yet. But kustomize takes the entry with no protocol for a match of its twin, so the first patch " +
    "of this resource will drop the twin.",
  example: checking(serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}"])),
};

export const IMPLICIT_PROTOCOL: Rule = {
  id: "implicit-protocol",
  severity: { check: "info" },
  meaning: "An entry states no protocol",
  remedy: "Leave it, or state `protocol: TCP` here and in every patch of this entry",
  explanation:
    "No protocol means TCP, which is valid. But patch tools treat such an entry differently from one that states TCP.",
  example: checking(serviceWith(["{name: web, port: 80}"])),
};

export const SHARED_NUMBER: Rule = {
  id: "shared-number",
  severity: { check: "info" },
  meaning: "Twins or aliases, whose later changes client-side apply corrupts",
  remedy: "Deploy a later change to them with `portmend apply`",
  explanation:
    "The list is valid, and creating it works. A later change to one of these entries is what client-side apply gets " +
    "wrong.",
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
  // Of the steps for twins, those for a moved name get any change through.
  const steps = stepsFor(deployer, repeats(entriesOf(ports), keyOf).length > 0 ? "aliases" : "moved name");
  return groups.map((group) => ({
    rule: SHARED_NUMBER,
    remedy: `Nothing, until they change. ${steps}`,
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
      message: `${describe(match.entry)} states no protocol, so kustomize's next patch drops ${describeAll(pairs.map(([{ entry }]) => entry))}`,
      path: pathOf(match),
    }),
  );
}
