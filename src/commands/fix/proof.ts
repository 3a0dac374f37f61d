/** Tries the cures' edits on copies, many at a time, and keeps those that help and harm nothing. */
import { usesAny } from "../check/targets/uses.ts";
import type { Builds } from "./builds.ts";
import { faultCount } from "./builds.ts";
import type { Cure, Result } from "./cures.ts";
import { TODAY } from "./cures.ts";
import type { SourceEdit } from "./edits.ts";
import { draftsFor, fileOf } from "./edits.ts";
import type { Harm } from "./harm.ts";
import { harmsIn } from "./harm.ts";

/** How far one cure has got. */
export class Proof {
  readonly cure: Cure;
  /** The best that have held so far. */
  edits: SourceEdit[] = [];
  /** How far its lists are from their goals with those. */
  faults: number;
  /** What it wants tried next. */
  trial: SourceEdit[] | undefined;
  /** The first edits that failed. */
  refused: { edits: SourceEdit[]; reason: string } | undefined;

  constructor(cure: Cure) {
    this.cure = cure;
    this.faults = this.#faultsIn(TODAY);
    this.#advance(undefined);
  }

  /** Takes the result of its trial. */
  conclude(result: Result): void {
    const faults = this.#faultsIn(result);
    if (faults < this.faults) {
      this.edits = this.trial ?? [];
      this.faults = faults;
      this.#advance(result);
    } else {
      this.refuse("it would not cure the list");
    }
  }

  refuse(reason: string): void {
    this.refused ??= { edits: this.trial ?? [], reason };
    this.#advance(undefined);
  }

  /** Gives up the edits that had held. */
  withdraw(reason: string): void {
    if (this.edits.length === 0) return;
    this.refused = { edits: this.edits, reason };
    this.edits = [];
    this.faults = this.#faultsIn(TODAY);
  }

  #advance(result: Result | undefined): void {
    this.trial = this.faults > 0 ? (this.cure.trials.next(result).value ?? undefined) : undefined;
  }

  #faultsIn(portsOf: Result): number {
    return this.cure.faulty.reduce((sum, built) => sum + faultCount(portsOf(built), built.goal), 0);
  }
}

/** Builds again every target that reads one of the `changed` files. */
export type Rebuild = (drafts: Map<string, string>, changed: Set<string>) => Promise<Builds>;

/** A harm, and those whose edits may have done it. */
interface Blame {
  suspects: Proof[];
  reason: string;
}

/** The targets as they build with the edits that were last tried. */
class Bench {
  readonly builds: Builds;
  readonly #today: Builds;
  readonly #rebuild: Rebuild;
  /** By target id. */
  readonly #harms = new Map<string, Harm[]>();
  #drafts = new Map<string, string>();

  constructor(today: Builds, rebuild: Rebuild) {
    this.builds = new Map(today);
    this.#today = today;
    this.#rebuild = rebuild;
  }

  async try(edits: SourceEdit[]): Promise<void> {
    const [earlier, drafts] = [this.#drafts, draftsFor(edits)];
    const changed = [...earlier.keys(), ...drafts.keys()].filter((file) => earlier.get(file) !== drafts.get(file));
    if (changed.length === 0) return;
    this.#drafts = drafts;
    for (const [id, build] of await this.#rebuild(drafts, new Set(changed))) {
      this.builds.set(id, build);
      this.#harms.set(id, harmsIn(this.#today.get(id), build));
    }
  }

  /** It stays the same when other edits are tried. A lower layer that has nothing at risk is not built. */
  resultFor({ lists }: Cure): Result {
    const now = new Map(lists.map((built) => [built, this.builds.get(built.target.id)?.lists.get(built.id)]));
    return (built) => now.get(built)?.list.ports ?? built.goal;
  }

  /** A harm to a list is its own cure's doing. Any other may come of each edit that the target reads. */
  blame(proofs: Proof[]): Blame[] {
    const owners = new Map(proofs.flatMap((proof) => proof.cure.lists.map(({ id }): [string, Proof] => [id, proof])));
    return [...this.builds.values()].flatMap(({ target }) => {
      const isRead = ({ trial, edits }: Proof): boolean => usesAny(target.uses, new Set((trial ?? edits).map(fileOf)));
      return (this.#harms.get(target.id) ?? []).map(({ lists, reason }) => {
        const own = new Set(lists.flatMap((list) => owners.get(list) ?? []));
        return { suspects: own.size > 0 ? [...own] : proofs.filter(isRead), reason };
      });
    });
  }
}

export async function prove(
  cures: Cure[],
  today: Builds,
  rebuild: Rebuild,
): Promise<{ proofs: Proof[]; builds: Builds }> {
  const proofs = cures.map((cure) => new Proof(cure));
  const bench = new Bench(today, rebuild);
  const batches = [proofs.filter(({ trial }) => trial)];
  for (const batch of batches) {
    if (batch.length === 0) continue;
    await bench.try(proofs.flatMap((proof) => (batch.includes(proof) && proof.trial) || proof.edits));
    const unsure = judge(batch, bench);
    const goingOn = batch.filter((proof) => proof.trial && !unsure.includes(proof));
    // Those that share the blame for a harm are tried again in two halves.
    const half = (parity: number): Proof[] => unsure.filter((_, i) => i % 2 === parity);
    batches.push([...goingOn, ...half(0)], half(1));
  }
  await proveTogether(proofs, bench);
  return { proofs, builds: bench.builds };
}

/** Ends each trial of a batch that was just tried, and returns those for which it cannot tell. */
function judge(batch: Proof[], bench: Bench): Proof[] {
  const blames = bench.blame(batch);
  const unsure: Proof[] = [];
  for (const proof of batch) {
    const own = blames.filter(({ suspects }) => suspects.includes(proof));
    const alone = own.find(({ suspects }) => suspects.length === 1);
    if (alone) proof.refuse(alone.reason);
    else if (own.length > 0) unsure.push(proof);
    else proof.conclude(bench.resultFor(proof.cure));
  }
  return unsure;
}

/** Edits that were proved in different batches must hold together too. */
async function proveTogether(proofs: Proof[], bench: Bench): Promise<void> {
  const standing = proofs.filter(({ edits }) => edits.length > 0);
  await bench.try(standing.flatMap(({ edits }) => edits));
  const blames = bench.blame(standing).filter(({ suspects }) => suspects.length > 0);
  for (const { suspects, reason } of blames) {
    for (const proof of suspects) proof.withdraw(reason);
  }
  if (blames.length > 0) await proveTogether(standing, bench);
}
