/** What a change can affect, and what each deployable would be applied over: from `--since`, `--against` and `--live`. */

import { existsSync } from "node:fs";
import { sep } from "node:path";
import { type Deployed, indexDeployed } from "../apply/deployed.ts";
import { foresee } from "../apply/foresee.ts";
import { groupBy } from "../base/data.ts";
import { isExpected } from "../base/errors.ts";
import { type Finding, keyOfFinding } from "../findings/finding.ts";
import { isAppliedServerSide } from "../kubernetes/apply-method.ts";
import { resourceId } from "../kubernetes/resource.ts";
import { type Graph, type Reads, readsAnyOf } from "../kustomize/load/graph.ts";
import { type Deployable, plainDeployable, signatureOf, withStandIns } from "../render/deployable.ts";
import { render } from "../render/render.ts";
import { type Change, changeSince } from "../repository/commits.ts";
import { type Plan, planRepository, selectDeployables } from "../repository/plan.ts";
import type { RepositoryContext } from "../repository/repository.ts";
import { withoutSkipped } from "../rules/check.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { type Checked, checkOne, type Foresight, placedFindings } from "./check.ts";
import { isPortless } from "./portless.ts";

export interface CheckRequest {
  /** Real paths of files and folders. */
  paths: string[];
  /** What was read from stdin. */
  piped?: Resource[] | undefined;
  /** What is deployed now. */
  against: Resource[];
  /** Gets the live objects of these manifests. */
  live?: ((manifests: Resource[]) => Promise<Resource[]>) | undefined;
  since?: string | undefined;
  /** The real paths of the files that the settings come from. */
  configFiles: string[];
  onProgress?(done: number, total: number): void;
}

export interface ToCheck {
  deployables: Deployable[];
  /** Those that the change cannot affect, and those that have nothing to do with ports. */
  unaffected: Deployable[];
  portless: Deployable[];
  foresight: Foresight;
}

export async function workFor(request: CheckRequest, plan: Plan): Promise<ToCheck> {
  const { paths, piped, against, live, since, configFiles } = request;
  const selected = selectDeployables(plan, paths, piped);
  const past = since === undefined ? undefined : await openPast(await changeSince(since, plan.context), paths, plan);
  const affectsAll = !past || past.change.movesFolders || configFiles.some((file) => past.change.files.has(file));
  const isAffected = (deployable: Deployable): boolean => affectsAll || past.isAffected(deployable);
  const unchanged = indexDeployed(against);

  async function foresight(found: Checked): Promise<Checked> {
    if (found.status !== "checked") return found;
    const checked = past && !affectsAll ? await past.withoutOldFaults(found) : found;
    const { inventory } = found;
    const objects = live
      ? [...against, ...(await live(inventory.portResources.map(({ resource }) => resource)))]
      : against;
    const isServerSide = inventory.portResources.every(({ resource }) =>
      isAppliedServerSide(resource.data, inventory.settings.applyWith),
    );
    const deployed =
      past && !isServerSide ? await past.deployedBefore(found, objects) : live ? indexDeployed(objects) : unchanged;
    const damage = withoutSkipped(foresee(inventory, deployed ?? indexDeployed(objects)), inventory);
    return { ...checked, findings: [...checked.findings, ...damage], ...(!deployed && { isUnforeseen: true }) };
  }
  const groups = groupBy(selected, (one) =>
    !isAffected(one) ? "unaffected" : isPortless(one, plan) ? "portless" : "to check",
  );
  return {
    deployables: groups.get("to check") ?? [],
    unaffected: groups.get("unaffected") ?? [],
    portless: groups.get("portless") ?? [],
    foresight,
  };
}

async function openPast(change: Change, paths: string[], now: Plan): Promise<Past> {
  const { files, before } = change;
  const then = files.size > 0 ? await planRepository(paths, withStandIns(now.context, before), now) : now;
  return new Past(change, paths, now, then);
}

/** The repository as it was at the commit. Only what the change can affect is built there. */
class Past {
  readonly change: Change;
  readonly #readsChange: (reads: Reads) => boolean;
  readonly #context: RepositoryContext;
  /** What the same paths asked for then, by id. */
  readonly #selected: Map<string, Deployable>;
  readonly #predecessorOf: (deployable: Deployable) => Deployable | undefined;
  /** The manifests that were applied as they are. */
  readonly #loose: string[];

