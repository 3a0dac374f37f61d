/** The repository as it was at the commit of `--since`: what the change can affect, and what was deployed before it. */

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

/** Only what the change can affect is built. */
export class Past {
  readonly change: Change;
  readonly #context: RepositoryContext;
  readonly #revisions: RevisionReader;
  /** What the same paths asked for then, by id. */
  readonly #selected: Map<string, Deployable>;
  readonly #predecessorOf: PredecessorOf;
  /** What applied a file as it is, with no build. */
  readonly #plainUserOf: (file: string) => Deployable | undefined;
  /** Whether the Application that applied a file as it is still has that file. */
  readonly #isKeptByApplication: (file: string) => boolean;
  /** Each source of an Application is compared with all its earlier sources, which are built only once. */
  readonly #renderOnce: (source: Deployable) => Promise<EarlierManifest[] | undefined>;
  /** The files that were applied as they are, and are gone. */
  readonly #deleted: string[];

  constructor(change: Change, paths: string[], now: Plan, then: Plan) {
    const selected = selectDeployables(then, paths);
    const all = paths.includes(then.context.root) ? selected : selectDeployables(then, [then.context.root]);
    this.change = change;
    this.#context = then.context;
    this.#renderOnce = perObject((source) => this.#render(source, true));
    this.#revisions = new RevisionReader(now.context);
    this.#selected = new Map(selected.map((deployable) => [deployable.id, deployable]));
    this.#predecessorOf = perObject(indexPredecessors(all, then, now));
    const plain = all.filter(filesOf);
    const users = new Map(plain.flatMap((user) => Array.from(user.reads.manifests, (file) => [file, user])));
    this.#plainUserOf = (file) => users.get(file);
    this.#isKeptByApplication = (file) => {
      const id = users.get(file)?.source?.applicationId;
      return id !== undefined && now.deployersOf(file).some(({ source }) => source?.applicationId === id);
    };
    this.#deleted = [...change.files].filter((file) => users.has(file) && !existsSync(systemPath(file)));
  }

  /** Two Applications that are alike today are judged alike only if they were alike before. */
  historyOf(deployable: Deployable): string {
    const before = deployable.source && this.#predecessorOf(deployable);
    if (!before) return "";
    const revisions = (one: Deployable, other: Deployable): (string | undefined)[] =>
      sourcesAround(one).map((source) => (changesRevision(source, other) ? source.source?.revision?.name : ""));
    return JSON.stringify([
      sourcesAround(before).map(signatureOf),
      migratesFirst(before) && migratesFirst(deployable),
      revisions(before, deployable),
      revisions(deployable, before),
      before.namespace === deployable.namespace || [before.namespace, deployable.namespace],
    ]);
  }

  /** Whether the change reaches the deployable, other than through a revision. */
  isEdited(deployable: Deployable): boolean {
    if (this.change.files.size === 0) return false;
    const before = deployable.source ? this.#predecessorOf(deployable) : this.#selected.get(deployable.id);
    if (!before || before.source?.applicationId !== deployable.source?.applicationId) return true;
    const wayOf = (one: Deployable): string =>
      JSON.stringify([one.isDeployed, one.namespace, withFollowing(one).map(signatureOf)]);
    // An object's own text counts through its signature.
    const readsChange = ({ reads }: Deployable): boolean => this.change.isReadBy({ ...reads, objects: new Set() });
    return (
      wayOf(before) !== wayOf(deployable) || [...withFollowing(deployable), ...withFollowing(before)].some(readsChange)
    );
  }

  /** For one `file` of plain manifests, whether that file changed or is newly deployed. */
  readsChange(deployable: Deployable, file?: string): boolean {
    const isPlain = filesOf(deployable) !== undefined;
    if (!isPlain || file === undefined) return this.isEdited(deployable) || this.isPromoted(deployable);
    const isNewlyDeployed = deployable.object !== undefined && !this.#plainUserOf(file)?.object;
    return isNewlyDeployed || this.change.isReadBy(readsOf({ manifests: new Set([file]) }));
  }

  /** Whether the deployable has another `targetRevision` than before, or a source that may override it has. */
  isPromoted(deployable: Deployable): boolean {
    return withFollowing(deployable).some((one) => one.source && changesRevision(one, this.#predecessorOf(deployable)));
  }

  /** The deployable, read from its new revision. */
  promoted(deployable: Deployable): Promise<Deployable> {
    return this.#revisions.read(deployable, this.#predecessorOf(deployable));
  }

  /** Plain manifests are one input, so a change to one may break another. What the others had before is left out. */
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
    return before.some((one) => one && methodOf(one, this.#context) !== methodOf(deployable, this.#context));
  }

  /** Undefined if its earlier manifests cannot be built. `against` is what else is known to be deployed. */
  async deployedBefore(
    deployable: Deployable,
    resources: Resource[],
    against: Resource[],
    isExact: boolean,
  ): Promise<Deployed | undefined> {
    const before = this.#predecessorOf(deployable);
    const isPlain = filesOf(deployable) !== undefined;
    // A deployable may take up manifests that were applied as they are.
    const takenUp = [...deployable.reads.manifests].filter(
      (file) => !deployable.source || !this.#isKeptByApplication(file),
    );
    if (isPlain && !before) return this.#byFile(deployable, takenUp, resources, against);
    const earlier = [await this.#read([...takenUp, ...(isPlain ? this.#deleted : [])])];
    const sources = before ? sourcesAround(before) : [];
    // A resource may have come from any source of its Application.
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

  /** Reads those of the files that were applied as they are. */
  async #read(all: string[]): Promise<EarlierManifest[]> {
    const read = await inParallel([...groupBy(all, this.#plainUserOf)], async ([user, files]) =>
      user ? this.#render({ ...user, stages: [{ type: "files", files }] }) : [],
    );
    return read.flatMap((manifests) => manifests ?? []);
  }

  /** Many folders hold resources of the same name, so a manifest is compared with its own file's, or else with one that left a file. */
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
    const indexOf = (some: EarlierManifest[]): Deployed => indexEarlier(some, against, deployable);
    const moved = earlier.filter(({ resource }) => !staying.has(idOf(resource)));
    const [unchanged, amongMoved] = [indexOf([]), indexOf(moved)];
    const byFile = groupBy(earlier, ({ resource }) => fileOf(resource));
    const inFile = new Map(Array.from(byFile, ([file, own]) => [file, indexOf(own)]));
    const files = new Map(resources.map((resource) => [resource.data, fileOf(resource)]));
    return (manifest) => {
      const file = files.get(manifest) ?? "";
      if (!differs(file)) return unchanged(manifest);
      const own = inFile.get(file)?.(manifest) ?? [];
      return own.some((object) => object.earlier) ? own : amongMoved(manifest);
    };
  }
}

/** The way that a deployable is applied as a whole, before any annotation of a resource. */
function methodOf(deployable: Deployable, context: Context): ApplyMethod {
  return settingsFor(deployable, context).applyWith ?? "client";
}

/** Whether its Application has Argo CD take over what the client-side syncs own, ahead of a server-side sync. */
function migratesFirst({ object }: Deployable): boolean {
  const manager = annotationText(object?.data ?? {}, "argocd.argoproj.io/client-side-apply-migration-manager");
  return manager === "argocd-controller";
}

/** The manifests of each side are paired in the namespaces that their own destinations give them. */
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
