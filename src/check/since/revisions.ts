/** Reads each side of a changed `targetRevision` from its own revision. */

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

/** The longest name that a file system gives a ref. */
const LONGEST_NAME = 255;

/** Whether a source has another revision than its counterpart among the sources of `other`'s Application. */
export function changesRevision(deployable: Deployable, other: Deployable | undefined): boolean {
  const [own, others] = [deployable.source?.revision, revisionOfCounterpart(deployable, other)];
  return own !== undefined && others !== undefined && own.name !== others.name;
}

function revisionOfCounterpart(deployable: Deployable, other: Deployable | undefined): ApplicationSource["revision"] {
  return other && counterpartOf(deployable, sourcesAround(other))?.source?.revision;
}

export class RevisionReader {
  readonly #context: RepositoryContext;
  readonly #graphs = memo<Promise<Graph | undefined>>();

  /** `context` is the work tree's. */
  constructor(context: RepositoryContext) {
    this.#context = context;
  }

  /** A source as Argo CD deploys it, with the sources that follow it. `other` is from the other side of the change. */
  async read(deployable: Deployable, other: Deployable | undefined): Promise<Deployable> {
    const { source, id } = deployable;
    if (!source || !sourcesAround(deployable).some((one) => changesRevision(one, other))) return deployable;
    const following: Deployable[] = [];
    for (const one of source.following) following.push(await this.#readAlone(one, other));
    return { ...(await this.#readAlone(deployable, other)), id, source: { ...source, following } };
  }

  /** HEAD is the branch that the change is made on, so each side already has its files. */
  async #readAlone(deployable: Deployable, other: Deployable | undefined): Promise<Deployable> {
    const { source, skipped } = deployable;
    if (!source?.revision || !changesRevision(deployable, other)) return deployable;
    if (chartOf(deployable) && !hasFlag(this.#context.flags, "enable-helm")) return deployable;
    const { name, place } = source.revision;
    const lacking: string[] = [];
    for (const one of [revisionOfCounterpart(deployable, other)?.name ?? name, name])
      if (one !== "HEAD" && !(await this.#graphAt(one))) lacking.push(`no revision ${shortened(one, LONGEST_NAME)}`);
    if (lacking.length === 0) {
      const graph = name === "HEAD" ? undefined : await this.#graphAt(name);
      return graph ? source.readIn(graph) : deployable;
    }
    // With neither its folder nor its revision here, the source lies in another repository.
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

/** The lines of another revision are not the work tree's, so its findings are reported at the `targetRevision`. */
export function atRevision(finding: Finding, { graph, source }: Deployable): Finding {
  if (!graph || !source?.revision) return finding;
  const { name, place } = source.revision;
  const message = `at revision ${shortened(name)}, ${finding.message}`;
  return { ...finding, message, place, cause: undefined, related: undefined };
}
