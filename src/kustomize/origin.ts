/** Finds the user's file and line for a finding about built output. */
import { realpathSync } from "node:fs";
import { isAbsolute, relative } from "node:path";
import { groupBy, type JsonMap, type Path } from "../base/data.ts";
import { InputError, type Place } from "../base/errors.ts";
import { resourceName, statedNamespace } from "../base/metadata.ts";
import type { Finding } from "../findings/finding.ts";
import { wholeResources } from "../inventory/selection.ts";
import type { Settings } from "../krm/settings.ts";
import { readSource } from "../manifests/files.ts";
import { placeOf, type Resource, readResources } from "../manifests/resources.ts";
import type { PodKind } from "../ports/kinds.ts";
import { portLists } from "../ports/lists.ts";
import { counterparts } from "../ports/match.ts";

/** What the kustomizations above a file do to the names in it. */
export interface Renaming {
  prefix: string;
  suffix: string;
  namespace: string | undefined;
}

export interface ResourceFile extends Renaming {
  file: string;
}

export interface Tree {
  /** The top kustomization, which stands for whatever has no file of the user's: a chart, or a remote base. */
  home: string;
  files: ResourceFile[];
  privateRoot: string;
}

export function placeFindings(findings: Finding[], tree: Tree, settings: Settings): Finding[] {
  const unplaced = findings.some(({ place, resource }) => resource && !place);
  const sourceOf = indexSources(unplaced ? tree.files : [], settings);
  const cwd = realpathSync(".");
  return findings.map((found) => {
    const { resource, path = [] } = found;
    const source = resource && sourceOf(resource.data);
    const place: Place | undefined =
      found.place ?? (source && placeOf(source, sourcePath(source.data, resource.data, path, settings.podKinds)));
    if (!place || place.file.startsWith(tree.privateRoot)) return { ...found, place: { file: tree.home } };
    const near = isAbsolute(place.file) ? relative(cwd, place.file) : place.file;
    return { ...found, place: { ...place, file: isAbsolute(tree.home) && near.startsWith("..") ? place.file : near } };
  });
}

/** kustomize's origin annotations would tell this, but make each patch cost as much as all before it. */
function indexSources(files: ResourceFile[], settings: Settings): (built: JsonMap) => Resource | undefined {
  const declared = [...groupBy(files, ({ file }) => file)].flatMap(([file, uses]) =>
    resourcesIn(file, settings).flatMap((resource) =>
      uses.map(({ prefix, suffix, namespace }) => ({
        resource,
        name: prefix + resourceName(resource.data) + suffix,
        namespace: namespace ?? statedNamespace(resource.data),
      })),
    ),
  );
  const byName = groupBy(declared, ({ resource, name }) => `${resource.data.kind} ${name}`);
  const byKind = groupBy(
    declared.map(({ resource }) => resource),
    ({ data }) => data.kind,
  );
  return (built) => {
    const named = byName.get(`${built.kind} ${resourceName(built)}`);
    if (named) return (named.find(({ namespace }) => namespace === statedNamespace(built)) ?? named[0]).resource;
    // A component or a transformer has renamed it.
    const [only, another] = new Set(
      byKind.get(built.kind)?.filter(({ data }) => resourceName(built).includes(resourceName(data))),
    );
    return another ? undefined : only;
  };
}

function resourcesIn(file: string, settings: Settings): Resource[] {
  try {
    return readResources(readSource(file, "kustomize"), wholeResources(settings.podKinds));
  } catch (error) {
    // kustomize reads some YAML that the parser here does not, and a remote base's files are gone by now.
    if (error instanceof InputError) return [];
    throw error;
  }
}

/** Merges reorder containers and ports, so a path into a list is followed by container and key. */
function sourcePath(source: JsonMap, built: JsonMap, path: Path, podKinds: PodKind[]): Path {
  const list = portLists(built, podKinds).find((one) => one.path.slice(0, -1).every((step, i) => step === path[i]));
  const original = list && portLists(source, podKinds).find(({ container }) => container === list.container);
  if (!list || !original) return list ? [] : path;
  const inHolder = path.slice(list.path.length - 1);
  const [field, index, ...rest] = inHolder;
  if (field !== "ports") return [...original.path.slice(0, -1), ...inHolder];
  const port = list.ports.find(({ index: at }) => at === index);
  const at = port && counterparts(list.ports, original.ports).get(port)?.index;
  return at === undefined ? original.path : [...original.path, at, ...rest];
}
