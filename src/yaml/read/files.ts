/**
 * The files that a run may read. Every file of a kustomize tree or a repository is read through `Files`. So one place
 * checks that a path is allowed, and a file from an earlier commit or an unsaved edit can replace the file on disk.
 */

import { existsSync, lstatSync, readdirSync, readlinkSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { attempt, codeOf, InputError } from "../../base/errors.ts";
import { fileNameOf, systemPath, withAncestors } from "../../base/paths.ts";
import { readSource } from "./bytes.ts";
import { AliasLedger } from "./ledger.ts";
import { LIMITS } from "./limits.ts";
import type { Dialect } from "./scalars.ts";
import type { Source } from "./source.ts";

export interface Found {
  /** The path with symbolic links resolved, as far as the path exists. */
  path: string;
  /** Only a regular file is a "file", so a pipe or a device is "missing". A path that is "outside" may not be read. */
  type: "file" | "folder" | "missing" | "outside";
}

/**
 * A stand-in is a file that is read in place of another, such as its version from an earlier commit. This type maps a
 * file's real path to the path of its stand-in. Undefined makes the file count as deleted.
 */
export type StandIns = Map<string, string | undefined>;

/**
 * What has been read, keyed by the path on disk, so that `Files` objects with different `StandIns` can share a cache.
 */
interface Cache {
  sources: Map<string, Source>;
  /** The total length of the cached sources' texts. */
  size: number;
  facts: Map<unknown, Map<string, boolean>>;
  aliases: AliasLedger;
}

/** The cached sources are dropped at this total length, since a parsed text takes many times its own size in memory. */
const CACHE_SIZE = 2 ** 24;
const MOST_LINKS = 40;

export class Files {
  /** Whether a real path may be read. Undefined if every path may be read. */
  readonly isAllowed: ((path: string) => boolean) | undefined;
  readonly #standIns: StandIns;
  /** For each folder, the names that `StandIns` adds to that folder. */
  readonly #standInNames = new Map<string, Set<string>>();
  readonly #found = new Map<string, Found>();
  readonly #cache: Cache;

  constructor(isAllowed?: (path: string) => boolean, standIns: StandIns = new Map(), cache?: Cache) {
    this.isAllowed = isAllowed;
    this.#standIns = standIns;
    this.#cache = cache ?? {
      sources: new Map(),
      size: 0,
      facts: new Map(),
      aliases: new AliasLedger(LIMITS.allAliasedBytes),
    };
    for (const path of [...standIns].flatMap(([path, standIn]) => (standIn ? withAncestors(path).slice(0, -1) : []))) {
      const names = this.#standInNames.get(dirname(path)) ?? new Set();
      this.#standInNames.set(dirname(path), names.add(basename(path)));
    }
  }

  with(standIns: StandIns): Files {
    return new Files(this.isAllowed, new Map([...this.#standIns, ...standIns]), this.#cache);
  }

  find(first: string, ...rest: string[]): Found {
    const known = rest.length === 0 ? this.#found.get(first) : undefined;
    const found = known ?? this.#follow(resolve(first, ...rest), 0);
    return this.isAllowed?.(found.path) === false ? { path: found.path, type: "outside" } : found;
  }

  /** The path with links resolved. Undefined unless the path has the given type and may be read. */
  real(type: "file" | "folder", first: string, ...rest: string[]): string | undefined {
    const found = this.find(first, ...rest);
    return found.type === type ? found.path : undefined;
  }

  /**
   * The path from which to read a file: the path that `StandIns` gives, or else the file's real path. Throws if the
   * file is missing or may not be read.
   */
  onDisk(file: string): string {
    const { path, type } = this.find(file);
    if (type === "file") return this.#standIns.get(path) ?? path;
    throw new InputError(
      type === "outside" ? "this file lies outside the repository" : "this path is not a readable file",
      { file },
    );
  }

  read(path: string, dialect: Dialect = "kustomize"): Source {
    const onDisk = this.onDisk(path);
    const cache = this.#cache;
    const known = cache.sources.get(`${dialect} ${onDisk}`);
    if (known) return known;
    const source = readSource(onDisk, dialect, this.find(path).path);
    source.aliases.reportTo(cache.aliases, source.file);
    cache.size += source.text.length;
    if (cache.size > CACHE_SIZE) Object.assign(cache, { sources: new Map(), size: source.text.length });
    cache.sources.set(`${dialect} ${onDisk}`, source);
    return source;
  }

  /** For a search of a file's text. A file that cannot be read counts as empty. */
  textOrEmpty(path: string): string {
    return attempt(() => this.read(path).text) ?? "";
  }

  /** Runs `test` on the file's path on disk, and remembers the answer for that test and that file. */
  check(path: string, test: (onDisk: string) => boolean): boolean {
    const onDisk = this.onDisk(path);
    const answers = this.#cache.facts.get(test) ?? new Map<string, boolean>();
    const answer = answers.get(onDisk) ?? test(onDisk);
    this.#cache.facts.set(test, answers.set(onDisk, answer));
    return answer;
  }

  /** The sorted names in a folder. `folder` must have its links resolved. */
  names(folder: string): string[] {
    const standIns = this.#standInNames.get(folder);
    const real = systemPath(folder);
    const onDisk = standIns && !existsSync(real) ? [] : readdirSync(real, { withFileTypes: true, encoding: "buffer" });
    const names = new Set(standIns);
    for (const entry of onDisk) {
      const name = fileNameOf(entry.name);
      const path = join(folder, name);
      const isReplaced = this.#standIns.has(path) || standIns?.has(name);
      if (!isReplaced && (entry.isFile() || entry.isDirectory()))
        this.#found.set(path, { path, type: entry.isFile() ? "file" : "folder" });
      names.add(name);
    }
    return [...names].sort();
  }

  /** The sorted paths in a folder whose links are resolved. Links to files are listed, and links to folders are not. */
  list(folder: string): { files: string[]; folders: string[] } {
    const paths = this.names(folder).map((name) => join(folder, name));
    return {
      files: paths.filter((path) => this.real("file", path)),
      folders: paths.filter((path) => this.real("folder", path) === path),
    };
  }

  /**
   * The files at any depth below `top`, and the folders that could not be listed. `top` must have its links resolved. A
   * subfolder is searched only if `enters` accepts its name.
   */
  walk(top: string, enters: (name: string) => boolean): { files: string[]; unreadable: string[] } {
    const [files, unreadable, waiting]: [string[], string[], string[]] = [[], [], [top]];
    for (let folder = waiting.pop(); folder !== undefined; folder = waiting.pop()) {
      const listed = attempt(() => this.list(folder));
      if (!listed) unreadable.push(folder);
      for (const file of listed?.files ?? []) files.push(file);
      for (const below of listed?.folders.reverse() ?? []) if (enters(basename(below))) waiting.push(below);
    }
    return { files, unreadable };
  }

  #follow(path: string, links: number): Found {
    const known = this.#found.get(path);
    if (known) return known;
    if (dirname(path) === path) return { path, type: "folder" };
    const parent = this.#follow(dirname(path), links);
    const real = join(parent.path, basename(path));
    const found: Found = parent.type === "folder" ? this.#lookAt(real, links) : { path: real, type: "missing" };
    // A missing path is not cached, since it may appear later, as when kustomize pulls a chart.
    if (found.type !== "missing") this.#found.set(path, found);
    return found;
  }

  #lookAt(path: string, links: number): Found {
    if (this.#standInNames.has(path)) return { path, type: "folder" };
    const onDisk = this.#standIns.has(path) ? this.#standIns.get(path) : path;
    if (onDisk === undefined || links > MOST_LINKS) return { path, type: "missing" };
    try {
      const stats = lstatSync(systemPath(onDisk), { throwIfNoEntry: false });
      if (stats?.isSymbolicLink()) {
        const target = fileNameOf(readlinkSync(systemPath(onDisk), "buffer"));
        return this.#follow(resolve(dirname(path), target), links + 1);
      }
      return { path, type: stats?.isFile() ? "file" : stats?.isDirectory() ? "folder" : "missing" };
    } catch (error) {
      // A denied path counts as a file, so that reading it reports the permission error. Any other error means that no
      // file can have this name.
      return { path, type: codeOf(error) === "EACCES" ? "file" : "missing" };
    }
  }
}
