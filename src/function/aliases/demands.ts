/** Works out which names a group of aliases may keep, so that a reference's traffic still goes to the same port. */

import { groupBy, type JsonMap } from "../../base/data.ts";
import { perObject } from "../../base/memo.ts";
import { title } from "../../kubernetes/resource.ts";
import { keyOf, nameOf, protocolOf } from "../ports/entry.ts";
import { isNumber, type Reference } from "../references/reference.ts";
import { type Backend, type ListedEntry, listedIn, listedWith } from "../references/targets.ts";

/** The entries of one container that have the same number and protocol. */
export interface Aliases {
  data: JsonMap;
  listId: string;
  key: string;
  /** The name to keep by default comes first. */
  names: string[];
  /** Whether at least one of the entries states no protocol. */
  hasImplicitProtocol: boolean;
}

/** The `reached` groups of aliases must all keep the same name, and that name must be in `names`. */
export interface Demand {
  reached: Aliases[];
  names: string[];
  /** Why no other name will do. In a message, the text follows "because it", where "it" is the reference. */
  reason: string;
}

/** Finds the aliases that declare a port of a target, if there are any. `port` is a `portId`. */
type AliasIndex = (target: Backend, port: string) => Aliases | undefined;

/** Identifies the port that an entry declares within its resource. Aliases have the same id. */
const portId = (listId: string, key: string): string => `${listId} ${key}`;

export function indexAliases(groups: Aliases[]): AliasIndex {
  const byResource = groupBy(groups, ({ data }) => data);
  const byPort = perObject((data: JsonMap) =>
    groupBy(byResource.get(data) ?? [], ({ listId, key }) => portId(listId, key)),
  );
  return ({ data }, port) => byPort(data).get(port)?.[0];
}

function portsOf(entries: ListedEntry[]): string[] {
  return [...new Set(entries.map(({ list, entry }) => portId(list.id, keyOf(entry))))];
}

/** The ids of the target's ports that the reference would reach if it used `name`. */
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

  // Another name can replace the reference's name only if, in every selected pod, both names resolve to the same ports
  // or to no port.
  const differingPod = (candidate: string): Backend | undefined =>
    targets.find((target) => resolve(reference, candidate, target).join() !== named(target).join());
  const names = first.names.filter((candidate) => !differingPod(candidate));
  const [example] = first.names.flatMap((candidate) => differingPod(candidate) ?? []);
  const reason = example
    ? `selects ${title(example.data)}, where these port names stand for different ports`
    : "selects other pods too";
  return [{ reached, names, reason }];
}

/**
 * The aliases that the reference points at although their pod does not serve that port on the reference's protocol.
 * Such a reference suggests that one alias lacks its protocol.
 */
export function onAnotherProtocol(reference: Reference, index: AliasIndex): Aliases[] {
  const { name, protocol, scope } = reference;
  if (!protocol) return [];
  const referredTo = (target: Backend): ListedEntry[] => listedWith(target, isNumber(name) ? "number" : "name", name);
  const serves = (target: Backend): boolean => referredTo(target).some(({ entry }) => protocolOf(entry) === protocol);
  const unserved = [...scope.sure, ...scope.unsure()].filter((target) => !serves(target));
  const reached = aliasesAmong(unserved, (target) => portsOf(referredTo(target)), index);
  // Traffic reaches a number even if no entry declares it, so a reference by number does not put a stated protocol in
  // doubt.
  return isNumber(name) ? reached.filter(({ hasImplicitProtocol }) => hasImplicitProtocol) : reached;
}
