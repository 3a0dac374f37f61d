/** Finds the port lists of a resource, and gives each list an id that is the same in every version of the resource. */

import { distinctBy, get, isMap, type Json, type JsonMap, listAt, type Path, textAt } from "../../base/data.ts";
import { pathsTo } from "../../base/pattern.ts";
import { isService, type PodKind } from "../../kubernetes/kinds.ts";
import { isKind } from "../../kubernetes/resource.ts";
import type { Port } from "./port.ts";

export interface PodSpec {
  kind: PodKind;
  path: Path;
  /**
   * `path` as text. A list item that has a name appears by name and not by index, so reordering the items does not
   * change the text.
   */
  name: string;
}

/** The ports of a Service or of one container. The manifest's `ports` field may be empty or absent. */
export interface PortList {
  /** Identifies the list within its resource: `spec` for a Service, or else the names of the pod spec and container. */
  id: string;
  path: Path;
  /** `podSpec` and `container` are undefined for a Service. */
  podSpec: PodSpec | undefined;
  container: string | undefined;
  hostNetwork: boolean;
  /** The list's items that are mappings. Any other item, such as a placeholder, is left where it is. */
  ports: Port[];
}

export function podSpecsOf(data: JsonMap, podKinds: PodKind[]): PodSpec[] {
  const specs = podKinds
    .filter(({ group, kind }) => isKind(data, group, kind))
    .flatMap((kind) => pathsTo(data, kind.path).map((path) => ({ kind, path, name: podSpecName(data, path) })))
    .filter(({ path }) => isMap(get(data, ...path)));
  // Two paths in the config's `podSpecs` may lead to the same pod spec.
  return distinctBy(specs, ({ path }) => path.join());
}

function podSpecName(data: JsonMap, path: Path): string {
  const label = (step: Path[number], i: number): Path[number] =>
    typeof step === "number" ? (textAt(data, ...path.slice(0, i + 1), "name") ?? step) : step;
  return path.map(label).join(".");
}

/** Lists a pod's containers before its init containers, the order in which a Service looks up a port name. */
export function portLists(data: JsonMap, podKinds: PodKind[]): PortList[] {
  if (isService(data)) {
    const ports = portsIn(get(data, "spec", "ports"));
    return [
      { id: "spec", path: ["spec", "ports"], podSpec: undefined, container: undefined, hostNetwork: false, ports },
    ];
  }
  const lists: PortList[] = [];
  const ids = new Set<string>();
  for (const podSpec of podSpecsOf(data, podKinds)) {
    const spec = get(data, ...podSpec.path);
    const hostNetwork = get(spec, "hostNetwork") === true;
    for (const field of ["containers", "initContainers"]) {
      for (const [i, parent] of listAt(spec, field).entries()) {
        const container = String(get(parent, "name") ?? "");
        const named = `${podSpec.name}/${container}`;
        // Knative allows containers without names, so a repeated id gets a number to make it unique.
        const id = ids.has(named) ? `${named}#${lists.length}` : named;
        ids.add(id);
        const path = [...podSpec.path, field, i, "ports"];
        lists.push({ id, path, podSpec, container, hostNetwork, ports: portsIn(get(parent, "ports")) });
      }
    }
  }
  return lists;
}

export function portsIn(list: Json | undefined): Port[] {
  return listAt(list).flatMap((entry, index): Port[] =>
    isMap(entry) ? [{ entry, index, origin: { type: "file" } }] : [],
  );
}

export function isServiceList({ container }: PortList): boolean {
  return container === undefined;
}

export function isInit({ path }: PortList): boolean {
  return path.at(-3) === "initContainers";
}

/** The path of the container, or of the Service's spec. */
export function parentPath({ path }: PortList): Path {
  return path.slice(0, -1);
}

/** Finds the version of a list among `lists`, which come from another version of the same resource. */
export function sameListIn<List extends PortList>(lists: List[], { id }: PortList): List | undefined {
  return lists.find((list) => list.id === id);
}

/**
 * The lists that match a container name given by the user. The name may start with the pod spec's path, as in
 * `spec.leader/app`.
 */
export function listsNamed(lists: PortList[], name: string | undefined): PortList[] {
  return lists.filter(({ id, container }) => container === name || id === name);
}

export function listNamed(lists: PortList[], name: string | undefined): PortList | undefined {
  const [only, another] = listsNamed(lists, name);
  return another ? undefined : only;
}

/** The items to write in place of the list `old`. `from` gives each item's index in `old`, if it had one. */
export function listValue(old: Json[], ports: Port[]): { value: Json[]; from: (number | undefined)[] } {
  const items: { entry: Json; index: number | undefined }[] = [];
  let next = 0;
  /** Items that are not mappings keep their places among the entries. */
  function keepOthersUpTo(end: number): void {
    for (; next < end; next++) if (!isMap(old[next])) items.push({ entry: old[next] ?? null, index: next });
  }
  for (const port of ports) {
    keepOthersUpTo(port.index ?? 0);
    items.push(port);
  }
  keepOthersUpTo(old.length);
  return { value: items.map((item) => item.entry), from: items.map((item) => item.index) };
}
