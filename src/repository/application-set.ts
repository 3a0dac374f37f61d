/** The Applications of an Argo CD ApplicationSet, as far as the repository alone tells them. */

import { basename, posix } from "node:path";
import { get, isMap, type Json, type JsonMap, listAt, mapAt, textAt } from "../base/data.ts";
import { globMatcher } from "../base/match.ts";
import { slashed } from "../base/paths.ts";
import { resourceName } from "../kubernetes/resource.ts";
import { argoDeclarations } from "./argo.ts";
import { listFolder } from "./contents.ts";
import type { Declaration, GitOpsObject } from "./objects.ts";
import { mayBeAt, type RepositoryContext } from "./repository.ts";

/** Only plain parameters are filled in. If some Application needs more than that, the set also counts as skipped. */
export function applicationSetDeclarations(
  { data, origin, patches }: GitOpsObject,
  context: RepositoryContext,
): Declaration[] {
  const template = JSON.stringify(mapAt(data, "spec", "template"));
  const hasPatch = Boolean(get(data, "spec", "templatePatch"));
  const generated = listAt(data, "spec", "generators").map((generator) =>
    hasPatch ? undefined : parametersOf(generator, context),
  );
  const applications = generated
    .flatMap((all) => all ?? [])
    .map((parameters) => mapAt(JSON.parse(filledIn(template, parameters))));
  const complete = applications.filter((application) => !JSON.stringify(sourcesIn(application)).includes("{{"));
  const followed = complete.flatMap((application) =>
    argoDeclarations({ data: application, origin: origin.at("spec", "template"), patches }, context),
  );
  if (complete.length === applications.length && generated.every(Boolean)) return followed;
  const skipped = { reason: "whose Applications the files do not tell", mayPatch: patchedFolders(data, context) };
  return [
    ...followed,
    { noun: "ApplicationSet", controller: "Argo CD", name: resourceName(data), place: origin.place, skipped },
  ];
}

function sourcesIn(application: Json | undefined): JsonMap[] {
  return [get(application, "spec", "source"), ...listAt(application, "spec", "sources")].filter(isMap);
}

/** A glob for what its Applications may build with patches or components of their own. */
function patchedFolders(data: JsonMap, { repository }: RepositoryContext): string | undefined {
  const { template, ...rest } = mapAt(data, "spec");
  const addsSteps = (value: Json): boolean => /patches|components|plugin/.test(JSON.stringify(value));
  const mayBeHere = (url = ""): boolean => url.includes("{{") || mayBeAt(repository, url);
  // A `templatePatch`, or a generator's own template, may set any path.
  if (/patches|components/.test(JSON.stringify(rest))) return "**";
  const sources = sourcesIn(template).filter((source) => addsSteps(source) && mayBeHere(textAt(source, "repoURL")));
  const globs = sources.map((source) =>
    posix
      .join(textAt(source, "path") ?? "")
      .replace(/\{\{.*/s, "*")
      .replace(/\/$/, ""),
  );
  return globs.length > 0 ? `{${globs.join()}}` : undefined;
}

function filledIn(template: string, parameters: JsonMap): string {
  return template.replace(/\{\{ *\.?([\w.-]+) *\}\}/g, (mention, name: string) => {
    const value = textAt(parameters, name);
    return value === undefined ? mention : JSON.stringify(value).slice(1, -1);
  });
}

/** Of a list, or of git directories. Undefined for the other generators, which ask a cluster or a forge, or combine several. */
function parametersOf(generator: Json, context: RepositoryContext): JsonMap[] | undefined {
  const { list, git } = mapAt(generator);
  if (get(list, "template") || get(git, "template") || get(list, "elementsYaml")) return undefined;
  if (list) return listAt(list, "elements").filter(isMap);
  if (!get(git, "directories") || !mayBeAt(context.repository, textAt(git, "repoURL") ?? "")) return undefined;
  const directories = listAt(git, "directories");
  const pathsOf = (entry: Json): string[] => foldersMatching(textAt(entry, "path") ?? "", context);
  const excluded = new Set(directories.filter((entry) => get(entry, "exclude")).flatMap(pathsOf));
  const paths = directories.flatMap(pathsOf).filter((path) => !excluded.has(path));
  return paths.map((path) => ({ path, "path.path": path, "path.basename": basename(path) }));
}

/** Each part of the glob is for one level. Argo CD passes over hidden folders. */
function foldersMatching(glob: string, context: RepositoryContext): string[] {
  let folders = [context.root];
  for (const matches of glob
    .split("/")
    .filter(Boolean)
    .map((part) => globMatcher(part))) {
    const below = folders.flatMap((folder) => listFolder(folder, context).folders);
    folders = below.filter((folder) => !basename(folder).startsWith(".") && matches(basename(folder)));
  }
  return folders.map((folder) => slashed(context.root, folder));
}
