/** Decides in which order `--fix` tries edits for the lists of kustomizations: first protocols, then added patches. */

import type { Port } from "../../function/ports/port.ts";
import { align } from "../../kustomize/replay/align.ts";
import { addedPatch, type Faults, faultsIn, faultsOn, faultyNumbers, patchListOf } from "./added-patch.ts";
import { type BuiltList, canEditBase, type Sources } from "./lists.ts";
import type { Proposal } from "./proposals.ts";
import { allNumbers, type NumberEdit, numbersAtFault, protocolEdits } from "./protocols.ts";

/** Gives each port list as kustomize built it in one trial of some proposals. */
export type TrialResult = (built: BuiltList) => Port[];

/** Gives each port list as kustomize builds it with no edits. */
export const TODAY: TrialResult = ({ list }) => list.ports;

/** One set of edits to try. `proposals` has the new edits together with the edits that were already accepted. */
export interface Attempt {
  proposals: Proposal[];
  /** The proposals that are new in this attempt. `numbers` are the port numbers that they repair. */
  added: Proposal[];
  numbers: string[];
  /**
   * Whether smaller attempts follow if this attempt does harm. They find the harmful edit, so this harm is not
   * reported.
   */
  isDivisible?: boolean;
}

/** The outcome is a `TrialResult` if the attempt harmed nothing and left fewer faults than any attempt before it. */
export type TrialOutcome = TrialResult | "harmful" | "useless";

export type Attempts<Result = void> = Generator<Attempt, Result, TrialOutcome>;

/** Limits the search for a harmful edit, since each trial rebuilds every kustomization that reads the edited files. */
const MOST_TRIALS = 24;

/**
 * Yields the attempts to repair the `faulty` lists. The caller tries each attempt and passes its outcome to `next`.
 * `lists` are all the lists that are built from the same files, faulty or not.
 */
export function* treeAttempts(faulty: BuiltList[], lists: BuiltList[], sources: Sources): Attempts {
  let best: Proposal[] = [];
  let portsOf = TODAY;
  const patched: BuiltList[] = [];
  const harmful = new Set<string>();

  function* attempt(next: Attempt): Attempts<"kept" | "harmful" | "useless"> {
    const outcome = yield next;
    if (typeof outcome === "string") return outcome;
    [best, portsOf] = [next.proposals, outcome];
    return "kept";
  }

  /**
   * Tries the edits for `portNumbers` on top of `best`, and halves a harmful batch until the harmful numbers are found.
   * Returns whether any edit was kept.
   */
  function* sift(portNumbers: string[], editsOn: (numbers: Set<string>) => Proposal[]): Attempts<boolean> {
    const earlier = best;
    const kept: string[] = [];
    const batches = portNumbers.length > 0 ? [portNumbers] : [];
    for (const numbers of batches) {
      const isDivisible = numbers.length > 1 && batches.length < MOST_TRIALS;
      const proposals = [...earlier, ...editsOn(new Set([...kept, ...numbers]))];
      const outcome = yield* attempt({ proposals, added: editsOn(new Set(numbers)), numbers, isDivisible });
      if (outcome === "kept") kept.push(...numbers);
      if (outcome !== "harmful") continue;
      if (isDivisible) batches.push(numbers.slice(0, numbers.length >> 1), numbers.slice(numbers.length >> 1));
      else for (const number of numbers) harmful.add(number);
    }
    return kept.length > 0;
  }

  const least = protocolEdits(faulty, numbersAtFault, sources);
  yield* sift(numbersIn(least.proposals), (numbers) => least.proposals.filter(({ number }) => numbers.has(number)));

  // kustomize can also merge a list wrongly if only some entries state their protocol, so try edits for all numbers.
  const whole = protocolEdits(faulty, allNumbers, sources);
  const isLeftWrong = faulty.some((built) => {
    const ports = portsOf(built);
    return numbersAtFault(built, ports).size > 0 || align(ports, built.intended).wrong.length > 0;
  });
  if (isLeftWrong && whole.proposals.length > least.proposals.length && whole.sites.size === least.sites.size) {
    const proposals = whole.proposals.filter(({ number }) => !harmful.has(number));
    const numbers = numbersIn(proposals);
    // If this attempt does harm and a harmful number is already known, that number is reported and this attempt is not.
    yield* attempt({ proposals, added: proposals, numbers, isDivisible: harmful.size > 0 });
  }

  function faultsOf(built: BuiltList): Faults {
    return faultsIn(built, portsOf(built), built.deployable.isDeployed && !canEditBase(built, sources));
  }

  function patchFor(built: BuiltList, faults = faultsOf(built)): Proposal[] {
    const isTestedBelow = patched.some((lower) => isBelow(lower, built));
    return addedPatch(built, faults, isTestedBelow);
  }

  function canPatch(built: BuiltList): boolean {
    const patches = patchListOf(built);
    return patches !== undefined && sources.canEdit(patches);
  }

  // A patch in a base may also repair the overlays that use the base, so add patches to the lowest bases first.
  let untried = lists.filter((built) => faulty.some((other) => other === built || isBelow(built, other)));
  for (;;) {
    const needy = untried.filter((built) => patchFor(built).length > 0 && canPatch(built));
    const lowest = needy.filter((built) => !needy.some((other) => isBelow(other, built)));
    if (lowest.length === 0) return;
    untried = untried.filter((built) => !lowest.includes(built));
    const added = lowest.flatMap((built) => patchFor(built));
    const numbers = lowest.map(faultsOf).flatMap(faultyNumbers);
    const together = { proposals: [...best, ...added], added, numbers, isDivisible: true };
    const holdTogether = lowest.length > 1 && (yield* attempt(together)) === "kept";
    if (holdTogether) patched.push(...lowest);
    for (const built of holdTogether ? [] : lowest) {
      const faults = faultsOf(built);
      if (yield* sift(faultyNumbers(faults), (batch) => patchFor(built, faultsOn(batch, faults)))) patched.push(built);
    }
  }
}

function numbersIn(edits: NumberEdit[]): string[] {
  return [...new Set(edits.map(({ number }) => number))];
}

/**
 * Whether both lists come from the same list in a file, and the kustomization of `lower` is a base of that of `upper`.
 */
function isBelow(lower: BuiltList, upper: BuiltList): boolean {
  if (lower.deployable.object || lower.deployable === upper.deployable || lower.site !== upper.site) return false;
  const layers = upper.steps?.tree.layers ?? [];
  return layers.some(({ folder }) => folder === lower.deployable.folder);
}
