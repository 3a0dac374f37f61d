/** Joins the results of all deployables into one report, in which each fault appears once. */

import { distinctBy, groupBy, mapAt } from "../base/data.ts";
import { formatPlace, type Place } from "../base/errors.ts";
import { isInside, withAncestors } from "../base/paths.ts";
import { stepsFor } from "../cluster/model/remedies.ts";
import { UNMATCHED_ORIGINALS } from "../function/krm/mistakes.ts";
import { type Deployment, type Finding, keyOfFinding } from "../kubernetes/findings/finding.ts";
import type { Context } from "../kustomize/follow.ts";
import { readsAnyOf } from "../kustomize/load/graph.ts";
import { Document, Source } from "../yaml/read/source.ts";
import type { Checked } from "./check.ts";
import { checkEach, checkParts } from "./each.ts";
import { excerptOf } from "./excerpt.ts";
import { Failures } from "./failures.ts";
import { isFixable } from "./fixable.ts";
import { placedFindings } from "./placed.ts";
import { type Deployable, settingsFor } from "./render/deployable.ts";
import { endsInChart, filesOf, looseFilesOf } from "./render/stages.ts";
import { planRepository } from "./repository/plan.ts";
import type { RepositoryContext } from "./repository/repository.ts";
import { FRAGILE_TWIN } from "./rules/advice.ts";
import { type CheckRequest, type ToCheck, workFor } from "./since/since.ts";

export interface Report {
  /** A finding's place, if it has one, is the real path of one of the user's files. */
  findings: Finding[];
  coverage: Covered[];
}

/** Whether a deployable was checked. For plain manifests, one record stands for `count` files. */
export interface Covered {
  status: "checked" | "failed" | "skipped" | "unaffected";
  noun: string;
  count: number;
  place: Place;
  /** Why the deployable was skipped, or which input the check had to do without. */
  reason?: string | undefined;
  /** The finding that `--strict` reports if the deployable was skipped only because a flag is missing. */
  underStrict?: Finding | undefined;
}

export async function checkRepository(request: CheckRequest, context: RepositoryContext): Promise<Report> {
  const plan = await planRepository(request.paths, context);
  const work = await workFor(request, plan);
  const summary = new Summary(request, work, context);
  for await (const checked of checkEach(work.deployables, context, work.foresight)) {
    request.onProgress?.(summary.add(checked), work.deployables.length);
  }
  const report = await summary.report();
  if (report.coverage.length > 0) return report;
  const readsNamedPath = readsAnyOf(request.paths);
  const isNamed = ({ folder, reads }: Deployable): boolean =>
    request.paths.some((path) => isInside(path, folder)) || readsNamedPath(reads);
  const reason = "(a Component is not built alone, so name a kustomization that lists it)";
  const components = plan.components.filter(isNamed);
  return {
    ...report,
    coverage: components.map(({ declaredAt }) => ({
      status: "skipped",
      noun: "Component",
      count: 1,
      place: declaredAt,
      reason,
    })),
  };
}

/** For `--strict`: adds a finding for each deployable that was skipped because a flag is missing. */
export function withSkipped({ findings, coverage }: Report): Report {
  const skipped = distinct(coverage.map(({ underStrict }) => (underStrict ? [underStrict] : [])));
  return { findings: [...findings, ...skipped], coverage };
}

interface Result {
  deployable: Deployable;
  status: Checked["status"];
  findings: Finding[];
  coverage: Covered[];
}

/** Collects the results as they arrive. To save memory, only what the report needs is kept of each result. */
export class Summary {
  readonly #work: ToCheck;
  readonly #context: RepositoryContext;
  readonly #failures: Failures;
  readonly #results = new Map<string, Result>();

  constructor(request: CheckRequest, work: ToCheck, context: RepositoryContext) {
    this.#failures = new Failures(request.paths, work.readsChange, context.graph.files);
    this.#work = work;
    this.#context = context;
  }

  /** Returns the number of deployables that have been added so far. */
  add(checked: Checked): number {
    return this.#results.set(checked.deployable.id, this.#resultOf(checked)).size;
  }

