/**
 * When an Argo CD source's `targetRevision` changes, reads the old and the new version each from its own git revision.
 */

import { InputError } from "../../base/errors.ts";
import { memo } from "../../base/memo.ts";
import { shortened } from "../../base/text.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Graph } from "../../kustomize/load/graph.ts";
import { hasFlag } from "../../kustomize/run.ts";
import type { ApplicationSource, Deployable } from "../render/deployable.ts";
import { chartOf } from "../render/stages.ts";
import type { RepositoryContext } from "../repository/repository.ts";
import { commitOfRevision, differenceFrom } from "./commits.ts";
import { counterpartOf, sourcesAround } from "./predecessors.ts";

/** A file system allows no longer name for a git ref, so a message never cuts a real revision short. */
const LONGEST_NAME = 255;

/** Whether a source has another revision than its counterpart among the sources of `other`'s Application. */
export function changesRevision(deployable: Deployable, other: Deployable | undefined): boolean {
  const [revision, otherRevision] = [deployable.source?.revision, revisionOfCounterpart(deployable, other)];
  return revision !== undefined && otherRevision !== undefined && revision.name !== otherRevision.name;
}

function revisionOfCounterpart(deployable: Deployable, other: Deployable | undefined): ApplicationSource["revision"] {
  return other && counterpartOf(deployable, sourcesAround(other))?.source?.revision;
}

export class RevisionReader {
  readonly #context: RepositoryContext;
  readonly #graphs = memo<Promise<Graph | undefined>>();

  /** `context` must read the work tree, and not an earlier commit. */
  constructor(context: RepositoryContext) {
    this.#context = context;
  }

  /**
   * Reads a source, and the sources that follow it, at their `targetRevision` if that has changed. `other` is the same
   * deployable on the other side of the change.
   */
  async read(deployable: Deployable, other: Deployable | undefined): Promise<Deployable> {
    const { source, id } = deployable;
    if (!source || !sourcesAround(deployable).some((part) => changesRevision(part, other))) return deployable;
    const following: Deployable[] = [];
    for (const later of source.following) following.push(await this.#readAlone(later, other));
    return { ...(await this.#readAlone(deployable, other)), id, source: { ...source, following } };
  }

  /**
   * The revision HEAD needs no checkout. It means the branch that is being changed, whose files each side already has.
   */
  async #readAlone(deployable: Deployable, other: Deployable | undefined): Promise<Deployable> {
    const { source, skipped } = deployable;
    if (!source?.revision || !changesRevision(deployable, other)) return deployable;
    if (chartOf(deployable) && !hasFlag(this.#context.flags, "enable-helm")) return deployable;
    const { name, place } = source.revision;
    const lacking: string[] = [];
    for (const revision of [revisionOfCounterpart(deployable, other)?.name ?? name, name])
      if (revision !== "HEAD" && !(await this.#graphAt(revision)))
        lacking.push(`no revision ${shortened(revision, LONGEST_NAME)}`);
    if (lacking.length === 0) {
      const graph = name === "HEAD" ? undefined : await this.#graphAt(name);
      return graph ? source.readIn(graph) : deployable;
    }
    // If this repository has neither the source's folder nor its revision, the source lies in another repository.
    if (skipped) return deployable;
    // The GitHub action finds the revisions to fetch by these words.
    const problem = `the change of targetRevision cannot be compared: git has ${lacking.join(" and ")}`;
    const remedy = "Fetch that tag, branch or commit from origin, or check out with `fetch-depth: 0`";
    return { ...deployable, failure: new InputError(problem, place, remedy) };
  }

  #graphAt(name: string): Promise<Graph | undefined> {
    const context = this.#context;
    return this.#graphs(name, async () => {
      const commit = await commitOfRevision(name, context);
      return commit ? context.graph.with((await differenceFrom(commit, context)).before) : undefined;
    });
  }
}

/** Reports a finding from another revision at `targetRevision`, since its line numbers do not match the work tree. */
export function atRevision(finding: Finding, { graph, source }: Deployable): Finding {
  if (!graph || !source?.revision) return finding;
  const { name, place } = source.revision;
  const message = `at revision ${shortened(name)}, ${finding.message}`;
  return { ...finding, message, place, cause: undefined, related: undefined };
}
