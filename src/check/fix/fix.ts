/** `check --fix` and `--diff`: works out the edits that make plain kustomize give the ports that are intended. */

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { distinctBy, type JsonMap } from "../../base/data.ts";
import { perObject } from "../../base/memo.ts";
import { inParallel } from "../../base/parallel.ts";
import type { Workspace } from "../../base/workspace.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Context } from "../../kustomize/follow.ts";
import { readsAnyOf } from "../../kustomize/load/graph.ts";
import type { StandIns } from "../../yaml/read/files.ts";
import { checkOne, tookShortcut } from "../check.ts";
import { checkEach } from "../each.ts";
import { type Deployable, withStandIns } from "../render/deployable.ts";
import { type Plan, planRepository, selectDeployables } from "../repository/plan.ts";
import type { RepositoryContext } from "../repository/repository.ts";
import { UNPROVED_EDIT } from "../rules/unchecked.ts";
import { sparseFiles } from "../since/commits.ts";
import { type CheckRequest, workFor } from "../since/since.ts";
import { type Report, Summary } from "../summary.ts";
import { ownPatchListOf, patchListOf } from "./added-patch.ts";
import { candidatesFor } from "./candidates.ts";
import { type Build, type Builds, type BuiltList, buildOf, sourcesOf } from "./lists.ts";
import { type Obstacle, obstaclesIn } from "./obstacles.ts";
import { type Proof, prove, type Rebuild, Trial } from "./proof.ts";
import { draftsFor, type Proposal } from "./proposals.ts";
import { firstRollout, stepsForLeftOut, syncForecast } from "./rollout.ts";
import { damagedIn, proveUnattended } from "./unattended.ts";

export interface Fix {
  /**
   * The report of `check` without the edits and with the edits. Both reports also list the edits that were left out.
   */
  reports: Record<"today" | "fixed", () => Promise<Report>>;
  /** The old and the new text of each edited file, by real path. */
  texts: Map<string, { before: string; after: string }>;
  proposals: Proposal[];
  /** The edited manifests that kustomizations read. Patches in other repositories may need matching edits. */
  bases: string[];
  /** The resources that get the sync option `ServerSideApply=true`. */
  serverSide: JsonMap[];
}

