/**
 * The repository at the commit of `--since`. Tells which deployables the change can affect, and what they deployed
 * before the change.
 */

import { existsSync } from "node:fs";
import { groupBy } from "../../base/data.ts";
import { isExpected } from "../../base/errors.ts";
import { perObject } from "../../base/memo.ts";
import { inParallel } from "../../base/parallel.ts";
import { systemPath } from "../../base/paths.ts";
import { type Deployed, indexDeployed } from "../../cluster/model/deployed.ts";
import type { ApplyMethod } from "../../kubernetes/apply-method.ts";
import { type Finding, keyOfFinding } from "../../kubernetes/findings/finding.ts";
import { annotationText, resourceId, withNamespace } from "../../kubernetes/resource.ts";
import type { Context } from "../../kustomize/follow.ts";
import { readsOf } from "../../kustomize/load/graph.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { type Checked, checkOne } from "../check.ts";
import { renderDelivered } from "../delivered.ts";
import { placedFindings } from "../placed.ts";
import { type Deployable, settingsFor, signatureOf, withFollowing, withStandIns } from "../render/deployable.ts";
import { filesOf } from "../render/stages.ts";
import type { Change } from "../repository/change.ts";
import { type Plan, planRepository, selectDeployables } from "../repository/plan.ts";
import type { RepositoryContext } from "../repository/repository.ts";
import { indexPredecessors, type PredecessorOf, sourcesAround } from "./predecessors.ts";
import { changesRevision, RevisionReader } from "./revisions.ts";

interface EarlierManifest {
  resource: Resource;
  method: ApplyMethod;
  migratesFirst: boolean;
  namespace: string | undefined;
}

export async function openPast(change: Change, paths: string[], now: Plan): Promise<Past> {
  const { files, before } = change;
  const then = files.size > 0 ? await planRepository(paths, withStandIns(now.context, before), now) : now;
  return new Past(change, paths, now, then);
}

/**
 * Builds a deployable at the earlier commit only on demand, so that only the trees that the change affects are built.
 */
export class Past {
  readonly change: Change;
  readonly #context: RepositoryContext;
  readonly #revisions: RevisionReader;
  /** The deployables that the user's paths select at the earlier commit, by id. */
  readonly #selected: Map<string, Deployable>;
  readonly #predecessorOf: PredecessorOf;
  /** The earlier deployable that applied a file as a plain manifest, with no build. */
  readonly #plainUserOf: (file: string) => Deployable | undefined;
  /** Whether the Application that applied a file as a plain manifest still deploys that file. */
  readonly #isKeptByApplication: (file: string) => boolean;
  /** Renders an earlier source once, since each source of an Application is compared with all the earlier sources. */
  readonly #renderOnce: (source: Deployable) => Promise<EarlierManifest[] | undefined>;
  /** The plain manifests that were applied at the earlier commit, and that have been deleted since. */
  readonly #deleted: string[];

