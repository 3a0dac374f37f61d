/** One version of a kpt package: its Kptfiles and its resources, identified as kpt identifies them. */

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

/** kpt merges resources only in files with these extensions. */
const RESOURCE_FILE = /\.ya?ml$/;
const KPTFILE = "Kptfile";
const UPSTREAM_IDENTIFIER = "internal.kpt.dev/upstream-identifier";

/** kpt's comment `metadata: # kpt-merge: NAMESPACE/NAME`, which records the upstream name of a renamed resource. */
const MERGE_COMMENT = /metadata:[ \t]+#[ \t]*kpt-merge:[ \t]*([^\s/]*)\/(\S*)/y;

export interface PackageResource {
  resource: Resource;
  /** The resource's file, relative to the top of the package. */
  path: string;
  /** The id by which kpt matches the resource within one file: group, kind, and upstream namespace and name. */
  id: string;
  /**
   * The resource's identity upstream. kpt's annotation preserves this id even if a tool drops the `kpt-merge` comment.
   */
  upstreamId: string;
}

/** The Kptfile's `upstreamLock`: where the package was fetched from. */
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

  /** `nameOf` turns a path in the package into the file name to use in messages. */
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

  /** The Services and workloads in one file. */
  resourcesAt(path: string): PackageResource[] {
    const source = this.#resources.has(path) ? undefined : this.#source(path);
    if (source) this.#resources.set(path, portResourcesIn(source, path));
    return this.#resources.get(path) ?? [];
  }

  find(path: string, id: string): PackageResource | undefined {
    return this.resourcesAt(path).find((resource) => resource.id === id);
  }

  /** The resource with this upstream identity, in any file. Undefined if no resource or several resources have it. */
  only(upstreamId: string): PackageResource | undefined {
    const resources = this.resourceFiles.flatMap((path) => attempt(() => this.resourcesAt(path)) ?? []);
    const [found, another] = resources.filter((resource) => resource.upstreamId === upstreamId);
    return another ? undefined : found;
  }

  #has(path: string): boolean {
    return bytesAt(this.#snapshot, path) !== undefined;
  }

  /** A `.krmignore` uses the patterns of `.gitignore`. It applies to its own package, but not to subpackages. */
  #isIgnored(path: string): boolean {
    const folder = withAncestors(posix.dirname(path)).find((parent) => this.#has(posix.join(parent, KPTFILE))) ?? ".";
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
