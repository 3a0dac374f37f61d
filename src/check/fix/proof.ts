/** Tries the candidates' edits on copies, many at a time, and keeps those that help and harm nothing. */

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
  /** False if the edit only did not help. */
  isHarmful: boolean;
}

/** How far one candidate has got. */
export class Proof {
  readonly candidate: Candidate;
  /** The best proposals that have passed a trial so far. */
  proposals: Proposal[] = [];
  /** How far its lists are from the intended ports with those proposals. */
  faults: number;
  /** What to try next. */
  next: Attempt | undefined;
  refusals: FailedEdit[] = [];

  constructor(candidate: Candidate) {
    this.candidate = candidate;
    this.faults = this.#faultsIn(TODAY);
    this.#advance("useless");
  }

  /** Takes the result of a trial that harmed nothing. */
  conclude(result: TrialResult): void {
    const faults = this.#faultsIn(result);
    if (faults < this.faults) {
      const cured = new Set(this.next?.numbers);
      this.refusals = this.refusals.filter(({ numbers }) => numbers.some((number) => !cured.has(number)));
      this.proposals = this.next?.proposals ?? [];
      this.faults = faults;
      this.#advance(result);
    } else {
      this.#note("it would not repair the list", false);
      this.#advance("useless");
    }
  }

  /** Takes the harm that its trial did. */
  refuse(reason: string): void {
    if (!this.next?.isDivisible) this.#note(reason, true);
    this.#advance("harmful");
  }

  /** Gives up the proposals that had passed. Without a `reason`, the caller reports why. */
  withdraw(reason?: string): void {
    const [proposal] = this.proposals;
    if (!proposal) return;
    this.refusals = reason === undefined ? [] : [{ proposal, numbers: [], reason, isHarmful: true }];
    this.proposals = [];
    this.faults = this.#faultsIn(TODAY);
  }

  /** Of the edits for a number, the first that does harm is the one to tell of. */
  #note(reason: string, isHarmful: boolean): void {
    const { added: [proposal] = [], numbers = [] } = this.next ?? {};
    const told = new Set(this.refusals.flatMap((refusal) => (refusal.isHarmful ? refusal.numbers : [])));
    if (proposal && !numbers.some((number) => told.has(number)))
      this.refusals.push({ proposal, numbers, reason, isHarmful });
  }

  #advance(outcome: TrialOutcome): void {
    this.next = this.faults > 0 ? (this.candidate.attempts.next(outcome).value ?? undefined) : undefined;
  }

  #faultsIn(portsOf: TrialResult): number {
    return this.candidate.faulty.reduce((sum, built) => sum + faultCount(portsOf(built), built.intended), 0);
  }
}

/** Builds again every deployable that reads one of the `changed` files. */
export type Rebuild = (drafts: Map<string, string>, changed: Set<string>) => Promise<Builds>;

/** A regression, and the candidates whose proposals may have caused it. */
interface Blame {
  suspects: Proof[];
  reason: string;
}

/** The deployables as they build with the proposals that were last tried. */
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

  /** It stays the same when other proposals are tried. A lower layer that has nothing at risk is not built. */
  resultFor({ lists }: Candidate): TrialResult {
    const now = new Map(lists.map((built) => [built, this.builds.get(built.deployable.id)?.lists.get(built.id)]));
    return (built) => now.get(built)?.list.ports ?? built.intended;
  }

  /** A worse list is blamed on that list's candidate. Any other regression is blamed on every edit that the deployable reads. */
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
        const own = new Set(lists.flatMap((list) => owners.get(list) ?? []));
        return { suspects: own.size > 0 ? [...own] : proofs.filter(isRead), reason };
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

/** Ends each trial of a batch that was just tried, and returns the candidates whose result is still unknown. */
function judge(batch: Proof[], trial: Trial): Proof[] {
  const blames = trial.blame(batch);
  const unsure: Proof[] = [];
  for (const proof of batch) {
    const own = blames.filter(({ suspects }) => suspects.includes(proof));
    const alone = own.find(({ suspects }) => suspects.length === 1);
    if (alone) proof.refuse(alone.reason);
    else if (own.length > 0) unsure.push(proof);
    else proof.conclude(trial.resultFor(proof.candidate));
  }
  return unsure;
}

/** Edits that were proved in different batches must hold together too. */
export async function proveTogether(proofs: Proof[], trial: Trial): Promise<void> {
  const standing = proofs.filter(({ proposals }) => proposals.length > 0);
  await trial.try(standing.flatMap(({ proposals }) => proposals));
  const blames = trial.blame(standing).filter(({ suspects }) => suspects.length > 0);
  for (const { suspects, reason } of blames) {
    for (const proof of suspects) proof.withdraw(reason);
  }
  if (blames.length > 0) await proveTogether(standing, trial);
}
