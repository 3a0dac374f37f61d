/** Works out which upstream versions kpt merged into a folder, and fetches those versions. */

import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, posix, resolve } from "node:path";
import { equal } from "../base/data.ts";
import { attempt, InputError, messageOf } from "../base/errors.ts";
import { git } from "../base/git.ts";
import { withAncestors } from "../base/paths.ts";
import type { Workspace } from "../base/workspace.ts";
import { type Lock, PackageVersion } from "./package.ts";
import { takeSnapshot } from "./snapshot.ts";

/** One three-way merge that kpt made of a package's upstream. */
export interface UpstreamChange {
  /** The folder of the package or subpackage, relative to the package that is being updated. */
  folder: string;
  from: PackageVersion;
  to: PackageVersion;
}

/** The empty base version, for a package that has never been fetched. */
const NOTHING = new PackageVersion(new Map(), (path) => path);

export class Upstreams {
  readonly #before: PackageVersion;
  readonly #after: PackageVersion;
  readonly #workspace: Workspace;
  readonly #fetched = new Map<string, PackageVersion>();

  /** Takes the local package as it was `before` and `after` kpt's update. */
  constructor(before: PackageVersion, after: PackageVersion, workspace: Workspace) {
    this.#before = before;
    this.#after = after;
    this.#workspace = workspace;
  }

  /**
   * The merges that kpt made into a folder's files, in kpt's order. A subpackage first gets the changes from its
   * parents' upstreams, and then the changes from its own upstream. Empty if a strategy other than `resource-merge` was
   * involved.
   */
  async changesIn(folder: string): Promise<UpstreamChange[]> {
    const packages = withAncestors(folder)
      .filter((parent) => this.#after.kptfile(parent)?.upstream !== undefined)
      .reverse();
    const nearest = packages.at(-1);
    return nearest === undefined ? [] : ((await this.#changesOf(nearest, packages.slice(0, -1))) ?? []);
  }

  /** The merges into one package. The last merge is from the package's own upstream. */
  async #changesOf(folder: string, parents: string[]): Promise<UpstreamChange[] | undefined> {
    const updated = this.#after.kptfile(folder);
    if (!updated?.mergesResources) return undefined;
    const local = this.#before.kptfile(folder);
    let { upstream, lock } = local ?? {};
    const changes: UpstreamChange[] = [];
    for (const [i, parent] of parents.entries()) {
      const change = await this.#ownChange(parent, parents.slice(0, i));
      const inParent = posix.relative(parent, folder);
      const [from, to] = [change.from.kptfile(inParent), change.to.kptfile(inParent)];
      // kpt stops updating a subpackage from its parent once the user has given the subpackage another upstream.
      if (!to || (upstream !== undefined && !equal(upstream, from?.upstream))) continue;
      if (local && !local.mergesResources) return undefined;
      changes.push(change);
      upstream = to.upstream;
      // A parent that declares the subpackage without holding a fetched copy has no lock for the subpackage.
      if (!lock || lock.commit === from?.lock?.commit) lock = to.lock;
    }
    return [...changes, { folder, from: await this.#fetch(lock), to: await this.#fetch(updated.lock) }];
  }

  async #ownChange(folder: string, parents: string[]): Promise<UpstreamChange> {
    const change = (await this.#changesOf(folder, parents))?.at(-1);
    if (change) return change;
    const [from, to] = [this.#before.kptfile(folder)?.lock, this.#after.kptfile(folder)?.lock];
    return { folder, from: await this.#fetch(from), to: await this.#fetch(to) };
  }

  /**
   * Fetches the package exactly as committed. `kpt pkg get` would also fetch subpackages that the update did not need.
   */
  async #fetch(lock: Lock | undefined): Promise<PackageVersion> {
    if (!lock) return NOTHING;
    const known = this.#fetched.get(JSON.stringify(lock));
    if (known) return known;
    const name = (path: string): string =>
      `upstream's ${posix.join(lock.directory, path)} at ${lock.commit.slice(0, 12)}`;
    const folder = await checkOut(lock, this.#workspace).catch((error) => {
      // Hide the credentials in a URL, which may be a password or a token.
      const cause = messageOf(error).replace(/(?<=\/\/)[^/\s]*@/g, "");
      throw new InputError(`cannot fetch ${name(".")}, so the package stays as it was: ${cause}`);
    });
    const version = new PackageVersion(takeSnapshot(folder), name);
    this.#fetched.set(JSON.stringify(lock), version);
    return version;
  }
}

/**
 * Checks the locked package out into a new folder. kpt has just fetched the commit into its cache, so the remote
 * repository is contacted only if the commit is not found in that cache.
 */
async function checkOut({ repo, directory, commit }: Lock, workspace: Workspace): Promise<string> {
  const folder = workspace.folder();
  const cache = resolve(process.env.KPT_CACHE_DIR || join(homedir(), ".kpt", "repos"));
  const stores = (attempt(() => readdirSync(cache)) ?? []).map((name) => join(cache, name, ".git", "objects"));
  const withCache = { env: { GIT_ALTERNATE_OBJECT_DIRECTORIES: stores.filter(existsSync).join(delimiter) } };
  const tree = ["read-tree", "-u", "--reset", "--", `${commit}:${posix.join("/", directory).slice(1)}`];
  await git(workspace, folder, ["init", "--template="]);
  await git(workspace, folder, tree, withCache).catch(async () => {
    await git(workspace, folder, ["fetch", "--depth=1", "--", repo, commit], { mayPrompt: true });
    await git(workspace, folder, tree);
  });
  return folder;
}
