/** What the replay of a list's history knows so far, and the two ways in which it goes on from kustomize's list. */
import type { Place } from "../base/errors.ts";
import type { Finding } from "../findings/finding.ts";
import type { Field } from "../manifests/field.ts";
import { describeAll } from "../ports/describe.ts";
import type { Entry } from "../ports/entry.ts";
import { sameList } from "../ports/match.ts";
import type { Port } from "../ports/port.ts";
import { entriesOf } from "../ports/port.ts";
import { rebased, withChanges } from "./align.ts";
import type { Transition } from "./steps.ts";
import { originIn } from "./steps.ts";

/** An entry of a merge patch. */
export interface PatchEntry {
  entry: Entry;
  field: Field;
  step: number;
  /** The key that it means. */
  key: string;
  /** Whether its patch took the place of the whole list. */
  restates: boolean;
  /** The twins that a delete with no protocol took with it. */
  alsoDeletes: Entry[];
}

/** A container that a patch restated without its ports. */
export interface ReplacedContainer {
  place: Place;
  ports: Port[];
  /** What else it lost. */
  fields: string[];
}

export interface Replay {
  /** The list as the patches mean it. */
  meant: Port[];
  /** Every entry that the list has held. */
  seen: Entry[];
  patchEntries: PatchEntry[];
  replaced: ReplacedContainer | undefined;
  findings: Finding[];
}

/** The list that was meant, with the changes that the step made to kustomize's. */
export function followed({ step, before, after }: Transition, { meant }: Replay): Port[] {
  if (sameList(meant, before.ports)) return rebased(after.ports, meant, originIn(step));
  return withChanges(meant, before, after.ports, originIn(step));
}

/** Goes on from kustomize's list, with a warning if `guess` is another. */
export function letStand({ step, after }: Transition, replay: Replay, guess: Port[], reason: string): Port[] {
  if (!sameList(guess, after.ports)) {
    const message = `kustomize's list stands, and may be damaged: ${reason}. It has ${describeAll(entriesOf(after.ports))}`;
    replay.findings.push({ rule: "unsure-list", message, place: step.place });
  }
  return rebased(after.ports, replay.meant, originIn(step));
}
