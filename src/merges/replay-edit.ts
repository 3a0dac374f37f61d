/** The list that is meant after a JSON patch or a replacement. */

import { withFieldsOf } from "../ports/entry.ts";
import { counterparts, sameList } from "../ports/match.ts";
import type { Port } from "../ports/port.ts";
import type { Address } from "./address.ts";
import { below, isPosition, selects } from "./address.ts";
import { rebased } from "./align.ts";
import type { Replay } from "./replay-state.ts";
import { followed, letStand } from "./replay-state.ts";
import type { Operation, Transition } from "./steps.ts";
import { addressesOf, originIn } from "./steps.ts";

export function afterEdit(transition: Transition, replay: Replay): Port[] {
  const { step, before, after } = transition;
  const addresses = addressesInList(transition);
  const writesWholeList = addresses.some((address) => address.length === 0);
  if (writesWholeList || sameList(replay.meant, before.ports)) {
    return rebased(after.ports, replay.meant, originIn(step));
  }
  const guess = followed(transition, replay);
  if (isByPosition(transition)) {
    return letStand(transition, replay, guess, "this addresses an entry by position, after a merge that went wrong");
  }
  if (step.type === "json") return guess;
  const replaced = withReplacements(replay.meant, transition, addresses);
  return replaced ?? letStand(transition, replay, guess, "this replacement met a list that a merge had damaged");
}

export function isByPosition(transition: Transition): boolean {
  return addressesInList(transition).some(([entry]) => isPosition(entry));
}

/** What the step writes to, from the list down. */
function addressesInList({ step, before, after }: Transition): Address[] {
  // Adding or removing a container moves the others, and leaves their lists alone.
  const onlyMovesIt = ({ op, address }: Operation): boolean =>
    op !== "replace" &&
    address.length < before.path.length &&
    isPosition(address.at(-1)) &&
    sameList(before.ports, after.ports);
  const addresses =
    step.type === "json"
      ? step.operations.filter((one) => !onlyMovesIt(one)).map((one) => one.address)
      : addressesOf(step);
  return addresses.map((address) => below(address, before)).filter((address) => address !== undefined);
}

/**
 * A selector picks among kustomize's entries, and would have picked the ones that are missing there too. Undefined when
 * the replacement left no value to go by.
 */
function withReplacements(meant: Port[], { before, after }: Transition, addresses: Address[]): Port[] | undefined {
  if (before.ports.length !== after.ports.length) return undefined;
  const actual = counterparts(meant, before.ports);
  const result: Port[] = [];
  for (const port of meant) {
    let { entry } = port;
    for (const [selector = "", field] of addresses) {
      if (!selects(selector, port.entry)) continue;
      const picked = before.ports.filter((one) => selects(selector, one.entry));
      const model = picked.find((one) => one === actual.get(port)) ?? picked[0];
      const source = model && after.ports[before.ports.indexOf(model)]?.entry;
      if (!source || field === undefined) return undefined;
      entry = withFieldsOf(entry, source, [field]);
    }
    result.push({ ...port, entry });
  }
  return result;
}
