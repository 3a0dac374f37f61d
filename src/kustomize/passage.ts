import type { Place } from "../base/errors.ts";
import type { Finding } from "../findings/finding.ts";
import { rebased, withChanges } from "../merges/carry.ts";
import { describeAll } from "../ports/describe.ts";
import type { Entry } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import { sameList } from "../ports/match.ts";
import type { Port } from "../ports/port.ts";
import { entriesOf } from "../ports/port.ts";
import type { Step } from "./steps.ts";

/** One step as a list went through it. */
export interface Passage {
  step: Step;
  before: PortList;
  after: Port[];
  /** What a merge patch that reached the resource has in this list's place. */
  patch: PortList | undefined;
}

export interface Replay {
  meant: Port[];
  /** Every entry that the list has held. */
  seen: Entry[];
  /** By key, the last patch entry that was about it, and whether its patch took the place of the whole list. */
  patchEntries: Map<string, { entry: Entry; place: Place; restates: boolean }>;
  doubts: Finding[];
}

/** The list that was meant, with the changes that the step made to kustomize's. */
export function carried({ step, before, after }: Passage, { meant }: Replay): Port[] {
  if (sameList(meant, before.ports)) return rebased(after, meant, { type: "patch", step: step.id });
  return withChanges(meant, before, after, { type: "patch", step: step.id });
}

/** Goes on from kustomize's list, with a warning if `meant`, the best guess, is another. */
export function letStand({ step, after }: Passage, state: Replay, meant: Port[], reason: string): Port[] {
  if (!sameList(meant, after)) {
    const message = `kustomize's list stands, and may be damaged: ${reason}. It has ${describeAll(entriesOf(after))}`;
    const remedy = "State each entry's protocol in the base and in the patches, and compare the result";
    state.doubts.push({ rule: "unsure-list", message, remedy, place: step.place });
  }
  return rebased(after, state.meant, { type: "patch", step: step.id });
}
