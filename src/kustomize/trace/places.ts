/** Finds the user's file and line for a finding about built output, by the origin of its resource and entry. */

import type { JsonMap, Path } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import type { Locator } from "../../findings/finding.ts";
import { resourceId } from "../../kubernetes/resource.ts";
import { type Entry, identityOf } from "../../ports/entry.ts";
import { type PortList, parentPath, portLists, sameListIn } from "../../ports/lists.ts";
import { counterparts } from "../../ports/match.ts";
import { placeOf, type Resource } from "../../yaml/read/resources.ts";
import { type CopyBuilds, follow } from "./history.ts";

/** The document that a built resource was read from. */
export function originOf({ actual }: CopyBuilds, { data }: Resource): Resource | undefined {
  return actual.get(resourceId(data))?.origin;
}

export function locatorFrom(builds: CopyBuilds): Locator {
  return (resource, path, missing) => {
    const lists = portLists(resource.data, builds.podKinds);
    const list = lists.find((one) => parentPath(one).every((step, i) => step === path[i]));
    if (list) return placeInHolder(builds, resource, list, path.slice(parentPath(list).length), missing);
    const origin = originOf(builds, resource);
    return origin && placeOf(origin, path);
  };
}

/** Merges reorder containers and entries, so a path from a list's portResource is followed back through that list's history. */
function placeInHolder(
  builds: CopyBuilds,
  resource: Resource,
  list: PortList,
  path: Path,
  missing?: Entry,
): Place | undefined {
  const [field, index, ...inEntry] = path;
  const { history: [first] = [], replay } = follow(builds, { id: resourceId(resource.data), list }) ?? {};
  const port = field === "ports" ? list.ports.find((one) => one.index === index) : undefined;
  const lost = missing && replay?.intended.find(({ entry }) => identityOf(entry) === identityOf(missing));
  const cameFrom = (lost ?? (port && replay && first && counterparts(list.ports, replay.intended).get(port)))?.origin;
  if (cameFrom?.type === "patch") return cameFrom.place;

  const origin = originOf(builds, resource);
  const writtenLists = origin ? portLists({ ...origin.data, ...typeOf(resource) }, builds.podKinds) : [];
  const written = sameListIn(writtenLists, first?.before ?? list);
  if (!origin || !written) return first?.step.place;
  if (lost && cameFrom?.type === "original") return placeOf(origin, [...written.path, cameFrom.index]);
  if (!port) return placeOf(origin, [...parentPath(written), ...path]);
  const at = cameFrom?.type === "original" ? cameFrom.index : counterparts(list.ports, written.ports).get(port)?.index;
  return placeOf(origin, at === undefined ? written.path : [...written.path, at, ...inEntry]);
}

/** A patch may have changed these. */
function typeOf({ data: { apiVersion = null, kind = null } }: Resource): JsonMap {
  return { apiVersion, kind };
}
