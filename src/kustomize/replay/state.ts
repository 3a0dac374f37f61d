/**
 * The state of a replay, and the two ways to go on after a step: copy the step's changes, or accept kustomize's list.
 */

import type { Place } from "../../base/errors.ts";
import { describeAll } from "../../function/ports/describe.ts";
import type { Entry } from "../../function/ports/entry.ts";
import { sameList } from "../../function/ports/match.ts";
import { entriesOf, type Port } from "../../function/ports/port.ts";
import { LABEL_PATCH, patching, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import type { Field } from "../../yaml/read/resources.ts";
import { rebased, withChanges } from "./align.ts";
import { originIn, type Transition } from "./steps.ts";

export const UNSURE_LIST: Rule = {
  id: "unsure-list",
  severity: { restore: "warning", check: "warning" },
  meaning: "portmend cannot be sure what the patches mean, so it leaves the port list as kustomize built it",
  remedy: "State each entry's protocol in the base and in the patches, and check the ports that kustomize builds",
  fromPatches: true,
  explanation:
    "A patch that picks a port by position was written for the list that kustomize builds, damage included. A repair " +
    "would change which port that patch picks, so portmend changes nothing. portmend also leaves a list alone " +
    "whenever it cannot follow the patches.",
  example: patching(
    serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}", "{name: web, port: 80}"]),
    LABEL_PATCH,
    "- {target: {kind: Service}, patch: '- {op: remove, path: /spec/ports/1}'}",
  ),
};

/** An entry of a merge patch. */
export interface PatchEntry {
  entry: Entry;
  field: Field;
  step: number;
  /** The number and protocol of the list entry that this patch entry is for. */
  key: string;
  /** Whether the patch replaced the whole list. */
  restates: boolean;
  /** The twins that this entry also removes, if it is a delete with no protocol. */
  alsoDeletes: Entry[];
}

/** A container that a patch restated without its ports. */
export interface ReplacedContainer {
  place: Place;
  ports: Port[];
  /** The other fields that the container lost. */
  fields: string[];
}

export interface Replay {
  /** The list that the patches so far intend. */
  intended: Port[];
  /** Every entry that the list has held. */
  seen: Entry[];
  patchEntries: PatchEntry[];
  replaced: ReplacedContainer | undefined;
  findings: Finding[];
}

/** The intended list, with the changes that the step made to kustomize's list. */
export function followed({ step, before, after }: Transition, { intended }: Replay): Port[] {
  if (sameList(intended, before.ports)) return rebased(after.ports, intended, originIn(step));
  return withChanges(intended, before, after.ports, originIn(step));
}

/** Accepts kustomize's list as the intended list, with a warning if it differs from `guess`. */
export function letStand({ step, after }: Transition, replay: Replay, guess: Port[], reason: string): Port[] {
  if (!sameList(guess, after.ports)) {
    const ports = describeAll(entriesOf(after.ports));
    const message = `kustomize's port list is left unrepaired, and may be damaged: ${reason}. The list has ${ports}`;
    replay.findings.push({ rule: UNSURE_LIST, message, place: step.place });
  }
  return rebased(after.ports, replay.intended, originIn(step));
}
