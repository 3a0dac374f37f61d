/** References that stay on a number or a name after a patch has taken the port off it. */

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
    "A patch moved or removed a number or a name that a probe, target, policy, monitor or route still uses. It is an error where portmend itself would renumber the port",
  remedy: "Point the reference at a port that is there, or remove it",
  explanation:
    "Only a tool that knows the list before and after the patch can see this. portmend never moves the reference " +
    "itself, since it cannot know whether the program moved too. A reference by name follows its port to a new number.",
  example: patching(
    podWith(["{name: web, containerPort: 7000}"], { container: "readinessProbe: {tcpSocket: {port: 7000}}" }),
    podWith(["{name: web, containerPort: 7100}"]),
  ),
};

/** What a reference knows a port by. `target` is the number that a Service's entry sends its traffic to. */
type Handle = "number" | "name" | "target";

/** An entry that one list of a resource had, or should have. */
export interface AbsentPort {
  data: JsonMap;
  list: PortList;
  /** What the list lacks. For a target, `entry` has the target's number. */
  handle: Handle;
  entry: Entry;
}

/** An entry whose number, name or target has left its list. */
export interface FormerPort extends AbsentPort {
  /** The entry that has its name now, or its key if the name is what left. */
  successor: Port | undefined;
}

type Gone = Pick<FormerPort, "handle" | "entry" | "successor">;

function halves(entry: Entry): Entry[] {
  const protocols = protocolsOf(entry);
  return protocols.length > 1 ? protocols.map((protocol) => ({ ...entry, protocol })) : [entry];
}

/** The number or the name that a reference to an absent port has. */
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
 * The numbers and names of `former` that none of `ports` has on that protocol, and with `withTargets` a Service's targets
 * too. A `TCP,UDP` counts as two.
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

/** Gives the absent ports that a reference is about, unless their pod may still have the port elsewhere. */
export function indexAbsent<Absent extends AbsentPort>(all: Absent[]): (reference: Reference) => Absent[] {
  const values = new Set(all.map(referredAs));
  const byResource = groupBy(all, ({ data }) => data);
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
    if (!(endPort ? all.length > 0 : values.has(name))) return [];
    const byValue = memoOf(scope)(fieldOf(reference), () =>
      groupBy(
        scope.sure.flatMap((target) => absentFrom(target, reference)),
        referredAs,
      ),
    );
    return endPort ? [...byValue.values()].flat() : (byValue.get(name) ?? []);
  };
}

/** Gives the port that left a reference behind, if one did. `siblings` are all the references of its resource. */
export function staleTest<Former extends FormerPort>(
  all: Former[],
): (reference: Reference, siblings: Reference[]) => Former | undefined {
  const formerPortsOf = indexAbsent(all);
  return (reference, siblings) => {
    const { name, endPort, role, scope, protocol, isTarget } = reference;
    const field = fieldOf(reference);
    const isGoneEverywhere = (): boolean => !endPort && !mayFind(scope, field, name, trafficOf(reference));
    return formerPortsOf(reference).find(({ entry, successor }) => {
      if (!covers(reference, entry)) return false;
      // A field with no protocol beside it finds a name on any protocol.
      if (field === "name" && !protocol && successor && nameOf(successor.entry) === name) return false;
      if (isTarget) return isGoneEverywhere();
      // A policy or a monitor may list the new port too.
      if (successor) return !role || !isCoveredBeside(reference, siblings, successor.entry);
      // A Service sends a number to each of its pods. Any other reference may be needed only for the other pods.
      return (!role && field === "number") || isGoneEverywhere();
    });
  };
}

/** `it refers to 80`, which a report puts after the name of the resource. */
export function describeReference(data: JsonMap, reference: Reference): string {
  const { name, endPort, protocol, path, probe } = reference;
  const who = probe ? `a probe or hook of ${describeContainer(probe.list)}` : "it";
  const what = `${shortened(name)}${endPort ? `-${endPort}` : ""}${protocol && isByNumber(reference) ? `/${protocol}` : ""}`;
  return `${who} refers to ${what}${get(data, ...path) ? "" : " by default"}`;
}

export function describeContainer({ container }: PortList): string {
  return container ? `container ${shortened(container)}` : "a container with no name";
}

/** The field with another port, as in `targetPort: 80`. */
export function pointedAt({ path }: Reference, port: string): string {
  return `\`${String(path.at(-1))}: ${shortened(port)}\``;
}

function describeChange({ data, handle, entry, successor }: FormerPort): string {
  const port = `${handle === "target" ? "the target " : ""}${describe(entry)} of ${title(data)}`;
  if (!successor) return `${handle === "name" ? "renames" : "moves"} or removes ${port}`;
  if (keyOf(successor.entry) !== keyOf(entry)) return `moves ${port} to ${shortened(keyOf(successor.entry))}`;
  const name = nameOf(successor.entry);
  return name ? `renames ${port} to ${shortened(name)}` : `removes the name of ${port}`;
}

/** `data` holds the reference, and `owner` the port. */
export function staleFinding(data: JsonMap, reference: Reference, former: FormerPort, owner: Resource): Finding {
  const { list, handle, entry, successor } = former;
  const isSameProtocol = successor && protocolOf(successor.entry) === protocolOf(entry);
  const instead = isSameProtocol && !reference.endPort && referredAs({ handle, entry: successor.entry });
  return {
    rule: STALE_REFERENCE,
    message: `${describeReference(data, reference)}, but a patch ${describeChange(former)}`,
    remedy: instead ? `Patch it to ${pointedAt(reference, instead)} as well` : undefined,
    path: reference.path,
    key: successor && keyOf(successor.entry),
    related: successor && {
      resource: owner,
      path: [...list.path, ...pathOf(successor)],
      says: "the port is declared at",
    },
  };
}
