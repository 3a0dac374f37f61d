/** One version of a kpt package: its Kptfiles, and its resources as kpt tells them apart. */

import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { get, type Json, textAt } from "../base/data.ts";
import { attempt } from "../base/errors.ts";
import { ignoreMatcher } from "../base/match.ts";
import { withAncestors } from "../base/paths.ts";
import { holdsPorts, POD_KINDS, portKindNames } from "../kubernetes/kinds.ts";
import { annotationText, groupOf, resourceName, statedNamespace } from "../kubernetes/resource.ts";
import { decode } from "../yaml/read/bytes.ts";
import { placeOf, type Resource, readResources } from "../yaml/read/resources.ts";
import type { Source } from "../yaml/read/source.ts";
import { bytesAt, type FolderSnapshot } from "./snapshot.ts";

/** kpt merges only these. */
const RESOURCE_FILE = /\.ya?ml$/;
const KPTFILE = "Kptfile";
const UPSTREAM_IDENTIFIER = "internal.kpt.dev/upstream-identifier";

/** `metadata: # kpt-merge: NAMESPACE/NAME`, which keeps the upstream's name when a resource is renamed. */
const MERGE_COMMENT = /metadata:[ \t]+#[ \t]*kpt-merge:[ \t]*([^\s/]*)\/(\S*)/y;

export interface PackageResource {
  resource: Resource;
  /** Its file, from the top of the package. */
  path: string;
  /** What kpt matches it by, within its file. */
  id: string;
  /** What it is upstream, even where a tool has dropped its comment. */
  upstreamId: string;
}

/** Where a package was fetched from. */
export interface Lock {
  repo: string;
  directory: string;
  commit: string;
}

interface Kptfile {
  /** Undefined in a package that has no upstream of its own. */
  upstream: Json | undefined;
  lock: Lock | undefined;
  mergesResources: boolean;
}

export class PackageVersion {
  readonly #snapshot: FolderSnapshot;
  readonly #nameOf: (path: string) => string;
  readonly #resources = new Map<string, PackageResource[]>();
  #resourceFiles: string[] | undefined;

  /** `nameOf` gives a file the name that messages use. */
  constructor(snapshot: FolderSnapshot, nameOf: (path: string) => string) {
    this.#snapshot = snapshot;
    this.#nameOf = nameOf;
  }

  /** The files that kpt reads. */
  get resourceFiles(): string[] {
    const isRead = (path: string): boolean => RESOURCE_FILE.test(path) && this.#has(path) && !this.#isIgnored(path);
    this.#resourceFiles ??= [...this.#snapshot.keys()].filter(isRead);
    return this.#resourceFiles;
  }

  kptfile(folder: string): Kptfile | undefined {
    const data = this.#source(posix.join(folder, KPTFILE))?.documents[0]?.data;
    if (data === undefined) return undefined;
    const locked = (field: string): string => String(get(data, "upstreamLock", "git", field) ?? "");
    const lock = { repo: locked("repo"), directory: locked("directory"), commit: locked("commit") };
    return {
      upstream: get(data, "upstream", "git") ?? undefined,
      lock: lock.commit ? lock : undefined,
      mergesResources: (textAt(data, "upstream", "updateStrategy") ?? "resource-merge") === "resource-merge",
    };
  }

  /** Those that hold ports. */
  resourcesAt(path: string): PackageResource[] {
    const source = this.#resources.has(path) ? undefined : this.#source(path);
    if (source) this.#resources.set(path, portResourcesIn(source, path));
    return this.#resources.get(path) ?? [];
  }

  find(path: string, id: string): PackageResource | undefined {
    return this.resourcesAt(path).find((one) => one.id === id);
  }

  /** The one resource with that identity upstream, in whichever file. */
  only(upstreamId: string): PackageResource | undefined {
    const all = this.resourceFiles.flatMap((path) => attempt(() => this.resourcesAt(path)) ?? []);
    const [found, another] = all.filter((one) => one.upstreamId === upstreamId);
    return another ? undefined : found;
  }

  #has(path: string): boolean {
    return bytesAt(this.#snapshot, path) !== undefined;
  }

  /** A `.krmignore` has git's patterns, and covers its own package without the subpackages. */
  #isIgnored(path: string): boolean {
    const folder = withAncestors(posix.dirname(path)).find((one) => this.#has(posix.join(one, KPTFILE))) ?? ".";
    const patterns = String(bytesAt(this.#snapshot, posix.join(folder, ".krmignore")) ?? "");
    return ignoreMatcher(patterns)(posix.relative(folder, path));
  }

  #source(path: string): Source | undefined {
    const bytes = bytesAt(this.#snapshot, path);
    return bytes && decode(bytes, this.#nameOf(path), "kustomize");
  }
}

export function hasKptfile(folder: string): boolean {
  return existsSync(join(folder, KPTFILE));
}

export function portResourcesIn(source: Source, path: string): PackageResource[] {
  const kinds = portKindNames(POD_KINDS);
  return readResources(source, { wants: (kind) => kinds.has(kind) })
    .filter(({ data }) => holdsPorts(data, POD_KINDS))
    .map((resource) => {
      const { data } = resource;
      MERGE_COMMENT.lastIndex = placeOf(resource, ["metadata"]).offset ?? 0;
      const [, namespace = statedNamespace(data), name = resourceName(data)] = MERGE_COMMENT.exec(source.text) ?? [];
      const idIn = (space: string): string => [groupOf(data), data.kind, space, name].join("|");
      const upstreamId = annotationText(data, UPSTREAM_IDENTIFIER) ?? idIn(namespace || "default");
      return { resource, path, id: idIn(namespace ?? ""), upstreamId };
    });
}
