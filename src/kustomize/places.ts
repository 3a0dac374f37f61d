/** Finds the user's file and line for a finding about built output, by the origin of its resource and entry. */
import { realpathSync } from "node:fs";
import { isAbsolute, relative } from "node:path";
import type { JsonMap, Path } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { isInside } from "../base/paths.ts";
import type { Finding, Locator } from "../findings/finding.ts";
import type { Resource } from "../manifests/resources.ts";
import { placeOf } from "../manifests/resources.ts";
import { holderPath, type PortList, portLists, sameListIn } from "../ports/lists.ts";
import { counterparts } from "../ports/match.ts";
import { kustomizationFiles } from "./kustomization.ts";
import { resourceId } from "./output.ts";
import type { Sight } from "./sight.ts";
import { follow } from "./sight.ts";
import type { Workspace } from "./workspace.ts";

/** The document that a built resource was read from. */
export function originOf({ actual }: Sight, { data }: Resource): Resource | undefined {
  return actual.get(resourceId(data))?.origin;
}

export function locatorFrom(sight: Sight): Locator {
  return (resource, path) => {
    const lists = portLists(resource.data, sight.podKinds);
    const list = lists.find((one) => holderPath(one).every((step, i) => step === path[i]));
    if (list) return placeInHolder(sight, resource, list, path.slice(holderPath(list).length));
    const origin = originOf(sight, resource);
    return origin && placeOf(origin, path);
  };
}

/** Merges reorder containers and entries, so a path from a list's holder is followed back through that list's history. */
function placeInHolder(sight: Sight, resource: Resource, list: PortList, path: Path): Place | undefined {
  const [field, index, ...inEntry] = path;
  const { history: [first] = [], replay } = follow(sight, { id: resourceId(resource.data), list }) ?? {};
  const port = field === "ports" ? list.ports.find((one) => one.index === index) : undefined;
  const cameFrom = port && replay && first ? counterparts(list.ports, replay.meant).get(port)?.origin : undefined;
  if (cameFrom?.type === "patch") return cameFrom.place;

  const origin = originOf(sight, resource);
  const writtenLists = origin ? portLists({ ...origin.data, ...typeOf(resource) }, sight.podKinds) : [];
  const written = sameListIn(writtenLists, first?.before ?? list);
  if (!origin || !written) return first?.step.place;
  if (!port) return placeOf(origin, [...holderPath(written), ...path]);
  const at = cameFrom?.type === "original" ? cameFrom.index : counterparts(list.ports, written.ports).get(port)?.index;
  return placeOf(origin, at === undefined ? written.path : [...written.path, at, ...inEntry]);
}

/** A patch may have changed these. */
function typeOf({ data: { apiVersion = null, kind = null } }: Resource): JsonMap {
  return { apiVersion, kind };
}

/** What has no file of the user's, such as a chart's or a remote base's resource, is told at `home`. */
export function inUsersFiles(findings: Finding[], home: string, workspace: Workspace): Finding[] {
  const cwd = realpathSync(".");
  return findings.map((finding) => {
    const { place } = finding;
    if (!place || workspace.holds(place.file)) return { ...finding, place: { file: home } };
    const isFar = isAbsolute(home) && !isInside(cwd, place.file);
    return isFar ? finding : { ...finding, place: { ...place, file: relative(cwd, place.file) } };
  });
}

/** The top kustomization's file, named as the user named its folder. */
export function homeOf(target: string): string {
  return kustomizationFiles(target)[0] ?? target;
}
