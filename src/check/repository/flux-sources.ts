/** Tells which of Flux's sources hold this repository's files. */

import { dirname, join, posix } from "node:path";
import { get, groupBy, type Json, type JsonMap, listAt, textAt } from "../../base/data.ts";
import { isInside, withAncestors } from "../../base/paths.ts";
import { isPlaceholder, resourceName } from "../../kubernetes/resource.ts";
import { mayBeAt, type Repository } from "./repository.ts";

/** The files of a source. */
interface Artifact {
  /** The folder that is their root, from the repository's. Undefined where they were uploaded from some folder of it. */
  start: string | undefined;
  /** What the source leaves out, as in a `.gitignore`. */
  ignore: string;
  /** The folders that it fills with the files of other repositories. */
  included: string[];
}

/** What a `sourceRef` may stand for. Each cluster of a repository can have its own source of one name. */
export type Artifacts = (sourceRef: Json | undefined) => Artifact[];

const FETCHED_KINDS = ["GitRepository", "OCIRepository", "Bucket"];

export function indexArtifacts(objects: JsonMap[], repository: Repository): Artifacts {
  // One with no address is a patch of another.
  const whole = objects.filter((data) => textAt(data, "spec", "url") ?? textAt(data, "spec", "bucketName"));
  const sources = groupBy(whole, (data) => `${data.kind} ${resourceName(data)}`);

  function fetched(sourceRef: Json | undefined): Artifact[] {
    const kind = textAt(sourceRef, "kind") ?? "";
    if (!FETCHED_KINDS.includes(kind)) return [];
    const mayBeHere = (url: string | undefined): boolean => !url || isPlaceholder(url) || mayBeAt(repository, url);
    // A source that no file describes is the one that Flux was set up with.
    return (sources.get(`${kind} ${textAt(sourceRef, "name")}`) ?? [{}])
      .filter((data) => mayBeHere(textAt(data, "spec", "url")))
      .map((data) => ({
        start: kind === "GitRepository" ? "" : undefined,
        ignore: textAt(data, "spec", "ignore") ?? "",
        included: listAt(data, "spec", "include").flatMap(
          (one) => textAt(one, "toPath") || (textAt(one, "repository", "name") ?? []),
        ),
      }));
  }

  const generators = objects.filter(({ kind }) => kind === "ArtifactGenerator");
  const generated = generators.flatMap((generator) => {
    const ours = listAt(generator, "spec", "sources").filter((source) => fetched(source).length > 0);
    const aliases = ours.map((source) => `@${textAt(source, "alias")}`);
    return listAt(generator, "spec", "artifacts").flatMap((artifact) => {
      const [start, ...others] = new Set(listAt(artifact, "copy").map((copy) => startOf(copy, aliases)));
      return start === undefined || others.length > 0
        ? []
        : [{ name: get(artifact, "name"), start, ignore: "", included: [] }];
    });
  });
  const byName = groupBy(generated, ({ name }) => name);
  return (sourceRef) =>
    get(sourceRef, "kind") === "ExternalArtifact" ? (byName.get(get(sourceRef, "name")) ?? []) : fetched(sourceRef);
}

/** An artifact, with the real folder that is its root. */
export type Located = Artifact & { top: string };

/** The first of the artifacts in which `holds` finds what is wanted. `file` has the object that refers to them. */
export function locateArtifact(
  artifacts: Artifact[],
  file: string,
  root: string,
  holds: (top: string) => unknown,
): Located | undefined {
  const above = withAncestors(dirname(file)).filter((folder) => isInside(root, folder));
  return artifacts
    .flatMap((artifact) =>
      (artifact.start === undefined ? [root, ...above] : [join(root, artifact.start)]).map((top) => ({
        ...artifact,
        top,
      })),
    )
    .find(({ top }) => holds(top));
}

/** `@repo/apps/base/**` to `@artifact/base/` starts at `/apps`. Undefined for a copy that lays the files out anew. */
function startOf(copy: Json, aliases: string[]): string | undefined {
  const [, alias = "", from = ""] = /^(@[^/]+)((?:\/[^*]*)?)\/\*\*$/.exec(textAt(copy, "from") ?? "") ?? [];
  const to = posix.normalize(`${textAt(copy, "to")?.replace("@artifact", "")}/`).slice(0, -1);
  const isPlain = aliases.includes(alias) && from.endsWith(to) && !get(copy, "exclude");
  return isPlain ? from.slice(0, from.length - to.length) : undefined;
}
