import type { Finding } from "../findings/finding.ts";
import { rebased } from "../merges/carry.ts";
import { describeAll } from "../ports/describe.ts";
import type { PortList } from "../ports/lists.ts";
import { sameList } from "../ports/match.ts";
import type { Port } from "../ports/port.ts";
import { entriesOf } from "../ports/port.ts";
import { below, isPosition } from "./address.ts";
import { afterEdit, afterPortmend } from "./after-edit.ts";
import { afterMerge, afterPortMerge } from "./after-merge.ts";
import { carried, type Passage, type Replay } from "./passage.ts";
import type { Address, Step } from "./steps.ts";

/** `merges` is whether kustomize surely knows the merge keys of this kind. */
export function replay(passages: Passage[], merges: boolean): Replay {
  const state: Replay = {
    meant: rebased(passages[0]?.before.ports ?? [], [], { type: "patch", step: 0 }),
    seen: [],
    patchEntries: new Map(),
    doubts: [],
  };
  for (const passage of passages) {
    state.seen.push(...entriesOf(state.meant));
    const meant = take(passage, state, merges);
    state.meant = sameList(meant, passage.after)
      ? rebased(passage.after, meant, { type: "patch", step: passage.step.id })
      : meant;
  }
  return state;
}

function take(passage: Passage, state: Replay, merges: boolean): Port[] {
  const { step, before } = passage;
  const inList = (addresses: Address[]): Address[] =>
    addresses.map((one) => below(one, before)).filter((one) => one !== undefined);
  switch (step.type) {
    case "merge":
      return afterMerge(passage, state, []);
    case "port merge":
      return passage.patch
        ? afterPortMerge(passage, passage.patch, step.patch, state, merges)
        : afterMerge(passage, state, []);
    case "json": {
      // Adding or removing a container moves the others, and leaves their lists alone.
      const isShift = ({ op, address }: (typeof step.operations)[number]): boolean =>
        op !== "replace" &&
        address.length < before.path.length &&
        isPosition(address.at(-1)) &&
        sameList(before.ports, passage.after);
      return afterEdit(
        passage,
        state,
        inList(step.operations.filter((one) => !isShift(one)).map(({ address }) => address)),
      );
    }
    case "replace":
      return afterEdit(passage, state, inList(step.addresses));
    case "read":
      if (inList([step.address]).length > 0 && !sameList(state.meant, before.ports))
        state.doubts.push(copiedDamage(step, before));
      return carried(passage, state);
    case "plugin":
      return step.isPortmend ? afterPortmend(passage, state) : carried(passage, state);
  }
}

function copiedDamage({ place }: Step, { ports }: PortList): Finding {
  const message = `a replacement copies a value from this list while it is damaged, with ${describeAll(entriesOf(ports))}`;
  const remedy = "Check the copied value, and state each entry's protocol in the base and in the patches";
  return { rule: "copied-damage", message, remedy, place };
}
