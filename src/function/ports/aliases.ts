/** Entries of one container that share a key: what to say of them, and how they become one. */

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
  meaning: "Two entries of a container have one key, which server-side apply rejects",
  remedy: "Keep one of them, and point the references at it. `portmend check` says whether `aliases: merge` can",
  explanation:
    "The API server accepts two names for one container port, but server-side apply does not, and each merge keeps " +
    "only one of them. No protocol means TCP, so two entries that state none may be twins whose `protocol: UDP` was " +
    "forgotten. To merge those would close the UDP port for good.",
  example: checking(podWith(["{name: http, containerPort: 80}", "{name: metrics, containerPort: 80}"])),
};

export const UNMERGEABLE_ALIAS: Rule = {
  id: "unmergeable-alias",
  severity: { restore: "error", check: "error" },
  meaning: "`aliases: merge` would or might change traffic",
  remedy: "Refer to the port by number, or use `aliases: keep`",
  supersedes: ["repeated-name", "repeated-key", "alias"],
  explanation:
    "portmend merges aliases only when it can account for every use of the name that it drops, and no traffic would " +
    "go elsewhere.",
  example: checking(
    podWith(["{name: a, containerPort: 80, hostPort: 80}", "{name: b, containerPort: 80, hostPort: 81}"]),
    "portmend --aliases merge",
  ),
};

export const MERGED_ALIAS: Rule = {
  id: "merged-alias",
  severity: { restore: "info" },
  meaning: "Aliases became one entry",
  remedy: "Use the name that was kept in whatever is deployed from elsewhere",
  explanation:
    "`aliases: merge` kept one name for the port. It rewrites the references in its input, and cannot see any others.",
  example: checking(
    podWith(["{name: http, containerPort: 80}", "{name: metrics, containerPort: 80}"]),
    "portmend --aliases merge",
  ),
};

export type AliasGroup = [Port, ...Port[]];

export function aliasGroups({ podSpec, ports }: PortList): AliasGroup[] {
  return podSpec ? repeats(ports, ({ entry }) => knownKey(entry)) : [];
}

/** Originals come first, in their old order, so that a second run keeps the same name. */
export function namesInOrder(group: AliasGroup): string[] {
  const rank = ({ origin }: Port): number => (origin.type === "original" ? origin.index : Number.MAX_SAFE_INTEGER);
  return [...namesOf(group.toSorted((a, b) => rank(a) - rank(b)))];
}

/** What to say where each entry binds something else on the node, so that none can go. */
function hostObstacle(group: AliasGroup, { hostNetwork }: PortList): string | undefined {
  const bindings = entriesOf(group).flatMap((entry) => {
    const { hostIP, hostPort } = meaningOf(entry);
    const port = hostPort || (hostNetwork ? numberOf(entry) : undefined);
    return port || hostIP ? [`${show(hostIP)} ${show(port)}`] : [];
  });
  if (new Set(bindings).size < 2) return undefined;
  return "They differ in hostIP or hostPort, so each is needed. Leave them as they are, and apply this resource client-side";
}

/** A TCP entry that is called `dns-udp`, or `dns` beside a `dns-tcp`. */
function protocolHint(group: AliasGroup): string | undefined {
  const names = namesOf(group);
  const suggestsOther = (name: string): boolean => /\b(?:udp|sctp|quic)\b/.test(name) || names.has(`${name}-tcp`);
  const suspect = entriesOf(group).find((entry) => protocolOf(entry) === "TCP" && suggestsOther(nameOf(entry) ?? ""));
  return (
    suspect &&
    `By its name, the protocol of ${nameOf(suspect)} looks forgotten. State the one that it serves, such as UDP`
  );
}

/** Why none of them can go, and what to do, where the entries themselves show that. */
export function obstacleInEntries(group: AliasGroup, list: PortList): string | undefined {
  return hostObstacle(group, list) ?? protocolHint(group);
}

function describeGroup(group: AliasGroup): Pick<Finding, "message" | "path"> {
  return {
    message: `${describeAll(entriesOf(group))} have one number and protocol`,
    path: pathOf(group[1] ?? group[0]),
  };
}

/**
 * Where the entries show that none of them can be dropped, the remedy says why. `asWritten` are the entries from before
 * portmend stated TCP on them.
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
    message: `${message}, but to merge them could change traffic`,
    remedy: obstacle,
    path,
  };
}

export interface MergedGroup {
  /** The new entry of each port. Undefined leaves it out. */
  replaced: [Port, Entry | undefined][];
  finding: Finding;
}

/** The first entry stays, under that name, and takes over a host binding that only a later one has. */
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
