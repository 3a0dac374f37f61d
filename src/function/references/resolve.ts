/** Looks a number or a name up among the ports that some pods or Services declare. */

import { distinctBy, groupBy, type JsonMap, type Path } from "../../base/data.ts";
import { perObject } from "../../base/memo.ts";
import { isPlaceholder } from "../../kubernetes/resource.ts";
import { type Entry, identityOf, nameOf, numberOf, PROTOCOLS, protocolsOf } from "../ports/entry.ts";
import { pathOf } from "../ports/port.ts";
import type { Backend, Scope } from "./targets.ts";

export interface DeclaredPort {
  data: JsonMap;
  entry: Entry;
  path: Path;
}

interface PortTable {
  number: Map<string | undefined, DeclaredPort[]>;
  name: Map<string | undefined, DeclaredPort[]>;
  /** Some target may have ports that it does not declare. */
  isPartial: boolean;
}

/** The key of the entries whose number or name is a placeholder. */
const ANY = "*";

/** Many references share a scope, and its ports are indexed once for them all. */
const tableOf = perObject(indexPorts);

function indexPorts(targets: Backend[]): PortTable {
  const all = targets.flatMap(({ data, lists }) =>
    lists.flatMap(({ path, ports }) =>
      ports.map((port) => ({ data, entry: port.entry, path: [...path, ...pathOf(port)] })),
    ),
  );
  const ports = distinctBy(all, ({ entry }) => identityOf(entry));
  const by = (read: (entry: Entry) => string | undefined): PortTable["name"] =>
    groupBy(ports, ({ entry }) => (isPlaceholder(read(entry)) ? ANY : read(entry)));
  return { number: by(numberOf), name: by(nameOf), isPartial: targets.some(({ partial }) => partial) };
}

export function portsWith(targets: Backend[], field: "number" | "name", value: string): DeclaredPort[] {
  return tableOf(targets)[field].get(value) ?? [];
}

export function declaresPorts(targets: Backend[]): boolean {
  return tableOf(targets).number.size > 0;
}

/** False only if they surely have no such port. With no `protocol`, any will do. */
export function mayHave(targets: Backend[], field: "number" | "name", value: string, protocol?: string): boolean {
  const mayServe = ({ entry }: DeclaredPort): boolean =>
    protocolsOf(entry).some((own) => !protocol || own === protocol || !PROTOCOLS.includes(own));
  return tableOf(targets).isPartial || [value, ANY].some((key) => portsWith(targets, field, key).some(mayServe));
}

/** The same for a scope, with the targets that it may or may not select. */
export function mayFind(scope: Scope, field: "number" | "name", value: string, protocol?: string): boolean {
  if (scope.openEnded || scope.sure.length === 0) return true;
  return mayHave(scope.sure, field, value, protocol) || mayHave(scope.unsure(), field, value, protocol);
}
