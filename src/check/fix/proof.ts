/**
 * Tries the candidates' edits on copies of the files, many at a time, and keeps the edits that help and harm nothing.
 */

import { perObject } from "../../base/memo.ts";
import { readsAnyOf } from "../../kustomize/load/graph.ts";
import { type Attempt, TODAY, type TrialOutcome, type TrialResult } from "./attempts.ts";
import type { Candidate } from "./candidates.ts";
import { type Builds, faultCount } from "./lists.ts";
import { draftsFor, type Proposal } from "./proposals.ts";
import { type Regression, regressionsIn } from "./regressions.ts";

/** An edit that failed its trial. */
interface FailedEdit {
  proposal: Proposal;
  numbers: string[];
  reason: string;
  /** False if the edit did no harm, and only failed to repair anything. */
  isHarmful: boolean;
}

/** The state of one candidate's trials: the edits that passed, the edits that failed, and the attempt to try next. */
export class Proof {
  readonly candidate: Candidate;
  /** The best proposals that have passed a trial so far. */
  proposals: Proposal[] = [];
  /** How many faults remain in the candidate's lists with `proposals` applied. */
  faults: number;
  /** Undefined once no fault or no attempt is left. */
  next: Attempt | undefined;
  refusals: FailedEdit[] = [];

  constructor(candidate: Candidate) {
    this.candidate = candidate;
    this.faults = this.#faultsIn(TODAY);
    this.#advance("useless");
  }

  /** Records that the attempt `next` harmed nothing. Its proposals are kept if they leave fewer faults. */
  conclude(result: TrialResult): void {
    const faults = this.#faultsIn(result);
    if (faults < this.faults) {
      const cured = new Set(this.next?.numbers);
      this.refusals = this.refusals.filter(({ numbers }) => numbers.some((number) => !cured.has(number)));
      this.proposals = this.next?.proposals ?? [];
      this.faults = faults;
      this.#advance(result);
    } else {
      this.#note("that edit would not repair the port list", false);
      this.#advance("useless");
    }
  }

  /** Records that the attempt `next` did harm, and moves on to the following attempt. */
  refuse(reason: string): void {
    if (!this.next?.isDivisible) this.#note(reason, true);
    this.#advance("harmful");
  }

  /** Drops the proposals that had passed. A caller that gives no `reason` must tell the user why itself. */
  withdraw(reason?: string): void {
    const [proposal] = this.proposals;
    if (!proposal) return;
    this.refusals = reason === undefined ? [] : [{ proposal, numbers: [], reason, isHarmful: true }];
    this.proposals = [];
    this.faults = this.#faultsIn(TODAY);
  }

  /** Records a failed edit for the report, unless a harmful edit is already recorded for one of its port numbers. */
  #note(reason: string, isHarmful: boolean): void {
    const { added: [proposal] = [], numbers = [] } = this.next ?? {};
    const reported = new Set(this.refusals.flatMap((refusal) => (refusal.isHarmful ? refusal.numbers : [])));
    if (proposal && !numbers.some((number) => reported.has(number)))
      this.refusals.push({ proposal, numbers, reason, isHarmful });
  }

  #advance(outcome: TrialOutcome): void {
    this.next = this.faults > 0 ? (this.candidate.attempts.next(outcome).value ?? undefined) : undefined;
  }

  #faultsIn(portsOf: TrialResult): number {
    return this.candidate.faulty.reduce((sum, built) => sum + faultCount(portsOf(built), built.intended), 0);
  }
}

/** Rebuilds every deployable that reads one of the `changed` files. `drafts` holds the edited text of each file. */
export type Rebuild = (drafts: Map<string, string>, changed: Set<string>) => Promise<Builds>;

/** A regression, and the candidates whose proposals may have caused it. */
interface Blame {
  suspects: Proof[];
  reason: string;
}

/** Builds each kustomization or chart with the edits that `--fix` is trying out, and keeps the latest builds. */
export class Trial {
  readonly builds: Builds;
  readonly #today: Builds;
  readonly #rebuild: Rebuild;
  /** By deployable id. */
  readonly #regressions = new Map<string, Regression[]>();
  #drafts = new Map<string, string>();

