/** References that stay on a number after a patch has taken the port off it. */

import { distinctBy, get, groupBy, type JsonMap } from "../base/data.ts";
import { shortened } from "../base/text.ts";
import { patching, podWith } from "../findings/examples.ts";
import type { Finding } from "../findings/finding.ts";
import type { Rule } from "../findings/rule.ts";
import { title } from "../kubernetes/resource.ts";
import { describe } from "../ports/describe.ts";
import { type Entry, identityOf, keyOf, nameOf, numberOf, protocolOf, protocolsOf } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import { entriesOf, type Port, pathOf } from "../ports/port.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { covers, isByNumber, isCoveredBeside, type Reference, trafficOf } from "./reference.ts";
import { mayFind, mayHave } from "./resolve.ts";
import type { Backend, Scope } from "./targets.ts";

export const STALE_REFERENCE: Rule = {
  id: "stale-reference",
  breaksReference: true,
  severity: { restore: "warning", check: "warning" },
  meaning:
    "A patch moved or removed a number that a probe, target, policy, monitor or route still uses. It is an error where portmend itself would renumber the port",
  remedy: "Point the reference at a port that is there, or remove it",
  explanation:
    "Only a tool that knows the list before and after the patch can see this. portmend never moves the reference " +
    "itself, since it cannot know whether the program moved too. A reference by name follows the port.",
  example: patching(
    podWith(["{name: web, containerPort: 7000}"], { container: "readinessProbe: {tcpSocket: {port: 7000}}" }),
    podWith(["{name: web, containerPort: 7100}"]),
  ),
};

/** An entry that one list of a resource had, or should have. */
export interface AbsentPort {
  data: JsonMap;
  list: PortList;
  entry: Entry;
}

/** An entry whose key has left its list. */
export interface FormerPort extends AbsentPort {
  /** The entry that has its name now. */
  successor: Port | undefined;
}

/** The entries of `former` whose key is not among `ports`. A `TCP,UDP` counts as two. */
export function goneFrom(ports: Port[], former: Entry[]): Pick<FormerPort, "entry" | "successor">[] {
  if (former.length === 0) return [];
  const split = (entry: Entry): Entry[] => protocolsOf(entry).map((protocol) => ({ ...entry, protocol }));
  const keys = new Set(entriesOf(ports).flatMap(split).map(keyOf));
  const gone = former.flatMap(split).filter((entry) => !keys.has(keyOf(entry)));
  const byName = groupBy(ports, ({ entry }) => nameOf(entry));
  return distinctBy(gone, identityOf).map((entry) => ({
    entry,
    successor: nameOf(entry) === undefined ? undefined : byName.get(nameOf(entry))?.at(-1),
  }));
}

/** Gives the absent ports that a reference by number is about, unless their pod may still have the key elsewhere. */
export function indexAbsent<Absent extends AbsentPort>(all: Absent[]): (reference: Reference) => Absent[] {
  const numbers = new Set(all.map(({ entry }) => numberOf(entry)));
  const byResource = groupBy(all, ({ data }) => data);
  const byScope = new Map<Scope, Map<string, Absent[]>>();

  function absentFrom(target: Backend): Absent[] {
    const only = [target];
    return (byResource.get(target.data) ?? []).filter(
      ({ list, entry }) =>
        target.lists.some(({ id }) => id === list.id) && !mayHave(only, "number", numberOf(entry), protocolOf(entry)),
    );
  }

  return (reference) => {
    const { name, endPort, scope } = reference;
    if (!isByNumber(reference) || !(endPort ? all.length > 0 : numbers.has(name))) return [];
    const byNumber = byScope.get(scope) ?? groupBy(scope.sure.flatMap(absentFrom), ({ entry }) => numberOf(entry));
    byScope.set(scope, byNumber);
    return endPort ? [...byNumber.values()].flat() : (byNumber.get(name) ?? []);
  };
}

/** Gives the port that left a reference behind, if one did. `siblings` are all the references of its resource. */
export function staleTest<Former extends FormerPort>(
  all: Former[],
): (reference: Reference, siblings: Reference[]) => Former | undefined {
  const formerPortsOf = indexAbsent(all);
  return (reference, siblings) => {
    const { name, endPort, role, scope } = reference;
    return formerPortsOf(reference).find(({ entry, successor }) => {
      if (!covers(reference, entry)) return false;
      if (!role) return true;
      // A policy or a monitor may list the new number too, or need the old one for other pods.
      if (successor) return !isCoveredBeside(reference, siblings, successor.entry);
      return !endPort && !mayFind(scope, "number", name, trafficOf(reference));
    });
  };
}

/** `it refers to 80`, which a report puts after the name of the resource. */
export function describeReference(data: JsonMap, reference: Reference): string {
  const { name, endPort, protocol, path, scope } = reference;
  const who = scope.sure[0]?.data === data ? "a probe or hook" : "it";
  const what = `${shortened(name)}${endPort ? `-${endPort}` : ""}${protocol && isByNumber(reference) ? `/${protocol}` : ""}`;
  return `${who} refers to ${what}${get(data, ...path) ? "" : " by default"}`;
}

/** The field with another port, as in `targetPort: 80`. */
export function pointedAt({ path }: Reference, port: string): string {
  return `\`${String(path.at(-1))}: ${shortened(port)}\``;
}

/** `data` holds the reference, and `owner` the port. */
export function staleFinding(data: JsonMap, reference: Reference, former: FormerPort, owner: Resource): Finding {
  const { list, entry, successor } = former;
  const port = `${describe(entry)} of ${title(former.data)}`;
  const change = successor ? `moves ${port} to ${shortened(keyOf(successor.entry))}` : `moves or removes ${port}`;
  const isSameProtocol = successor && protocolOf(successor.entry) === protocolOf(entry);
  return {
    rule: STALE_REFERENCE,
    message: `${describeReference(data, reference)}, but a patch ${change}`,
    remedy:
      isSameProtocol && !reference.endPort
        ? `Patch it to ${pointedAt(reference, numberOf(successor.entry))} as well`
        : undefined,
    path: reference.path,
    key: successor && keyOf(successor.entry),
    related: successor && {
      resource: owner,
      path: [...list.path, ...pathOf(successor)],
      says: "the port is declared at",
    },
  };
}
