/** What a reference demands of the aliases that it reaches, if its traffic is to go where it did. */

import { groupBy, type JsonMap } from "../../base/data.ts";
import { perObject } from "../../base/memo.ts";
import { title } from "../../kubernetes/resource.ts";
import { keyOf, nameOf, protocolOf } from "../ports/entry.ts";
import { isNumber, type Reference } from "../references/reference.ts";
import { type Backend, type ListedEntry, listedIn, listedWith } from "../references/targets.ts";

/** The entries of one container that share a key. */
export interface Aliases {
  data: JsonMap;
  listId: string;
  key: string;
  /** The one to keep by default comes first. */
  names: string[];
  /** One of them states no protocol. */
  hasImplicitProtocol: boolean;
}

/** These aliases must all keep the same name, and one of `names`. */
export interface Demand {
  reached: Aliases[];
  names: string[];
  /** Why no other name will do. */
  reason: string;
}

/** The aliases that a port of a target belongs to, if any. */
type AliasIndex = (target: Backend, port: string) => Aliases | undefined;

/** Which port of a pod an entry declares. Aliases declare the same. */
const portId = (listId: string, key: string): string => `${listId} ${key}`;

export function indexAliases(all: Aliases[]): AliasIndex {
  const byResource = groupBy(all, ({ data }) => data);
  const byPort = perObject((data: JsonMap) =>
    groupBy(byResource.get(data) ?? [], ({ listId, key }) => portId(listId, key)),
  );
  return ({ data }, port) => byPort(data).get(port)?.[0];
}

function portsOf(entries: ListedEntry[]): string[] {
  return [...new Set(entries.map(({ list, entry }) => portId(list.id, keyOf(entry))))];
}

/** The ports of a target that the reference would reach under that name. */
function resolve({ protocol, firstOnly }: Reference, name: string, target: Backend): string[] {
  const ports = portsOf(
    listedWith(target, "name", name).filter(({ entry }) => !protocol || protocolOf(entry) === protocol),
  );
  return firstOnly ? ports.slice(0, 1) : ports;
}

function aliasesAmong(targets: Backend[], portsIn: (target: Backend) => string[], index: AliasIndex): Aliases[] {
  return targets.flatMap((target) => portsIn(target).flatMap((port) => index(target, port) ?? []));
}

export function demandsOf(reference: Reference, index: AliasIndex): Demand[] {
  const { name, pattern, scope, fixed } = reference;
  const targets = [...scope.sure, ...scope.unsure()];
  if (pattern) {
    const matching = (target: Backend): string[] =>
      portsOf(listedIn(target).filter(({ entry }) => pattern(nameOf(entry) ?? "")));
    return aliasesAmong(targets, matching, index).flatMap((aliases) => {
      const names = aliases.names.filter(pattern);
      return names.length > 0 ? [{ reached: [aliases], names, reason: "is a pattern" }] : [];
    });
  }

  const named = (target: Backend): string[] => resolve(reference, name, target);
  const reached = aliasesAmong(targets, named, index);
  const [first] = reached;
  if (!first) return [];
  if (fixed) return [{ reached, names: [name], reason: fixed }];
  if (scope.openEnded || aliasesAmong(scope.sure, named, index).length === 0) {
    return [{ reached, names: [name], reason: "may be intended for pods that are not in the input" }];
  }

  // Another name will do if it means the same ports in every pod, and none where this name means none.
  const differingPod = (other: string): Backend | undefined =>
    targets.find((target) => resolve(reference, other, target).join() !== named(target).join());
  const names = first.names.filter((other) => !differingPod(other));
  const [example] = first.names.flatMap((other) => differingPod(other) ?? []);
  const reason = example
    ? `selects ${title(example.data)}, where the names differ in meaning`
    : "selects other pods too";
  return [{ reached, names, reason }];
}

/** The aliases that the reference points at, in pods that have no such port on its protocol. */
export function onAnotherProtocol(reference: Reference, index: AliasIndex): Aliases[] {
  const { name, protocol, scope } = reference;
  if (!protocol) return [];
  const referredTo = (target: Backend): ListedEntry[] => listedWith(target, isNumber(name) ? "number" : "name", name);
  const serves = (target: Backend): boolean => referredTo(target).some(({ entry }) => protocolOf(entry) === protocol);
  const unserved = [...scope.sure, ...scope.unsure()].filter((target) => !serves(target));
  const reached = aliasesAmong(unserved, (target) => portsOf(referredTo(target)), index);
  // Traffic by number needs no entry, so it casts no doubt on an explicit protocol.
  return isNumber(name) ? reached.filter(({ hasImplicitProtocol }) => hasImplicitProtocol) : reached;
}