  constructor(today: Builds, rebuild: Rebuild) {
    this.builds = new Map(today);
    this.#today = today;
    this.#rebuild = rebuild;
  }

  async try(proposals: Proposal[]): Promise<void> {
    const [earlier, drafts] = [this.#drafts, draftsFor(proposals)];
    const changed = [...earlier.keys(), ...drafts.keys()].filter((file) => earlier.get(file) !== drafts.get(file));
    if (changed.length === 0) return;
    this.#drafts = drafts;
    for (const [id, build] of await this.#rebuild(drafts, new Set(changed))) {
      this.builds.set(id, build);
      this.#regressions.set(id, regressionsIn(this.#today.get(id), build));
    }
  }

  regressionsOf(deployableId: string): Regression[] {
    return this.#regressions.get(deployableId) ?? [];
  }

  /**
   * The candidate's lists as they are built now, which later trials do not change. A base with nothing at risk is not
   * built at all, so its lists count as intended.
   */
  resultFor({ lists }: Candidate): TrialResult {
    const now = new Map(lists.map((built) => [built, this.builds.get(built.deployable.id)?.lists.get(built.id)]));
    return (built) => now.get(built)?.list.ports ?? built.intended;
  }

  /**
   * A regression in a port list is blamed on that list's candidate. Any other regression is blamed on every candidate
   * that edits a file which the deployable reads.
   */
  blame(proofs: Proof[]): Blame[] {
    const owners = new Map(
      proofs.flatMap((proof) => proof.candidate.lists.map(({ id }): [string, Proof] => [id, proof])),
    );
    const readsEditsOf = perObject(({ next, proposals }: Proof) =>
      readsAnyOf((next?.proposals ?? proposals).map(({ field }) => field.outermost.file)),
    );
    return [...this.builds.values()].flatMap(({ checked: { deployable } }) => {
      const isRead = (proof: Proof): boolean => readsEditsOf(proof)(deployable.reads);
      return this.regressionsOf(deployable.id).map(({ lists, reason }) => {
        const listOwners = new Set(lists.flatMap((list) => owners.get(list) ?? []));
        return { suspects: listOwners.size > 0 ? [...listOwners] : proofs.filter(isRead), reason };
      });
    });
  }
}

export async function prove(candidates: Candidate[], trial: Trial): Promise<Proof[]> {
  const proofs = candidates.map((candidate) => new Proof(candidate));
  const batches = [proofs.filter(({ next }) => next)];
  for (const batch of batches) {
    if (batch.length === 0) continue;
    await trial.try(proofs.flatMap((proof) => (batch.includes(proof) && proof.next?.proposals) || proof.proposals));
    const unsure = judge(batch, trial);
    const goingOn = batch.filter((proof) => proof.next && !unsure.includes(proof));
    // Candidates that share the blame for a regression are tried again in two halves.
    const half = (parity: number): Proof[] => unsure.filter((_, i) => i % 2 === parity);
    batches.push([...goingOn, ...half(0)], half(1));
  }
  await proveTogether(proofs, trial);
  return proofs;
}

/**
 * Gives each proof of a batch the outcome of the last trial. Returns the proofs that share the blame for a regression
 * with other proofs, and so must be tried again.
 */
function judge(batch: Proof[], trial: Trial): Proof[] {
  const blames = trial.blame(batch);
  const unsure: Proof[] = [];
  for (const proof of batch) {
    const against = blames.filter(({ suspects }) => suspects.includes(proof));
    const alone = against.find(({ suspects }) => suspects.length === 1);
    if (alone) proof.refuse(alone.reason);
    else if (against.length > 0) unsure.push(proof);
    else proof.conclude(trial.resultFor(proof.candidate));
  }
  return unsure;
}

/** Tries all the accepted edits at once, since they passed in different batches, and withdraws any that now do harm. */
export async function proveTogether(proofs: Proof[], trial: Trial): Promise<void> {
  const standing = proofs.filter(({ proposals }) => proposals.length > 0);
  await trial.try(standing.flatMap(({ proposals }) => proposals));
  const blames = trial.blame(standing).filter(({ suspects }) => suspects.length > 0);
  for (const { suspects, reason } of blames) {
    for (const proof of suspects) proof.withdraw(reason);
  }
  if (blames.length > 0) await proveTogether(standing, trial);
}