  #resultOf(checked: Checked): Result {
    const { deployable, status } = checked;
    const { object, folder } = deployable;
    const { deployer, knownDeployerOf } = settingsFor(deployable, this.#context);
    function stepsForTwins({ place, givesBackTwin }: Finding): string | undefined {
      const known = givesBackTwin && ((place && knownDeployerOf(place.file)) ?? deployer);
      return known ? stepsFor(known, "twins") : undefined;
    }
    const builtIn = object ? [object.place] : filesOf(deployable) ? [] : [{ file: folder }];
    const findings = placedFindings(checked, this.#context).map((finding) =>
      forReport(
        this.#failures.judged(finding, checked),
        { stepsForTwins: stepsForTwins(finding), builtIn, isFixable: canFix(finding, deployable, this.#context) },
        this.#context,
      ),
    );
    const underStrict = this.#failures.forWantOfFlag(checked);
    const coverage = coverageOf(checked).map((covered) => ({ ...covered, underStrict }));
    return { deployable, status, findings, coverage };
  }

  async report(): Promise<Report> {
    const { deployables, unaffected, portless } = this.#work;
    const results = deployables.flatMap((deployable) => {
      const result = this.#results.get(deployable.id);
      return result ? [{ ...result, deployable }] : [];
    });
    const failed = results.filter(({ status }) => status === "failed");
    const parts = await checkParts(
      failed.map(({ deployable }) => deployable),
      [...deployables, ...unaffected, ...portless],
      this.#context,
    );
    results.push(...parts.map((part) => this.#resultOf(part)));
    // A broken base is reported once, at the innermost kustomization that has the fault. The finding also names the
    // overlays that fail because of that base.
    const brokenBases = failed.filter(({ deployable }) => !deployable.isDeployed);
    const overlaysOf = new Map(brokenBases.map((base) => [base, failed.filter((overlay) => failsWith(overlay, base))]));
    const reportedAtBase = new Set([...overlaysOf.values()].flat());
    const inputs = results
      .filter((result) => !reportedAtBase.has(result))
      .filter(
        ({ status, deployable, findings }) => findings.length > 0 || (status === "checked" && deployable.isDeployed),
      )
      .map((result) => {
        const ofOverlays = overlaysOf.get(result)?.flatMap(({ findings }) => findings) ?? [];
        return result.findings.map((finding) => joined(finding, ofOverlays));
      });
    const covered = (status: Covered["status"], group: Deployable[]): Covered[] =>
      group.map((deployable) => ({
        status,
        noun: deployable.noun,
        count: sizeOf(deployable),
        place: deployable.declaredAt,
      }));
    const coverage = [
      ...results.flatMap((result) => result.coverage),
      ...covered("checked", portless),
      ...covered("unaffected", unaffected),
    ];
    return { findings: distinct(inputs), coverage };
  }
}

/** Whether an overlay fails because of its base. An overlay with another kind of cause needs a remedy of its own. */
function failsWith(overlay: Result, base: Result): boolean {
  const { reads, folder, isDeployed } = overlay.deployable;
  return (
    reads.layers.has(base.deployable.folder) &&
    (isDeployed || folder !== base.deployable.folder) &&
    overlay.findings[0]?.failure === base.findings[0]?.failure
  );
}

function canFix(finding: Finding, deployable: Deployable, { repository }: RepositoryContext): boolean {
  // `--fix` cannot edit stdin, a chart's templates, or the files of another revision.
  if (deployable.graph || endsInChart(deployable) || filesOf(deployable)?.piped) return false;
  if (finding.rule !== FRAGILE_TWIN) return isFixable(finding);
  // An overlay that still builds right gets no patch, so `--fix` would have to edit the entry's own file.
  const { place } = finding;
  if (place?.offset === undefined || place === deployable.declaredAt) return false;
  return !repository.isExcluded(place.file) && !withAncestors(place.file).some((path) => repository.ignored.has(path));
}

/** Each file of plain manifests counts as one, unless a Flux or Argo CD object deploys the files together. */
function sizeOf(deployable: Deployable): number {
  const loose = looseFilesOf(deployable);
  return loose ? loose.files.length + (loose.piped ? 1 : 0) : 1;
}

function coverageOf(checked: Checked): Covered[] {
  const { deployable } = checked;
  const { noun, declaredAt: place, object } = deployable;
  if (checked.status === "skipped") return [{ status: "skipped", noun, count: 1, place, reason: checked.reason }];
  if (checked.status !== "checked")
    return [{ status: checked.status === "safe" ? "checked" : "failed", noun, count: 1, place }];
  const unread = filesOf(deployable) ? checked.rendered.findings.length : 0;
  const counts: Covered[] = [
    { status: "checked", noun, count: sizeOf(deployable) - (object ? 0 : unread), place, reason: deployable.caveat },
    { status: "failed", noun: "file", count: unread, place },
    {
      status: "skipped",
      noun: "apply",
      count: checked.isUnforeseen ? 1 : 0,
      place,
      reason: "from a tree that did not build before the change",
    },
  ];
  return counts.filter(({ count }) => count > 0);
}

const NO_TEXT = new Document(new Source("", ""), "", () => 0);

/** Copies a finding without its references to the files' text and the build's output, so that their memory is freed. */
export function forReport(finding: Finding, deployment: Deployment, { workspace }: Context): Finding {
  const { resource, place, related, cause } = finding;
  const plain = (spot: Place | undefined): Place | undefined =>
    spot && !workspace.holds(spot.file) ? { ...spot, written: undefined } : undefined;
  const { apiVersion = null, kind = null, metadata } = resource?.data ?? {};
  const { name = null, generateName = null, namespace = null } = mapAt(metadata);
  const data = structuredClone({ apiVersion, kind, metadata: { name, generateName, namespace } });
  return {
    ...finding,
    key: keyOfFinding(finding),
    deployment: { ...deployment, builtIn: deployment.builtIn.flatMap((spot) => plain(spot) ?? []) },
    excerpt: excerptOf(finding),
    resource: resource && { data, document: NO_TEXT, root: [] },
    place: plain(place),
    cause: plain(cause),
    related: related && { path: related.path, says: related.says, place: plain(related.place) },
  };
}

/**
 * Removes repeated findings, since every overlay of a base finds that base's faults again. `inputs` holds the findings
 * of each deployable. Among findings with the same key, those of the first deployable are kept. A deployable that is
 * applied server-side is preferred, because the same fault can be more severe there.
 */
export function distinct(inputs: Finding[][]): Finding[] {
  const numbered = inputs.flatMap((findings, input) => findings.map((finding) => ({ finding, input })));
  const idAt = (id: string, place: Place | undefined): string => `${id} ${place?.file} ${place?.line}`;
  const superseded = new Set(
    inputs
      .flat()
      .flatMap(({ rule, place, related }) =>
        (rule.supersedes ?? []).flatMap((id) => [idAt(id, place), idAt(id, related?.place ?? place)]),
      ),
  );
  return [...groupBy(numbered, ({ finding }) => finding.key).values()]
    .flatMap((same) => {
      const { finding, input } = same.find((item) => item.finding.circumstance === "serverSide") ?? same[0];
      // An entry of the `originals` setting is reported as unmatched only if it matches a resource in no deployable.
      const isUsed = finding.rule === UNMATCHED_ORIGINALS && !finding.resource && same.length < inputs.length;
      const others = same.map((item) => item.finding);
      return isUsed ? [] : same.filter((item) => item.input === input).map((item) => joined(item.finding, others));
    })
    .filter((finding) => !superseded.has(idAt(finding.rule.id, finding.place)));
}

/** Makes one finding stand for the same fault in other trees too, by adding the places where `others` were built. */
function joined(finding: Finding, others: Finding[]): Finding {
  const builtIn = distinctBy(
    [finding, ...others].flatMap(({ deployment }) => deployment?.builtIn ?? []),
    formatPlace,
  );
  const isWalked = ({ circumstance }: Finding): boolean => circumstance === "walked";
  return {
    ...finding,
    ...(isWalked(finding) && !others.every(isWalked) && { circumstance: undefined }),
    deployment: finding.deployment && { ...finding.deployment, builtIn },
  };
}