  constructor(change: Change, paths: string[], now: Plan, then: Plan) {
    const selected = selectDeployables(then, paths);
    const all = paths.includes(then.context.root) ? selected : selectDeployables(then, [then.context.root]);
    this.change = change;
    this.#readsChange = readsAnyOf(change.files);
    this.#context = then.context;
    this.#selected = new Map(selected.map((deployable) => [deployable.id, deployable]));
    this.#predecessorOf = indexPredecessors(all, now.context.graph);
    this.#loose = all.flatMap(({ stages }) => stages).flatMap((stage) => (stage.type === "files" ? stage.files : []));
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

  /** Undefined if its earlier manifests cannot be built. `against` is what else is known to be deployed. */
  async deployedBefore(
    { deployable, inventory }: Extract<Checked, { status: "checked" }>,
    against: Resource[],
  ): Promise<Deployed | undefined> {
    if (deployable.stages[0]?.type === "files") return this.#byFile(deployable, inventory.resources, against);
    const before = this.#predecessorOf(deployable);
    // A new kustomization may take up manifests that were applied as they are.
    const takenUp = await this.#read(this.#loose.filter((file) => deployable.reads.manifests.has(file)));
    const built = before ? await this.#render(before) : [];
    return built && indexDeployed([...against, ...takenUp, ...built]);
  }

  async #render(deployable: Deployable): Promise<Resource[] | undefined> {
    try {
      return (await render(deployable, this.#context)).resources;
    } catch (error) {
      if (!isExpected(error)) throw error;
      return undefined;
    }
  }

  async #read(files: string[]): Promise<Resource[]> {
    return (await this.#render(plainDeployable({ type: "files", files }, this.#context))) ?? [];
  }

  /** Many folders hold resources of the same name, so a manifest is compared with its own file's, or else with one that left a file. */
  async #byFile({ reads }: Deployable, resources: Resource[], against: Resource[]): Promise<Deployed> {
    const changed = this.change.files;
    const loose = new Set(this.#loose);
    const earlier = await this.#read(
      [...changed].filter((file) => reads.manifests.has(file) || (loose.has(file) && !existsSync(file))),
    );
    const fileOf = ({ document }: Resource): string => document.source.file;
    const idOf = (resource: Resource): string => `${fileOf(resource)} ${resourceId(resource.data)}`;
    const staying = new Set(resources.map(idOf));
    const indexOf = (some: Resource[]): Deployed => indexDeployed([...against, ...some]);
    const [unchanged, amongMoved] = [indexOf([]), indexOf(earlier.filter((resource) => !staying.has(idOf(resource))))];
    const inFile = new Map(Array.from(groupBy(earlier, fileOf), ([file, own]) => [file, indexOf(own)]));
    const files = new Map(resources.map((resource) => [resource.data, fileOf(resource)]));
    return (manifest) => {
      const file = files.get(manifest) ?? "";
      if (!changed.has(file)) return unchanged(manifest);
      const own = inFile.get(file)?.(manifest) ?? [];
      return own.some((object) => object.earlier) ? own : amongMoved(manifest);
    };
  }
}

/** The same deployable, or else one of its folder, or else the one whose folder may have been renamed to it. */
function indexPredecessors(
  deployables: Deployable[],
  today: Graph,
): (deployable: Deployable) => Deployable | undefined {
  const built = deployables.filter(({ stages: [first] }) => first && first.type !== "files");
  const [byId, byFolder] = [groupBy(built, ({ id }) => id), groupBy(built, ({ folder }) => folder)];
  const gone = built.filter(({ isDeployed, folder }) => isDeployed && !today.files.real("folder", folder));
  function renamedTo(folder: string): Deployable | undefined {
    const names = new Set(folder.split(sep));
    const byLikeness = groupBy(gone, (one) => one.folder.split(sep).filter((name) => names.has(name)).length);
    const [closest, another] = byLikeness.get(Math.max(...byLikeness.keys())) ?? [];
    return another ? undefined : closest;
  }
  return ({ id, folder }) => (byId.get(id) ?? byFolder.get(folder))?.[0] ?? renamedTo(folder);
}
