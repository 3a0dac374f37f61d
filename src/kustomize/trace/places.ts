/** Finds the user's file and line for a finding about built output, by the origin of its resource and entry. */

import { groupBy, type JsonMap, type Path } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import { onDemand } from "../../base/memo.ts";
import { type Entry, identityOf } from "../../function/ports/entry.ts";
import { type PortList, parentPath, portLists, sameListIn } from "../../function/ports/lists.ts";
import { counterparts } from "../../function/ports/match.ts";
import type { Locator } from "../../kubernetes/findings/finding.ts";
import { resourceId } from "../../kubernetes/resource.ts";
import { placeOf, type Resource } from "../../yaml/read/resources.ts";
import { patchWithRule } from "./dropped-ports.ts";
import { type CopyBuilds, follow } from "./history.ts";

/** The document that a built resource was read from. */
export function originOf({ actual }: CopyBuilds, { data }: Resource): Resource | undefined {
  return actual.get(resourceId(data))?.origin;
}

export function locatorFrom(builds: CopyBuilds): Locator {
  // A long list can have a finding for each entry, so where its entries came from is worked out only once.
  const known = new WeakMap<JsonMap, Map<string, () => ListLocator>>();
  const locatorsOf = (resource: Resource): Map<string, () => ListLocator> =>
    new Map(
      portLists(resource.data, builds.podKinds).map((list) => [
        parentPath(list).join(),
        onDemand(() => listLocator(builds, resource, list)),
      ]),
    );
  return (resource, path, missing) => {
    const locators = known.get(resource.data) ?? locatorsOf(resource);
    known.set(resource.data, locators);
    for (let length = 1; length <= path.length; length++) {
      const locator = locators.get(path.slice(0, length).join());
      if (locator) return locator()(path.slice(length), missing);
    }
    const origin = originOf(builds, resource);
    return patchWithRule(builds, resource, path)?.at(...path).place ?? (origin && placeOf(origin, path));
  };
}

/** Finds a place for a path that starts at the list's container, or at the Service's spec. */
type ListLocator = (path: Path, missing?: Entry) => Place | undefined;

/** Merges reorder containers and entries, so a path is followed back through its list's history. */
function listLocator(builds: CopyBuilds, resource: Resource, list: PortList): ListLocator {
  const { history: [first] = [], replay } = follow(builds, { id: resourceId(resource.data), list }) ?? {};
  const byIndex = groupBy(list.ports, ({ index }): unknown => index);
  const byIdentity = groupBy(replay?.intended ?? [], ({ entry }) => identityOf(entry));
  const intended = counterparts(list.ports, (first && replay?.intended) || []);
  const origin = originOf(builds, resource);
  const writtenLists = origin ? portLists({ ...origin.data, ...typeOf(resource) }, builds.podKinds) : [];
  const written = sameListIn(writtenLists, first?.before ?? list);
  const asWritten = counterparts(list.ports, written?.ports ?? []);

  return (path, missing) => {
    const [field, index, ...inEntry] = path;
    const port = field === "ports" ? byIndex.get(index)?.[0] : undefined;
    const lost = missing && byIdentity.get(identityOf(missing))?.[0];
    const cameFrom = (lost ?? (port && intended.get(port)))?.origin;
    if (cameFrom?.type === "patch") return cameFrom.place;
    if (!origin || !written) return first?.step.place;
    if (lost && cameFrom?.type === "original") return placeOf(origin, [...written.path, cameFrom.index]);
    if (!port) return placeOf(origin, [...parentPath(written), ...path]);
    const at = cameFrom?.type === "original" ? cameFrom.index : asWritten.get(port)?.index;
    return placeOf(origin, at === undefined ? written.path : [...written.path, at, ...inEntry]);
  };
}

/** The built resource's apiVersion and kind, which a patch may have changed from those in its file. */
function typeOf({ data: { apiVersion = null, kind = null } }: Resource): JsonMap {
  return { apiVersion, kind };
}
