/** `check --fix` and `--diff`: works out the edits that make plain kustomize give the ports that are meant. */
import type { Finding } from "../../findings/finding.ts";
import { indexDeployed } from "../../inventory/deployed.ts";
import { Files } from "../../kustomize/files.ts";
import { kustomizationFiles } from "../../kustomize/kustomization.ts";
import { rendersCharts } from "../../kustomize/tree.ts";
import { foresee } from "../check/foresee.ts";
import type { Request } from "../check/paths.ts";
import { withoutSkipped } from "../check/skip.ts";
import { distinct } from "../check/targets/distinct.ts";
import { locatedIn } from "../check/targets/examine.ts";
import type { Report } from "../check/targets/summary.ts";
import type { Context } from "../check/targets/target.ts";
import { placeOfTarget } from "../check/targets/target.ts";
import { patchListOf } from "./added-patch.ts";
import type { Build, Builds, BuiltList } from "./builds.ts";
import { buildTargets } from "./builds.ts";
import { curesFor } from "./cures.ts";
import type { SourceEdit } from "./edits.ts";
import { draftsFor, fileOf } from "./edits.ts";
import { type Obstacle, obstacleIn } from "./obstacles.ts";
import type { Proof, Rebuild } from "./proof.ts";
import { prove } from "./proof.ts";
import { sourcesOf } from "./scope.ts";

export interface Fix {
  /** What `check` says today. */
  report: Report;
  /** By real path, each edited file's text as it was read, and its new text. */
  texts: Map<string, { before: string; after: string }>;
  edits: SourceEdit[];
  /** About the edits: those that were left out, and what their first rollout needs. */
  findings: Finding[];
}

export async function planFix(request: Request, outer: Context): Promise<Fix> {
  const { paths, onProgress } = request;
  const context = { ...outer, files: new Files() };
  const { builds, report } = await buildTargets(request, context);
  const wanted = new Set(listsIn(builds).flatMap(({ id, isFaulty }) => (isFaulty ? [id] : [])));
  const rebuild: Rebuild = async (drafts, affectedBy) => {
    const files = drafts.size > 0 ? new Files(drafts) : context.files;
    const again = await buildTargets({ paths, affectedBy, onProgress }, { ...context, files });
    return again.builds;
  };
  const coversAll = paths.includes(context.repository.root) && context.settings.exclude.length === 0;
  if (!coversAll) await addOtherUsers(builds, wanted, rebuild);
  if (wanted.size > 0) await buildChartsAgain(builds, rebuild);

  const obstacle = obstacleIn(builds, paths, context);
  const cures = curesFor(builds, wanted, (field) => obstacle(field) === undefined);
  const { proofs, builds: fixed } = await prove(cures, builds, rebuild);
  const edits = proofs.flatMap((proof) => proof.edits);
  const findings = [...proofs.flatMap((proof) => leftOut(proof, obstacle)), ...firstRollout(builds, fixed)];
  return { report, texts: textsFor(edits), edits, findings };
}

function listsIn(builds: Builds): BuiltList[] {
  return [...builds.values()].flatMap(({ lists }) => [...lists.values()]);
}

function textsFor(edits: SourceEdit[]): Fix["texts"] {
  const read = new Map(edits.map((edit) => [fileOf(edit), edit.field.outermost.text]));
  return new Map(Array.from(draftsFor(edits), ([file, after]) => [file, { before: read.get(file) ?? "", after }]));
}

/** Builds whatever else in the repository reads a file that may be edited. That can bring in more files. */
async function addOtherUsers(builds: Builds, wanted: Set<string>, rebuild: Rebuild): Promise<void> {
  const seen = new Set<string>();
  for (;;) {
    const cures = curesFor(builds, wanted, () => true);
    const lists = [...cures.flatMap(({ lists }) => lists), ...listsIn(builds).filter(({ id }) => wanted.has(id))];
    const fields = lists.flatMap((built) => [...sourcesOf(built), patchListOf(built)]);
    const files = new Set(fields.flatMap((field) => field?.piece.source.file ?? []).filter((file) => !seen.has(file)));
    if (files.size === 0) return;
    for (const file of files) seen.add(file);
    for (const [id, build] of await rebuild(new Map(), files)) {
      if (build.examined.type !== "safe" || !builds.has(id)) builds.set(id, build);
    }
  }
}

/** A chart may render a password or a time, which no edit is to blame for. A second build shows where. */
async function buildChartsAgain(builds: Builds, rebuild: Rebuild): Promise<void> {
  const layers = [...builds.values()].flatMap(({ examined }) =>
    examined.type === "tree" ? examined.trace.tree.layers : [],
  );
  const files = new Set(layers.filter(rendersCharts).flatMap(({ folder }) => kustomizationFiles(folder)));
  if (files.size === 0) return;
  for (const [id, again] of await rebuild(new Map(), files)) {
    const build = builds.get(id);
    if (build) builds.set(id, { ...build, again });
  }
}

function leftOut({ cure, faults, refused }: Proof, obstacle: Obstacle): Finding[] {
  if (faults === 0) return [];
  const rule = "unproved-edit";
  const [edit] = refused?.edits ?? [];
  if (edit)
    return [{ rule, message: `on a copy, --fix ${edit.says}, but ${refused?.reason}`, place: edit.field.place }];
  const blocked = cure.faulty.flatMap(sourcesOf).find(obstacle);
  return blocked
    ? [{ rule, message: `--fix does not edit this file: ${obstacle(blocked)}`, place: blocked.place }]
    : [];
}

/** The cure is itself a change that client-side apply can get wrong. */
function firstRollout(today: Builds, fixed: Builds): Finding[] {
  const deployed = [...fixed.values()].filter(({ target }) => target.isDeployed);
  return distinct(deployed.map((build) => applyDamage(today.get(build.target.id) ?? build, build)));
}

function applyDamage({ examined: before }: Build, { target, examined }: Build): Finding[] {
  if (before === examined || !("inventory" in before && "inventory" in examined)) return [];
  const damage = foresee(examined.inventory, indexDeployed(before.inventory.resources));
  const findings = locatedIn(examined, withoutSkipped(damage, examined.inventory));
  return findings.map((finding) => ({
    ...finding,
    place: finding.place ?? placeOfTarget(target),
    circumstance: "fix",
  }));
}