  constructor(change: Change, paths: string[], now: Plan, then: Plan) {
    const selected = selectDeployables(then, paths);
    const inRepository = paths.includes(then.context.root) ? selected : selectDeployables(then, [then.context.root]);
    this.change = change;
    this.#context = then.context;
    this.#renderOnce = perObject((source) => this.#render(source, true));
    this.#revisions = new RevisionReader(now.context);
    this.#selected = new Map(selected.map((deployable) => [deployable.id, deployable]));
    this.#predecessorOf = perObject(indexPredecessors(inRepository, then, now));
    const plain = inRepository.filter(filesOf);
    const users = new Map(plain.flatMap((user) => Array.from(user.reads.manifests, (file) => [file, user])));
    this.#plainUserOf = (file) => users.get(file);
    this.#isKeptByApplication = (file) => {
      const id = users.get(file)?.source?.applicationId;
      return id !== undefined && now.deployersOf(file).some(({ source }) => source?.applicationId === id);
    };
    this.#deleted = [...change.files].filter((file) => users.has(file) && !existsSync(systemPath(file)));
  }

  /**
   * A key for what an Argo CD source was at the earlier commit. Two sources that are alike today can share one check
   * only if their keys are equal too.
   */
  historyOf(deployable: Deployable): string {
    const before = deployable.source && this.#predecessorOf(deployable);
    if (!before) return "";
    const revisions = (side: Deployable, otherSide: Deployable): (string | undefined)[] =>
      sourcesAround(side).map((source) => (changesRevision(source, otherSide) ? source.source?.revision?.name : ""));
    return JSON.stringify([
      sourcesAround(before).map(signatureOf),
      migratesFirst(before) && migratesFirst(deployable),
      revisions(before, deployable),
      revisions(deployable, before),
      before.namespace === deployable.namespace || [before.namespace, deployable.namespace],
    ]);
  }

  /** Whether the change edits the deployable or a file that it reads. For a new `targetRevision`, see `isPromoted`. */
  isEdited(deployable: Deployable): boolean {
    if (this.change.files.size === 0) return false;
    const before = deployable.source ? this.#predecessorOf(deployable) : this.#selected.get(deployable.id);
    if (!before || before.source?.applicationId !== deployable.source?.applicationId) return true;
    const wayOf = (version: Deployable): string =>
      JSON.stringify([version.isDeployed, version.namespace, withFollowing(version).map(signatureOf)]);
    // The file of the Flux or Argo CD object is left out, since the signature shows whether the object changed.
    const readsChange = ({ reads }: Deployable): boolean => this.change.isReadBy({ ...reads, objects: new Set() });
    return (
      wayOf(before) !== wayOf(deployable) || [...withFollowing(deployable), ...withFollowing(before)].some(readsChange)
    );
  }

  /**
   * Whether the change reaches the deployable. Given one `file` of plain manifests, tells instead whether that file has
   * changed or is newly deployed.
   */
  readsChange(deployable: Deployable, file?: string): boolean {
    const isPlain = filesOf(deployable) !== undefined;
    if (!isPlain || file === undefined) return this.isEdited(deployable) || this.isPromoted(deployable);
    const isNewlyDeployed = deployable.object !== undefined && !this.#plainUserOf(file)?.object;
    return isNewlyDeployed || this.change.isReadBy(readsOf({ manifests: new Set([file]) }));
  }

  /** Whether `targetRevision` has changed, in this source or in a later source that may override its resources. */
  isPromoted(deployable: Deployable): boolean {
    return withFollowing(deployable).some(
      (part) => part.source && changesRevision(part, this.#predecessorOf(deployable)),
    );
  }

  /** The deployable, read from its new revision. */
  promoted(deployable: Deployable): Promise<Deployable> {
    return this.#revisions.read(deployable, this.#predecessorOf(deployable));
  }

  /**
   * All plain manifests are checked together, since a change to one file may break a reference in another. This drops
   * the findings that the unchanged files already had at the earlier commit.
   */
  async withoutOldFaults(checked: Checked): Promise<Checked> {
    const before = this.#selected.get(checked.deployable.id);
    const isUntouched = ({ place }: Finding): boolean => place !== undefined && !this.change.files.has(place.file);
    if (!before || !filesOf(before) || !placedFindings(checked, this.#context).some(isUntouched)) return checked;
    const old = new Set(
      placedFindings(await checkOne(before, this.#context), this.#context)
        .filter(isUntouched)
        .map(keyOfFinding),
    );
    const placed = placedFindings(checked, this.#context);
    return { ...checked, findings: checked.findings.filter((_, i) => !placed[i] || !old.has(keyOfFinding(placed[i]))) };
  }

  /** Whether any of the deployable's manifests was applied in another way at the commit. */
  changesMethod(deployable: Deployable): boolean {
    const before = [this.#predecessorOf(deployable), ...Array.from(deployable.reads.manifests, this.#plainUserOf)];
    return before.some(
      (earlier) => earlier && methodOf(earlier, this.#context) !== methodOf(deployable, this.#context),
    );
  }

  /**
   * What the deployable had deployed at the earlier commit, or undefined if that version cannot be built. `against`
   * holds the other objects that are known to be deployed.
   */
  async deployedBefore(
    deployable: Deployable,
    resources: Resource[],
    against: Resource[],
    isExact: boolean,
  ): Promise<Deployed | undefined> {
    const before = this.#predecessorOf(deployable);
    const isPlain = filesOf(deployable) !== undefined;
    // A kustomization or an Application may now deploy files that used to be applied as plain manifests.
    const takenUp = [...deployable.reads.manifests].filter(
      (file) => !deployable.source || !this.#isKeptByApplication(file),
    );
    if (isPlain && !before) return this.#byFile(deployable, takenUp, resources, against);
    const earlier = [await this.#read([...takenUp, ...(isPlain ? this.#deleted : [])])];
    const sources = before ? sourcesAround(before) : [];
    // A resource may have moved here from any other source of the Application.
    for (const source of sources) {
      const read = await this.#revisions.read(source, deployable);
      const built = await (sources.length > 1 ? this.#renderOnce(read) : this.#render(read, isExact));
      if (!built && source === before) return undefined;
      earlier.push(built ?? []);
    }
    return indexEarlier(earlier.flat(), against, deployable);
  }

  async #render(deployable: Deployable, isExact = false): Promise<EarlierManifest[] | undefined> {
    if (deployable.skipped) return [];
    try {
      const { resources } = await renderDelivered(deployable, { ...this.#context, isExact });
      const method = methodOf(deployable, this.#context);
      return resources.map((resource) => ({
        resource,
        method,
        migratesFirst: migratesFirst(deployable),
        namespace: deployable.namespace,
      }));
    } catch (error) {
      if (!isExpected(error)) throw error;
      return undefined;
    }
  }

  /** Reads the earlier version of each file that was applied as a plain manifest, and passes over the other files. */
  async #read(paths: string[]): Promise<EarlierManifest[]> {
    const read = await inParallel([...groupBy(paths, this.#plainUserOf)], async ([user, files]) =>
      user ? this.#render({ ...user, stages: [{ type: "files", files }] }) : [],
    );
    return read.flatMap((manifests) => manifests ?? []);
  }

  /**
   * Pairs plain manifests with their earlier versions. Many folders hold resources of the same name, so a manifest is
   * first looked for in its own file, and then among the manifests that have left their files.
   */
  async #byFile(
    deployable: Deployable,
    paths: string[],
    resources: Resource[],
    against: Resource[],
  ): Promise<Deployed> {
    const method = methodOf(deployable, this.#context);
    const differs = (file: string): boolean =>
      this.change.files.has(file) || methodOf(this.#plainUserOf(file) ?? deployable, this.#context) !== method;
    const earlier = await this.#read([...paths.filter(differs), ...this.#deleted]);
    const fileOf = ({ document }: Resource): string => document.source.file;
    const idOf = (resource: Resource): string => `${fileOf(resource)} ${resourceId(resource.data)}`;
    const staying = new Set(resources.map(idOf));
    const indexOf = (manifests: EarlierManifest[]): Deployed => indexEarlier(manifests, against, deployable);
    const moved = earlier.filter(({ resource }) => !staying.has(idOf(resource)));
    const [unchanged, amongMoved] = [indexOf([]), indexOf(moved)];
    const byFile = groupBy(earlier, ({ resource }) => fileOf(resource));
    const inFile = new Map(Array.from(byFile, ([file, manifests]) => [file, indexOf(manifests)]));
    const files = new Map(resources.map((resource) => [resource.data, fileOf(resource)]));
    return (manifest) => {
      const file = files.get(manifest) ?? "";
      if (!differs(file)) return unchanged(manifest);
      const inSameFile = inFile.get(file)?.(manifest) ?? [];
      return inSameFile.some((object) => object.earlier) ? inSameFile : amongMoved(manifest);
    };
  }
}

/** How a deployable is applied as a whole. An annotation may override the method for a single resource. */
function methodOf(deployable: Deployable, context: Context): ApplyMethod {
  return settingsFor(deployable, context).applyWith ?? "client";
}

/** Whether the Application tells Argo CD to take over the fields of its client-side syncs before a server-side sync. */
function migratesFirst({ object }: Deployable): boolean {
  const manager = annotationText(object?.data ?? {}, "argocd.argoproj.io/client-side-apply-migration-manager");
  return manager === "argocd-controller";
}

/**
 * Indexes the earlier manifests. A manifest with no namespace, earlier or current, is looked up in the destination
 * namespace that its deployable had at that time.
 */
function indexEarlier(manifests: EarlierManifest[], against: Resource[], deployable: Deployable): Deployed {
  const placed = manifests.map((manifest) => ({
    manifest,
    data: withNamespace(manifest.resource.data, manifest.namespace),
  }));
  const deployed = indexDeployed([...against, ...placed.map(({ manifest, data }) => ({ ...manifest.resource, data }))]);
  const byData = new Map(placed.map(({ manifest, data }) => [data, manifest]));
  return (data) =>
    deployed(withNamespace(data, deployable.namespace)).map((object) => {
      const written = object.earlier && byData.get(object.earlier);
      if (!written) return object;
      const migrates = written.migratesFirst && migratesFirst(deployable);
      return { ...object, earlier: written.resource.data, earlierMethod: written.method, migratesFirst: migrates };
    });
}
