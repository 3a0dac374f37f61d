/** The order in which edits are tried for the lists of some trees: protocols first, and then added patches. */

import type { Port } from "../../function/ports/port.ts";
import { align } from "../../kustomize/replay/align.ts";
import { addedPatch, type Faults, faultsIn, faultsOn, faultyNumbers, patchListOf } from "./added-patch.ts";
import { type BuiltList, canEditBase, type Sources } from "./lists.ts";
import type { Proposal } from "./proposals.ts";
import { allNumbers, type NumberEdit, numbersAtFault, protocolEdits } from "./protocols.ts";

/** What a trial of some proposals showed: each list as it is built with them. */
export type TrialResult = (built: BuiltList) => Port[];

export const TODAY: TrialResult = ({ list }) => list.ports;

export interface Attempt {
  proposals: Proposal[];
  /** The proposals that are on trial, and the port numbers that they are for. */
  added: Proposal[];
  numbers: string[];
  /** Whether its parts are tried next if it does harm, to find the edit at fault. */
  isDivisible?: boolean;
}

/** An attempt has a result if it is harmless and the best so far. */
export type TrialOutcome = TrialResult | "harmful" | "useless";

export type Attempts<Result = void> = Generator<Attempt, Result, TrialOutcome>;

/** Each trial builds every user of the files again, so the search for the edit at fault has an end. */
const MOST_TRIALS = 24;

/** `lists` are all that are built from the same files as the `faulty` lists. */
export function* treeAttempts(faulty: BuiltList[], lists: BuiltList[], sources: Sources): Attempts {
  let best: Proposal[] = [];
  let portsOf = TODAY;
  const patched: BuiltList[] = [];
  const harmful = new Set<string>();

  function* attempt(one: Attempt): Attempts<"kept" | "harmful" | "useless"> {
    const outcome = yield one;
    if (typeof outcome === "string") return outcome;
    [best, portsOf] = [one.proposals, outcome];
    return "kept";
  }

  /** Adds the edits for those numbers to the best so far, less the harmful ones. Returns whether any were kept. */
  function* sift(all: string[], editsOn: (numbers: Set<string>) => Proposal[]): Attempts<boolean> {
    const earlier = best;
    const kept: string[] = [];
    const batches = all.length > 0 ? [all] : [];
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

  // kustomize also trips over a list in which only some entries state their protocol.
  const whole = protocolEdits(faulty, allNumbers, sources);
  const isLeftWrong = faulty.some((built) => {
    const ports = portsOf(built);
    return numbersAtFault(built, ports).size > 0 || align(ports, built.intended).wrong.length > 0;
  });
  if (isLeftWrong && whole.proposals.length > least.proposals.length && whole.sites.size === least.sites.size) {
    const proposals = whole.proposals.filter(({ number }) => !harmful.has(number));
    const numbers = numbersIn(proposals);
    // Where that does harm, the smaller edits before it or the patches after it show which number is at fault.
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

  // A patch in a lower layer may be all that those above it need, so the layers get theirs from the bottom up.
  let untried = lists.filter((built) => faulty.some((one) => one === built || isBelow(built, one)));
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
      if (yield* sift(faultyNumbers(faults), (some) => patchFor(built, faultsOn(some, faults)))) patched.push(built);
    }
  }
}

function numbersIn(edits: NumberEdit[]): string[] {
  return [...new Set(edits.map(({ number }) => number))];
}

function isBelow(lower: BuiltList, upper: BuiltList): boolean {
  if (lower.deployable.object || lower.deployable === upper.deployable || lower.site !== upper.site) return false;
  const layers = upper.steps?.tree.layers ?? [];
  return layers.some(({ folder }) => folder === lower.deployable.folder);
}
