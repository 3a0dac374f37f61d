/** Entries of one list that clash. Restore, build and check all report these. */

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
  meaning: "Two entries of a list have one name",
  remedy: "Rename or remove one",
  explanation: "References find a port by its name, so each name may stand once in a list.",
  example: checking(serviceWith(["{name: web, port: 80}", "{name: web, port: 81}"])),
};

export const REPEATED_KEY: Rule = {
  id: "repeated-key",
  severity: { restore: "error", check: "error" },
  meaning: "Two entries of a Service have one key",
  remedy: "Remove one, or state the protocol that it should have",
  explanation:
    "A Service can send one number and protocol to one place only. Often one of the two was to be UDP, and no " +
    "protocol means TCP.",
  example: checking(serviceWith(["{name: dns, port: 53}", "{name: dns-tcp, port: 53}"])),
};

/** The value to compare by, unless a placeholder leaves it open. */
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
    message: `${describeAll(entriesOf(group))} have one name, which the API server rejects`,
    path: pathOf(group[1] ?? group[0]),
  }));
}

function repeatedKeys(ports: Port[]): Finding[] {
  return repeats(ports, ({ entry }) => knownKey(entry)).map((group) => ({
    rule: REPEATED_KEY,
    message: `${describeAll(entriesOf(group))} have one number and protocol, which the API server rejects`,
    path: pathOf(group[1] ?? group[0]),
  }));
}

/** A container may repeat a key: those entries are aliases. */
export function conflicts(ports: Port[], service: boolean): Finding[] {
  return [...repeatedNames(ports), ...(service ? repeatedKeys(ports) : [])];
}

/** What an entry takes on the node, if anything. On the host's network, that is its own number. */
export function hostBinding(entry: Entry, hostNetwork = false): string | undefined {
  const port = entry.hostPort || (hostNetwork && entry.containerPort);
  return port ? known(`${show(entry.hostIP ?? "")} ${show(port)}/${protocolOf(entry)}`) : undefined;
}

export function unnamedAmongSeveral(ports: Port[]): Port[] {
  return ports.length > 1 ? ports.filter(({ entry }) => nameOf(entry) === undefined) : [];
}

/** Whether these entries cannot stand together in that list. */
export function isRejected(ports: Port[], list: PortList): boolean {
  const clashes = isServiceList(list)
    ? [...repeatedKeys(ports), ...unnamedAmongSeveral(ports)]
    : repeats(ports, ({ entry }) => hostBinding(entry, list.hostNetwork));
  return clashes.length + repeatedNames(ports).length > 0;
}