export async function planFix(request: CheckRequest, outer: RepositoryContext): Promise<Fix> {
  const plan = await planRepository(request.paths, outer);
  const work = await workFor(request, plan);
  // `--since`, `--live` and `--against` predict an apply from these builds, so the builds must be kustomize's exact
  // output.
  const isExact = outer.change !== undefined || request.live !== undefined || request.against.length > 0;
  const builds = await buildAll(work.deployables, { ...outer, isExact }, request);
  const faulty = new Set(listsIn(builds).flatMap(({ id, isFaulty }) => (isFaulty ? [id] : [])));
  const asked = new Set(builds.keys());

  const foresight = perObject(work.foresight);
  const forecast = syncForecast(builds, { ...work, foresight });
  const damaged = (await damagedIn(builds, builds, forecast)).map(({ built }) => built);
  const mayEdit = faulty.size + damaged.length > 0;

  const users = mayEdit ? await planWithHiddenUsers(plan, request.paths) : plan;
  const context = { ...users.context, isExact: true };
  const allDeployables = selectDeployables(users, [context.root, ...request.paths]);
  await addOtherUsers(builds, { faulty, damaged }, allDeployables, context, request);
  const today = new Map([...builds].filter(([id]) => asked.has(id)));
  const rebuild: Rebuild = async (drafts, changed) => {
    const edited = withStandIns(context, standInsOf(drafts, context.workspace));
    const readsChange = readsAnyOf(changed);
    const affected = [...builds.values()]
      .map(({ checked }) => checked.deployable)
      .filter(({ reads }) => readsChange(reads));
    const holdsDraft = ({ reads }: Deployable): boolean => [...reads.objects].some((file) => drafts.has(file));
    return buildAll(
      await inParallel(affected, async (user) => (holdsDraft(user) ? users.gitOps.readAgain(user, edited) : user)),
      edited,
      request,
    );
  };
  if (mayEdit) await buildChartsAgain(builds, context, request);
  const obstacle = obstaclesIn(builds, users, request.paths, outer);
  const trial = new Trial(builds, rebuild);
  const proofs = await prove(
    candidatesFor(builds, faulty, (field) => !obstacle(field)),
    trial,
  );
  const bases = new Set(allDeployables.flatMap(({ id, isDeployed }) => (isDeployed || today.has(id) ? [] : id)));
  const isDeployed = ({ id, isDeployed }: Deployable): boolean => isDeployed && !bases.has(id);
  const unattended = await proveUnattended(proofs, { today: builds, trial, forecast, obstacle, isDeployed });
  const fixed = trial.builds;

  const portEdits = proofs.flatMap((proof) => proof.proposals);
  const notes = [
    ...proofs.flatMap((proof) => leftOut(proof, obstacle)),
    ...unattended.refused.map(({ edit, reason }) => unproved(edit, reason)),
    ...stepsForLeftOut(unattended.leftOut, builds, context),
    ...firstRollout(builds, fixed, context),
  ];
  async function reportOn(buildWith: (id: string) => Build | undefined): Promise<Report> {
    const summary = new Summary(request, work, context);
    await inParallel(work.deployables, async ({ id, isDeployed }) => {
      const checked = buildWith(id)?.checked;
      if (checked) summary.add(isDeployed ? await foresight(checked) : checked);
    });
    const { findings, coverage } = await summary.report();
    return { findings: [...findings, ...notes], coverage };
  }
  const reports = {
    today: () => reportOn((id) => today.get(id)),
    fixed: () => reportOn((id) => (fixed.get(id) === builds.get(id) ? today : fixed).get(id)),
  };
  const baseFiles = new Set(listsIn(builds).flatMap(({ base, steps }) => (base && steps ? base.outermost.file : [])));
  const { options } = unattended;
  const proposals = [...portEdits, ...options];
  const edited = new Set(portEdits.map(({ field }) => field.outermost.file));
  return {
    reports,
    texts: textsFor(proposals),
    proposals,
    bases: [...edited].filter((file) => baseFiles.has(file)),
    serverSide: options.map(({ built }) => built.resource.data),
  };
}

async function buildAll(deployables: Deployable[], context: Context, { onProgress }: CheckRequest): Promise<Builds> {
  const builds: Build[] = [];
  for await (const checked of checkEach(deployables, context)) {
    builds.push(buildOf(checked));
    onProgress?.(builds.length, deployables.length);
  }
  // Builds finish in any order. Sort them, so that every run makes the same edits.
  const byId = builds.map((build): [string, Build] => [build.checked.deployable.id, build]);
  return new Map(byId.sort(([a], [b]) => (a < b ? -1 : 1)));
}

function listsIn(builds: Builds): BuiltList[] {
  return [...builds.values()].flatMap(({ lists }) => [...lists.values()]);
}

/**
 * Extends the plan to the files that are excluded, ignored by git or outside a sparse checkout. Those files are not
 * checked, but an edit must not break what they build.
 */
async function planWithHiddenUsers(plan: Plan, paths: string[]): Promise<Plan> {
  const { context } = plan;
  const sparse = await sparseFiles(context);
  const { root, ignored, isGit } = context.repository;
  const seesAll = sparse.size + ignored.size === 0 && context.settings.exclude.every(({ globs }) => globs.length === 0);
  if (seesAll && (isGit || paths.includes(root))) return plan;
  const repository = { ...context.repository, ignored: new Set<string>(), isExcluded: () => false };
  return planRepository([root, ...paths], { ...withStandIns(context, sparse), repository });
}

/**
 * Adds to `builds` an exact build of every deployable that reads a file which may be edited. The new builds can bring
 * more files that may be edited, so this repeats until there are no new files.
 */
