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
  /** Whether any of the targets may have ports that it does not declare. */
  isPartial: boolean;
}

/** The table's key for the entries whose number or name is a placeholder. */
const ANY = "*";

/** Cached, because many references share the same targets. */
const tableOf = perObject(indexPorts);

function indexPorts(targets: Backend[]): PortTable {
  const declared = targets.flatMap(({ data, lists }) =>
    lists.flatMap(({ path, ports }) =>
      ports.map((port) => ({ data, entry: port.entry, path: [...path, ...pathOf(port)] })),
    ),
  );
  const ports = distinctBy(declared, ({ entry }) => identityOf(entry));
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

/**
 * False only if the targets certainly have no port with this number or name. Without `protocol`, any protocol matches.
 */
export function mayHave(targets: Backend[], field: "number" | "name", value: string, protocol?: string): boolean {
  const mayServe = ({ entry }: DeclaredPort): boolean =>
    protocolsOf(entry).some((served) => !protocol || served === protocol || !PROTOCOLS.includes(served));
  return tableOf(targets).isPartial || [value, ANY].some((key) => portsWith(targets, field, key).some(mayServe));
}

/** Like `mayHave`, for a scope. The targets that the scope only possibly selects count too. */
export function mayFind(scope: Scope, field: "number" | "name", value: string, protocol?: string): boolean {
  if (scope.openEnded || scope.sure.length === 0) return true;
  return mayHave(scope.sure, field, value, protocol) || mayHave(scope.unsure(), field, value, protocol);
}
