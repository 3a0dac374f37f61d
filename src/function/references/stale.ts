/** Finds stale references: references that still use a port's number or name after a patch changed or removed it. */

import { distinctBy, get, groupBy, type JsonMap } from "../../base/data.ts";
import { type Memo, memo, perObject } from "../../base/memo.ts";
import { shortened } from "../../base/text.ts";
import { patching, podWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { isService } from "../../kubernetes/kinds.ts";
import { title } from "../../kubernetes/resource.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { describe } from "../ports/describe.ts";
import { type Entry, identityOf, keyOf, nameOf, numberOf, protocolOf, protocolsOf, show } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import { asOriginals, entriesOf, type Port, pathOf } from "../ports/port.ts";
import { onTargets } from "./endpoints.ts";
import { covers, isByNumber, isCoveredBeside, type Reference, trafficOf } from "./reference.ts";
import { mayFind, mayHave } from "./resolve.ts";
import type { Backend, Scope } from "./targets.ts";

export const STALE_REFERENCE: Rule = {
  id: "stale-reference",
  breaksReference: true,
  severity: { restore: "warning", check: "warning" },
  meaning:
    "A patch changed or removed a port number or name that a probe, targetPort, policy, Prometheus monitor or route " +
    "still uses. This is an error where portmend itself would take the old number away",
  remedy: "Point the reference at a port that exists, or remove the reference",
  explanation:
    "portmend finds a stale reference by comparing the port list before and after the patch. It never changes the " +
    "reference, because it cannot know whether the program now listens on the new number. A reference by name keeps " +
    "working when the number changes.",
  example: patching(
    podWith(["{name: web, containerPort: 7000}"], { container: "readinessProbe: {tcpSocket: {port: 7000}}" }),
    podWith(["{name: web, containerPort: 7100}"]),
  ),
};

/** The part of a port that a reference uses. `target` is the number of a Service's targetPort. */
type Handle = "number" | "name" | "target";

/** An entry that a port list had, or should have, but now lacks. */
export interface AbsentPort {
  data: JsonMap;
  list: PortList;
  /** The part of the entry that the list lacks. For `target`, the number of `entry` is the targetPort. */
  handle: Handle;
  entry: Entry;
}

/** An entry whose number, name or target is no longer in its list. */
export interface FormerPort extends AbsentPort {
  /**
   * The entry that replaces the former entry: it has the same name or, if the name changed, the same number and
   * protocol.
   */
  successor: Port | undefined;
}

type Gone = Pick<FormerPort, "handle" | "entry" | "successor">;

function halves(entry: Entry): Entry[] {
  const protocols = protocolsOf(entry);
  return protocols.length > 1 ? protocols.map((protocol) => ({ ...entry, protocol })) : [entry];
}

/** The number or name that a reference to the absent port would use. */
export function referredAs({ handle, entry }: Pick<AbsentPort, "handle" | "entry">): string {
  return (handle === "name" ? nameOf(entry) : numberOf(entry)) ?? "";
}

function goneBy(handle: Handle, ports: Port[], former: Entry[]): Gone[] {
  const idOf = (entry: Entry): string => `${referredAs({ handle, entry })}/${protocolOf(entry)}`;
  const present = new Set(entriesOf(ports).flatMap(halves).map(idOf));
  const gone = former.flatMap(halves).filter((entry) => referredAs({ handle, entry }) && !present.has(idOf(entry)));
  if (gone.length === 0) return [];
  const byName = groupBy(ports, ({ entry }) => nameOf(entry));
  const byKey = groupBy(handle === "name" ? ports : [], ({ entry }) => keyOf(entry));
  return distinctBy(gone, identityOf).map((entry) => {
    const namesakes = nameOf(entry) === undefined ? undefined : byName.get(nameOf(entry));
    return { handle, entry, successor: (namesakes ?? byKey.get(keyOf(entry)))?.at(-1) };
  });
}

/**
 * The numbers and names in `former` that no entry of `ports` has on the same protocol. With `withTargets`, a Service's
 * targetPorts are compared too. A `TCP,UDP` entry counts as two entries.
 */
export function goneFrom(ports: Port[], former: Entry[], withTargets: boolean): Gone[] {
  if (former.length === 0) return [];
  const handlesOf = (entry: Entry): string =>
    `${keyOf(entry)} ${nameOf(entry)} ${withTargets && show(entry.targetPort)}`;
  const present = new Set(entriesOf(ports).map(handlesOf));
  const changed = former.filter((entry) => !present.has(handlesOf(entry)));
  if (changed.length === 0) return [];
  const targets = withTargets ? entriesOf(onTargets(asOriginals(changed))) : [];
  return [
    ...goneBy("number", ports, changed),
    ...goneBy("name", ports, changed),
    ...(targets.length > 0 ? goneBy("target", onTargets(ports), targets) : []),
  ];
}

function fieldOf(reference: Reference): "number" | "name" {
  return isByNumber(reference) ? "number" : "name";
}

/**
 * Returns a function that finds the absent ports that a reference points at. A port is left out if its pod may still
 * have the port in another entry or container.
 */
export function indexAbsent<Absent extends AbsentPort>(absentPorts: Absent[]): (reference: Reference) => Absent[] {
  const values = new Set(absentPorts.map(referredAs));
  const byResource = groupBy(absentPorts, ({ data }) => data);
  const memoOf = perObject<Scope, Memo<Map<string, Absent[]>>>(memo);

  function absentFrom(target: Backend, reference: Reference): Absent[] {
    const field = fieldOf(reference);
    const wanted = reference.isTarget && isService(target.data) ? "target" : field;
    const only = [target];
    return (byResource.get(target.data) ?? []).filter(
      (absent) =>
        absent.handle === wanted &&
        target.lists.some(({ id }) => id === absent.list.id) &&
        !mayHave(only, field, referredAs(absent), protocolOf(absent.entry)),
    );
  }

  return (reference) => {
    const { name, endPort, scope } = reference;
    if (!(endPort ? absentPorts.length > 0 : values.has(name))) return [];
    const byValue = memoOf(scope)(fieldOf(reference), () =>
      groupBy(
        scope.sure.flatMap((target) => absentFrom(target, reference)),
        referredAs,
      ),
    );
    return endPort ? [...byValue.values()].flat() : (byValue.get(name) ?? []);
  };
}

/**
 * Returns a function that finds the former port that a reference still points at, if the reference is stale. `siblings`
 * are all the references in the same resource.
 */
export function staleTest<Former extends FormerPort>(
  formerPorts: Former[],
): (reference: Reference, siblings: Reference[]) => Former | undefined {
  const formerPortsOf = indexAbsent(formerPorts);
  return (reference, siblings) => {
    const { name, endPort, role, scope, protocol, isTarget } = reference;
    const field = fieldOf(reference);
    const isGoneEverywhere = (): boolean => !endPort && !mayFind(scope, field, name, trafficOf(reference));
    return formerPortsOf(reference).find(({ entry, successor }) => {
      if (!covers(reference, entry)) return false;
      // A reference with no `protocol` field finds a name on any protocol, so a change of protocol does not make it
      // stale.
      if (field === "name" && !protocol && successor && nameOf(successor.entry) === name) return false;
      if (isTarget) return isGoneEverywhere();
      // A policy or a monitor is not stale if it also lists the new port.
      if (successor) return !role || !isCoveredBeside(reference, siblings, successor.entry);
      // A Service sends traffic for a number to every one of its pods, so one pod without the port is a fault. Any
      // other reference may still be needed for other pods, and is stale only if no pod has the port.
      return (!role && field === "number") || isGoneEverywhere();
    });
  };
}

/** The start of a message about a reference, such as `the Ingress refers to 80`. */
export function describeReference(data: JsonMap, reference: Reference): string {
  const { name, endPort, protocol, path, probe } = reference;
  const who = probe ? `a probe or hook of ${describeContainer(probe.list)}` : `the ${String(data.kind)}`;
  const port = endPort ? `${shortened(name)}-${endPort}` : shortened(name);
  const what = protocol && isByNumber(reference) ? `${port}/${protocol}` : port;
  return `${who} refers to ${what}${get(data, ...path) ? "" : " by default"}`;
}

export function describeContainer({ container }: PortList): string {
  return container ? `container ${shortened(container)}` : "a container with no name";
}

/** The reference's field with `port` as its value, for a remedy: `targetPort: 80`. */
export function pointedAt({ path }: Reference, port: string): string {
  return `\`${String(path.at(-1))}: ${shortened(port)}\``;
}

function describeChange({ data, handle, entry, successor }: FormerPort): string {
  const port = `${handle === "target" ? "the targetPort " : ""}${describe(entry)} of ${title(data)}`;
  if (!successor) return `${handle === "name" ? "renames" : "moves"} or removes ${port}`;
  if (keyOf(successor.entry) !== keyOf(entry)) return `moves ${port} to ${shortened(keyOf(successor.entry))}`;
  const name = nameOf(successor.entry);
  return name ? `renames ${port} to ${shortened(name)}` : `removes the name of ${port}`;
}

/**
 * The finding for a stale reference. `data` is the resource that holds the reference, and `owner` is the resource that
 * had the port.
 */
export function staleFinding(data: JsonMap, reference: Reference, former: FormerPort, owner: Resource): Finding {
  const { list, handle, entry, successor } = former;
  const isSameProtocol = successor && protocolOf(successor.entry) === protocolOf(entry);
  const instead = isSameProtocol && !reference.endPort && referredAs({ handle, entry: successor.entry });
  return {
    rule: STALE_REFERENCE,
    message: `${describeReference(data, reference)}, but a patch ${describeChange(former)}`,
    remedy: instead ? `Patch the reference too, with ${pointedAt(reference, instead)}` : undefined,
    path: reference.path,
    key: successor && keyOf(successor.entry),
    related: successor && {
      resource: owner,
      path: [...list.path, ...pathOf(successor)],
      says: "the port is declared at",
    },
  };
}
