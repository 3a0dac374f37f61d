/** `check --fix` and `--diff`: works out the edits that make plain kustomize give the ports that are meant. */
import { isAbsolute } from "node:path";
import { isInside } from "../../base/paths.ts";
import type { Finding } from "../../findings/finding.ts";
import { indexDeployed } from "../../inventory/deployed.ts";
import { Files } from "../../kustomize/files.ts";
import type { Field } from "../../manifests/field.ts";
import { distinct } from "../check/distinct.ts";
import { locatedIn } from "../check/examine.ts";
import { foresee } from "../check/foresee.ts";
import type { Request } from "../check/repository.ts";
import { withoutSkipped } from "../check/skip.ts";
import type { Report } from "../check/summary.ts";
import type { Context } from "../check/target.ts";
import { placeOfTarget } from "../check/target.ts";
import { usesAny } from "../check/uses.ts";
import { patchListOf } from "./added-patch.ts";
import type { Builds, BuiltList } from "./builds.ts";
import { buildTargets } from "./builds.ts";
import { curesFor } from "./cures.ts";
import type { SourceEdit } from "./edits.ts";
import { draftsFor, fileOf } from "./edits.ts";
import type { Proved, Rebuild } from "./proof.ts";
import { prove } from "./proof.ts";
import { sourcesOf } from "./spelling.ts";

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
  const context = { ...outer, files: new Files() };
  const { builds, report } = await buildTargets(request, context);
  const wanted = new Set(listsIn(builds).flatMap(({ id, isFaulty }) => (isFaulty ? [id] : [])));
  const rebuild: Rebuild = async (drafts, affectedBy) => {
    const files = drafts.size > 0 ? new Files(drafts) : context.files;
    return (
      await buildTargets({ paths: request.paths, affectedBy, onProgress: request.onProgress }, { ...context, files })
    ).builds;
  };
  if (!request.paths.includes(context.repository.root)) await addOtherUsers(builds, wanted, rebuild);

  const obstacle = obstacleIn(builds, context);
  const cures = curesFor(builds, wanted, (field) => obstacle(field) === undefined);
  const { proved, builds: fixed } = await prove(cures, builds, rebuild);
  const edits = proved.flatMap((one) => one.edits);
  const before = new Map(edits.map((edit) => [fileOf(edit), fileTextOf(edit.field)]));
  const texts = new Map(
    Array.from(draftsFor(edits), ([file, after]) => [file, { before: before.get(file) ?? "", after }]),
  );
  return {
    report,
    texts,
    edits,
    findings: [...proved.flatMap((one) => leftOut(one, obstacle)), ...firstRollout(builds, fixed)],
  };
}

function listsIn(builds: Builds): BuiltList[] {
  return [...builds.values()].flatMap(({ lists }) => [...lists.values()]);
}

function fileTextOf({ piece, host }: Field): string {
  return host ? fileTextOf(host) : piece.source.text;
}

/** Builds whatever else in the repository reads a file that may be edited. That can bring in more files. */
async function addOtherUsers(builds: Builds, wanted: Set<string>, rebuild: Rebuild): Promise<void> {
  const seen = new Set<string>();
  for (;;) {
    const cures = curesFor(builds, wanted, () => true);
    const fields = [
      ...cures.flatMap(({ lists }) => lists),
      ...listsIn(builds).filter(({ id }) => wanted.has(id)),
    ].flatMap((built) => [...sourcesOf(built), patchListOf(built)]);
    const files = new Set(fields.flatMap((field) => field?.piece.source.file ?? []).filter((file) => !seen.has(file)));
    if (files.size === 0) return;
    for (const file of files) seen.add(file);
    for (const [id, build] of await rebuild(new Map(), files)) {
      if (build.examined.type !== "safe" || !builds.has(id)) builds.set(id, build);
    }
  }
}

/** Why a field's file must not be written. */
function obstacleIn(builds: Builds, { repository, workspace }: Context): (field: Field) => string | undefined {
  const failed = [...builds.values()].filter(({ examined }) => examined.type === "failed");
  return (field) => {
    const { file } = field.piece.source;
    if (!isAbsolute(file) || !isInside(repository.root, file) || isInside(workspace.root, file))
      return "it lies outside the repository";
    if (/^\W*sops\W*:/m.test(fileTextOf(field)) || fileTextOf(field).includes("ENC[")) return "it is encrypted";
    const user = failed.find(({ target }) => usesAny(target.uses, new Set([file])));
    return user && `${user.target.id} uses it and cannot be built, so no edit can be proved`;
  };
}

function leftOut({ cure, faults, refused }: Proved, obstacle: (field: Field) => string | undefined): Finding[] {
  if (faults === 0) return [];
  const [edit] = refused?.edits ?? [];
  if (edit)
    return [
      {
        rule: "unproved-edit",
        message: `--fix could have ${edit.says} here, but ${refused?.reason}`,
        place: edit.field.place,
      },
    ];
  const blocked = cure.faulty.flatMap(sourcesOf).find(obstacle);
  return blocked
    ? [{ rule: "unproved-edit", message: `--fix does not edit this file: ${obstacle(blocked)}`, place: blocked.place }]
    : [];
}

/** The cure is itself a change that client-side apply can get wrong. */
function firstRollout(today: Builds, fixed: Builds): Finding[] {
  const perTarget = [...fixed].map(([id, { target, examined }]) => {
    const before = today.get(id)?.examined;
    if (!target.isDeployed || before === examined || !before || !("inventory" in before && "inventory" in examined))
      return [];
    const findings = withoutSkipped(
      foresee(examined.inventory, indexDeployed(before.inventory.resources)),
      examined.inventory,
    );
    return locatedIn(examined, findings).map(
      (finding): Finding => ({ ...finding, place: finding.place ?? placeOfTarget(target), circumstance: "fix" }),
    );
  });
  return distinct(perTarget);
}
