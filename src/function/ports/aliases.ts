/**
 * Aliases are entries of one container that have the same number and protocol. This file reports aliases, and merges
 * them into one entry.
 */

import { repeats } from "../../base/data.ts";
import { onDemand } from "../../base/memo.ts";
import { checking, podWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { knownKey } from "./conflicts.ts";
import { describe, describeAll } from "./describe.ts";
import { type Entry, identityOf, meaningOf, nameOf, numberOf, protocolOf, show, statesProtocol } from "./entry.ts";
import type { PortList } from "./lists.ts";
import { entriesOf, namesOf, type Port, pathOf } from "./port.ts";

export const ALIAS: Rule = {
  id: "alias",
  severity: { restore: "warning", check: "warning", serverSide: "error" },
  meaning: "Two entries of a container have the same number and protocol, which server-side apply rejects",
  remedy:
    "Keep one entry, and point all references at it. `portmend check` says whether the setting `aliases: merge` can " +
    "do that for you",
  explanation:
    "Client-side apply accepts two names for one container port, but server-side apply does not, and every merge " +
    "patch keeps only one of the entries. An entry with no protocol is TCP, so two entries that state no protocol " +
    "may be a TCP and a UDP port whose `protocol: UDP` was forgotten. Merging those two entries would close the UDP " +
    "port for good.",
  example: checking(podWith(["{name: http, containerPort: 80}", "{name: metrics, containerPort: 80}"])),
};

export const UNMERGEABLE_ALIAS: Rule = {
  id: "unmergeable-alias",
  severity: { restore: "error", check: "error" },
  meaning: "`aliases: merge` cannot merge two entries without the risk of changing where traffic goes",
  remedy: "Refer to the port by number, or use `aliases: keep`",
  supersedes: ["repeated-name", "repeated-key", "alias"],
  explanation:
    "Merging aliases drops one of their names. portmend merges them only if it can rewrite every use of the dropped " +
    "name, and all traffic would still reach the same port.",
  example: checking(
    podWith(["{name: a, containerPort: 80, hostPort: 80}", "{name: b, containerPort: 80, hostPort: 81}"]),
    "portmend --aliases merge",
  ),
};

export const MERGED_ALIAS: Rule = {
  id: "merged-alias",
  severity: { restore: "info" },
  meaning: "`aliases: merge` merged entries with the same number and protocol into one entry",
  remedy: "If a manifest outside this input refers to the port by name, make it use the name that was kept",
  explanation:
    "`aliases: merge` kept one name for the port. portmend rewrites the references in its input, but cannot see " +
    "references in manifests that are deployed separately.",
  example: checking(
    podWith(["{name: http, containerPort: 80}", "{name: metrics, containerPort: 80}"]),
    "portmend --aliases merge",
  ),
};

export type AliasGroup = [Port, ...Port[]];

export function aliasGroups({ podSpec, ports }: PortList): AliasGroup[] {
  return podSpec ? repeats(ports, ({ entry }) => knownKey(entry)) : [];
}

/**
 * The group's names, in order of preference. Originals come first, in their old order, so that a second run keeps the
 * same name.
 */
export function namesInOrder(group: AliasGroup): string[] {
  const rank = ({ origin }: Port): number => (origin.type === "original" ? origin.index : Number.MAX_SAFE_INTEGER);
  return [...namesOf(group.toSorted((a, b) => rank(a) - rank(b)))];
}

/** The remedy for aliases that bind different addresses or ports on the node, and so cannot be merged. */
function hostObstacle(group: AliasGroup, { hostNetwork }: PortList): string | undefined {
  const bindings = entriesOf(group).flatMap((entry) => {
    const { hostIP, hostPort } = meaningOf(entry);
    const port = hostPort || (hostNetwork ? numberOf(entry) : undefined);
    return port || hostIP ? [`${show(hostIP)} ${show(port)}`] : [];
  });
  if (new Set(bindings).size < 2) return undefined;
  return "The entries differ in hostIP or hostPort, so none can be dropped. Apply this resource client-side";
}

/** The remedy for a TCP entry whose name suggests a forgotten protocol: `dns-udp`, or `dns` beside `dns-tcp`. */
function protocolHint(group: AliasGroup): string | undefined {
  const names = namesOf(group);
  const suggestsOther = (name: string): boolean => /\b(?:udp|sctp|quic)\b/.test(name) || names.has(`${name}-tcp`);
  const suspect = entriesOf(group).find((entry) => protocolOf(entry) === "TCP" && suggestsOther(nameOf(entry) ?? ""));
  return (
    suspect &&
    `The name ${nameOf(suspect)} suggests a forgotten protocol. State the protocol of that entry, such as UDP`
  );
}

/** Says why the aliases cannot be merged and what to do, if the entries alone show a reason. */
export function obstacleInEntries(group: AliasGroup, list: PortList): string | undefined {
  return hostObstacle(group, list) ?? protocolHint(group);
}

function describeGroup(group: AliasGroup): Pick<Finding, "message" | "path"> {
  return {
    message: `${describeAll(entriesOf(group))} have the same number and protocol`,
    path: pathOf(group[1] ?? group[0]),
  };
}

/**
 * Reports each group of aliases in a list. If the entries show that no alias can be dropped, the remedy says why.
 * `asWritten` holds the entries as they were before portmend added `protocol: TCP`.
 */
export function aliasFindings(list: PortList, asWritten: Entry[] = []): Finding[] {
  const implicit = onDemand(
    () => new Set([...entriesOf(list.ports), ...asWritten].filter((entry) => !statesProtocol(entry)).map(identityOf)),
  );
  return aliasGroups(list).map((group) => {
    const { message, path } = describeGroup(group);
    const remedy = obstacleInEntries(group, list);
    const mayBeTwins = !remedy && entriesOf(group).every((entry) => implicit().has(identityOf(entry)));
    return { rule: ALIAS, message: `${message}, which server-side apply rejects`, remedy, path, mayBeTwins };
  });
}

export function refusal(group: AliasGroup, obstacle: string): Finding {
  const { message, path } = describeGroup(group);
  return {
    rule: UNMERGEABLE_ALIAS,
    message: `${message}, but merging them could change where traffic goes`,
    remedy: obstacle,
    path,
  };
}

export interface MergedGroup {
  /** The new entry of each port, or undefined for a port to remove. */
  replaced: [Port, Entry | undefined][];
  finding: Finding;
}

/**
 * Keeps the group's first entry and gives it `name`. The kept entry also takes any hostPort and hostIP that only a
 * later alias has.
 */
export function mergeGroup(group: AliasGroup, name: string | undefined): MergedGroup {
  const [first, ...rest] = group;
  const { hostPort, hostIP } = entriesOf(group).find((entry) => entry.hostPort || entry.hostIP) ?? {};
  const kept: Entry = {
    ...first.entry,
    ...(name && { name }),
    ...(hostPort && { hostPort }),
    ...(hostIP && { hostIP }),
  };
  const finding: Finding = {
    rule: MERGED_ALIAS,
    ...describeGroup(group),
    repair: `kept ${describe(kept)}`,
    path: pathOf(first),
  };
  return { replaced: [[first, kept], ...rest.map((port): [Port, undefined] => [port, undefined])], finding };
}