async function addOtherUsers(
  builds: Builds,
  { faulty, damaged }: { faulty: Set<string>; damaged: BuiltList[] },
  allDeployables: Deployable[],
  context: Context,
  request: CheckRequest,
): Promise<void> {
  const seen = new Set<string>();
  for (;;) {
    const lists = [
      ...candidatesFor(builds, faulty, () => true).flatMap(({ lists }) => lists),
      ...listsIn(builds).filter(({ id }) => faulty.has(id)),
      ...damaged,
    ];
    const fields = lists.flatMap((built) => [
      ...sourcesOf(built),
      built.manifest,
      patchListOf(built),
      ownPatchListOf(built),
    ]);
    const files = new Set(fields.flatMap((field) => field?.outermost.file ?? []).filter((file) => !seen.has(file)));
    if (files.size === 0) return;
    for (const file of files) seen.add(file);
    const readsFile = readsAnyOf(files);
    const passed = [...builds.values()]
      .map(({ checked }) => checked)
      .filter((checked) => tookShortcut(checked) && readsFile(checked.deployable.reads));
    await inParallel(passed, async ({ deployable }) => {
      builds.set(deployable.id, buildOf(await checkOne(deployable, context)));
    });
    const others = allDeployables.filter(({ id, reads }) => !builds.has(id) && readsFile(reads));
    for (const [id, build] of await buildAll(
      others.map((deployable) => ({ ...deployable, isDeployed: true })),
      context,
      request,
    ))
      builds.set(id, build);
  }
}

/**
 * Builds each tree with a chart a second time. A chart may render a random password or the time, and the second build
 * shows which resources differ without any edit.
 */
async function buildChartsAgain(builds: Builds, context: Context, request: CheckRequest): Promise<void> {
  const withCharts = [...builds.values()].flatMap(({ checked, hasCharts }) => (hasCharts ? checked.deployable : []));
  for (const [id, again] of await buildAll(
    withCharts.map((deployable) => ({ ...deployable, isDeployed: true })),
    context,
    request,
  )) {
    const build = builds.get(id);
    if (build) builds.set(id, { ...build, again });
  }
}

/** Writes each file's edited text to a temporary file, which builds then read in place of the real file. */
function standInsOf(drafts: Map<string, string>, workspace: Workspace): StandIns {
  const folder = workspace.folder();
  return new Map(
    Array.from(drafts, ([file, text], i) => {
      writeFileSync(join(folder, String(i)), text, { mode: 0o600 });
      return [file, join(folder, String(i))];
    }),
  );
}

function textsFor(proposals: Proposal[]): Fix["texts"] {
  const read = new Map(proposals.map(({ field: { outermost } }) => [outermost.file, outermost.text]));
  return new Map(Array.from(draftsFor(proposals), ([file, after]) => [file, { before: read.get(file) ?? "", after }]));
}

/** The findings that say why a candidate's lists are still faulty. */
function leftOut({ candidate, faults, refusals }: Proof, obstacle: Obstacle): Finding[] {
  if (faults === 0) return [];
  const harms = refusals.filter(({ isHarmful }) => isHarmful);
  const reported = harms.length > 0 ? distinctBy(harms, ({ reason }) => reason) : refusals.slice(0, 1);
  if (reported.length > 0) return reported.map(({ proposal, reason }) => unproved(proposal, reason));
  const blocked = candidate.faulty.flatMap(sourcesOf).find(obstacle);
  return blocked
    ? [{ rule: UNPROVED_EDIT, message: `--fix made no edit here: ${obstacle(blocked)}`, place: blocked.place }]
    : [];
}

function unproved({ says, field }: Proposal, reason: string): Finding {
  return {
    rule: UNPROVED_EDIT,
    message: `an edit was left out: on a copy, --fix ${says}, but ${reason}`,
    place: field.place,
  };
}
