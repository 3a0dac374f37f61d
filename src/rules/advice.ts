/** Lists that are valid, but that patch tools will get wrong. */
import { type JsonMap, repeats } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import { known } from "../ports/conflicts.ts";
import { describe, describeAll } from "../ports/describe.ts";
import { areTwins, type Entry, isPlaceholder, numberOf, statesProtocol } from "../ports/entry.ts";
import { isKnownToKustomize } from "../ports/kinds.ts";
import type { PortList } from "../ports/lists.ts";
import { entriesOf, type Port, pathOf } from "../ports/port.ts";

export function implicitProtocol(ports: Port[]): Finding[] {
  const unspelled = ports.filter(({ entry }) => !statesProtocol(entry));
  const [first] = unspelled;
  if (!first) return [];
  const message = `no protocol is stated for ${describeAll(entriesOf(unspelled))}`;
  return [{ rule: "implicit-protocol", message, path: pathOf(first) }];
}

function byNumber(ports: Port[]): [Port, ...Port[]][] {
  return repeats(ports, ({ entry }) => known(numberOf(entry)));
}

export function sharedNumber(ports: Port[]): Finding[] {
  return byNumber(ports).map((group) => ({
    rule: "shared-number",
    message: `${describeAll(entriesOf(group))} share a number, so client-side apply corrupts later changes to them`,
    path: pathOf(group[0]),
  }));
}

/** To kustomize, `protocol: null` is a protocol like any other. */
const matchesAnyProtocol = ({ protocol }: Entry): boolean => protocol === undefined || protocol === "";

export function fragileTwin(data: JsonMap, { ports }: PortList): Finding[] {
  if (!isKnownToKustomize(data)) return [];
  return byNumber(ports).flatMap((group): Finding[] => {
    const last = group.findLast(({ entry }) => matchesAnyProtocol(entry));
    if (!last) return [];
    const earlier = entriesOf(group.slice(0, group.indexOf(last)));
    const twins = earlier.filter((entry) => areTwins(entry, last.entry) && !isPlaceholder(entry.protocol));
    if (twins.length === 0) return [];
    const message = `${describe(last.entry)} states no protocol, so kustomize's next patch drops ${describeAll(twins)}`;
    return [{ rule: "fragile-twin", message, path: pathOf(last) }];
  });
}
