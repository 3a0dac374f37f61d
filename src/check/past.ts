/** The repository as it was at the commit of `--since`: what the change can affect, and what was deployed before it. */

import { existsSync } from "node:fs";
import { sep } from "node:path";
import { type Deployed, indexDeployed } from "../apply/deployed.ts";
import { groupBy } from "../base/data.ts";
import { isExpected } from "../base/errors.ts";
import { inParallel } from "../base/parallel.ts";
import { type Finding, keyOfFinding } from "../findings/finding.ts";
import type { ApplyMethod } from "../kubernetes/apply-method.ts";
import { resourceId } from "../kubernetes/resource.ts";
import { type Graph, type Reads, readsAnyOf } from "../kustomize/load/graph.ts";
import { type Context, type Deployable, settingsFor, signatureOf, withStandIns } from "../render/deployable.ts";
import { render } from "../render/render.ts";
import type { Change } from "../repository/commits.ts";
import { type Plan, planRepository, selectDeployables } from "../repository/plan.ts";
import type { RepositoryContext } from "../repository/repository.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { type Checked, checkOne, placedFindings } from "./check.ts";

interface EarlierManifest {
  resource: Resource;
  method: ApplyMethod;
}

export async function openPast(change: Change, paths: string[], now: Plan): Promise<Past> {
  const { files, before } = change;
  const then = files.size > 0 ? await planRepository(paths, withStandIns(now.context, before), now) : now;
  return new Past(change, paths, now, then);
}

/** Only what the change can affect is built. */
export class Past {
  readonly change: Change;
  readonly #readsChange: (reads: Reads) => boolean;
  readonly #context: RepositoryContext;
  /** What the same paths asked for then, by id. */
  readonly #selected: Map<string, Deployable>;
  readonly #predecessorOf: (deployable: Deployable) => Deployable | undefined;
  /** What applied a file as it is, with no build. */
  readonly #plainUserOf: (file: string) => Deployable | undefined;
  /** The files that were applied as they are, and are gone. */
  readonly #deleted: string[];

  constructor(change: Change, paths: string[], now: Plan, then: Plan) {
    const selected = selectDeployables(then, paths);
    const all = paths.includes(then.context.root) ? selected : selectDeployables(then, [then.context.root]);
    this.change = change;
    this.#readsChange = readsAnyOf(change.files);
    this.#context = then.context;
    this.#selected = new Map(selected.map((deployable) => [deployable.id, deployable]));
    this.#predecessorOf = indexPredecessors(all, now.context.graph);
    const plain = all.filter(({ stages }) => stages[0]?.type === "files");
    const users = new Map(plain.flatMap((user) => Array.from(user.reads.manifests, (file) => [file, user])));
    this.#plainUserOf = (file) => users.get(file);
    this.#deleted = [...change.files].filter((file) => users.has(file) && !existsSync(file));
  }

  isAffected(deployable: Deployable): boolean {
    const before = this.#selected.get(deployable.id);
    if (this.change.files.size === 0) return false;
    if (!before || before.isDeployed !== deployable.isDeployed || signatureOf(before) !== signatureOf(deployable))
      return true;
    // An object's own text counts through its signature.
    const readsChange = ({ reads }: Deployable): boolean => this.#readsChange({ ...reads, objects: new Set() });
    return !deployable.reads.isComplete || readsChange(deployable) || readsChange(before);
  }

  /** Plain manifests are one input, so a change to one may break another. What the others had before is left out. */
  async withoutOldFaults(checked: Checked): Promise<Checked> {
    const before = this.#selected.get(checked.deployable.id);
    const isUntouched = ({ place }: Finding): boolean => place !== undefined && !this.change.files.has(place.file);
    if (before?.stages[0]?.type !== "files" || !placedFindings(checked, this.#context).some(isUntouched))
      return checked;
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
  ): Promise<Deployed | undefined> {
    const before = this.#predecessorOf(deployable);
    const isPlain = deployable.stages[0]?.type === "files";
    if (isPlain && !before) return this.#byFile(deployable, resources, against);
    // A deployable may take up manifests that were applied as they are.
    const takenUp = await this.#read([...deployable.reads.manifests, ...(isPlain ? this.#deleted : [])]);
    const built = before ? await this.#render(before) : [];
    return built && indexEarlier([...takenUp, ...built], against);
  }

  async #render(deployable: Deployable): Promise<EarlierManifest[] | undefined> {
    try {
      const method = methodOf(deployable, this.#context);
      return (await render(deployable, this.#context)).resources.map((resource) => ({ resource, method }));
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
  async #byFile(deployable: Deployable, resources: Resource[], against: Resource[]): Promise<Deployed> {
    const method = methodOf(deployable, this.#context);
    const differs = (file: string): boolean =>
      this.change.files.has(file) || methodOf(this.#plainUserOf(file) ?? deployable, this.#context) !== method;
    const earlier = await this.#read([...[...deployable.reads.manifests].filter(differs), ...this.#deleted]);
    const fileOf = ({ document }: Resource): string => document.source.file;
    const idOf = (resource: Resource): string => `${fileOf(resource)} ${resourceId(resource.data)}`;
    const staying = new Set(resources.map(idOf));
    const indexOf = (some: EarlierManifest[]): Deployed => indexEarlier(some, against);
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

function indexEarlier(manifests: EarlierManifest[], against: Resource[]): Deployed {
  const deployed = indexDeployed([...against, ...manifests.map(({ resource }) => resource)]);
  const methods = new Map(manifests.map(({ resource, method }) => [resource.data, method]));
  return (manifest) =>
    deployed(manifest).map((object) => ({ ...object, earlierMethod: object.earlier && methods.get(object.earlier) }));
}

/** The same deployable, or else one of its folder, or else the one whose folder may have been renamed to it. */
function indexPredecessors(
  deployables: Deployable[],
  today: Graph,
): (deployable: Deployable) => Deployable | undefined {
  const built = deployables.filter((one) => one.stages.length > 0 && !isLoose(one));
  const [byId, byFolder] = [groupBy(built, ({ id }) => id), groupBy(built, ({ folder }) => folder)];
  const gone = built.filter(({ isDeployed, folder }) => isDeployed && !today.files.real("folder", folder));
  function renamedTo(folder: string): Deployable | undefined {
    const names = new Set(folder.split(sep));
    const byLikeness = groupBy(gone, (one) => one.folder.split(sep).filter((name) => names.has(name)).length);
    const [closest, another] = byLikeness.get(Math.max(...byLikeness.keys())) ?? [];
    return another ? undefined : closest;
  }
  return (deployable) => {
    const { id, folder } = deployable;
    return isLoose(deployable) ? undefined : ((byId.get(id) ?? byFolder.get(folder))?.[0] ?? renamedTo(folder));
  };
}

/** Whether these are plain manifests that no one object deploys together. */
function isLoose({ stages: [first], object }: Deployable): boolean {
  return first?.type === "files" && !object;
}
