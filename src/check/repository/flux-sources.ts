/** Works out which Flux sources hold this repository's files. */

import { dirname, join, posix } from "node:path";
import { get, groupBy, type Json, type JsonMap, listAt, textAt } from "../../base/data.ts";
import { isInside, withAncestors } from "../../base/paths.ts";
import { isPlaceholder, resourceName } from "../../kubernetes/resource.ts";
import { mayBeAt, type Repository } from "./repository.ts";

/** The files that a Flux source provides. */
interface Artifact {
  /**
   * The artifact's root folder, relative to the repository's root. Undefined for an OCIRepository or a Bucket, which
   * may have been uploaded from any folder.
   */
  start: string | undefined;
  /** The source's `spec.ignore`, in the syntax of `.gitignore`. */
  ignore: string;
  /** The folders that the source's `spec.include` fills with files from other repositories. */
  included: string[];
}

/**
 * Finds the artifacts that a `sourceRef` may mean. There can be several, as each cluster may define a source of that
 * name.
 */
export type Artifacts = (sourceRef: Json | undefined) => Artifact[];

const FETCHED_KINDS = ["GitRepository", "OCIRepository", "Bucket"];

export function indexArtifacts(objects: JsonMap[], repository: Repository): Artifacts {
  // A source with no URL or bucket name is only a patch for another source.
  const whole = objects.filter((data) => textAt(data, "spec", "url") ?? textAt(data, "spec", "bucketName"));
  const sources = groupBy(whole, (data) => `${data.kind} ${resourceName(data)}`);

  function fetched(sourceRef: Json | undefined): Artifact[] {
    const kind = textAt(sourceRef, "kind") ?? "";
    if (!FETCHED_KINDS.includes(kind)) return [];
    const mayBeHere = (url: string | undefined): boolean => !url || isPlaceholder(url) || mayBeAt(repository, url);
    // A source that the repository does not define is taken to be Flux's bootstrap source, which is this repository.
    return (sources.get(`${kind} ${textAt(sourceRef, "name")}`) ?? [{}])
      .filter((data) => mayBeHere(textAt(data, "spec", "url")))
      .map((data) => ({
        start: kind === "GitRepository" ? "" : undefined,
        ignore: textAt(data, "spec", "ignore") ?? "",
        included: listAt(data, "spec", "include").flatMap(
          (include) => textAt(include, "toPath") || (textAt(include, "repository", "name") ?? []),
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

/**
 * Finds the first artifact whose root folder `holds` accepts. Where the root is unknown, it tries the repository's root
 * and then each folder above `file`, which is the file that has the `sourceRef`.
 */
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

/**
 * The folder of the repository that one `copy` of an ArtifactGenerator makes the artifact's root: copying
 * `@repo/apps/base/**` to `@artifact/base/` gives `/apps`. Undefined if the copy renames, picks or excludes files, or
 * reads another repository.
 */
function startOf(copy: Json, aliases: string[]): string | undefined {
  const [, alias = "", from = ""] = /^(@[^/]+)((?:\/[^*]*)?)\/\*\*$/.exec(textAt(copy, "from") ?? "") ?? [];
  const to = posix.normalize(`${textAt(copy, "to")?.replace("@artifact", "")}/`).slice(0, -1);
  const isPlain = aliases.includes(alias) && from.endsWith(to) && !get(copy, "exclude");
  return isPlain ? from.slice(0, from.length - to.length) : undefined;
}
