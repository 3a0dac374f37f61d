/** Finds entries that clash within one port list. `restore`, `build` and `check` all report these clashes. */

import { repeats } from "../../base/data.ts";
import { checking, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { isPlaceholder } from "../../kubernetes/resource.ts";
import { describeAll } from "./describe.ts";
import { type Entry, hasNumber, isDirective, keyOf, nameOf, numberOf, protocolOf, show } from "./entry.ts";
import { isServiceList, type PortList } from "./lists.ts";
import { entriesOf, type Port, pathOf } from "./port.ts";

export const REPEATED_NAME: Rule = {
  id: "repeated-name",
  severity: { restore: "error", check: "error" },
  meaning: "Two entries of a port list have the same name",
  remedy: "Rename or remove one of the entries",
  explanation:
    "References find a port by its name, so the API server rejects a port list that has the same name twice.",
  example: checking(serviceWith(["{name: web, port: 80}", "{name: web, port: 81}"])),
};

export const REPEATED_KEY: Rule = {
  id: "repeated-key",
  severity: { restore: "error", check: "error" },
  meaning: "Two entries of a Service have the same number and protocol",
  remedy: "Remove one of the entries, or give the entries different protocols",
  explanation:
    "A Service can send the traffic for a number and protocol to only one target. An entry with no protocol is TCP, " +
    "so the cause is often a forgotten `protocol: UDP`.",
  example: checking(serviceWith(["{name: dns, port: 53}", "{name: dns-tcp, port: 53}"])),
};

/** Returns the value, or undefined for a placeholder such as `${PORT}`, which cannot be compared. */
export function known(value: string | undefined): string | undefined {
  return isPlaceholder(value) ? undefined : value;
}

export function knownNumber(entry: Entry): string | undefined {
  return hasNumber(entry) ? known(numberOf(entry)) : undefined;
}

export function knownKey(entry: Entry): string | undefined {
  return !hasNumber(entry) || isDirective(entry) ? undefined : known(keyOf(entry));
}

function repeatedNames(ports: Port[]): Finding[] {
  return repeats(ports, ({ entry }) => known(nameOf(entry))).map((group) => ({
    rule: REPEATED_NAME,
    message: `${describeAll(entriesOf(group))} have the same name, which the API server rejects`,
    path: pathOf(group[1] ?? group[0]),
  }));
}

function repeatedKeys(ports: Port[]): Finding[] {
  return repeats(ports, ({ entry }) => knownKey(entry)).map((group) => ({
    rule: REPEATED_KEY,
    message: `${describeAll(entriesOf(group))} have the same number and protocol, which the API server rejects`,
    path: pathOf(group[1] ?? group[0]),
  }));
}

/**
 * Reports the clashes in a list. A repeated number and protocol is a clash only in a Service. In a container, such
 * entries are aliases.
 */
export function conflicts(ports: Port[], service: boolean): Finding[] {
  return [...repeatedNames(ports), ...(service ? repeatedKeys(ports) : [])];
}

/**
 * The address, port and protocol that an entry binds on the node, if any. With `hostNetwork`, an entry binds its
 * containerPort.
 */
export function hostBinding(entry: Entry, hostNetwork = false): string | undefined {
  const port = entry.hostPort || (hostNetwork && entry.containerPort);
  return port ? known(`${show(entry.hostIP ?? "")} ${show(port)}/${protocolOf(entry)}`) : undefined;
}

export function unnamedAmongSeveral(ports: Port[]): Port[] {
  return ports.length > 1 ? ports.filter(({ entry }) => nameOf(entry) === undefined) : [];
}

/** Whether the API server would reject `ports` as the entries of `list`, because they clash or lack required names. */
export function isRejected(ports: Port[], list: PortList): boolean {
  const clashes = isServiceList(list)
    ? [...repeatedKeys(ports), ...unnamedAmongSeveral(ports)]
    : repeats(ports, ({ entry }) => hostBinding(entry, list.hostNetwork));
  return clashes.length + repeatedNames(ports).length > 0;
}
