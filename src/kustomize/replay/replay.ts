/** Replays a list's history with the patches matched by number and protocol, which gives the intended list. */

import { describeAll } from "../../function/ports/describe.ts";
import { identityOf, withFieldsOf } from "../../function/ports/entry.ts";
import { counterparts, sameList } from "../../function/ports/match.ts";
import { entriesOf, type Port } from "../../function/ports/port.ts";
import { LABEL_PATCH, patching, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { rebased, withChanges } from "./align.ts";
import { isAddedByFix } from "./fix-comments.ts";
import { afterMerges } from "./merges.ts";
import { followed, letStand, type Replay } from "./state.ts";
import {
  type Address,
  addressesOf,
  below,
  type History,
  isPosition,
  type Operation,
  originIn,
  selects,
  type Transition,
  type Written,
} from "./steps.ts";

export const COPIED_DAMAGE: Rule = {
  id: "copied-damage",
  severity: { restore: "warning", check: "warning" },
  meaning: "A replacement copied a value from a damaged port list",
  remedy: "Check the copied value, and state each entry's protocol in the base and in the patches",
  fromPatches: true,
  explanation:
    "A replacement reads the port list before portmend repairs it. portmend repairs the list, but not the copied " +
    "value, which may have come from the wrong entry.",
  example: patching(
    serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}"]),
    LABEL_PATCH,
    "replacements:\n- source: {kind: Service, fieldPath: spec.ports.0.name}\n" +
      "  targets: [{select: {kind: Service}, fieldPaths: [metadata.labels.team]}]",
  ),
};

/** `merges` is whether kustomize surely knows the merge keys of this kind. */
export function replayHistory(history: History, merges: boolean, written: Written = () => undefined): Replay {
  const originals = history[0]?.before.ports ?? [];
  const replay: Replay = {
    intended: originals.map((port) => ({ ...port, origin: { type: "original", index: port.index ?? 0 } })),
    seen: [],
    patchEntries: [],
    replaced: undefined,
    findings: [],
  };
  for (const transition of history) {
    const { step, after } = transition;
    replay.seen.push(...entriesOf(replay.intended));
    const intended = afterStep(transition, replay, merges, written);
    // If kustomize's result is right, keep kustomize's order and its spelling of each entry.
    replay.intended = sameList(intended, after.ports) ? rebased(after.ports, intended, originIn(step)) : intended;
  }
  return replay;
}

function afterStep(transition: Transition, replay: Replay, merges: boolean, written: Written): Port[] {
  const { step, before, after } = transition;
  switch (step.type) {
    case "merge":
      return afterMerges(transition, replay, merges);
    case "json":
    case "replace":
      return afterEdit(transition, replay);
    case "read":
      if (below(step.address, before) && !sameList(replay.intended, before.ports)) {
        replay.findings.push(copiedDamage(transition));
      }
      return followed(transition, replay);
    case "plugin":
      return followed(transition, replay);
    case "function": {
      const ports = written(transition) ?? after.ports;
      return step.seesPatches
        ? rebased(ports, replay.intended, originIn(step))
        : afterFunctionWithoutPatches(transition, ports, replay);
    }
  }
}

/**
 * A function that cannot see the patches guesses from the unpatched ports. The replay knows better whether an entry was
 * removed on purpose, so it takes over only the restored entries that it has never seen.
 */
function afterFunctionWithoutPatches({ step, before }: Transition, ports: Port[], { intended, seen }: Replay): Port[] {
  const known = new Set([...seen, ...entriesOf(intended)].map(identityOf));
  const earlier = counterparts(ports, before.ports);
  const kept = ports.filter((port) => earlier.has(port) || !known.has(identityOf(port.entry)));
  return withChanges(intended, before, kept, originIn(step));
}

function copiedDamage({ step, before }: Transition): Finding {
  const entries = describeAll(entriesOf(before.ports));
  const message = `a replacement copies a value from a port list that a merge has damaged, which has ${entries}`;
  return { rule: COPIED_DAMAGE, message, place: step.place };
}

/** The intended list after a JSON patch or a replacement. */
function afterEdit(transition: Transition, replay: Replay): Port[] {
  const { step, before, after } = transition;
  const addresses = addressesInList(transition);
  const writesWholeList = addresses.some((address) => address.length === 0);
  if (writesWholeList || sameList(replay.intended, before.ports)) {
    return rebased(after.ports, replay.intended, originIn(step));
  }
  const guess = followed(transition, replay);
  if (isByPosition(transition)) {
    return letStand(transition, replay, guess, "this patch picks a port by position after a faulty merge");
  }
  if (step.type === "json") return guess;
  const replaced = withReplacements(replay.intended, transition, addresses);
  return replaced ?? letStand(transition, replay, guess, "this replacement edits the list after a faulty merge");
}

/**
 * Whether the step addresses an entry by its index. A patch of `--fix` does not count, since it tests which entry is at
 * each index that it edits.
 */
export function isByPosition(transition: Transition): boolean {
  const [operation] = transition.step.type === "json" ? transition.step.operations : [];
  if (operation && isAddedByFix(operation.value.document.source.text)) return false;
  return addressesInList(transition).some(([entry]) => isPosition(entry));
}

/** The addresses that the step writes to, relative to the list. */
function addressesInList({ step, before, after }: Transition): Address[] {
  // Adding or removing a container moves the others, and leaves their lists alone.
  const onlyMovesContainer = ({ op, address }: Operation): boolean =>
    op !== "replace" &&
    address.length < before.path.length &&
    isPosition(address.at(-1)) &&
    sameList(before.ports, after.ports);
  const addresses =
    step.type === "json"
      ? step.operations.filter((operation) => !onlyMovesContainer(operation)).map((operation) => operation.address)
      : addressesOf(step);
  return addresses.map((address) => below(address, before)).filter((address) => address !== undefined);
}

/**
 * Applies a replacement to the intended list too, since its selector would also have picked the entries that kustomize
 * lost. The value is read from an entry that the replacement did change. Undefined if there is no such entry.
 */
function withReplacements(intended: Port[], { before, after }: Transition, addresses: Address[]): Port[] | undefined {
  if (before.ports.length !== after.ports.length) return undefined;
  const actual = counterparts(intended, before.ports);
  const results = new Map(before.ports.map((port, i) => [port, after.ports[i]?.entry]));
  const firstPicked = addresses.map(([selector = ""]) => before.ports.find(({ entry }) => selects(selector, entry)));
  const result: Port[] = [];
  for (const port of intended) {
    let { entry } = port;
    const built = actual.get(port);
    for (const [i, [selector = "", field]] of addresses.entries()) {
      if (!selects(selector, port.entry)) continue;
      const model = built && selects(selector, built.entry) ? built : firstPicked[i];
      const source = model && results.get(model);
      if (!source || field === undefined) return undefined;
      entry = withFieldsOf(entry, source, [field]);
    }
    result.push({ ...port, entry });
  }
  return result;
}
