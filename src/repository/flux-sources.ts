/** Tells which of Flux's sources hold this repository's files. */

import { posix } from "node:path";
import { get, groupBy, type Json, type JsonMap, listAt, textAt } from "../base/data.ts";
import { resourceName } from "../kubernetes/resource.ts";
import { mayBeAt, type Repository } from "./repository.ts";

/** The files of a source. */
export interface Artifact {
  /** The folder of the repository that is their root. */
  start: string;
  /** What the source leaves out, as in a `.gitignore`. */
  ignore: string;
}

/** What a `sourceRef` may stand for. Each cluster of a repository can have its own source of one name. */
export type Artifacts = (sourceRef: Json | undefined) => Artifact[];

const FETCHED_KINDS = ["GitRepository", "OCIRepository"];

export function indexArtifacts(objects: JsonMap[], repository: Repository): Artifacts {
  const withUrl = objects.filter((data) => textAt(data, "spec", "url"));
  const sources = groupBy(withUrl, (data) => `${data.kind} ${resourceName(data)}`);

  function fetched(sourceRef: Json | undefined): Artifact[] {
    const kind = textAt(sourceRef, "kind") ?? "";
    const found = sources.get(`${kind} ${textAt(sourceRef, "name")}`);
    // A source that no file describes is the one that Flux was set up with.
    if (!found) return FETCHED_KINDS.includes(kind) ? [{ start: "", ignore: "" }] : [];
    return found
      .filter((data) => mayBeAt(repository, textAt(data, "spec", "url") ?? ""))
      .map((data) => ({ start: "", ignore: textAt(data, "spec", "ignore") ?? "" }));
  }

  const generators = objects.filter(({ kind }) => kind === "ArtifactGenerator");
  const generated = generators.flatMap((generator) => {
    const ours = listAt(generator, "spec", "sources").filter((source) => fetched(source).length > 0);
    const aliases = ours.map((source) => `@${textAt(source, "alias")}`);
    return listAt(generator, "spec", "artifacts").flatMap((artifact) => {
      const [start, ...others] = new Set(listAt(artifact, "copy").map((copy) => startOf(copy, aliases)));
      return start === undefined || others.length > 0 ? [] : [{ name: get(artifact, "name"), start, ignore: "" }];
    });
  });
  const byName = groupBy(generated, ({ name }) => name);
  return (sourceRef) =>
    get(sourceRef, "kind") === "ExternalArtifact" ? (byName.get(get(sourceRef, "name")) ?? []) : fetched(sourceRef);
}

/** `@repo/apps/base/**` to `@artifact/base/` starts at `/apps`. Undefined for a copy that lays the files out anew. */
function startOf(copy: Json, aliases: string[]): string | undefined {
  const [, alias = "", from = ""] = /^(@[^/]+)((?:\/[^*]*)?)\/\*\*$/.exec(textAt(copy, "from") ?? "") ?? [];
  const to = posix.normalize(`${textAt(copy, "to")?.replace("@artifact", "")}/`).slice(0, -1);
  const isPlain = aliases.includes(alias) && from.endsWith(to) && !get(copy, "exclude");
  return isPlain ? from.slice(0, from.length - to.length) : undefined;
}
