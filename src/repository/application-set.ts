/** The Applications of an Argo CD ApplicationSet, as far as the repository alone tells them. */
import { basename } from "node:path";
import picomatch from "picomatch";
import { get, isMap, type Json, type JsonMap, listAt, mapAt, textAt } from "../base/data.ts";
import { isKind } from "../base/metadata.ts";
import { slashed } from "../base/paths.ts";
import { entriesIn } from "./contents.ts";
import { mayBeAt, type Repository } from "./repository.ts";
import type { SyncObject } from "./sync.ts";

export function isApplicationSet(data: JsonMap): boolean {
  return isKind(data, "argoproj.io", "ApplicationSet");
}

/** Only plain parameters are filled in. An Application whose sources need more than that is left out. */
export function applicationsOf({ data, origin, patches }: SyncObject, repository: Repository): SyncObject[] {
  if (get(data, "spec", "templatePatch")) return [];
  const template = JSON.stringify(mapAt(data, "spec", "template"));
  return listAt(data, "spec", "generators")
    .flatMap((generator) => parametersOf(generator, repository))
    .map((parameters) => mapAt(JSON.parse(filledIn(template, parameters))))
    .filter(
      (application) =>
        !JSON.stringify([get(application, "spec", "source"), get(application, "spec", "sources")]).includes("{{"),
    )
    .map((application) => ({ data: application, origin: origin.at("spec", "template"), patches }));
}

function filledIn(template: string, parameters: JsonMap): string {
  return template.replace(/\{\{ *\.?([\w.-]+) *\}\}/g, (mention, name: string) => {
    const value = textAt(parameters, name);
    return value === undefined ? mention : JSON.stringify(value).slice(1, -1);
  });
}

/** Of a list, or of git directories. The other generators ask a cluster or a forge, or combine several. */
function parametersOf(generator: Json, repository: Repository): JsonMap[] {
  if (get(generator, "list", "template") || get(generator, "git", "template")) return [];
  const isHere = mayBeAt(repository, textAt(generator, "git", "repoURL") ?? "");
  const directories = isHere ? listAt(generator, "git", "directories") : [];
  const pathsOf = (entry: Json): string[] => foldersMatching(textAt(entry, "path") ?? "", repository);
  const excluded = new Set(directories.filter((entry) => get(entry, "exclude")).flatMap(pathsOf));
  const paths = directories.flatMap(pathsOf).filter((path) => !excluded.has(path));
  return [
    ...listAt(generator, "list", "elements").filter(isMap),
    ...paths.map((path) => ({ path, "path.path": path, "path.basename": basename(path) })),
  ];
}

/** Each part of the glob is for one level. Argo CD passes over hidden folders. */
function foldersMatching(glob: string, repository: Repository): string[] {
  let folders = [repository.root];
  for (const part of glob.split("/").filter(Boolean)) {
    const below = folders.flatMap((folder) => entriesIn(repository, folder).folders);
    folders = below.filter((folder) => picomatch.isMatch(basename(folder), part));
  }
  return folders.map((folder) => slashed(repository.root, folder));
}
