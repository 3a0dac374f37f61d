/** Joins what became of each deployable into one report, which says each thing once. */

import { groupBy, mapAt } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { type Finding, keyOfFinding } from "../findings/finding.ts";
import { UNMATCHED_ORIGINALS } from "../krm/mistakes.ts";
import type { Context, Deployable } from "../render/deployable.ts";
import { planRepository } from "../repository/plan.ts";
import type { RepositoryContext } from "../repository/repository.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { Document, Source } from "../yaml/read/source.ts";
import { type Checked, checkEach, placedFindings } from "./check.ts";
import { isFixable } from "./fixable.ts";
import { type CheckRequest, type ToCheck, workFor } from "./since.ts";

export interface Report {
  /** Each has the real path of a file of the user's, where it has a place. */
  findings: Finding[];
  coverage: Covered[];
}

/** What became of a deployable, or of that many of its files. */
export interface Covered {
  status: "checked" | "failed" | "skipped" | "unaffected";
  noun: string;
  count: number;
  place: Place;
  /** Why it was skipped, or what it was checked without. */
  reason?: string | undefined;
}

export async function checkRepository(request: CheckRequest, context: RepositoryContext): Promise<Report> {
  const work = await workFor(request, await planRepository(request.paths, context));
  const summary = new Summary(work, context);
  for await (const checked of checkEach(work.deployables, context, work.foresight)) {
    request.onProgress?.(summary.add(checked), work.deployables.length);
  }
  return summary.report();
}

/** It keeps no more of a deployable than the report needs. */
export class Summary {
  readonly #work: ToCheck;
  readonly #context: Context;
  readonly #results = new Map<string, { findings: Finding[]; status: Checked["status"]; coverage: Covered[] }>();

  constructor(work: ToCheck, context: Context) {
    this.#work = work;
    this.#context = context;
  }

  /** Returns how many it has by now. */
  add(checked: Checked): number {
    const { deployable, status } = checked;
    const findings = placedFindings(checked, this.#context).map((finding) => ({
      ...finding,
      key: keyOfFinding(finding),
      deployment: { controller: deployable.controller, isFixable: canFix(checked) && isFixable(finding) },
      resource: finding.resource && nameOnly(finding.resource),
    }));
    return this.#results.set(deployable.id, { findings, status, coverage: coverageOf(checked) }).size;
  }

  report(): Report {
    const { deployables, unaffected } = this.#work;
    const results = deployables.flatMap((deployable) => {
      const result = this.#results.get(deployable.id);
      return result ? [{ ...result, deployable }] : [];
    });
    const brokenBases = new Set(
      results.flatMap(({ status, deployable }) =>
        status === "failed" && !deployable.isDeployed ? deployable.folder : [],
      ),
    );
    // A broken base is told once, at the lowest layer that has the fault.
    const isToldBelow = ({ reads, folder, isDeployed }: Deployable): boolean =>
      [...reads.layers].some((layer) => brokenBases.has(layer) && (isDeployed || layer !== folder));
    const inputs = results
      .filter(({ status, deployable }) => status !== "failed" || !isToldBelow(deployable))
      .filter(
        ({ status, deployable, findings }) => findings.length > 0 || (status === "checked" && deployable.isDeployed),
      );
    const left = unaffected.map(
      (one): Covered => ({ status: "unaffected", noun: one.noun, count: sizeOf(one), place: one.declaredAt }),
    );
    return {
      findings: distinct(inputs.map(({ findings }) => findings)),
      coverage: [...results.flatMap(({ coverage }) => coverage), ...left],
    };
  }
}

/** `--fix` edits neither stdin nor a chart's templates. */
function canFix({ deployable: { stages } }: Checked): boolean {
  const last = stages.at(-1);
  return last?.type === "kustomization" || (last?.type === "files" && !last.piped);
}

/** Plain manifests count one by one, unless an object deploys them. */
function sizeOf({ stages: [first], object }: Deployable): number {
  return first?.type === "files" && !object ? first.files.length + (first.piped ? 1 : 0) : 1;
}

function coverageOf(checked: Checked): Covered[] {
  const { deployable } = checked;
  const { noun, declaredAt: place, object } = deployable;
  if (checked.status === "skipped") return [{ status: "skipped", noun, count: 1, place, reason: checked.reason }];
  if (checked.status !== "checked")
    return [{ status: checked.status === "safe" ? "checked" : "failed", noun, count: 1, place }];
  const unread = deployable.stages[0]?.type === "files" ? checked.rendered.findings.length : 0;
  const all: Covered[] = [
    { status: "checked", noun, count: sizeOf(deployable) - (object ? 0 : unread), place, reason: deployable.caveat },
    { status: "failed", noun: "file", count: unread, place },
    {
      status: "skipped",
      noun: "apply",
      count: checked.isUnforeseen ? 1 : 0,
      place,
      reason: "from a tree that did not build",
    },
  ];
  return all.filter(({ count }) => count > 0);
}

const NO_TEXT = new Document(new Source("", ""), "", () => 0);

/** A report only names the resource, which would otherwise keep its deployable's whole output in memory. */
function nameOnly({ data }: Resource): Resource {
  const { apiVersion = null, kind = null, metadata } = data;
  const { name = null, generateName = null, namespace = null } = mapAt(metadata);
  return {
    data: structuredClone({ apiVersion, kind, metadata: { name, generateName, namespace } }),
    document: NO_TEXT,
    root: [],
  };
}

/**
 * Every overlay of a base finds that base's faults again. Of findings with one key, this keeps those of the first input,
 * or of one that is applied server-side, where they can be more severe. `inputs` are the findings of each deployable.
 */
export function distinct(inputs: Finding[][]): Finding[] {
  const all = inputs.flatMap((findings, input) => findings.map((finding) => ({ finding, input })));
  const where = ({ place }: Finding): string => `${place?.file} ${place?.line}`;
  const superseded = new Set(
    inputs.flat().flatMap((finding) => finding.rule.supersedes?.map((id) => `${id} ${where(finding)}`) ?? []),
  );
  return [...groupBy(all, ({ finding }) => finding.key).values()]
    .flatMap((same) => {
      const { finding, input } = same.find((one) => one.finding.circumstance === "serverSide") ?? same[0];
      // Originals are unmatched only if no input has a use for them.
      const isUsed = finding.rule === UNMATCHED_ORIGINALS && !finding.resource && same.length < inputs.length;
      return isUsed ? [] : same.filter((one) => one.input === input).map((one) => one.finding);
    })
    .filter((finding) => !superseded.has(`${finding.rule.id} ${where(finding)}`));
}
